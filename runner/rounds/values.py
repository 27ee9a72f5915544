"""Rounds in memory: a NumPy array for each column."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from rollbook.rounds.columns import Column

_EMPTY = {"bool": np.bool_, "int": np.uint8, "float": np.float64, "str": np.uint8}
_INTEGERS = [np.iinfo(kind) for kind in ("u1", "i1", "u2", "i2", "u4", "i4", "i8")]


@dataclass(frozen=True)
class Values:
    """One column. Text is held as codes into `labels`. Integers may be of any width."""

    data: NDArray[Any]
    missing: NDArray[np.bool_] | None = None
    labels: tuple[str, ...] = ()

    def __len__(self) -> int:
        return len(self.data)

    def __getitem__(self, rows: slice | NDArray[Any]) -> "Values":
        missing = None if self.missing is None else self.missing[rows]
        return Values(self.data[rows], missing, self.labels)

    @classmethod
    def absent(cls, column: Column, size: int) -> Self:
        return cls(np.zeros(size, _EMPTY[column.kind]), np.ones(size, np.bool_), column.labels)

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
        gaps = [False] * len(values) if self.missing is None else self.missing.tolist()
        return [
            None if gap else self.labels[value] if column.kind == "str" else value
            for value, gap in zip(values, gaps, strict=True)
        ]


@dataclass(frozen=True)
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
        start = min(max(start, self.start), self.stop)
        stop = max(min(stop, self.stop), start)
        rows = slice(start - self.start, stop - self.start)
        return Rounds(start, stop, {name: values[rows] for name, values in self.values.items()})

    @property
    def nbytes(self) -> int:
        return sum(v.data.nbytes + 4 * sum(map(len, v.labels)) for v in self.values.values())


def narrowed(data: NDArray[Any]) -> NDArray[Any]:
    """Integers in the smallest type that holds them."""
    if data.dtype.kind not in "iu" or data.dtype.itemsize == 1 or not len(data):
        return data
    low, high = int(data.min()), int(data.max())
    fit = next(kind for kind in _INTEGERS if kind.min <= low and high <= kind.max)
    return data.astype(fit.dtype, copy=False)


def join_rounds(parts: Sequence[Rounds], columns: Sequence[Column]) -> Rounds:
    """Neighbouring parts as one."""
    if len(parts) == 1:
        return parts[0]
    present = [column for column in columns if any(column.name in part.values for part in parts)]
    values = {column.name: _join_values([part[column] for part in parts]) for column in present}
    return Rounds(parts[0].start, parts[-1].stop, values)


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
    return Values(np.concatenate(arrays), missing, labels)


def first_difference(one: Rounds, other: Rounds, columns: Sequence[Column]) -> int | None:
    """The first round that both hold and on which they disagree. NaN equals NaN."""
    one = one.between(other.start, other.stop)
    other = other.between(one.start, one.stop)
    differs = np.zeros(len(one), np.bool_)
    for column in columns if len(one) else ():
        both = _join_values([one[column], other[column]])
        left, right = both[: len(one)], both[len(one) :]
        unequal = (left.data != right.data) & (
            (left.data == left.data) | (right.data == right.data)
        )
        if left.missing is not None and right.missing is not None:
            unequal = np.where(left.missing | right.missing, left.missing != right.missing, unequal)
        differs |= unequal
    return one.start + int(differs.argmax()) if differs.any() else None
