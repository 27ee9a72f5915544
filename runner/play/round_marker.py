"""Which round a worker is playing, in memory that its parent can read after it hangs or dies."""

import mmap

IDLE = -1
CELL, ROUND = range(2)
MARKER_BYTES = 16


def open_marker(shared: mmap.mmap | None = None) -> memoryview:
    """Two 64-bit slots. Without shared memory they are private to this process."""
    return memoryview(shared or bytearray(MARKER_BYTES)).cast("q")


def round_in_play(marker: memoryview) -> tuple[int, int] | None:
    """Its cell and its number."""
    cell, number = marker[CELL], marker[ROUND]
    return (cell, number) if cell and number != IDLE else None
