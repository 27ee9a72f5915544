"""`--until-se`: stopping a cell once its standard errors are small enough."""

import math
from collections.abc import Mapping

from rollbook.rounds.standard_error import standard_error
from rollbook.rounds.tally import Tallies, Tally

FIRST_LOOK = 100
# No one round may make up more than this share of the variance. For a yes-or-no outcome it means
# about ten of each, so a rare event that has hardly happened does not pass for precise.
LARGEST_SHARE = 0.1
FEWEST_BATCHES = 30  # before that, rounds that depend on each other could pass for precise


def next_look(at_least: int) -> int:
    """Looks come at fixed counts, a quarter apart, so jobs and chunks cannot move them."""
    look = FIRST_LOOK
    while look < at_least:
        look += look // 4
    return look


def is_precise(tallies: Tallies, goals: Mapping[str, float]) -> bool:
    return all(_is_precise(tallies[name], goal) for name, goal in goals.items())


def _is_precise(tally: Tally, goal: float) -> bool:
    variance = tally.variance
    if not (tally.minimum and tally.maximum and 0 < variance < math.inf):
        return False
    if tally.batches and tally.batches.sums.batches < FEWEST_BATCHES:
        return False
    farthest = max(tally.maximum.value - tally.mean, tally.mean - tally.minimum.value)
    is_settled = farthest <= math.sqrt(LARGEST_SHARE * variance * (tally.n - 1))
    return is_settled and standard_error(tally).se <= goal
