"""A figure with its error, its interval and its doubts."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

from rollbook.query.stats import intervals

# Why an interval is withheld. Each follows the word "where".
FLAT = "the rounds do not vary, since they cannot show how rare an exception is"
LONE = "it would rest on a single round, or on very few. Play more rounds"
ONE_UNIT = (
    "all rounds are in one batch, which cannot show whether they are independent. Play more "
    "rounds, or use smaller batches"
)

_LOPSIDED = 1.1  # times Student's reach
_ROUNDING = 1e-15  # of a value: no more than floats lose


@dataclass(frozen=True, slots=True)
class Estimate:
    value: float = math.nan
    se: float = math.nan
    n: int = 0  # the rounds that gave it
    freedom: float = 0  # of `se`
    reach: tuple[float, float] = (math.nan, math.nan)  # of the 95% interval: below, and above
    doubt: str = ""  # why the interval is withheld
    remark: str = ""  # on the units that the error comes from
    from_units: bool = False  # `se` comes from the means of batches or replicates

    def __post_init__(self) -> None:
        if not self.doubt and 0 < max(self.reach) < _ROUNDING * abs(self.value) < math.inf:
            object.__setattr__(self, "doubt", FLAT)

    @property
    def interval(self) -> tuple[float, float]:
        if self.doubt:
            return math.nan, math.nan
        return self.value - self.reach[0], self.value + self.reach[1]

    def notes(self, name: str) -> list[str]:
        """What goes with its interval."""
        notes = [self.remark] if self.remark else []
        if self.doubt:
            notes.append(f"The interval of {name} is left empty where {self.doubt}.")
        return notes

    def at(self, value: float, slope: float = 1.0) -> Self:
        """That of a figure which moves `slope` times as far as this one: the delta method."""
        below, above = abs(slope) * self.reach[0], abs(slope) * self.reach[1]
        return self._moved(
            value, abs(slope) * self.se, (below, above) if slope > 0 else (above, below)
        )

    def _moved(self, value: float, se: float, reach: tuple[float, float]) -> Self:
        """Several times as fast as `replace`."""
        rest = self.doubt, self.remark, self.from_units
        return type(self)(value, se, self.n, self.freedom, reach, *rest)

    def through(self, function: Callable[[float], float], slope: float) -> Self:
        """That of a rising function of the figure, which has this slope there."""
        value = function(self.value)
        low, high = function(self.value - self.reach[0]), function(self.value + self.reach[1])
        return self._moved(value, slope * self.se, (value - low, high - value))

    def root(self) -> Self:
        slope = 0.5 / math.sqrt(self.value) if self.value > 0 else 0.0
        return self.through(lambda square: 0.0 if square < 0 else math.sqrt(square), slope)

    def less(self, other: "Estimate") -> "Estimate":
        """The difference from an independent estimate, with Welch's interval.

        Where either interval is lopsided, the two are squared and added, as Newcombe's are.
        """
        se, freedom = math.hypot(self.se, other.se), min(self.freedom, other.freedom)
        if freedom > 0 and 0 < se < math.inf:
            freedom = 1 / sum((side.se / se) ** 4 / side.freedom for side in (self, other))
        below = above = intervals.t_quantile(freedom) * se
        if self.is_lopsided or other.is_lopsided:
            below = max(below, math.hypot(self.reach[0], other.reach[1]))
            above = max(above, math.hypot(self.reach[1], other.reach[0]))
        # A side that never varies, such as not betting at all, leaves the other's interval.
        doubts = [side.doubt for side in (self, other) if side.doubt not in ("", FLAT)]
        return Estimate(
            self.value - other.value,
            se,
            min(self.n, other.n),
            freedom,
            (below, above),
            doubts[0] if doubts else FLAT if below == 0 else "",
            self.remark or other.remark,
            self.from_units or other.from_units,
        )

    def widened(self, claims: int) -> Self:
        """With an interval so wide that this many of its kind all hold 95% of the time.

        What skew adds to a side grows with the square of the quantile, as in Wilson's interval.
        """
        usual = intervals.t_quantile(self.freedom)
        growth, even = intervals.t_quantile(self.freedom, claims) / usual, usual * self.se
        below, above = (growth * (side + (growth - 1) * max(side - even, 0)) for side in self.reach)
        return self._moved(self.value, self.se, (below, above))

    @property
    def is_lopsided(self) -> bool:
        return max(self.reach) > _LOPSIDED * intervals.t_quantile(self.freedom) * self.se
