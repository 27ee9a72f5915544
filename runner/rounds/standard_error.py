"""The standard error of a mean, when the rounds within a batch may depend on each other.

Batches are always independent, so the spread between their means always gives a standard error.
It is a noisy one, and is used only when it differs from the usual one by more than chance allows.
"""

import math
from fractions import Fraction
from typing import NamedTuple

from rollbook.rounds.tally import Tally

FEW_BATCHES = 10  # with fewer, even strong dependence often passes for chance
# Normal quantiles for the chance of a false alarm. One that narrows an interval does more harm.
_TOO_WIDE = 3.09  # 1 in 1,000
_TOO_NARROW = -3.72  # 1 in 10,000
_SUSPECT = 2  # times the usual variance, which only few batches can give by chance
_MOST_SKEWED = 0.25  # degrees of freedom, below which `_chi_squared` fails


class StandardError(NamedTuple):
    se: float
    freedom: float  # for Student's t
    from_batches: bool = False
    unchecked: bool = False  # there are batches, but too few to tell
    skew: float = 0.0  # of the mean, if it is from batches

    def interval(self, mean: float, quantile: float) -> tuple[float, float]:
        """For a quantile of Student's t. Batch means are few and often skewed, and an even interval
        would then miss on one side. Hall's (1992) transformation moves it that way.
        """
        ends = [quantile - self.skew / 6, -quantile - self.skew / 6]
        if abs(self.skew) > 1e-6:
            ends = [3 * (math.cbrt(1 + self.skew * end) - 1) / self.skew for end in ends]
        return mean - ends[0] * self.se, mean - ends[1] * self.se


def standard_error(tally: Tally) -> StandardError:
    variance = tally.variance
    usual = StandardError(math.sqrt(variance / tally.n) if tally.n else math.nan, tally.n - 1)
    if not (tally.batches and tally.minimum and tally.maximum and 0 < variance < math.inf):
        return usual
    sums = tally.batches.sums
    batches, n, nn = sums[:3]
    usual = usual._replace(unchecked=batches < min(FEW_BATCHES, n))
    if not 1 < batches < n:
        return usual
    # The spread that independent rounds would give.
    expected = (tally.squares - tally.total**2 / n) / (n - 1) * (n * n - nn) / n
    ratio = max(float(sums.spread / expected), 0.0)
    freedom = max(n * n / nn - 1, 1.0)  # unequal batches count as fewer
    farthest = max(tally.maximum.value - tally.mean, tally.mean - tally.minimum.value)
    share = min((farthest / math.sqrt(variance)) ** 2 / (n - 1), 1.0)
    if _is_chance(ratio, freedom, share):
        return usual._replace(unchecked=usual.unchecked or ratio > _SUSPECT)
    skew = math.sqrt(min(sums.cubes**2 / sums.spread**3, Fraction(1))) if ratio else 0.0
    skew = skew if sums.cubes > 0 else -skew
    return StandardError(usual.se * math.sqrt(ratio), freedom, from_batches=True, skew=skew)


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
