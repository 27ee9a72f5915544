"""From the tally of a value to its mean, with an error and an interval.

Rounds may depend on each other within a unit, such as a batch. Units never do, so the spread
between their means always gives an error. It is a noisy one, and it replaces the usual error only
where the two differ by more than chance allows. The interval is the safer of the two.
"""

import math
from collections.abc import Iterator
from dataclasses import replace
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from rollbook.query.stats import intervals
from rollbook.query.stats.estimate import FLAT, LONE, ONE_UNIT, Estimate
from rollbook.rounds.curve import Curve
from rollbook.rounds.tally import Tally

FEW_UNITS = 30  # with fewer, even strong dependence often passes for chance
_FEW = (
    "There are too few batches to show that the rounds within one are independent, so intervals "
    "come from the batch means. More batches would narrow them."
)
_ONE = "There are too few batches to check the standard errors, which take rounds as independent."
_DEPENDENT = (
    "The rounds within a batch are not independent, so standard errors come from the batch means."
)
# Normal quantiles for the chance of a false alarm. One that narrows an interval does more harm.
_TOO_WIDE = 3.09  # 1 in 1,000
_TOO_NARROW = -3.72  # 1 in 10,000
_MOST_SKEWED = 0.25  # degrees of freedom, below which `_chi_squared` fails
_WIDER = 1.05  # an interval that is short by less still covers 94%

# The farthest round shows skew when it is this many times as far out as any on the other side,
_SKEWED = 1.75
_WEIGHTY = 0.04  # and makes up this share of the variance.
_LONE_SHARE = 0.9
_LONE_FROM = 10  # rounds. Among fewer, one often has that share by chance
# A total that is worth only a few rounds like the farthest may lack far larger ones.
_LEAST_WORTH, _RARE = 4.5, 0.05  # rounds, and their share of all: below both, there is no interval
_SAFE_WORTH, _UNCOMMON = 25, 0.15  # below both, it leans further,
_UNEQUAL = 1.25  # unless its large rounds are alike, which makes worth times share about 1
_UNIT_LEAN = 2  # few units show less skew than they have

INDEPENDENT_RANKS = Estimate(0.0, 1.0, reach=(intervals.Z, intervals.Z))


class Moments(NamedTuple):
    n: int
    mean: float
    sd: float
    below: float  # how far the lowest round is below the mean
    above: float

    @classmethod
    def of(cls, tally: Tally) -> "Moments":
        mean = tally.mean
        if not (tally.minimum and tally.maximum):
            return cls(tally.n, mean, math.nan, math.nan, math.nan)
        return cls(tally.n, mean, tally.sd, mean - tally.minimum.value, tally.maximum.value - mean)

    @property
    def share(self) -> float:
        """Of the variance, for the farthest round."""
        return min((max(self.below, self.above) / self.sd) ** 2 / (self.n - 1), 1.0)

    @property
    def lean(self) -> float:
        """As `intervals.student` takes it. Tallies keep no cubes, so the extremes must tell."""
        near, far = sorted((self.below, self.above))
        if not (far > _SKEWED * near and self.share > _WEIGHTY):
            return 0.0
        is_wild = self.worth < _UNCOMMON * self.n and self.share * self.worth > _UNEQUAL
        caution = max(_SAFE_WORTH / self.worth, 1) if is_wild else 1
        return math.copysign(caution * math.sqrt(self.share), self.above - self.below)

    @property
    def worth(self) -> float:
        """The total, taken from the nearer extreme, in rounds like the farthest."""
        return self.n * (min(self.below, self.above) / (self.below + self.above))

    @property
    def is_lone(self) -> bool:
        """Whether the spread comes from one round, or the total from very few."""
        lost = self.share * self.n / (self.n - 1)  # of the variance, without that round
        if self.n > 2 and lost > (_LONE_SHARE if self.n >= _LONE_FROM else 1 - 1e-9):
            return True
        return self.worth < min(_LEAST_WORTH, _RARE * self.n)


def mean_of(tally: Tally, *, is_flag: bool = False) -> Estimate:
    """With `is_flag`, no round could have held anything but 0 or 1."""
    moments = Moments.of(tally)
    found = _of_flags(round(tally.total), tally.n) if is_flag and tally.n else of_moments(moments)
    if tally.batches and tally.n > 1 and math.isfinite(moments.sd):
        found = _with_units(found, tally, moments)
    if is_flag:
        below, above = found.reach
        if below > found.value or above > 1 - found.value:
            return replace(found, reach=(min(below, found.value), min(above, 1 - found.value)))
    return found


def error_of(tally: Tally, *, is_flag: bool = False) -> float:
    """`mean_of(tally).se`, without the time that an interval takes."""
    if tally.batches and (between := _between(tally, Moments.of(tally))) and between.decides:
        return between.se
    if not tally.n:
        return math.nan
    return (math.sqrt(tally.mean * (1 - tally.mean)) if is_flag else tally.sd) / math.sqrt(tally.n)


def rank_reach(tally: Tally) -> Estimate:
    """From the tally of which side of a quantile each round is on: the reach of the share below
    it, in the errors that independent rounds would have. Woodruff (1952) turns that into ranks.
    """
    moments = Moments.of(tally)
    if not (tally.batches and moments.sd > 0):
        return INDEPENDENT_RANKS
    se = moments.sd / math.sqrt(tally.n)
    found = _with_units(INDEPENDENT_RANKS.at(0.0, se), tally, moments).at(0.0, 1 / se)
    return replace(found, doubt="") if found.doubt == FLAT else found


