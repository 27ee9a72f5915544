"""How many rounds each check may play again. Every budget is here.

The shares of rounds that one launch meets add up to about a tenth. Only a doubt costs more.
"""

import enum
import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple, TypeVar

from rollbook.limits import MAX_CHUNK_ROUNDS
from rollbook.play.tasks import Sample, Task

Item = TypeVar("Item")

SLOW_SECONDS = 0.5  # slower rounds are not repeated before the run, but compared as it plays them
VERY_SLOW_SECONDS = 5  # of these, only one is tried
_THOROUGH_ROUNDS, _THOROUGH_SECONDS = 10_000, 2  # of a cell, and of a worker
_PYTHON_IS_SLOWER = 300  # than compiled code


class Budget(NamedTuple):
    """A batch counts as one round."""

    least: int  # witnesses, however long they take
    rounds: float  # in all, and the others only while there is time
    seconds: float

    def shared_by(self, cells: int) -> "Budget":
        return Budget(self.least, self.rounds / cells, self.seconds / cells)


class _Rule(NamedTuple):
    least: int
    share_of_rounds: float
    most: int
    seconds: float
    share_of_time: float = 0


class Occasion(enum.Enum):
    TRIAL = _Rule(2, 0.02, 64, 0.1)  # first rounds, before a run. They are played twice
    CALLER = _Rule(1, 0.01, 64, 0.05)  # the same, in the process that gave the function
    RESUME = _Rule(1, 0.05, 4096, 0.2)  # stored rounds, before more are added
    DOUBT = _Rule(MAX_CHUNK_ROUNDS, 1, 64_000, 2)  # stored rounds, after something has changed
    DURING = _Rule(0, 0.02, 1 << 14, 0.01, 0.02)  # by each worker, as it goes
    LATER = _Rule(0, 0.004, 1 << 14, 0, 0.004)  # the same, in a long run
    UNSEEDED = _Rule(3, 24, 24, 0.5)  # rounds that made a generator with no seed
    END = _Rule(0, 0.02, 2048, 0.01, 0.005)  # the last chunks, with the code loaded afresh

    def budget(self, rounds: float, seconds: float = 0, saved: Budget | None = None) -> Budget:
        """For checking so many rounds, which took so long. It adds to what was `saved` before."""
        rule = self.value
        saved = saved or Budget(0, 0, rule.seconds)
        affordable = min(saved.rounds + rule.share_of_rounds * rounds, rule.most)
        return Budget(rule.least, affordable, saved.seconds + rule.share_of_time * seconds)


def during(first_round: int, seconds_played: float, task: Task) -> Occasion:
    """Once many rounds were tried, a fault that is common enough to move a table has shown itself.

    Python tries so few compiled rounds that those never come so far.
    """
    is_early = first_round < _THOROUGH_ROUNDS or seconds_played < _THOROUGH_SECONDS
    return Occasion.DURING if is_early or task.policy.compiled else Occasion.LATER


def in_rounds(budget: Budget, cost: float, task: Task) -> int:
    """What it pays for, if a round took `cost` seconds. A busy machine does not lessen that."""
    cost *= _PYTHON_IS_SLOWER if task.policy.compiled else 1
    return max(int(min(budget.rounds, budget.seconds / max(cost, 1e-9))), budget.least)


def within(budget: Budget, samples: Sequence[Sample]) -> list[Sample]:
    """The best rounds of each sample. Those that are `needed` then take no heed of time."""
    chosen, least, left = [], budget.least, int(budget.rounds)
    offered = sum(len(sample.numbers) for sample in samples)
    for sample in samples:
        size = len(sample.numbers)
        needed = min(sample.needed, size, least)
        count = min(max(needed, math.ceil(left * size / max(offered, 1))), size)
        if isinstance(sample.expected, bytes):  # a digest can be checked only whole
            chosen += [sample] if needed else []
        elif count > 0:
            chosen.append(replace(sample.picked(range(count)), needed=needed))
        least, left, offered = least - needed, left - count, offered - size
    return chosen


def spread(items: Sequence[Item], most: int) -> list[Item]:
    """Evenly spaced, the first and the last among them."""
    if len(items) <= most:
        return list(items)
    return [items[index * (len(items) - 1) // max(most - 1, 1)] for index in range(most)]
