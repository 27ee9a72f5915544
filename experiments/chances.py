"""An observed chance, as the games' plots and findings state it."""

import math
from dataclasses import dataclass
from statistics import NormalDist
from typing import Any

import rollbook


@dataclass(frozen=True)
class Chance:
    hits: int
    n: int

    @property
    def share(self) -> float:
        return self.hits / self.n

    def interval(self, claims: int = 1) -> tuple[float, float]:
        """Wilson's, widened so that all of so many claims hold together 95% of the time."""
        z = NormalDist().inv_cdf(1 - 0.025 / claims)
        reach = z * math.sqrt(self.hits * (1 - self.share) + z * z / 4)
        low, high = ((self.hits + z * z / 2 + side) / (self.n + z * z) for side in (-reach, reach))
        return max(0.0, min(low, self.share)), min(1.0, max(high, self.share))

    def __str__(self) -> str:
        low, high = self.interval()
        form = f".{max(0, -1 - math.floor(math.log10(high - low)))}%"
        return f"{self.share:{form}} (95% interval {low:{form}} to {high:{form}})"


def in_percent(axis: Any) -> None:
    axis.set_major_formatter(lambda share, _: f"{share:.9%}"[:-1].rstrip("0").rstrip(".") + "%")


def plural(number: int, noun: str) -> str:
    return f"{number:,} {noun}" + "s" * (number != 1)


def refuse_conditions(results: rollbook.Results) -> None:
    if results.conditional:
        raise rollbook.InputError(
            "this plot is of all the game's rounds, and would be false of those that --where or "
            "--by picks. Plot histogram or sweep."
        )
