"""Digests of rounds: a run's, whatever its chunks and order of cells, and one chunk's."""

import hashlib
import json
from collections.abc import Sequence
from typing import Any

import numpy as np
import xxhash
from numpy.typing import NDArray

from rollbook.rounds.columns import ERROR, Column, Params
from rollbook.rounds.values import Rounds, Values, join_rounds, narrowed, narrowest

WINDOW = 1 << 16  # rounds are hashed in windows that begin at its multiples


class CellDigest:
    """Takes a cell's chunks in round order."""

    def __init__(self, columns: Sequence[Column]) -> None:
        self._columns = columns
        self._hash = hashlib.sha256()
        self._open: list[Rounds] = []

    def add(self, rounds: Rounds) -> None:
        if self._open and self._open[-1].stop != rounds.start:
            self._close_window()
        for start in range(rounds.start - rounds.start % WINDOW, rounds.stop, WINDOW):
            self._open.append(rounds.between(start, start + WINDOW))
            if rounds.stop >= start + WINDOW:
                self._close_window()

    def finish(self) -> str:
        if self._open:
            self._close_window()
        return self._hash.hexdigest()

    def _close_window(self) -> None:
        rounds, self._open = join_rounds(self._open, (*self._columns, ERROR)), []
        self._hash.update(f"[{rounds.start},{rounds.stop})".encode())
        for column in self._columns:
            self._add_values(rounds[column], column)
        self._hash.update(_failures(rounds))

    def _add_values(self, values: Values, column: Column) -> None:
        shape, data = _present(values)
        labels: list[str] = []
        if column.kind == "str":
            data, labels = _by_sorted_text(data, values.labels)
        data = _plainest(data)
        described = [column.name, column.kind, labels, len(data) and data.dtype.str]
        self._hash.update(shape + json.dumps(described).encode())
        self._hash.update(data.data)


def chunk_digest(rounds: Rounds, columns: Sequence[Column]) -> bytes:
    """Tells whether rounds that are played again are the same. It guards against accident only.

    Widening changes nothing: 3.0 counts as 3, and a column that is missing throughout as none.
    """
    digest = xxhash.xxh3_128(f"[{rounds.start},{rounds.stop})".encode() + _failures(rounds))
    for column in sorted(columns, key=lambda column: column.name):
        values = rounds.values.get(column.name)
        if values is None or (values.missing is not None and values.missing.all()):
            continue
        shape, data = _present(values)
        labels: Sequence[str] = column.labels
        if column.kind == "str" and not labels:
            data, labels = _by_sorted_text(data, values.labels)
        data = _plainest(narrowest(data) if data.dtype.kind == "f" else data)
        digest.update(shape + ascii((column.name, labels, data.dtype.str, len(data))).encode())
        digest.update(data.data)
    return digest.digest()


def _failures(rounds: Rounds) -> bytes:
    """That a round failed counts. Its message does not, as it may hold a path or an address."""
    succeeded = rounds[ERROR].missing if ERROR.name in rounds.values else np.ones(0, np.bool_)
    if succeeded is not None and succeeded.all():
        return b""
    failed = np.ones(len(rounds), np.bool_) if succeeded is None else ~succeeded
    return b"failed" + np.packbits(failed).tobytes()


def _present(values: Values) -> tuple[bytes, NDArray[Any]]:
    """Which rounds are missing and how long each array is, and then the values that there are."""
    shape = b""
    if values.missing is not None and values.missing.any():
        shape = b"missing" + np.packbits(values.missing).tobytes()
        values = values[~values.missing]
    if values.offsets is not None:
        shape += b"offsets" + values.offsets.astype("<i8").tobytes()
    return shape, values.data


def _by_sorted_text(codes: NDArray[Any], labels: Sequence[str]) -> tuple[NDArray[Any], list[str]]:
    """Numbered by the sorted texts that occur."""
    used = sorted(labels[code] for code in np.flatnonzero(np.bincount(codes)).tolist())
    places = {label: place for place, label in enumerate(used)}
    return narrowed(np.array([places.get(label, 0) for label in labels], int)).take(codes), used


def _plainest(data: NDArray[Any]) -> NDArray[Any]:
    """The one array that stands for these values, however they were held."""
    if data.dtype.kind == "f":
        is_nan = np.isnan(data)
        data = np.where(is_nan, np.nan, data) if is_nan.any() else data  # NaN has many bit patterns
    elif data.dtype == np.bool_:
        data = np.packbits(data)
    elif data.dtype == np.int8:
        data = data.astype(np.int16)  # so that it is narrowed like any other
    return np.ascontiguousarray(narrowed(data))


def run_digest(cells: Sequence[Params], digests: Sequence[str]) -> str:
    """Cells are told apart by the parameters in which they differ."""
    varying = sorted(name for name in cells[0] if len({json.dumps(c.get(name)) for c in cells}) > 1)
    lines = sorted(
        json.dumps([{name: cell.get(name) for name in varying}, digest])
        for cell, digest in zip(cells, digests, strict=True)
    )
    return hashlib.sha256("\n".join(lines).encode()).hexdigest()[:32]
