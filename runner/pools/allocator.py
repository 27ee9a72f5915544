"""Asking glibc to keep a chunk's memory for the next.

Otherwise large arrays are mapped afresh and faulted in page by page, which costs a fast experiment
a good part of its speed.
"""

import contextlib
import sys

_TRIM_THRESHOLD, _MMAP_THRESHOLD = -1, -3
_MOST_MMAP_BYTES = 1 << 25


def keep_freed_memory() -> None:
    """It cannot be undone, so it is only for a process of our own."""
    if sys.platform == "linux":
        import ctypes

        with contextlib.suppress(AttributeError):  # only glibc has it
            mallopt = ctypes.CDLL(None).mallopt
            mallopt(_MMAP_THRESHOLD, _MOST_MMAP_BYTES)
            mallopt(_TRIM_THRESHOLD, 2 * _MOST_MMAP_BYTES)
