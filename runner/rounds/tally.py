"""Summaries of a column that add up.

Sums are exact fractions, so the order in which chunks arrive changes nothing, and a variance
survives a huge mean.
"""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from fractions import Fraction
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from rollbook.limits import MAX_DISTINCT
from rollbook.rounds.columns import ERROR, WARNING, Column
from rollbook.rounds.values import Rounds, Values

_SLAB = 1 << 17  # `bincount` widens its input, which is cheap only while that stays in cache
_LIMB_BITS = 20  # products of two limbs, summed over a chunk, fit 63 bits


class Extreme(NamedTuple):
    value: int | float
    round: int  # the first with that value


@dataclass(frozen=True)
class Tally:
    n: int = 0  # values that are neither missing nor NaN
    nan: int = 0
    above: int = 0  # of the n, how many are +inf
    below: int = 0
    total: Fraction = Fraction(0)  # of the finite values
    squares: Fraction = Fraction(0)
    minimum: Extreme | None = None
    maximum: Extreme | None = None
    counts: dict[Any, int] | None = field(default_factory=dict)  # None: floats, or too many values

    def __add__(self, other: "Tally") -> "Tally":
        counts = None
        if self.counts is not None and other.counts is not None:
            counts = Counter(self.counts)
            counts.update(other.counts)
        lows = [e for e in (self.minimum, other.minimum) if e]
        highs = [e for e in (self.maximum, other.maximum) if e]
        return Tally(
            self.n + other.n,
            self.nan + other.nan,
            self.above + other.above,
            self.below + other.below,
            self.total + other.total,
            self.squares + other.squares,
            min(lows, default=None),
            max(highs, key=lambda e: (e.value, -e.round), default=None),
            dict(counts) if counts is not None and len(counts) <= MAX_DISTINCT else None,
        )

    @property
    def mean(self) -> float:
        if self.above or self.below:
            return math.inf * (bool(self.above) - bool(self.below))
        return float(self.total / self.n) if self.n else math.nan

    @property
    def variance(self) -> float:
        if self.n < 2 or self.above or self.below:
            return math.nan
        try:
            return max(float((self.squares - self.total**2 / self.n) / (self.n - 1)), 0.0)
        except OverflowError:
            return math.inf


Tallies: TypeAlias = dict[str, Tally]
Pairs: TypeAlias = Sequence[tuple[str, str]]


def pair_name(first: str, second: str) -> str:
    """The tally of two columns' sum, from which their covariance follows."""
    return f"{first}\t{second}"  # no column's name holds a tab


def add_tallies(one: Tallies, other: Tallies) -> Tallies:
    return one | {name: one[name] + t if name in one else t for name, t in other.items()}


def tally_rounds(rounds: Rounds, columns: Sequence[Column], pairs: Pairs = ()) -> Tallies:
    tallies = {c.name: tally_values(rounds[c], c, rounds.start) for c in columns}
    for extra in (ERROR, WARNING):  # their texts are read from the rounds when asked for
        found = rounds.values.get(extra.name)
        n = len(found or ())
        n -= 0 if found is None or found.missing is None else int(np.count_nonzero(found.missing))
        tallies[extra.name] = Tally(n, counts=None)
    for names in pairs:
        one, other = (rounds[Column(name, "int")] for name in names)
        gaps = [values.missing for values in (one, other) if values.missing is not None]
        both = Values(one.data.astype(np.int64) + other.data, np.any(gaps, 0) if gaps else None)
        tally = tally_values(both, Column("", "int"), rounds.start)
        tallies[pair_name(*names)] = replace(tally, counts=None)
    return tallies


def tally_values(values: Values, column: Column, start: int) -> Tally:
    data, rows, nan = values.data, None, 0
    keep = None if values.missing is None else ~values.missing
    if column.kind == "float" and (is_nan := np.isnan(data)).any():
        nan = int(np.count_nonzero(is_nan if keep is None else is_nan & keep))
        keep = ~is_nan if keep is None else keep & ~is_nan
    if keep is not None:
        rows = np.flatnonzero(keep)
        data = data[rows]
    if not len(data):
        return Tally(nan=nan, counts=None if column.kind == "float" else {})
    if column.kind == "str":
        counts = {values.labels[code]: count for code, count in count_values(data).items()}
        return Tally(len(data), counts=counts if len(counts) <= MAX_DISTINCT else None)

    tally = _tally_floats(data) if column.kind == "float" else _tally_integers(data)

    def extreme(lowest: bool) -> Extreme:
        if tally.counts:
            index = _first_index(data, min(tally.counts) if lowest else max(tally.counts))
        else:
            index = int(data.argmin() if lowest else data.argmax())
        value = data[index].item() + 0  # a bool becomes an int, and -0.0 becomes 0.0
        return Extreme(value, start + (index if rows is None else int(rows[index])))

    return replace(tally, nan=nan, minimum=extreme(True), maximum=extreme(False))


