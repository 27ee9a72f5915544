"""Counting and summing an array of numbers, without overflow and with little rounding."""

import math
from collections import Counter
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rollbook.limits import MAX_DISTINCT

SLAB = 1 << 17  # `bincount` widens its input, which is cheap only while that stays in cache
_FEW = 100  # values, which Python counts sooner than NumPy
_LIMB_BITS = 20  # products of two limbs, summed over a slab, fit 63 bits


def few_counts(data: NDArray[Any], weights: NDArray[Any] | None) -> dict[Any, int] | None:
    """None where counting would be slow and its result too large."""
    if weights is not None:
        counts: dict[Any, int] = {}
        items = data.view(np.uint8) if data.dtype == np.bool_ else data
        for value, weight in zip(items.tolist(), weights.tolist(), strict=True):
            counts[value] = counts.get(value, 0) + weight
        return counts
    if data.dtype.kind == "f":
        return None
    is_long = data.itemsize > 1 and len(data) > 4 * MAX_DISTINCT
    if is_long and len(count_values(data[: 4 * MAX_DISTINCT])) > MAX_DISTINCT:
        return None
    counts = count_values(data)
    return counts if len(counts) <= MAX_DISTINCT else None


def exact_sums(
    data: NDArray[Any], counts: dict[Any, int] | None, low: float, high: float
) -> tuple[int, int, Fraction, Fraction]:
    """How many values are +inf and -inf, then the sum of the others, and of their squares."""
    if counts is not None:
        exact: Any = Fraction if data.dtype.kind == "f" else int
        total = squares = 0
        for value, n in counts.items():
            if abs(value) != math.inf:
                total, squares = total + exact(value) * n, squares + exact(value) ** 2 * n
        return counts.get(math.inf, 0), counts.get(-math.inf, 0), Fraction(total), Fraction(squares)
    if data.dtype.kind != "f":
        total, squares = _integer_sums(data)
        return 0, 0, Fraction(total), Fraction(squares)
    above = below = 0
    if math.isinf(low) or math.isinf(high):
        above, below = int((data == math.inf).sum()), int((data == -math.inf).sum())
        data = data[np.isfinite(data)]
        low, high = (float(data.min()), float(data.max())) if len(data) else (0.0, 0.0)
    return above, below, *_float_sums(data, low, high)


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


def _integer_sums(data: NDArray[Any]) -> tuple[int, int]:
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


def _float_sums(data: NDArray[np.float64], low: float, high: float) -> tuple[Fraction, Fraction]:
    """Of finite values from `low` to `high`, and of their squares."""
    n = len(data)
    if low == high:
        return _from_deviations(n, low, 0.0, 0.0)
    if exponent := safe_exponent(max(-low, high)):
        ends = (math.ldexp(low, -exponent), math.ldexp(high, -exponent))
        total, squares = _float_sums(np.ldexp(data, -exponent), *ends)
        return total * Fraction(2) ** exponent, squares * Fraction(4) ** exponent
    # Summing deviations keeps the digits that a large mean would push out.
    centre = float(np.add.reduce(data)) / n
    if 100 * abs(centre) < high - low:
        centre = 0.0  # near zero, subtracting would only add rounding
    deviations = data - centre
    first = float(np.add.reduce(deviations))
    second = float(np.add.reduce(np.square(deviations, out=deviations)))
    return _from_deviations(n, centre, first, second)


def safe_exponent(largest: float) -> int:
    """The power of two to divide by, where squares would overflow or vanish. Most often 0."""
    exponent = math.frexp(largest)[1]
    return exponent if abs(exponent) > 400 else 0


def _from_deviations(
    n: int, centre: float, first: float, second: float
) -> tuple[Fraction, Fraction]:
    """In integers over one denominator, since arithmetic on Fractions is slow."""
    (c, under_c), (f, under_f), (s, under_s) = map(float.as_integer_ratio, (centre, first, second))
    unit = max(under_c, under_f, under_s)
    c, f, s = c * (unit // under_c), f * (unit // under_f), s * (unit // under_s)
    return Fraction(n * c + f, unit), Fraction(n * c * c + 2 * c * f + s * unit, unit * unit)
