"""Which round a worker is playing, in memory that its parent can read after it hangs or dies."""

import mmap
from pathlib import Path

IDLE = -1
TASK, CELL, ROUND = range(3)
MARKER_BYTES = 24


def open_marker(file: Path | None = None) -> memoryview:
    """Three 64-bit slots. Without a file they are private to this process."""
    if file is None:
        return memoryview(bytearray(MARKER_BYTES)).cast("q")
    with file.open("r+b") as opened:
        return memoryview(mmap.mmap(opened.fileno(), MARKER_BYTES)).cast("q")