def _first_index(data: NDArray[Any], value: int) -> int:
    wanted = data.dtype.type(value)
    for at in range(0, len(data), _SLAB):
        if (hits := data[at : at + _SLAB] == wanted).any():
            return at + int(hits.argmax())
    raise ValueError(value)


def count_values(data: NDArray[Any]) -> dict[int, int]:
    """How often each integer occurs."""
    if data.dtype == np.bool_:
        hits = int(np.count_nonzero(data))
        return {value: n for value, n in ((0, len(data) - hits), (1, hits)) if n}
    low = 0 if data.dtype == np.uint8 else int(data.min())
    span = int(data.max()) - low + 1
    if span > 1 << 16:
        found, counts = np.unique(data, return_counts=True)
        return dict(zip(found.tolist(), counts.tolist(), strict=True))
    if data.dtype == np.uint8 and len(data) > _SLAB:
        # Counting two bytes at a time halves the work.
        even = np.ascontiguousarray(data[: len(data) // 2 * 2])
        grid = _bincount(even.view(np.uint16), 0, 256 * span).reshape(span, 256)
        counts = grid.sum(0)[:span] + grid.sum(1) + _bincount(data[len(even) :], 0, span)
    else:
        counts = _bincount(data, low, span)
    return {low + int(at): int(counts[at]) for at in np.flatnonzero(counts)}


def _bincount(data: NDArray[Any], low: int, span: int) -> NDArray[np.int64]:
    counts = np.zeros(span, np.int64)
    for at in range(0, len(data), _SLAB):
        slab = data[at : at + _SLAB]
        counts += np.bincount(np.subtract(slab, low, dtype=np.int64) if low else slab, None, span)
    return counts


def _tally_integers(data: NDArray[Any]) -> Tally:
    if data.dtype.itemsize == 1 or len(count_values(data[: 4 * MAX_DISTINCT])) <= MAX_DISTINCT:
        counts = count_values(data)
        if len(counts) <= MAX_DISTINCT:
            total = sum(value * n for value, n in counts.items())
            squares = sum(value * value * n for value, n in counts.items())
            return Tally(len(data), total=Fraction(total), squares=Fraction(squares), counts=counts)
    total = squares = 0
    for at in range(0, len(data), _SLAB):
        limbs = [data[at : at + _SLAB].astype(np.int64)]
        while max(int(limbs[-1].max()), -int(limbs[-1].min())) >> _LIMB_BITS:
            limbs[-1:] = [limbs[-1] & ((1 << _LIMB_BITS) - 1), limbs[-1] >> _LIMB_BITS]
        for i, limb in enumerate(limbs):
            total += int(limb.sum()) << (_LIMB_BITS * i)
            squares += sum(int(limb @ b) << (_LIMB_BITS * (i + j)) for j, b in enumerate(limbs))
    return Tally(len(data), total=Fraction(total), squares=Fraction(squares), counts=None)


def _tally_floats(data: NDArray[np.float64]) -> Tally:
    n, above, below = len(data), 0, 0
    low, high = float(data.min()), float(data.max())
    if math.isinf(low) or math.isinf(high):
        above, below = int((data == math.inf).sum()), int((data == -math.inf).sum())
        data = data[np.isfinite(data)]
        low, high = (float(data.min()), float(data.max())) if len(data) else (0.0, 0.0)
    if low == high:
        total, squares = len(data) * Fraction(low), len(data) * Fraction(low) ** 2
    else:
        exponent = math.frexp(max(-low, high))[1]
        exponent = exponent if abs(exponent) > 400 else 0  # squares would overflow or vanish
        scaled = np.ldexp(data, -exponent) if exponent else data
        # Summing deviations keeps the digits that a large mean would push out.
        centre = float(scaled.mean())
        if 100 * abs(centre) < math.ldexp(high, -exponent) - math.ldexp(low, -exponent):
            centre = 0.0  # near zero, subtracting would only add rounding
        deviations = scaled - centre
        first = Fraction(float(deviations.sum()))
        second = Fraction(float(np.square(deviations, out=deviations).sum()))
        shift, scale = Fraction(centre), Fraction(2) ** exponent
        total = (len(data) * shift + first) * scale
        squares = (len(data) * shift**2 + 2 * shift * first + second) * scale**2
    return Tally(n, above=above, below=below, total=total, squares=squares, counts=None)
