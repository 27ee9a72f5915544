"""One column of one cell, summed up."""

import bisect
import functools
import itertools
import math
import numbers
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from rollbook.errors import InputError
from rollbook.query.rows.parts import (
    NUMBERS,
    as_floats,
    first_rounds,
    flag_tally,
    round_numbers,
    tally_part,
)
from rollbook.query.stats.estimate import Estimate
from rollbook.query.stats.estimator import error_of, mean_of, means_along
from rollbook.rounds.columns import Column
from rollbook.rounds.curve import Curve
from rollbook.rounds.tally import EMPTY, Extreme, Tally, tally_values
from rollbook.rounds.units import ROUNDS, Units
from rollbook.rounds.values import Rounds, Values


class Setting(NamedTuple):
    """What a summary knows of its cell."""

    rounds: int = 0
    units: Units = ROUNDS
    note: Callable[[str], None] = lambda text: None
    is_located: bool = True  # the tally knows the rounds of its extremes
    is_count: bool = False  # rounds that were not picked show that it is no flag


_ALONE = Setting()


class _CountsUpTo(Counter[Any]):
    """Refuses to count a value that a round with only a bound may have had."""

    column = ""
    bound: float = math.inf

    def __getitem__(self, value: Any) -> int:
        if isinstance(value, numbers.Real) and float(value) > self.bound:
            raise InputError(
                f"how often {self.column} is {value} cannot be known: some rounds were recorded "
                f"only as more than {self.bound}. Ask for values up to {self.bound}."
            )
        return super().__getitem__(value)


