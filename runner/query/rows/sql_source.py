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
from rollbook.query.rows.bundles import bundles
from rollbook.query.rows.engine import quoted
from rollbook.query.rows.listing import TYPES, Listing, parameter_values
from rollbook.query.rows.parts import ROUND, round_numbers
from rollbook.rounds.columns import Column
from rollbook.rounds.values import narrowed

_BATCH_ROUNDS = 1 << 19
_NARROW_FROM = 2_000  # rounds a cell. With fewer, widening them costs less than reading the tallies


class SqlSource:
    """Gives a fresh stream for each scan, so a query may read the view twice."""

    def __init__(self, listing: Listing, name: str) -> None:
        self.listing, self.name = listing, name
        self.error: RollbookError | None = None
        self._swept = [listing.schema.field(name) for name in listing.parameters]
        constants = [f.type for f in self._swept] + [pa.int64()]  # the last is the first round
        self._stored = [self._stored_type(column) for column in listing.columns]
        kinds = [*(pa.dictionary(pa.uint16(), kind) for kind in constants), *self._stored]
        fields = [(f"{name}_{index}", kind) for index, kind in enumerate(kinds)]
        self._schema = pa.schema([*fields, ("offset", pa.int64())])

    def stream_name(self, shown: str) -> str:
        return f"{self.name}_{self.listing.schema.get_field_index(shown)}"

    def view(self, headers: dict[str, str]) -> str:
        """The SELECT that turns the stream into what users see."""
        terms = []
        for field in self.listing.schema:
            term = self.stream_name(field.name) + "::BIGINT" * (field.type == pa.int64())
            term += ' + "offset"' * (field.name == ROUND.name)
            terms.append(f"{term} AS {quoted(headers[field.name])}")
        return f"SELECT {', '.join(terms)} FROM {self.name}"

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
        snapshot = self.listing.snapshot
        is_stored = column.kind == "int" and column in snapshot.run.columns
        if not is_stored or snapshot.done < _NARROW_FROM * len(snapshot.cells):
            return TYPES[column.kind]
        tallies = snapshot.tallies_of(column.name)
        ends = [end.value for tally in tallies for end in (tally.minimum, tally.maximum) if end]
        return pa.from_numpy_dtype(narrowed(np.array([0, *ends], np.int64)).dtype)

    def _read(self) -> Iterator[Any]:
        try:
            yield from self._batches()
        except RollbookError as error:
            self.error = error  # DuckDB passes on only its text
            raise

    def _batches(self) -> Iterator[Any]:
        listing = self.listing
        size = min(_BATCH_ROUNDS, listing.snapshot.done)
        zeros, in_turn = pa.array(np.zeros(size, np.uint16)), pa.array(np.arange(size))
        for bundle in bundles(listing.read(), listing.columns, _BATCH_ROUNDS):
            cells, _, rounds = bundle
            owners = zeros[: len(rounds)] if len(cells) == 1 else pa.array(bundle.owners)
            first, offsets = rounds.start, in_turn[: len(rounds)]
            if ROUND.name in rounds.values:
                first, offsets = 0, pa.array(round_numbers(rounds))
            constants = [parameter_values(cells, field) for field in self._swept]
            constants.append(pa.array(np.full(len(cells), first, np.int64)))
            arrays = [pa.DictionaryArray.from_arrays(owners, c, safe=False) for c in constants]
            for column, kind in zip(listing.columns, self._stored, strict=True):
                arrays.append(to_arrow(rounds[column], column).cast(kind))
            yield pa.RecordBatch.from_arrays([*arrays, offsets], schema=self._schema)
