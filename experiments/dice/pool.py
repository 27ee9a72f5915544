"""Dice of one kind with their modifiers, such as 4d6r1kh3, and how far they can go."""

import math
from dataclasses import dataclass
from fractions import Fraction

from rollbook.experiments.dice.limits import NEGLIGIBLE

NONE = range(0)


def overlap(one: range, other: range) -> range:
    return range(max(one.start, other.start), min(one.stop, other.stop))


@dataclass
class Pool:
    count: int
    faces: range
    name: str = ""
    rerolled: range = NONE
    rerolls_once: bool = False
    exploding: range = NONE
    compounds: bool = False  # an explosion adds to its die, and is no new one
    keep_highest: int = 0
    keep_lowest: int = 0
    drop_highest: int = 0
    drop_lowest: int = 0
    successes: range = NONE

    @property
    def is_sorted(self) -> bool:
        return any((self.keep_highest, self.keep_lowest, self.drop_highest, self.drop_lowest))

    @property
    def grows(self) -> bool:
        return bool(self.exploding) and not self.compounds

    @property
    def explosion_chance(self) -> Fraction:
        """Of a throw that stands, after any rerolls."""
        sides, rerolled = len(self.faces), len(self.rerolled)
        at_once = len(self.exploding) - len(overlap(self.exploding, self.rerolled))
        if self.rerolls_once:
            return Fraction(at_once * sides + rerolled * len(self.exploding), sides**2)
        return Fraction(at_once, sides - rerolled)

    @property
    def mean_dice(self) -> Fraction:
        return self.count / (1 - self.explosion_chance) if self.grows else Fraction(self.count)

    @property
    def mean_throws(self) -> Fraction:
        again = Fraction(len(self.rerolled), len(self.faces))
        each = 1 + again if self.rerolls_once else 1 / (1 - again)
        return self.count * each / (1 - self.explosion_chance)

    @property
    def reach(self) -> int:
        """How far from zero its value can be."""
        chance = self.explosion_chance
        run = math.ceil(math.log(NEGLIGIBLE) / math.log(chance)) if chance else 1
        dice = self.count * (run if self.grows else 1)
        kept = self.keep_highest or self.keep_lowest or dice - self.drop_highest - self.drop_lowest
        each = 1 if self.successes else self.faces[-1] * (run if self.compounds else 1)
        return min(dice, kept) * each

    @property
    def most_values(self) -> int:
        """At least as many as it can have."""
        has_negatives, has_zero = self.faces[0] < 0, bool(self.successes)
        return 2 * self.reach + 1 if has_negatives else self.reach + has_zero
