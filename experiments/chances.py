"""What the games' tables, plots and findings share, such as how a chance is stated."""

import math
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

import rollbook

Rows = Iterator[tuple[Any, ...] | rollbook.Note]


def opposite(chance: rollbook.Estimate) -> rollbook.Estimate:
    return chance.at(1 - chance.value, -1)


def stated(found: rollbook.Estimate, decimals: int | None = None) -> str:
    """In percent. By default it has the digits that its interval supports."""
    low, high = found.interval
    if not low < high:
        return f"{found.value:.{decimals or 0}%} (no interval)"
    form = f".{decimals or max(0, -1 - math.floor(math.log10(high - low)))}%"
    return f"{found.value:{form}} (95% interval {low:{form}} to {high:{form}})"


def with_bars(estimates: Iterable[rollbook.Estimate], times: float = 1) -> tuple[Any, Any]:
    """The values and the error bars, as matplotlib takes them."""
    table = times * np.array([(each.value, *each.interval) for each in estimates]).reshape(-1, 3).T
    return table[0], np.abs(table[1:] - table[0])


def in_percent(axis: Any) -> None:
    axis.set_major_formatter(lambda share, _: f"{share:.9%}"[:-1].rstrip("0").rstrip(".") + "%")


def plural(number: int, noun: str) -> str:
    return f"{number:,} {noun}" + "s" * (number != 1)


def swept_words(cell: rollbook.Cell, without: str = "") -> list[str]:
    swept = cell.swept.items()
    return [f"{name}={'none' if v is None else v}" for name, v in swept if name != without]


def refuse_groups(results: rollbook.Results, name: str) -> None:
    if name in results.swept and name in results.columns:
        raise rollbook.InputError(
            f"this plot cannot be split by {name}. Drop that from --by, or use the table estimates."
        )


def refuse_conditions(results: rollbook.Results) -> None:
    if results.conditional:
        raise rollbook.InputError(
            "this plot is of all the game's rounds, and would be false of those that --where or "
            "--by picks. Plot histogram or sweep."
        )
