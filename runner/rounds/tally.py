"""Summaries of a column that add up.

Sums are exact fractions, so the order in which chunks arrive changes nothing, and a variance
survives a huge mean.
"""

import math
from collections.abc import Mapping, Sequence
from fractions import Fraction
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from rollbook.limits import MAX_DISTINCT, MAX_NAME
from rollbook.rounds.batch_sums import BatchSums, sum_batches
from rollbook.rounds.coding import Coding
from rollbook.rounds.columns import ERROR, WARNING, Column
from rollbook.rounds.curve import Curve, curve_of
from rollbook.rounds.sums import exact_sums, few_counts
from rollbook.rounds.units import ROUNDS, Units
from rollbook.rounds.values import Rounds, Values

JOINT = "\t"  # names the tally of whole outcomes; no column's name holds a tab


class Extreme(NamedTuple):
    value: int | float
    round: int  # the first with that value


class Tally(NamedTuple):
    n: int = 0  # values that are neither missing nor NaN
    nan: int = 0
    above: int = 0  # of the n, how many are +inf
    below: int = 0
    total: Fraction = Fraction(0)  # of the finite values
    squares: Fraction = Fraction(0)
    minimum: Extreme | None = None
    maximum: Extreme | None = None
    counts: dict[Any, int] | None = {}  # noqa: RUF012  # None: floats, or too many values
    batches: BatchSums | None = None  # for numbers, where rounds make larger units
    curve: Curve | None = None  # for arrays, which have no other figure but `n`

    def __add__(self, other: "Tally") -> "Tally":  # type: ignore[override]
        counts = None
        if self.counts is not None and other.counts is not None:
            counts = dict(self.counts)
            for value, count in other.counts.items():
                counts[value] = counts.get(value, 0) + count
        lows = [e for e in (self.minimum, other.minimum) if e]
        highs = [e for e in (self.maximum, other.maximum) if e]
        has_batches = all(tally.batches or not tally.n for tally in (self, other))
        return Tally(
            self.n + other.n,
            self.nan + other.nan,
            self.above + other.above,
            self.below + other.below,
            self.total + other.total,
            self.squares + other.squares,
            min(lows, default=None),
            max(highs, key=lambda e: (e.value, -e.round), default=None),
            counts if counts is not None and len(counts) <= MAX_DISTINCT else None,
            _either_or_both(self.batches, other.batches) if has_batches else None,
            _either_or_both(self.curve, other.curve),
        )

    def plain(self) -> tuple[Any, ...]:
        """Without the classes that are slow to pickle."""
        ends = (*self.minimum, *self.maximum) if self.minimum and self.maximum else ()
        ratios = self.total.as_integer_ratio(), self.squares.as_integer_ratio()
        return self[:4], *ratios, ends, self[8:]

    @staticmethod
    def from_plain(sizes: Any, total: Any, squares: Any, ends: Any, rest: Any) -> "Tally":
        low, high = (Extreme(*ends[:2]), Extreme(*ends[2:])) if ends else (None, None)
        return Tally._make((*sizes, Fraction(*total), Fraction(*squares), low, high, *rest))

    def __reduce__(self) -> tuple[Any, ...]:
        return Tally.from_plain, self.plain()

    @property
    def mean(self) -> float:
        if self.above or self.below:
            return math.inf * (bool(self.above) - bool(self.below))
        above, below = self.total.as_integer_ratio()
        return above / (below * self.n) if self.n else math.nan

    @property
    def variance(self) -> float:
        if self.n < 2 or self.above or self.below:
            return math.nan
        n, (t, a), (s, b) = self.n, self.total.as_integer_ratio(), self.squares.as_integer_ratio()
        try:  # in integers, since arithmetic on Fractions is slow
            return max((s * a * a * n - t * t * b) / (b * a * a * n * (n - 1)), 0.0)
        except OverflowError:
            return math.inf

    @property
    def sd(self) -> float:
        """It holds where the variance overflows or vanishes."""
        variance = self.variance
        if 1e-290 < variance < math.inf or math.isnan(variance):
            return math.sqrt(variance)
        exact = max((self.squares - self.total**2 / self.n) / (self.n - 1), Fraction(0))
        half = (exact.numerator.bit_length() - exact.denominator.bit_length()) // 2
        return math.sqrt(exact / Fraction(4) ** half) * 2.0 ** (half - 1) * 2


EMPTY = Tally()
_NO_MESSAGES = Tally(counts=None)

Tallies: TypeAlias = Mapping[str, Tally]
Pairs: TypeAlias = Sequence[tuple[str, str]]


def _either_or_both(one: Any, other: Any) -> Any:
    return one + other if one and other else one or other


def pair_name(first: str, second: str) -> str:
    """The tally of two columns' sum, from which their covariance follows."""
    return f"{first}\t{second}"


def joint_counts(tallies: Tallies) -> dict[tuple[Any, ...], int] | None:
    """Rounds by whole outcome, in the order of the run's columns. None if they are not kept."""
    return tallies[JOINT].counts if JOINT in tallies else None if tallies else {}


def add_tallies(*many: Tallies) -> Tallies:
    if len(many) == 1:
        return many[0]
    added: dict[str, Tally] = {}
    for tallies in many:
        added |= {name: added[name] + t if name in added else t for name, t in tallies.items()}
    if any(joint_counts(tallies) is None for tallies in (*many, added)):
        added.pop(JOINT, None)
    return added


