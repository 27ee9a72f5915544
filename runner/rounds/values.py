"""Rounds in memory: a NumPy array for each column."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from rollbook.errors import RollbookError
from rollbook.rounds.columns import Column

MAX_ARRAY = 100_000  # numbers in one round's array
EXACT = 1 << 53  # a float holds every whole number up to this

_EMPTY = {"bool": np.bool_, "int": np.uint8, "float": np.float64, "str": np.uint8}
_INTEGERS = [
    (np.iinfo(kind).min, np.iinfo(kind).max, np.dtype(kind))
    for kind in ("u1", "i1", "u2", "i2", "u4", "i4", "i8")
]


class WideningError(RollbookError):
    """A column cannot take the type that other rounds give it."""


@dataclass(frozen=True, slots=True)
class Values:
    """One column. Text is held as codes into `labels`. Integers may be of any width.

    Arrays lie end to end, as floats: row `i` is `data[offsets[i] : offsets[i + 1]]`. The offsets
    begin at 0, and a missing array is empty.
    """

    data: NDArray[Any]
    missing: NDArray[np.bool_] | None = None
    labels: tuple[str, ...] = ()
    offsets: NDArray[np.int64] | None = None

    def __len__(self) -> int:
        return len(self.data) if self.offsets is None else len(self.offsets) - 1

    def __getitem__(self, rows: slice | NDArray[Any]) -> "Values":
        missing = None if self.missing is None else self.missing[rows]
        if self.offsets is None:
            return Values(self.data[rows], missing, self.labels)
        starts, stops = self.offsets[:-1][rows], self.offsets[1:][rows]
        offsets = offsets_of(stops - starts)
        if len(starts) and (starts[1:] == stops[:-1]).all():
            return Values(self.data[starts[0] : stops[-1]], missing, offsets=offsets)
        places = np.repeat(starts - offsets[:-1], stops - starts) + np.arange(offsets[-1])
        return Values(self.data[places], missing, offsets=offsets)

    @property
    def present(self) -> int:
        """How many rows are not missing."""
        return len(self) - (0 if self.missing is None else int(np.count_nonzero(self.missing)))

    @classmethod
    def absent(cls, column: Column, size: int) -> Self:
        missing = np.ones(size, np.bool_)
        if column.kind == "array":
            return cls(np.zeros(0), missing, offsets=np.zeros(size + 1, np.int64))
        return cls(np.zeros(size, _EMPTY[column.kind]), missing, column.labels)

    @classmethod
    def from_arrays(cls, items: Sequence[Any]) -> Self:
        """Each item is a sequence of numbers, or None."""
        missing = np.array([item is None for item in items], np.bool_)
        offsets = offsets_of([0 if item is None else len(item) for item in items])
        data = np.concatenate([(), *(item for item in items if item is not None)], dtype=np.float64)
        return cls(data, missing if missing.any() else None, offsets=offsets)

    @classmethod
    def from_texts(cls, texts: Iterable[str | None], labels: Sequence[str] = ()) -> Self:
        """Any text that is not among `labels` is added to them."""
        codes: dict[str | None, int] = {None: -1} | {label: i for i, label in enumerate(labels)}
        data = np.array([codes.setdefault(text, len(codes) - 1) for text in texts], np.int64)
        missing = data < 0
        found = tuple(text for text in codes if text is not None)
        return cls(narrowed(np.maximum(data, 0)), missing if missing.any() else None, found)

    def to_list(self, column: Column) -> list[Any]:
        values = self.data.tolist()
        if self.offsets is not None:
            values = [values[start:stop] for start, stop in pairwise(self.offsets.tolist())]
        if self.missing is not None:
            gaps = zip(values, self.missing.tolist(), strict=True)
            values = [None if gap else value for value, gap in gaps]
        if column.kind == "str":
            return [None if code is None else self.labels[code] for code in values]
        return list(values)


@dataclass(frozen=True, slots=True)
class Rounds:
    """Rounds `start` to `stop - 1` of one cell. A column that is left out is missing throughout."""

    start: int
    stop: int
    values: dict[str, Values]

    def __len__(self) -> int:
        return self.stop - self.start

    def __getitem__(self, column: Column) -> Values:
        found = self.values.get(column.name)
        return Values.absent(column, len(self)) if found is None else found

    def between(self, start: int, stop: int) -> "Rounds":
        if start <= self.start and stop >= self.stop:
            return self
        start = min(max(start, self.start), self.stop)
        stop = max(min(stop, self.stop), start)
        rows = slice(start - self.start, stop - self.start)
        return Rounds(start, stop, {name: values[rows] for name, values in self.values.items()})

    def moved_to(self, start: int) -> "Rounds":
        """The same rows, numbered from `start`."""
        return Rounds(start, start + len(self), self.values)

    def picked(self, numbers: Any) -> "Rounds":
        """Copies of these rounds, numbered from 0."""
        rows = np.asarray(numbers, np.int64) - self.start
        return Rounds(0, len(rows), {name: values[rows] for name, values in self.values.items()})

    @property
    def nbytes(self) -> int:
        return sum(
            v.data.nbytes + (4 * sum(map(len, v.labels)) if v.offsets is None else v.offsets.nbytes)
            for v in self.values.values()
        )


class Excerpt(NamedTuple):
    """Rounds that still lie in a table, which those of other chunks may share."""

    table: Rounds
    rows: range | NDArray[np.intp]  # counted from the table's first
    start: int  # the number of the first

    @classmethod
    def of(cls, rounds: Rounds) -> "Excerpt":
        return cls(rounds, range(len(rounds)), rounds.start)

    def between(self, start: int, stop: int) -> "Excerpt":
        rows = self.rows[max(start - self.start, 0) : max(stop - self.start, 0)]
        return Excerpt(self.table, rows, max(start, self.start))

    def rounds(self) -> Rounds:
        rows, values = self.rows, self.table.values
        if not isinstance(rows, range):
            values = {name: own[rows] for name, own in values.items()}
        elif len(rows) < len(self.table):
            values = {name: own[rows.start : rows.stop] for name, own in values.items()}
        return Rounds(self.start, self.start + len(rows), values)


def offsets_of(lengths: Any) -> NDArray[np.int64]:
    offsets = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, dtype=np.int64, out=offsets[1:])
    return offsets


def narrowed(data: NDArray[Any]) -> NDArray[Any]:
    """Integers in the smallest type that holds them."""
    if data.dtype.kind not in "iu" or data.dtype.itemsize == 1 or not len(data):
        return data
    low, high = extremes(data)
    fit = next(dtype for least, most, dtype in _INTEGERS if least <= low and high <= most)
    return data.astype(fit, copy=False)


def extremes(data: NDArray[Any]) -> tuple[Any, Any]:
    if len(data) < 1000:  # `min` takes ten times as long to start
        return data.item(data.argmin()), data.item(data.argmax())
    return data.min().item(), data.max().item()


def narrowest(data: NDArray[Any]) -> NDArray[Any]:
    """As `narrowed`, but floats that are all whole become integers too, if that loses no bit."""
    if data.dtype.kind != "f":
        return narrowed(data)
    if not all(value.is_integer() for value in data[:4].tolist()):
        return data
    if len(data) and not -(2.0**63) <= data.min() <= data.max() < 2.0**63:
        return data
    whole = data.astype(np.int64)
    is_same = np.array_equal(whole.astype(np.float64).view(np.int64), data.view(np.int64))
    return narrowed(whole) if is_same else data


def as_kind(values: Values, column: Column) -> Values:
    """Whole numbers become floats in a column of floats or of arrays."""
    if column.discrete or values.data.dtype.kind == "f":
        return values
    if values.data.dtype.itemsize == 8:
        is_large = (values.data > EXACT) | (values.data < -EXACT)
        check_exact(values.data[is_large].tolist(), column.name)
    return Values(values.data.astype(np.float64), values.missing, offsets=values.offsets)


def check_exact(numbers: Iterable[int], name: str) -> None:
    for number in numbers:
        if float(number) != number:
            raise WideningError(
                f"{name} holds fractions, and also the whole number {number}, which a float "
                "cannot hold exactly. Return float(...) in every round, or use two columns."
            )


def join_rounds(parts: Sequence[Rounds], columns: Sequence[Column]) -> Rounds:
    """Neighbouring parts as one."""
    if len(parts) == 1:
        return parts[0]
    present = [column for column in columns if any(column.name in part.values for part in parts)]
    values = {c.name: _join_values([as_kind(part[c], c) for part in parts]) for c in present}
    return Rounds(parts[0].start, parts[-1].stop, values)


def join_excerpts(excerpts: Sequence[Excerpt], columns: Sequence[Column]) -> Rounds:
    """Their rows in turn, numbered from 0."""
    tables = {id(excerpt.table): excerpt.table for excerpt in excerpts}
    edges = offsets_of([len(table) for table in tables.values()]).tolist()
    firsts = dict(zip(tables, edges, strict=False))
    moved = [table.moved_to(firsts[key]) for key, table in tables.items()]
    ends = offsets_of([len(excerpt.rows) for excerpt in excerpts])
    starts = [firsts[id(table)] + getattr(rows, "start", 0) for table, rows, _ in excerpts]
    places = np.repeat(starts - ends[:-1], np.diff(ends)) + np.arange(ends[-1])
    for (_, rows, _), start, at in zip(excerpts, starts, ends.tolist(), strict=False):
        if not isinstance(rows, range):
            places[at : at + len(rows)] = rows + start
    return join_rounds(moved, columns).picked(places)


def _join_values(parts: Sequence[Values]) -> Values:
    labels = tuple(dict.fromkeys(label for part in parts for label in part.labels))
    codes = {label: code for code, label in enumerate(labels)}
    arrays = [
        part.data
        if part.labels == labels[: len(part.labels)]
        else narrowed(np.array([codes[label] for label in part.labels]))[part.data]
        for part in parts
    ]
    missing = None
    if any(part.missing is not None for part in parts):
        gaps = [np.zeros(len(p), np.bool_) if p.missing is None else p.missing for p in parts]
        missing = np.concatenate(gaps)
    lengths = [np.diff(part.offsets) for part in parts if part.offsets is not None]
    offsets = offsets_of(np.concatenate(lengths)) if lengths else None
    return Values(np.concatenate(arrays), missing, labels, offsets)


def first_difference(one: Rounds, other: Rounds, columns: Sequence[Column]) -> int | None:
    """The first round that both hold and on which they disagree. NaN equals NaN."""
    one = one.between(other.start, other.stop)
    other = other.between(one.start, one.stop)
    differs = np.zeros(len(one), np.bool_)
    for column in columns if len(one) else ():
        both = _join_values([one[column], other[column]])
        left, right = both[: len(one)], both[len(one) :]
        unequal = _unequal(left, right)
        if left.missing is not None and right.missing is not None:
            unequal = np.where(left.missing | right.missing, left.missing != right.missing, unequal)
        differs |= unequal
    return one.start + int(differs.argmax()) if differs.any() else None


def _unequal(left: Values, right: Values) -> Any:
    if left.offsets is None or right.offsets is None:
        either_is_a_number = (left.data == left.data) | (right.data == right.data)
        return (left.data != right.data) & either_is_a_number
    unequal = np.diff(left.offsets) != np.diff(right.offsets)
    rows = np.flatnonzero(~unequal)
    left, right = left[rows], right[rows]
    assert left.offsets is not None
    places = np.flatnonzero(_unequal(Values(left.data), Values(right.data)))
    unequal[rows[np.searchsorted(left.offsets, places, "right") - 1]] = True
    return unequal
