"""Draws for kernels, in arithmetic with no branch, so that loops over them become vector code.

numba widens every operation to 64 bits. The casts let the optimiser narrow them again, and one
`if` inside a loop, even as an expression, can cost it its vector instructions.
"""

from typing import Any

import numpy as np


def below(draw: Any, bound: Any) -> Any:
    """What `Stream.integers(bound)` makes of a 16-bit draw."""
    return np.uint16((np.uint32(draw) * np.uint32(bound)) >> 16)


def is_skipped(draw: Any, bound: Any, spare: Any) -> Any:
    """Whether `Stream` throws this draw away. `spare` is `65536 % bound`."""
    return np.uint16(draw * np.uint16(bound)) < np.uint16(spare)


def mask(flag: Any) -> Any:
    """A byte of all ones, or of none."""
    return np.uint8(np.uint8(flag) * np.uint8(255))