def tallies_agree(cached: Tallies, counted: Tallies) -> bool:
    """A cache may lack its joint counts."""
    return cached.keys() | {JOINT} == counted.keys() | {JOINT} and all(
        name in counted and _agrees(tally, counted[name]) for name, tally in cached.items()
    )


def _agrees(one: Tally, other: Tally) -> bool:
    """Another machine, or other chunks, may round a sum of floats differently."""
    if one == other:
        return True
    if one.curve and other.curve:
        return one.n == other.n and one.curve.is_close(other.curve)
    if one._replace(total=other.total, squares=other.squares, batches=other.batches) != other:
        return False
    if one.n and bool(one.batches) != bool(other.batches):
        return False
    largest = max((abs(end.value) for end in (other.minimum, other.maximum) if end), default=0)
    if abs(one.mean - other.mean) > 1e-12 * largest:
        return False
    if one.n and one.batches and other.batches:
        ours, theirs = one.batches.sums, other.batches.sums
        slack = theirs.spread / 10**6 + other.squares * max(theirs.nn // theirs.n, 1) / 10**20
        if ours[:4] != theirs[:4] or abs(ours.spread - theirs.spread) > slack:
            return False
    return not abs(one.variance - other.variance) > 1e-9 * other.variance


def tally_rounds(
    rounds: Rounds,
    columns: Sequence[Column],
    pairs: Pairs = (),
    units: Units = ROUNDS,
    coding: Coding | None = None,
) -> Tallies:
    """With a coding, there are joint counts too, and the other tallies follow from them."""
    tallies: dict[str, Tally] = {}
    read = {column.name: rounds[column] for column in columns}
    numbers = weights = None
    if coding:
        outcomes = {name: values[coding.firsts] for name, values in read.items()}
        tallies |= _tally_outcomes(outcomes, columns, coding)
        if coding.repeats and not units:
            read, numbers, weights = outcomes, rounds.start + coding.firsts, coding.counts
    for column in columns:
        values = read[column.name]
        tallies[column.name] = tally_values(values, column, rounds.start, units, numbers, weights)
    for extra in (ERROR, WARNING):  # their texts are read from the rounds when asked for
        found = rounds.values.get(extra.name)
        tallies[extra.name] = Tally(found.present, counts=None) if found else _NO_MESSAGES
    for names in pairs:
        one, other = (read[name] for name in names)
        gaps = [values.missing for values in (one, other) if values.missing is not None]
        total = np.add(one.data, other.data, dtype=np.result_type(one.data, other.data, np.int64))
        column = Column("", "float" if total.dtype.kind == "f" else "int")
        both = Values(total, np.any(gaps, 0) if gaps else None)
        tally = tally_values(both, column, rounds.start, units, numbers, weights)
        tallies[pair_name(*names)] = tally._replace(counts=None)
    return tallies


def _tally_outcomes(
    outcomes: dict[str, Values], columns: Sequence[Column], coding: Coding
) -> Tallies:
    lists = [outcomes[column.name].to_list(column) for column in columns]
    for items, column in zip(lists, columns, strict=True):
        if column.kind == "str" and any(text and len(text) > MAX_NAME for text in items):
            return {}  # every commit would write them all again
    counts = dict(zip(zip(*lists, strict=True), coding.counts.tolist(), strict=True))
    return {JOINT: Tally(len(coding.index), counts=counts)}


def tally_values(
    values: Values,
    column: Column,
    start: int,
    units: Units = ROUNDS,
    numbers: NDArray[Any] | None = None,
    weights: NDArray[Any] | None = None,
) -> Tally:
    """The values are those of the rounds from `start`, or else of the ascending round `numbers`.

    With `units`, the totals of those are summed too. With `weights`, each value
    stands for that many rounds.
    """
    if column.kind == "array":
        return Tally(values.present, counts=None, curve=curve_of(values))
    span = range(start, start + len(values))
    if numbers is not None and len(numbers):
        span = range(int(numbers[0]), int(numbers[-1]) + 1)
    data, nan = values.data, 0
    keep = None if values.missing is None else ~values.missing
    if column.kind == "float" and np.count_nonzero(is_nan := np.isnan(data)):
        counted = is_nan if keep is None else is_nan & keep
        nan = int(np.count_nonzero(counted) if weights is None else weights[counted].sum())
        keep = ~is_nan if keep is None else keep & ~is_nan
    if keep is not None:
        rows = np.flatnonzero(keep)
        data, numbers = data[rows], start + rows if numbers is None else numbers[rows]
        weights = None if weights is None else weights[rows]
    batches = sum_batches(data, numbers, span, units) if units and column.numeric else None
    if not len(data):
        return Tally(nan=nan, counts={} if column.discrete else None, batches=batches)
    n = len(data) if weights is None else int(weights.sum())
    counts = few_counts(data, weights)
    kept = counts if column.discrete and counts and len(counts) <= MAX_DISTINCT else None
    if column.kind == "str":
        return Tally(n, counts=kept and {values.labels[code]: kept[code] for code in kept})
    low, high = [
        # Adding 0 makes a bool an int, and -0.0 into 0.0.
        Extreme(data.item(row) + 0, start + row if numbers is None else numbers.item(row))
        for row in (int(data.argmin()), int(data.argmax()))
    ]
    sums = exact_sums(data, counts, low.value, high.value)
    return Tally(n, nan, *sums, low, high, kept, batches)