class Summary:
    """Missing values and NaN are left out of everything here.

    A recorded round that is known only to be above a bound counts in `n` and in `above`. Any
    figure that would need its value is NaN or None.
    """

    def __init__(
        self,
        column: Column,
        tally: Tally,
        read: Callable[[], Iterator[Rounds]],
        bounds: "Summary | None" = None,
        setting: Setting = _ALONE,
    ) -> None:
        self._column, self._tally, self._read = column, tally, read
        self._bounds = bounds if bounds and bounds.n else None
        self._setting = setting
        self._estimate: Estimate | None = None

    @property
    def above(self) -> Counter[Any]:
        """The rounds that are known only to be above a bound, by bound. Most often empty."""
        return self._bounds.counts if self._bounds else Counter()

    @property
    def kind(self) -> str:
        """bool, int, float, str or array."""
        return self._column.kind

    @property
    def labels(self) -> tuple[str, ...]:
        """The only values of an Enum or a Literal, in declared order."""
        return self._column.labels

    @property
    def nan(self) -> int:
        return self._tally.nan

    @property
    def missing(self) -> int:
        """Rounds that did not fail, and have no value here."""
        return max(self._setting.rounds - self.n - self.nan, 0)

    @property
    def is_counted(self) -> bool:
        """Whether `counts` is at hand, with no rounds to read."""
        return self._tally.counts is not None

    @property
    def n(self) -> int:
        return self._tally.n + (self._bounds.n if self._bounds else 0)

    @property
    def total(self) -> int | float:
        """Exact for a column of integers."""
        if self.kind in ("bool", "int") and not self._bounds:
            return int(self._tally.total)
        return self.mean * self.n if self.n else 0.0

    @property
    def mean(self) -> float:
        return self._numbers.mean

    @property
    def variance(self) -> float:
        """The sample variance, over n - 1."""
        return self._numbers.variance

    @property
    def sd(self) -> float:
        """The root of `variance`. It holds even where that overflows."""
        return self._numbers.sd

    @property
    def se(self) -> float:
        """The Monte Carlo standard error of the mean."""
        if self._setting.units and self.estimate.remark:
            self._setting.note(self.estimate.remark)
        return error_of(self._numbers, is_flag=self.kind == "bool")

    @property
    def freedom(self) -> float:
        """The degrees of freedom of `se`."""
        return self.estimate.freedom

    @property
    def from_batches(self) -> bool:
        """Whether `se` comes from batch means, as the rounds of a batch may not be independent."""
        return self.estimate.from_units

    @property
    def estimate(self) -> Estimate:
        """The mean, with its error and its interval. It adds no note."""
        if self._estimate is None:
            kind, numbers = self._column.kind, self._numbers
            is_flag = kind in ("bool", "int") and {self.min, self.max} <= {0, 1}
            self._estimate = mean_of(numbers, is_flag=is_flag and not self._setting.is_count)
            if is_flag and kind == "int":
                self._estimate = replace(self._estimate, se=error_of(numbers))
        return self._estimate

    @property
    def _numbers(self) -> Tally:
        """Empty where there is no mean to know."""
        return self._tally if self._column.kind in NUMBERS and not self._bounds else EMPTY

    @property
    def curve(self) -> Curve | None:
        """Of a column of arrays: `n`, `mean` and `variance` by index, `shortest` and `longest`."""
        return self._tally.curve

    @property
    def interval(self) -> tuple[float, float]:
        """95%. Where none can be trusted it is NaN, and a note says why."""
        for note in self.estimate.notes(self._column.name):
            self._setting.note(note)
        return self.estimate.interval

    @property
    def extremes(self) -> tuple[int | float, ...]:
        """The lowest and the highest of the values that are known. Empty if there are none."""
        return tuple(end.value for end in (self._tally.minimum, self._tally.maximum) if end)

    @property
    def min(self) -> int | float | None:
        return lowest.value if (lowest := self._minimum) else None

    @property
    def max(self) -> int | float | None:
        return self._tally.maximum.value if self._tally.maximum and not self._bounds else None

    @property
    def min_round(self) -> int | None:
        """The first round with the minimum."""
        return self._round_of(self._minimum)

    @property
    def max_round(self) -> int | None:
        return None if self._bounds else self._round_of(self._tally.maximum)

    def _round_of(self, end: Extreme | None) -> int | None:
        for rounds in self._read() if end and not self._setting.is_located else ():
            values = rounds[self._column]
            hits = values.data == (end and end.value)
            if (hits := hits if values.missing is None else hits & ~values.missing).any():
                return int(round_numbers(rounds)[hits.argmax()])
        return end.round if end else None

    @property
    def _minimum(self) -> Extreme | None:
        lowest = self._tally.minimum
        return None if lowest and self._bounds and lowest.value > min(self.above) else lowest

    @functools.cached_property
    def counts(self) -> Counter[Any]:
        """Rounds by value, in order. With too many values to cache, it reads the rounds."""
        found = self._tally.counts
        if self.kind == "array":
            raise InputError(f"{self._column.name} holds arrays, which cannot be counted.")
        if found is None:
            found = Counter()
            for rounds in self._read():
                values = rounds[self._column]
                data = values.data if values.missing is None else values.data[~values.missing]
                distinct, counts = np.unique(data[data == data], return_counts=True)
                keys = (
                    [values.labels[key] for key in distinct] if values.labels else distinct.tolist()
                )
                found.update(dict(zip(keys, counts.tolist(), strict=True)))
        order = self._column.labels or sorted(found)
        as_shown = bool if self.kind == "bool" else lambda value: value
        ordered = {as_shown(value): found[value] for value in order if value in found}
        if not self._bounds:
            return Counter(ordered)
        guarded = _CountsUpTo(ordered)
        guarded.column, guarded.bound = self._column.name, min(self.above)
        return guarded

    def share(self, value: object) -> tuple[float, float]:
        """The proportion of rounds with this value, and its standard error."""
        flag = self.equals(value)
        return flag.mean, flag.se

    def equals(self, value: object) -> "Summary":
        """The summary of a flag that is true in the rounds with this value."""

        kind = self.kind

        def test(values: Values) -> Any:
            if kind != "str":
                return values.data == value
            return values.data == (values.labels.index(value) if value in values.labels else -1)

        if value not in self._flags:
            self._flags[value] = self._flag(test, lambda: self.counts[value])
        return self._flags[value]

    @functools.cached_property
    def _flags(self) -> dict[object, "Summary"]:
        return {}

    def between(self, low: float = -math.inf, high: float = math.inf) -> "Summary":
        """As `equals`, for the numbers from `low` to `high`, both included."""
        if self.kind not in NUMBERS:
            raise InputError(f"{self._column.name} holds no single numbers, so it has no ranges.")

        def hits() -> int:
            self.counts[high]  # refuses what a round with only a bound may have had
            values, below = self._cumulative
            first, last = bisect.bisect_left(values, low), bisect.bisect_right(values, high)
            return max(below[last] - below[first], 0)

        return self._flag(lambda values: (low <= values.data) & (values.data <= high), hits)

    @functools.cached_property
    def _cumulative(self) -> tuple[list[Any], list[int]]:
        return list(self.counts), [0, *itertools.accumulate(self.counts.values())]

    def _flag(self, test: Callable[[Values], Any], count: Callable[[], int]) -> "Summary":
        # `read` must not hold this summary, which holds the flag: neither would be freed in time.
        flag, column, read_own = Column(self._column.name, "bool"), self._column, self._read

        def read() -> Iterator[Rounds]:
            for rounds in read_own():
                values = rounds[column]
                unknown = values.missing
                if column.kind == "float":
                    unknown = np.isnan(as_floats(rounds, column))
                hits = Values(np.asarray(test(values)), unknown)
                yield replace(rounds, values=rounds.values | {flag.name: hits})

        if self._setting.units:
            tally = sum((tally_part(part, flag, self._setting.units) for part in read()), Tally())
        else:
            tally = flag_tally(count(), self.n)
        setting = self._setting._replace(is_located=False, is_count=False)
        return Summary(flag, tally, read, setting=setting)

    def running(self, sizes: Iterable[int]) -> Iterator["Summary"]:
        """The summary of the first so many stored rounds, for each of these rising sizes."""
        tally, seen, parts, rest = Tally(counts=None), 0, self._read(), Rounds(0, 0, {})
        for size in sizes:
            while seen < size:
                rest = rest if len(rest) else next(parts, rest)
                if not len(rest):
                    return
                part = rest.between(rest.start, rest.start + size - seen)
                rest, seen = rest.between(part.stop, rest.stop), seen + len(part)
                tally += tally_part(part, self._column, self._setting.units)._replace(counts=None)
            read = functools.partial(lambda most: first_rounds(self._read(), most), seen)
            setting = self._setting._replace(rounds=seen, note=_ALONE.note, is_located=True)
            yield Summary(self._column, tally, read, setting=setting)


def along(summary: Summary) -> Iterator[Estimate]:
    """The mean of a column of arrays at each index."""
    curve, units = summary.curve, summary._setting.units
    if not (curve and units):
        return means_along(curve) if curve else iter(())
    tallies = [Tally()] * curve.longest
    for rounds in summary._read():  # a curve's tally does not know its units
        values, numbers = rounds[summary._column], round_numbers(rounds)
        assert values.offsets is not None
        lengths = np.diff(values.offsets)
        for index in range(lengths.max(initial=0)):
            rows = np.flatnonzero(lengths > index)
            at_index = Values(values.data[values.offsets[rows] + index])
            tallies[index] += tally_values(at_index, Column("", "float"), 0, units, numbers[rows])
    return map(mean_of, tallies)
