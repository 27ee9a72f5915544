"""Asking glibc to keep a chunk's memory for the next.

Otherwise large arrays are mapped afresh and faulted in page by page, which costs a fast experiment
a good part of its speed.
"""

import contextlib
import ctypes
import os
import platform
from collections.abc import Iterator

_NANNY_VARIABLE = "MALLOC_TRIM_THRESHOLD_"
_TRIM_THRESHOLD, _MMAP_THRESHOLD = -1, -3
_USUAL_MMAP_BYTES, _MOST_MMAP_BYTES = 1 << 17, 1 << 25


def keep_freed_memory() -> None:
    """For good, so only in a process of our own. glibc can rise to these limits by itself."""
    _set_thresholds(_MOST_MMAP_BYTES, 2 * _MOST_MMAP_BYTES)


@contextlib.contextmanager
def keeping_freed_memory() -> Iterator[None]:
    """Undoes for a while what Dask's nanny asks, in this process and its new children."""
    asked = os.environ.get(_NANNY_VARIABLE, "")
    if not asked.isdecimal():
        yield
        return
    del os.environ[_NANNY_VARIABLE]
    keep_freed_memory()
    try:
        yield
    finally:
        os.environ[_NANNY_VARIABLE] = asked
        _set_thresholds(_USUAL_MMAP_BYTES, int(asked))


def _set_thresholds(mmap_bytes: int, trim_bytes: int) -> None:
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_MMAP_THRESHOLD, mmap_bytes)
        mallopt(_TRIM_THRESHOLD, trim_bytes)
