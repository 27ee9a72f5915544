"""Coding whole outcomes: the list of those that occur in some rounds, and one code a round.

A round's columns are read as the digits of one number, its index. Counting the indexes gives the
joint counts, and a table turns each index into a code.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from rollbook.limits import MAX_DISTINCT
from rollbook.rounds.columns import Column
from rollbook.rounds.sums import SLAB
from rollbook.rounds.values import Rounds, Values

MAX_CODED_COLUMNS = 32
ESCAPE = 255  # the byte of every outcome but the 255 commonest
_TABLE = 1 << 20  # the most indexes that are counted in a table, and not by sorting
_REPEATS = 16  # rounds to an outcome, from which a list of outcomes saves time and space

Integers: TypeAlias = NDArray[Any]


@dataclass(frozen=True)
class Loops:
    """The passes over every round. A compiled experiment brings faster ones."""

    # (index, radix, digits, out): sets out to index * radix + digits.
    extend: Callable[[Integers, int, Integers, Integers], None]
    # (index, counts, firsts): counts each index, and notes the first row that has it.
    count: Callable[[Integers, Integers, Integers], None]
    # (index, ranks, codes, rare): a byte for each round, and the ranks that a byte cannot hold.
    recode: Callable[[Integers, Integers, Integers, Integers], None]


def _extend(index: Integers, radix: int, digits: Integers, out: Integers) -> None:
    np.multiply(index, radix, out=out, dtype=out.dtype)
    out += digits


def _count(index: Integers, counts: Integers, firsts: Integers) -> None:
    step = max(SLAB, len(counts))
    for at in range(0, len(index), step):
        slab = index[at : at + step].astype(np.intp)
        found = np.bincount(slab, minlength=len(counts))
        if (is_new := (found > 0) & (counts == 0)).any():
            rows = np.flatnonzero(is_new[slab])
            firsts[is_new] = len(index)
            np.minimum.at(firsts, slab[rows], at + rows)
        counts += found


def _recode(index: Integers, ranks: Integers, codes: Integers, rare: Integers) -> None:
    common = np.minimum(ranks, ESCAPE).astype(np.uint8)
    for at in range(0, len(index), SLAB):
        codes[at : at + SLAB] = common.take(index[at : at + SLAB])
    if len(rare):
        rare[:] = ranks[index[codes == ESCAPE]]


PLAIN = Loops(_extend, _count, _recode)


@dataclass(frozen=True)
class Coding:
    index: Integers  # of each round
    firsts: Integers  # the first row with each outcome, ascending
    counts: Integers  # of each outcome
    loops: Loops

    @property
    def repeats(self) -> bool:
        return len(self.index) >= _REPEATS * len(self.firsts)

    def ranked(self) -> tuple[Integers, Integers, Integers]:
        """A row for each outcome, the commonest first. Then each round's place in that list."""
        order = np.argsort(-self.counts, kind="stable")
        keys = self.index[self.firsts[order]]
        ranks = np.zeros(int(keys.max()) + 1, np.uint16)
        ranks[keys] = np.arange(len(keys))
        codes = np.empty(len(self.index), np.uint8)
        rare = np.empty(self.counts[order[ESCAPE:]].sum(), np.uint16)
        self.loops.recode(self.index, ranks, codes, rare)
        return self.firsts[order], codes, rare


def is_codable(columns: Sequence[Column]) -> bool:
    return 0 < len(columns) <= MAX_CODED_COLUMNS and all(column.discrete for column in columns)


def code_outcomes(rounds: Rounds, columns: Sequence[Column], loops: Loops = PLAIN) -> Coding | None:
    """None unless the outcomes are discrete and few."""
    if not (len(rounds) and is_codable(columns)):
        return None
    index, size = None, 1
    for column in columns:
        digits, radix = _digits(rounds[column])
        if index is not None and size * radix > _TABLE:
            index, size = _renumbered(index, size, loops)
        if size * radix > _TABLE and size <= MAX_DISTINCT:
            digits, radix = _renumbered(digits, radix, loops)
        if size * radix > _TABLE and max(size, radix) > MAX_DISTINCT:
            return None
        if index is None or size == 1:
            index, size = digits, radix
        elif radix > 1:
            size *= radix
            out = np.empty(len(rounds), np.min_scalar_type(size - 1))
            loops.extend(index, radix, digits, out)
            index = out
    assert index is not None
    if size > _table_limit(index):
        index, size = _renumbered(index, size, loops)
    if size > _table_limit(index):
        return None
    counts, firsts = _counted(index, size, loops)
    found = np.flatnonzero(counts)
    found = found[np.argsort(firsts[found])]
    return None if len(found) > MAX_DISTINCT else Coding(index, firsts[found], counts[found], loops)


def _digits(values: Values) -> tuple[Integers, int]:
    """Unsigned numbers that are equal where the values are, and a bound above them."""
    data = np.ascontiguousarray(values.data)
    low, high = (0, 1) if data.dtype == np.bool_ else (int(data.min()), int(data.max()))
    digits = data.view(f"u{data.itemsize}")
    if 0 <= 2 * low <= high:
        low = 0  # not worth a pass
    else:
        digits = digits - digits.dtype.type(low % 256**data.itemsize)  # wraps to the difference
    radix = high - low + 1
    if values.missing is not None:
        if radix > _TABLE:
            distinct, digits = np.unique(digits, return_inverse=True)
            radix = len(distinct)
        digits = digits.astype(np.min_scalar_type(radix))
        digits[values.missing], radix = radix, radix + 1
    return digits.astype(np.min_scalar_type(radix - 1), copy=False), radix


def _table_limit(index: Integers) -> int:
    return min(_TABLE, MAX_DISTINCT + 16 * len(index))


def _counted(index: Integers, size: int, loops: Loops) -> tuple[Integers, Integers]:
    counts, firsts = np.zeros((2, size), np.int64)
    loops.count(index, counts, firsts)
    return counts, firsts


def _renumbered(index: Integers, size: int, loops: Loops) -> tuple[Integers, int]:
    """Without the numbers that no round has. Left as it is if too many occur."""
    if size <= _table_limit(index):
        found = np.flatnonzero(_counted(index, size, loops)[0])
    elif len(found := np.unique(index[: 4 * MAX_DISTINCT])) <= MAX_DISTINCT:
        found = np.unique(index)
    if len(found) > MAX_DISTINCT:
        return index, size
    places = np.arange(len(found), dtype=np.min_scalar_type(len(found) - 1))
    if size > _table_limit(index):
        return places[np.searchsorted(found, index)], len(found)
    table = np.zeros(size, places.dtype)
    table[found] = places
    return table.take(index), len(found)
