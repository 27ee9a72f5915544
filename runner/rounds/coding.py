"""Coding whole outcomes: the list of those that occur in some rounds, and one code a round.

A round's columns are read as the digits of one number, its index. Counting the indexes gives the
joint counts, and a table turns each index into a code.
"""

import math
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
_SEARCHES = 16  # for first rows, beyond which one pass over all rows is quicker
_FEW = 256  # indexes, which are not worth renumbering; or values, which are not worth NumPy
_REPEATS = 16  # rounds to an outcome, from which a list of outcomes saves time and space

Integers: TypeAlias = NDArray[Any]


@dataclass(frozen=True)
class Index:
    """Each round's index is worked out when it is needed, so that it never leaves the cache."""

    digits: tuple[Integers, ...]  # unsigned, the most significant first
    radices: tuple[int, ...]

    def __len__(self) -> int:
        return len(self.digits[0])

    def __getitem__(self, rows: slice | Integers) -> Integers:
        index = self.digits[0][rows].astype(np.min_scalar_type(min(self.size, 2**64 - 1)))
        for digits, radix in zip(self.digits[1:], self.radices[1:], strict=True):
            index *= radix
            index += digits[rows]
        return index

    @property
    def size(self) -> int:
        return math.prod(self.radices)

    @property
    def fits_a_table(self) -> bool:
        return self.size <= min(_TABLE, MAX_DISTINCT + 16 * len(self))


@dataclass(frozen=True)
class Loops:
    """The two passes over every round. A compiled experiment brings faster ones."""

    # (index, counts, firsts): counts each index, and notes the first row that has it.
    count: Callable[[Index, Integers, Integers], None]
    # (index, ranks, codes, rare): a byte for each round, and the ranks that a byte cannot hold.
    recode: Callable[[Index, Integers, Integers, Integers], None]


def _count(index: Index, counts: Integers, firsts: Integers) -> None:
    step = max(SLAB, len(counts))
    for at in range(0, len(index), step):
        slab = index[at : at + step]
        found = np.bincount(slab.astype(np.intp), minlength=len(counts))
        new = np.flatnonzero((found > 0) & (counts == 0))
        if len(new) > _SEARCHES:
            np.minimum.at(firsts, slab, np.arange(at, at + len(slab)))
        else:
            firsts[new] = [at + (slab == key).argmax() for key in new.tolist()]
        counts += found


def _recode(index: Index, ranks: Integers, codes: Integers, rare: Integers) -> None:
    common = np.minimum(ranks, ESCAPE).astype(np.uint8)
    for at in range(0, len(index), SLAB):
        codes[at : at + SLAB] = common.take(index[at : at + SLAB])
    if len(rare):
        rare[:] = ranks[index[np.flatnonzero(codes == ESCAPE)]]


PLAIN = Loops(_count, _recode)


@dataclass(frozen=True)
class Coding:
    index: Index
    firsts: Integers  # the first row with each outcome, ascending
    counts: Integers  # of each outcome
    loops: Loops

    @property
    def repeats(self) -> bool:
        return len(self.index) >= _REPEATS * len(self.firsts)

    def ranked(self) -> tuple[Integers, Integers, Integers]:
        """A row for each outcome, the commonest first. Then each round's place in that list."""
        order = np.argsort(-self.counts, kind="stable")
        ranks = np.zeros(self.index.size, np.uint16)
        ranks[self.index[self.firsts[order]]] = np.arange(len(order))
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
    if len(rounds) * len(columns) <= _FEW:
        return _coded_in_python(rounds, columns)
    index = _digits(rounds[columns[0]])
    for column in columns[1:]:
        more = _digits(rounds[column])
        if index.size * more.size > _TABLE:
            index, more = _renumbered(index, loops), _renumbered(more, loops)
            if max(index.size, more.size) > MAX_DISTINCT:
                return None
        index = Index(index.digits + more.digits, index.radices + more.radices)
    if not index.fits_a_table and not (index := _renumbered(index, loops)).fits_a_table:
        return None
    counts, firsts = _counted(index, loops)
    found = np.flatnonzero(counts)
    found = found[np.argsort(firsts[found])]
    return None if len(found) > MAX_DISTINCT else Coding(index, firsts[found], counts[found], loops)


def _coded_in_python(rounds: Rounds, columns: Sequence[Column]) -> Coding:
    """Of so few that NumPy would take longer to start."""
    firsts: dict[tuple[Any, ...], int] = {}
    outcomes = zip(*[rounds[column].to_list(column) for column in columns], strict=True)
    digits = np.array([firsts.setdefault(one, at) for at, one in enumerate(outcomes)], np.uint8)
    rows = np.array(list(firsts.values()))
    return Coding(Index((digits,), (len(digits),)), rows, np.bincount(digits)[rows], PLAIN)


def _digits(values: Values) -> Index:
    """Unsigned numbers that are equal where the values are."""
    data = np.ascontiguousarray(values.data)
    low = 0 if data.dtype in (np.bool_, np.uint8) else int(data.min())
    high = 1 if data.dtype == np.bool_ else int(data.max())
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
    return Index((digits.astype(np.min_scalar_type(radix - 1), copy=False),), (radix,))


def _counted(index: Index, loops: Loops) -> tuple[Integers, Integers]:
    counts, firsts = np.zeros(index.size, np.int64), np.full(index.size, len(index))
    loops.count(index, counts, firsts)
    return counts, firsts


def _renumbered(index: Index, loops: Loops) -> Index:
    """Without the numbers that no round has. Left as it is if too many occur."""
    if index.size <= _FEW:
        return index
    found = np.unique(index[: 4 * MAX_DISTINCT])  # wide outcomes show at once
    if len(found) <= MAX_DISTINCT < len(index):
        is_quick = index.fits_a_table
        found = np.flatnonzero(_counted(index, loops)[0]) if is_quick else np.unique(index[:])
    if len(found) > MAX_DISTINCT:
        return index
    places = np.arange(len(found), dtype=np.min_scalar_type(len(found) - 1))
    if not index.fits_a_table:
        return Index((places[np.searchsorted(found, index[:])],), (len(found),))
    table = np.zeros(index.size, places.dtype)
    table[found] = places
    return Index((table.take(index[:]),), (len(found),))
