"""Stopping a long file whose scenarios or methods would be pooled in one cell.

A column that describes the design is far more regular than chance would make an outcome.
"""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from rollbook.define.calling import METHOD
from rollbook.errors import InputError
from rollbook.files.interpret.cells import coded, combined, joined
from rollbook.files.interpret.values import Read
from rollbook.files.spelling import folded
from rollbook.rounds.values import narrowed

_METHOD = re.compile(r"(method|model|estimator|algorithm|approach)(_?(name|id))?")
_SCENARIO = re.compile(r"(scenario|condition|dgm)(_?(name|id))?")
_ROUND = re.compile(
    r"(id?)?_?(rep(l|licat\w*|etition|eat)?|sim(ulation)?|iter(ation)?|data_?set|run|trial|seed)"
    r"_?(id|no|num|number)?"
)


class LooksLong(InputError):
    """`options` would keep every scenario and method apart, and `parameters` are so already."""

    def __init__(self, pooled: str, parameters: list[str], options: dict[str, str]) -> None:
        super().__init__(pooled)
        self.parameters, self.options = parameters, options


@dataclass(frozen=True, eq=False)
class _Factor:
    read: Read
    codes: Any  # from 0, for each row
    counts: Any  # of rows, for each code

    def is_named(self, *patterns: re.Pattern[str]) -> bool:
        return any(pattern.fullmatch(folded(self.read.column.name)) for pattern in patterns)


def check_not_pooled(parameters: list[Read], numbers: Read | None, others: Iterable[Read]) -> None:
    factors = [_factor(read) for read in others if _may_repeat(read)]
    if not (factors := [f for f in factors if 1 < len(f.counts) < 0.7 * len(f.codes)]):
        return
    given = list(map(_factor, parameters))
    rounds = _factor(numbers) if numbers else _likely_rounds(factors)
    found = _design(given, [f for f in factors if f is not rounds], rounds)
    if rounds and not numbers and _size([rounds, *given, *found]) < len(rounds.codes):
        found = found if rounds.is_named(_ROUND) else _design(given, factors, None)
        rounds = None
    if not found:
        return
    texts = [f for f in found if f.read.column.kind == "str" and not f.is_named(_SCENARIO)]
    method = next(iter([f for f in given + found if f.is_named(_METHOD)] or texts[-1:]), None)
    scenario = [f for f in given + found if f is not method]
    # With those that only describe the scenario further, such as the true value.
    more, size = [f for f in factors if f.read.column.kind != "bool" or f in found], _size(scenario)
    scenario = [f for f in given + more if f is not method and _size([*scenario, f]) == size]
    roles: dict[str, Sequence[_Factor | None]]
    roles = {"round": [rounds], "by": scenario, "method": [method]}
    options = {role: ",".join(f.read.column.name for f in own if f) for role, own in roles.items()}
    apart = [f.read.column.name for f in given if f.read.column.name != METHOD]
    raise LooksLong(" or ".join(f.read.column.name for f in found), apart, options)


def _may_repeat(read: Read) -> bool:
    """This spares a column of measurements the cost of being coded."""
    fractions, _ = np.modf(read.values.data[:2000])
    return read.column.kind != "array" and len(np.unique(fractions)) < 1000


def _factor(read: Read) -> _Factor:
    codes = coded(read.values)
    return _Factor(read, codes, np.bincount(codes))


def _size(factors: Sequence[_Factor]) -> int:
    """How many combinations of their values there are."""
    if not factors:
        return 1
    keys = np.sort(narrowed(combined([factor.codes for factor in factors])))
    return 1 + int(np.count_nonzero(keys[1:] != keys[:-1]))


def _likely_rounds(factors: Sequence[_Factor]) -> _Factor | None:
    """One that is named so, or else the one of most values among those that count from 0 or 1."""

    def promise(factor: _Factor) -> tuple[bool, int]:
        data, size = factor.read.values.data, len(factor.counts)
        is_even = factor.counts.max() < 1.3 * factor.counts.mean()
        is_number = factor.read.column.kind in ("int", "float")
        is_counting = is_number and data.min() in (0, 1) and data.max() >= size - 1 > 1
        return factor.is_named(_ROUND), size if is_even and is_counting else 0

    best = max(factors, key=promise)
    return best if any(promise(best)) else None


