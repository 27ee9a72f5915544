"""The rounds as DuckDB scans them.

DuckDB cannot tell a stream which columns it needs. So each is handed over as it is stored, at
almost no cost, and the view widens only those that a query uses.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from rollbook.db.codec import to_arrow
from rollbook.errors import RollbookError
from rollbook.query.batches import RoundBatches, parameter_scalar
from rollbook.query.snapshot import Snapshot
from rollbook.rounds.columns import Column
from rollbook.rounds.values import narrowed

_BATCH_ROUNDS = 1 << 19


class SqlSource:
    """Gives a fresh stream for each scan, so a query may read the view twice."""

    def __init__(self, snapshot: Snapshot, start: int = 0, stop: int | None = None) -> None:
        self._snapshot, self._start, self._stop = snapshot, start, stop
        self.shown = RoundBatches(snapshot).schema
        self.error: RollbookError | None = None
        run = snapshot.run
        self._swept = [self.shown.field(name) for name in run.swept]
        constants = [
            pa.dictionary(pa.uint8(), f.type) for f in (*self._swept, self.shown.field("round"))
        ]
        self._stored = [self._stored_type(column) for column in run.columns]
        kinds = [*constants, *self._stored, pa.int32()]
        self._schema = pa.schema([(f"c{index}", kind) for index, kind in enumerate(kinds)])

    def view(self, source: str) -> str:
        """The SELECT that turns the stream into what users see."""
        terms = []
        for index, field in enumerate(self.shown):
            term = f"c{index}::BIGINT" if field.type == pa.int64() else f"c{index}"
            term += f" + c{len(self.shown)}" if field.name == "round" else ""
            terms.append(f'''{term} AS "{field.name.replace('"', '""')}"''')
        return f"SELECT {', '.join(terms)} FROM {source}"

    def __arrow_c_schema__(self) -> Any:
        return self._schema.__arrow_c_schema__()

    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any:
        reader = pa.RecordBatchReader.from_batches(self._schema, self._read())
        return reader.__arrow_c_stream__(requested_schema)

    def _stored_type(self, column: Column) -> Any:
        if column.kind == "str":
            return pa.dictionary(
                pa.uint8() if 0 < len(column.labels) < 256 else pa.int32(), pa.string()
            )
        if column.kind != "int":
            return self.shown.field(column.name).type
        tallies = [found[column.name] for found in self._snapshot.tallies.values() if found]
        ends = [end.value for tally in tallies for end in (tally.minimum, tally.maximum) if end]
        return pa.from_numpy_dtype(narrowed(np.array([0, *ends], np.int64)).dtype)

    def _read(self) -> Iterator[Any]:
        try:
            yield from self._batches()
        except RollbookError as error:
            self.error = error  # DuckDB passes on only its text
            raise

    def _batches(self) -> Iterator[Any]:
        columns = self._snapshot.run.columns
        zeros, offsets = (
            pa.array(np.zeros(_BATCH_ROUNDS, np.uint8)),
            pa.array(np.arange(_BATCH_ROUNDS, dtype=np.int32)),
        )
        for cell in self._snapshot.cells:
            swept = [pa.repeat(parameter_scalar(cell, field), 1) for field in self._swept]
            for chunk in self._snapshot.rounds(cell, self._start, self._stop):
                for at in range(chunk.start, chunk.stop, _BATCH_ROUNDS):
                    rounds = chunk.between(at, at + _BATCH_ROUNDS)
                    arrays = [
                        pa.DictionaryArray.from_arrays(zeros[: len(rounds)], value, safe=False)
                        for value in (*swept, pa.array([at], pa.int64()))
                    ]
                    for column, kind in zip(columns, self._stored, strict=True):
                        arrays.append(to_arrow(rounds[column], column).cast(kind))
                    yield pa.RecordBatch.from_arrays(
                        [*arrays, offsets[: len(rounds)]], schema=self._schema
                    )
