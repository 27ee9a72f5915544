"""Stored rounds as Arrow batches: swept parameters, `round`, then the outcomes."""

from collections.abc import Collection, Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from rollbook.db.codec import to_arrow
from rollbook.db.records import CellRecord
from rollbook.query.snapshot import Snapshot
from rollbook.rounds.columns import Column
from rollbook.rounds.values import Rounds
from rollbook.text import shown, spelled

BATCH_ROUNDS = 1 << 17  # widened columns stay in cache, and memory stays small
_TYPES = {"bool": pa.bool_(), "int": pa.int64(), "float": pa.float64(), "str": pa.string()}


class RoundBatches:
    """Integers are widened to 64 bits, so that arithmetic on them cannot overflow."""

    def __init__(self, snapshot: Snapshot, start: int = 0, stop: int | None = None) -> None:
        self._snapshot, self._start, self._stop = snapshot, start, stop
        run = snapshot.run
        swept = [(name, _parameter_type(snapshot.cells, name)) for name in run.swept]
        outcomes = [(column.name, _TYPES[column.kind]) for column in run.columns]
        self.schema = pa.schema([*swept, ("round", pa.int64()), *outcomes])

    def __iter__(self) -> Iterator[Any]:
        return self.only(self.schema.names)

    def only(self, names: Collection[str]) -> Iterator[Any]:
        """Batches of just these columns, in the schema's order."""
        schema = pa.schema([field for field in self.schema if field.name in names])
        size = max(1024, min(BATCH_ROUNDS, 8 * BATCH_ROUNDS // len(schema)))
        for cell in self._snapshot.cells:
            for chunk in self._snapshot.rounds(cell, self._start, self._stop):
                step = _batch_size(chunk, size)
                for at in range(chunk.start, chunk.stop, step):
                    rounds = chunk.between(at, at + step)
                    arrays = [self._array(field, cell, rounds) for field in schema]
                    yield pa.RecordBatch.from_arrays(arrays, schema=schema)

    def _array(self, field: Any, cell: CellRecord, rounds: Rounds) -> Any:
        run = self._snapshot.run
        if field.name == "round":
            numbers = pa.py_buffer(np.arange(rounds.start, rounds.stop))
            return pa.Array.from_buffers(pa.int64(), len(rounds), [None, numbers])
        if field.name in run.swept:
            return pa.repeat(parameter_scalar(cell, field), len(rounds))
        column: Column = next(column for column in run.columns if column.name == field.name)
        return to_arrow(rounds[column], column).cast(field.type)


def _batch_size(chunk: Rounds, most: int) -> int:
    """Fewer where a long text may be repeated in every row."""
    longest = sum(max(map(len, values.labels), default=0) for values in chunk.values.values())
    return max(1, min(most, (1 << 24) // (longest + 1)))


def parameter_scalar(cell: CellRecord, field: Any) -> Any:
    value = shown(cell.params[field.name])
    is_among_texts = field.type == pa.string() and not isinstance(value, str | None)
    return pa.scalar(spelled(value) if is_among_texts else value, field.type)


def _parameter_type(cells: list[CellRecord], name: str) -> Any:
    kinds = {type(cell.params[name]).__name__ for cell in cells} - {"NoneType"}
    return _TYPES[
        "float" if kinds == {"int", "float"} else kinds.pop() if len(kinds) == 1 else "str"
    ]


def to_frame(table: Any) -> Any:
    """Whole numbers and flags stay so where values are missing."""
    import pandas as pd

    nullable = {pa.int64(): pd.Int64Dtype(), pa.bool_(): pd.BooleanDtype()}
    series = [
        c.to_pandas(types_mapper=nullable.get if c.null_count else None) for c in table.columns
    ]
    result = pd.DataFrame(dict(enumerate(series)))
    result.columns = pd.Index(table.column_names)
    return result
