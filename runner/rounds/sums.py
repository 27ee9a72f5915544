"""Counting and summing an array of numbers, without overflow and with little rounding."""

import math
from collections import Counter
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import NDArray

SLAB = 1 << 17  # `bincount` widens its input, which is cheap only while that stays in cache
_FEW = 100  # values, which Python counts sooner than NumPy
_LIMB_BITS = 20  # products of two limbs, summed over a slab, fit 63 bits


def count_values(data: NDArray[Any]) -> dict[int, int]:
    """How often each integer occurs."""
    if data.dtype == np.bool_:
        hits = int(np.count_nonzero(data))
        return {value: n for value, n in ((0, len(data) - hits), (1, hits)) if n}
    if len(data) <= _FEW:
        return dict(Counter(data.tolist()))
    low = 0 if data.dtype == np.uint8 else int(data.min())
    span = int(data.max()) - low + 1
    if span > 1 << 16:
        found, counts = np.unique(data, return_counts=True)
        return dict(zip(found.tolist(), counts.tolist(), strict=True))
    if data.dtype == np.uint8 and len(data) > SLAB:
        # Counting two bytes at a time halves the work.
        even = np.ascontiguousarray(data[: len(data) // 2 * 2])
        grid = _bincount(even.view(np.uint16), 0, 256 * span).reshape(span, 256)
        counts = grid.sum(0)[:span] + grid.sum(1) + _bincount(data[len(even) :], 0, span)
    else:
        counts = _bincount(data, low, span)
    found = np.flatnonzero(counts)
    return dict(zip((found + low).tolist(), counts[found].tolist(), strict=True))


def _bincount(data: NDArray[Any], low: int, span: int) -> NDArray[np.int64]:
    counts = np.zeros(span, np.int64)
    for at in range(0, len(data), SLAB):
        slab = data[at : at + SLAB]
        counts += np.bincount(np.subtract(slab, low, dtype=np.int64) if low else slab, None, span)
    return counts


def integer_sums(data: NDArray[Any]) -> tuple[int, int]:
    """Of the values, and of their squares."""
    total = squares = 0
    for at in range(0, len(data), SLAB):
        limbs = [data[at : at + SLAB].astype(np.int64)]
        while max(int(limbs[-1].max()), -int(limbs[-1].min())) >> _LIMB_BITS:
            limbs[-1:] = [limbs[-1] & ((1 << _LIMB_BITS) - 1), limbs[-1] >> _LIMB_BITS]
        for i, limb in enumerate(limbs):
            total += int(limb.sum()) << (_LIMB_BITS * i)
            squares += sum(int(limb @ b) << (_LIMB_BITS * (i + j)) for j, b in enumerate(limbs))
    return total, squares


def float_sums(data: NDArray[np.float64], low: float, high: float) -> tuple[Fraction, Fraction]:
    """Of finite values from `low` to `high`, and of their squares."""
    n = len(data)
    if low == high:
        return _from_deviations(n, low, 0.0, 0.0)
    if exponent := safe_exponent(max(-low, high)):
        ends = (math.ldexp(low, -exponent), math.ldexp(high, -exponent))
        total, squares = float_sums(np.ldexp(data, -exponent), *ends)
        return total * Fraction(2) ** exponent, squares * Fraction(4) ** exponent
    # Summing deviations keeps the digits that a large mean would push out.
    centre = float(data.sum()) / n
    if 100 * abs(centre) < high - low:
        centre = 0.0  # near zero, subtracting would only add rounding
    deviations = data - centre
    first = float(deviations.sum())
    return _from_deviations(n, centre, first, float(np.square(deviations, out=deviations).sum()))


def safe_exponent(largest: float) -> int:
    """The power of two to divide by, where squares would overflow or vanish. Most often 0."""
    exponent = math.frexp(largest)[1]
    return exponent if abs(exponent) > 400 else 0


def _from_deviations(
    n: int, centre: float, first: float, second: float
) -> tuple[Fraction, Fraction]:
    """In integers over one denominator, since arithmetic on Fractions is slow."""
    ratios = [number.as_integer_ratio() for number in (centre, first, second)]
    unit = max(below for _, below in ratios)
    c, f, s = (above * (unit // below) for above, below in ratios)
    return Fraction(n * c + f, unit), Fraction(n * c * c + 2 * c * f + s * unit, unit * unit)
