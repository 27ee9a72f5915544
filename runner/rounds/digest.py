"""One string for a run's rounds, whatever the chunks, compression or order of cells."""

import hashlib
import json
from collections.abc import Sequence

import numpy as np

from rollbook.rounds.columns import ERROR, Column, Params
from rollbook.rounds.values import Rounds, Values, join_rounds, narrowed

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
        # That a round failed counts. Its message does not, as it may hold a path or an address.
        succeeded = rounds[ERROR].missing if ERROR.name in rounds.values else np.ones(0, np.bool_)
        if succeeded is None or not succeeded.all():
            failed = np.ones(len(rounds), np.bool_) if succeeded is None else ~succeeded
            self._hash.update(b"failed" + np.packbits(failed).tobytes())

    def _add_values(self, values: Values, column: Column) -> None:
        data, labels = values.data, []
        if values.missing is not None and values.missing.any():
            self._hash.update(b"missing" + np.packbits(values.missing).tobytes())
            data = data[~values.missing]
        if column.kind == "str":  # numbered by the sorted texts that occur
            used = np.flatnonzero(np.bincount(data)).tolist()
            labels = sorted(values.labels[code] for code in used)
            places = {label: place for place, label in enumerate(labels)}
            data = narrowed(np.array([places.get(label, 0) for label in values.labels], int)).take(
                data
            )
        elif column.kind == "float":
            data = np.where(np.isnan(data), np.nan, data)  # NaN has many bit patterns
        elif column.kind == "bool":
            data = np.packbits(data)
        elif data.dtype == np.int8:
            data = data.astype(np.int16)  # so that it is narrowed like any other
        data = narrowed(data)
        self._hash.update(
            json.dumps([column.name, column.kind, labels, len(data) and data.dtype.str]).encode()
        )
        self._hash.update(np.ascontiguousarray(data).data)


def run_digest(cells: Sequence[Params], digests: Sequence[str]) -> str:
    """Cells are told apart by the parameters in which they differ."""
    varying = sorted(name for name in cells[0] if len({json.dumps(c.get(name)) for c in cells}) > 1)
    lines = sorted(
        json.dumps([{name: cell.get(name) for name in varying}, digest])
        for cell, digest in zip(cells, digests, strict=True)
    )
    return hashlib.sha256("\n".join(lines).encode()).hexdigest()[:32]