def _design(given: list[_Factor], factors: list[_Factor], rounds: _Factor | None) -> list[_Factor]:
    """The most regular first, since an outcome may look regular until its scenarios are apart."""
    found = [factor for factor in factors if factor.is_named(_METHOD, _SCENARIO)]
    crossed = _crossed(rounds, given + found, factors) if rounds else []
    found += crossed
    even = [f for f in factors if f.counts.max() <= 20 * f.counts.min() and not f.is_named(_ROUND)]
    while rest := [factor for factor in even if factor not in found]:
        cells = joined([f.codes for f in given + found] or [0 * rest[0].codes])
        chances = [_order(cells, factor) for factor in rest]
        if min(chances) > 1 / 4:
            break
        found.append(rest[chances.index(min(chances))])
    for factor in reversed(crossed):  # one that the others make needless was such an outcome
        others = [f for f in (rounds, *given, *found) if f and f is not factor]
        if _size(others) == _size([*others, factor]):
            found.remove(factor)
    return [factor for factor in found if _size([*given, factor]) > _size(given)]


def _crossed(rounds: _Factor, known: list[_Factor], factors: list[_Factor]) -> list[_Factor]:
    """Those that tell apart the rows of one data set."""
    found: list[_Factor] = []
    if (before := _size([rounds, *known])) == len(rounds.codes):
        return []  # they are apart already
    crossings = {factor: _crossing(rounds, factor) for factor in factors}
    for factor in sorted(crossings, key=crossings.__getitem__):
        after = _size([rounds, *known, *found, factor])
        settles = after == len(rounds.codes) and len(factor.counts) <= rounds.counts.max()
        if after > before and (crossings[factor] < 1 / 3 or (settles and rounds.is_named(_ROUND))):
            found.append(factor)
            before = after
    return found


def _table(codes: Any, factor: _Factor) -> Any:
    """How many rows have each pair of values. None if most pairs must have none."""
    height, width = int(codes.max()) + 1, len(factor.counts)
    if height * width > 4 * len(codes):
        return None
    return np.bincount(codes * width + factor.codes, minlength=height * width).reshape(-1, width)


def _crossing(rounds: _Factor, factor: _Factor) -> float:
    """Chi-squared over its mean: 0 if every data set has the same values, and near 1 by chance."""
    if (table := _table(rounds.codes, factor)) is None:
        return 1
    expected = np.outer(rounds.counts, factor.counts) / table.sum()
    freedom = max(1, (len(rounds.counts) - 1) * (len(factor.counts) - 1))
    return float(((table - expected) ** 2 / expected).sum() / freedom)


def _order(cells: Any, factor: _Factor) -> float:
    """Near 0 if each cell has its values in blocks, in turns or equally often. 1 by chance."""
    table = _table(cells, factor)
    if table is None or 2 * np.count_nonzero(table) > len(cells):  # it would leave single rounds
        return 1
    sizes, width = table.sum(axis=1), table.shape[1]
    luck = np.log(width) / 2 - np.log(2 * np.pi * sizes / width) * (width - 1) / 2
    if (table == table[:, :1]).all() and luck.sum() < np.log(0.005):
        return 0
    codes = factor.codes[np.argsort(cells.astype(np.min_scalar_type(len(sizes))), kind="stable")]
    is_same = codes[1:] == codes[:-1]
    same, pairs = is_same.sum() - is_same[np.cumsum(sizes)[:-1] - 1].sum(), (sizes - 1).sum()
    expected = ((table * (table - 1)).sum(axis=1) / sizes).sum()  # if each cell were shuffled
    if (same - expected) ** 2 * pairs <= 8 * expected * (pairs - expected):
        return 1
    return float(min(same / expected, (pairs - same) / (pairs - expected)))
