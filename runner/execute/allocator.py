"""Undoing, while rounds are played, what Dask's nanny asks of the C allocator.

With its MALLOC_TRIM_THRESHOLD_, every array over 128 KB is mapped afresh and faulted in page by
page, which costs a fast experiment a good part of its speed.
"""

import contextlib
import ctypes
import os
import platform
from collections.abc import Iterator

_VARIABLE = "MALLOC_TRIM_THRESHOLD_"
_TRIM_THRESHOLD, _MMAP_THRESHOLD = -1, -3
_USUAL_MMAP_BYTES, _MOST_MMAP_BYTES = 1 << 17, 1 << 25


@contextlib.contextmanager
def keeping_freed_memory() -> Iterator[None]:
    """In this process and its new children. The limits are those that glibc rises to alone."""
    asked = os.environ.get(_VARIABLE, "")
    if not asked.isdecimal() or platform.libc_ver()[0] != "glibc":
        yield
        return
    mallopt = ctypes.CDLL(None).mallopt
    del os.environ[_VARIABLE]
    mallopt(_MMAP_THRESHOLD, _MOST_MMAP_BYTES)
    mallopt(_TRIM_THRESHOLD, 2 * _MOST_MMAP_BYTES)
    try:
        yield
    finally:
        os.environ[_VARIABLE] = asked
        mallopt(_MMAP_THRESHOLD, _USUAL_MMAP_BYTES)
        mallopt(_TRIM_THRESHOLD, int(asked))
