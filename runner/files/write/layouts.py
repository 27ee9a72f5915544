"""A run's rounds as the rows of a file: long, a row for each round, or wide, cells side by side."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rollbook.db.codec import to_arrow
from rollbook.db.records import CellRecord
from rollbook.define.experiment import WideLayout
from rollbook.errors import InputError
from rollbook.files.spelling import wide_name
from rollbook.files.write.records import floats
from rollbook.limits import MAX_FILE_COLUMNS
from rollbook.query.rows.bundles import rows_at_once
from rollbook.query.rows.listing import BATCH_ROUNDS, TYPES, Listing
from rollbook.query.rows.snapshot import Snapshot
from rollbook.rounds import ranges
from rollbook.rounds.columns import ERROR, WARNING, Column, Params, bounds_for, measured
from rollbook.rounds.values import Rounds, Values
from rollbook.text import shown

Rows = tuple[Any, Iterator[Any]]  # a schema, and its batches

CAPPED = {b"holds": b"numbers, and bounds such as >50"}  # the metadata of such a field of text

_ROUND = pa.field("round", pa.int64())


@dataclass(frozen=True)
class _Outcome:
    column: Column
    is_bounded: bool = False
    cap: int | None = None

    def field(self, name: str) -> Any:
        if self.is_bounded or self.cap is not None:
            return pa.field(name, pa.string(), metadata=CAPPED)
        return pa.field(name, TYPES[self.column.kind])

    def array(self, rounds: Rounds) -> Any:
        """A bound stands in its value's place, where no reader can take it for a gap."""
        values = self._plain(rounds[self.column])
        if not self.is_bounded and self.cap is None:
            return values
        bounds = self._plain(rounds[bounds_for(self.column)])
        if self.cap is not None:
            cap = pa.scalar(self.cap).cast(values.type)
            is_past = pc.greater(pc.coalesce(values, bounds), cap).fill_null(False)
            bounds = pc.if_else(is_past, cap, bounds)
        spell: Any = floats if self.column.kind == "float" else lambda ints: ints.cast(pa.string())
        return pc.coalesce(pc.binary_join_element_wise(">", spell(bounds), ""), spell(values))

    def _plain(self, values: Values) -> Any:
        return to_arrow(values, self.column).cast(TYPES[self.column.kind])


def _outcomes(snapshot: Snapshot) -> list[_Outcome]:
    """The messages of failed rounds and of warnings come last, if there are any."""
    columns = snapshot.run.columns
    said = [column for column in (ERROR, WARNING) if snapshot.count(column.name, snapshot.cells)]
    if said:
        snapshot.check_messages(snapshot.cells)
    return [_Outcome(c, bounds_for(c) in columns) for c in (*measured(columns), *said)]


def long_rows(snapshot: Snapshot, fixed: Params) -> Rows:
    """`fixed` parameters get columns too."""
    outcomes, listing = _outcomes(snapshot), Listing.of(snapshot).with_constants(fixed)
    parameters, columns = (*listing.parameters, *fixed), (*listing.columns, ERROR, WARNING)
    listing = replace(listing, parameters=parameters, columns=columns)
    leading = list(listing.schema)[: len(parameters) + 1]
    schema = pa.schema([*leading, *(o.field(o.column.name) for o in outcomes)])
    return schema, (
        pa.RecordBatch.from_arrays([*arrays, *(o.array(rounds) for o in outcomes)], schema=schema)
        for rounds, arrays in listing.steps(listing.read())
    )


def _numbers(start: int, stop: int) -> Any:
    buffer = pa.py_buffer(np.arange(start, stop))
    return pa.Array.from_buffers(pa.int64(), stop - start, [None, buffer])


def fits_layout(snapshot: Snapshot, layout: WideLayout) -> bool:
    """Whether each cell has a header of its own there."""
    values = [cell.params.get(layout.across) for cell in snapshot.cells]
    has_column = any(column.name == layout.column for column in snapshot.run.columns)
    return has_column and len(set(values)) == len(values) and set(values) <= layout.headers.keys()


def declared_wide_rows(snapshot: Snapshot, layout: WideLayout) -> Rows:
    (outcome,) = (o for o in _outcomes(snapshot) if o.column.name == layout.column)
    outcome, order = replace(outcome, cap=layout.cap), list(layout.headers)
    cells = sorted(snapshot.cells, key=lambda cell: order.index(cell.params[layout.across]))
    schema = pa.schema([outcome.field(layout.headers[c.params[layout.across]]) for c in cells])
    return schema, _side_by_side(snapshot, cells, [outcome], schema, numbered=False)


def general_wide_rows(snapshot: Snapshot) -> Rows:
    outcomes, cells = _outcomes(snapshot), snapshot.cells
    if (width := 1 + len(cells) * len(outcomes)) > MAX_FILE_COLUMNS:
        raise InputError(
            f"a wide file would have {width:,} columns, and the limit is {MAX_FILE_COLUMNS:,}. "
            "Drop --wide."
        )
    fields = [
        outcome.field(wide_name(outcome.column.name, swept))
        for cell in cells
        for swept in [{name: shown(cell.params[name]) for name in snapshot.run.swept}]
        for outcome in outcomes
    ]
    if len({field.name for field in fields}) < len(fields):
        raise InputError("two cells would share a header in a wide file. Drop --wide.")
    schema = pa.schema([_ROUND, *fields])
    return schema, _side_by_side(snapshot, cells, outcomes, schema, numbered=True)


def _side_by_side(
    snapshot: Snapshot,
    cells: Sequence[CellRecord],
    outcomes: Sequence[_Outcome],
    schema: Any,
    *,
    numbered: bool,
) -> Iterator[Any]:
    """A row for each round that any cell has. A cell that lacks it is left empty there."""
    streams = [snapshot.rounds(cell) for cell in cells]
    heads = [next(stream, None) for stream in streams]
    for span in ranges.union(chunk.span for cell in cells for chunk in snapshot.chunks(cell)):
        start = span.start
        while start < span.stop:
            held = [head for head in heads if head is not None]
            edges = [head.start if head.start > start else head.stop for head in held]
            stop = min(*edges, start + rows_at_once(held, BATCH_ROUNDS, 32 * len(schema)))
            arrays = [_numbers(start, stop)] if numbered else []
            for at, head in enumerate(heads):
                is_here = head is not None and head.start <= start
                rounds = head.between(start, stop) if head and is_here else Rounds(start, stop, {})
                arrays += [outcome.array(rounds) for outcome in outcomes]
                if head is not None and head.stop == stop:
                    heads[at] = next(streams[at], None)
            yield pa.RecordBatch.from_arrays(arrays, schema=schema)
            start = stop