def means_along(curve: Curve) -> Iterator[Estimate]:
    """Of independent rounds, at each index."""
    with np.errstate(all="ignore"):
        mean = curve.mean
        arrays = (curve.n, mean, curve.sd, mean - curve.lowest, curve.highest - mean)
    for moments in zip(*(array.tolist() for array in arrays), strict=True):
        yield of_moments(Moments(*moments))


def of_moments(moments: Moments) -> Estimate:
    """Of independent rounds."""
    n, mean, sd = moments[:3]
    if n < 2 or not math.isfinite(sd):
        return Estimate(mean, math.nan, n, n - 1, doubt=LONE if n == 1 else "")
    if sd == 0 or moments.below + moments.above == 0:
        return Estimate(mean, 0.0, n, n - 1, (0.0, 0.0), FLAT)
    se, (below, above) = sd / math.sqrt(n), intervals.student(n - 1, moments.lean)
    return Estimate(mean, se, n, n - 1, (below * se, above * se), LONE if moments.is_lone else "")


def _of_flags(hits: int, n: int) -> Estimate:
    share = hits / n
    low, high = intervals.wilson(hits, n)
    return Estimate(
        share, math.sqrt(share * (1 - share) / n), n, n - 1, (share - low, high - share)
    )


class _Between(NamedTuple):
    """What the means of the units say."""

    se: float
    freedom: float
    lean: float
    is_few: bool
    is_evident: bool  # that rounds depend on each other
    decides: bool  # it is the error to print


def _between(tally: Tally, moments: Moments) -> _Between | None:
    """None where there is nothing to compare: one unit, one round in each, or no spread."""
    assert tally.batches
    sums = tally.batches.sums
    units, n, nn = sums[:3]
    if not (1 < units < n and 0 < moments.sd < math.inf):
        return None
    # The spread that independent rounds would give.
    expected = (tally.squares - tally.total**2 / n) / (n - 1) * (n * n - nn) / n
    spread = sums.spread
    ratio = max(float(spread / expected), 0.0)
    freedom = max(n * n / nn - 1, 1.0)  # unequal units count as fewer
    skew = math.sqrt(min(sums.cubes**2 / spread**3, Fraction(1))) if ratio else 0.0
    lean = min(_UNIT_LEAN * skew, 1.0) * (1 if sums.cubes > 0 else -1)
    is_evident = bool(tally.batches.units.replicates) or not _is_chance(
        ratio, freedom, moments.share
    )
    is_few = units < FEW_UNITS
    se = moments.sd * math.sqrt(ratio / n)
    return _Between(se, freedom, lean, is_few, is_evident, is_evident or (is_few and ratio > 1))


def _with_units(usual: Estimate, tally: Tally, moments: Moments) -> Estimate:
    assert tally.batches
    units = tally.batches.sums.batches
    if units == 1:
        return replace(usual, doubt=usual.doubt or ONE_UNIT, remark=_ONE)
    between = _between(tally, moments)
    if not between:
        if usual.doubt or moments.sd or not 0 < units < min(FEW_UNITS, tally.n):
            return usual
        # A flag that never changed. Whole units may change together.
        reach = _of_flags(round(moments.mean) * units, units).reach
        return replace(usual, reach=reach, remark=_FEW)
    below, above = (between.se * side for side in intervals.student(between.freedom, between.lean))
    found = usual
    if between.decides:
        found = replace(usual, se=between.se, freedom=between.freedom, from_units=True)
    if between.is_evident:
        remark = "" if tally.batches.units.replicates else _DEPENDENT
        doubt = usual.doubt or ("" if between.se else FLAT)
        return replace(found, reach=(below, above), remark=remark, doubt=doubt)
    if between.is_few or below + above > _WIDER * sum(usual.reach):
        reach = max(below, usual.reach[0]), max(above, usual.reach[1])
        return replace(found, reach=reach, remark=_FEW if between.is_few else "")
    return found


def _is_chance(ratio: float, freedom: float, share: float) -> bool:
    """`share` is the part of the variance that the farthest round makes up.

    For normal rounds the ratio is chi-squared over its degrees of freedom. Two rare values that
    meet in a batch add up to `4 * share / freedom` to its third cumulant, so the upper limit comes
    from a chi-squared with that skew. Counts can tie, so the lower limit allows for one more round.
    """
    skewed = max(freedom / (1 + share * freedom / 2) ** 2, _MOST_SKEWED)
    upper = 1 + (_chi_squared(skewed, _TOO_WIDE) - 1) * math.sqrt(skewed / freedom)
    # With few batches that quantile is far too low. This bound on it is then close.
    bound = 2 / freedom * math.exp(2 / freedom * (math.log(1e-4) + math.lgamma(freedom / 2 + 1)))
    return max(_chi_squared(freedom, _TOO_NARROW), bound) - share <= ratio <= upper


def _chi_squared(freedom: float, z: float) -> float:
    """Wilson and Hilferty's quantile, over its degrees of freedom."""
    spread = 2 / (9 * freedom)
    return (1 - spread + z * math.sqrt(spread)) ** 3
