"""Letting glibc keep a chunk's memory for the next.

Otherwise large arrays are mapped afresh and faulted in page by page, which costs a fast experiment
a tenth of its speed.
"""

import functools

_BLOCK_BYTES = (1 << 25) - (1 << 16)  # just under the largest that it learns from


@functools.cache
def keep_freed_memory() -> None:
    """glibc keeps blocks as large as any that was freed. No setting changes, so a caller's hold."""
    bytes(_BLOCK_BYTES)
