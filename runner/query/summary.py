"""One column of one cell, summed up."""

import functools
import math
import numbers
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from rollbook.errors import InputError
from rollbook.query import intervals
from rollbook.rounds.columns import Column
from rollbook.rounds.tally import Extreme, Tally
from rollbook.rounds.values import Rounds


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
    ) -> None:
        self._column, self._tally, self._read = column, tally, read
        self._bounds = bounds if bounds and bounds.n else None

    @property
    def above(self) -> Counter[Any]:
        """The rounds that are known only to be above a bound, by bound. Most often empty."""
        return self._bounds.counts if self._bounds else Counter()

    @property
    def kind(self) -> str:
        """bool, int, float or str."""
        return self._column.kind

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
        return self._tally.mean if self._column.numeric and not self._bounds else math.nan

    @property
    def variance(self) -> float:
        """The sample variance, over n - 1."""
        return self._tally.variance if self._column.numeric and not self._bounds else math.nan

    @property
    def se(self) -> float:
        """The Monte Carlo standard error of the mean."""
        if not self.n:
            return math.nan
        spread = self.mean * (1 - self.mean) if self.kind == "bool" else self.variance
        return math.sqrt(spread / self.n)

    @property
    def interval(self) -> tuple[float, float]:
        """95%: Wilson's for a column of zeros and ones, and otherwise Student's."""
        if self.kind in ("bool", "int") and {self.min, self.max} <= {0, 1}:
            return intervals.wilson(int(self.total), self.n)
        return intervals.student(self.mean, self.se, self.n - 1)

    @property
    def min(self) -> int | float | None:
        return self._minimum.value if self._minimum else None

    @property
    def max(self) -> int | float | None:
        return self._tally.maximum.value if self._tally.maximum and not self._bounds else None

    @property
    def min_round(self) -> int | None:
        """The first round with the minimum."""
        return self._minimum.round if self._minimum else None

    @property
    def max_round(self) -> int | None:
        return self._tally.maximum.round if self._tally.maximum and not self._bounds else None

    @property
    def _minimum(self) -> Extreme | None:
        lowest = self._tally.minimum
        return lowest if lowest and lowest.value <= min(self.above, default=math.inf) else None

    @functools.cached_property
    def counts(self) -> Counter[Any]:
        """Rounds by value, in order. With too many values to cache, it reads the rounds."""
        found = self._tally.counts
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
        if not self.n:
            return math.nan, math.nan
        share = self.counts[value] / self.n
        return share, math.sqrt(share * (1 - share) / self.n)
