"""Stored rounds as Arrow batches: swept parameters, `round`, then the outcomes."""

import functools
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Self

import pyarrow as pa

from rollbook.db.codec import to_arrow
from rollbook.query.rows.bundles import Bundle, bundles
from rollbook.query.rows.parts import ROUND, values_of
from rollbook.rounds.columns import Column, Params, shown_columns
from rollbook.rounds.values import Excerpt, Rounds
from rollbook.text import shown, spelled

if TYPE_CHECKING:
    import pandas as pd

    from rollbook.query.rows.snapshot import Snapshot

Parts = Iterable[tuple[Params, Rounds | Excerpt]]

BATCH_ROUNDS = 1 << 17  # widened columns stay in cache, and memory stays small
# Integers are widened to 64 bits, so that arithmetic on them cannot overflow.
TYPES = {
    "bool": pa.bool_(),
    "int": pa.int64(),
    "float": pa.float64(),
    "str": pa.string(),
    "array": pa.list_(pa.float64()),
}


@dataclass(frozen=True)
class Listing:
    """A table of rounds that is yet to be read."""

    snapshot: "Snapshot"
    parameters: tuple[str, ...]  # those that it shows
    columns: tuple[Column, ...]
    cells: Sequence[Params]
    read: Callable[[], Parts]

    @classmethod
    def of(cls, snapshot: "Snapshot") -> Self:
        def read() -> Parts:
            return ((cell.params, part) for cell, part in snapshot.excerpts(snapshot.cells))

        run, cells = snapshot.run, [cell.params for cell in snapshot.cells]
        return cls(snapshot, run.swept, shown_columns(run.columns), cells, read)

    def with_constants(self, constants: Params) -> Self:
        """As if every cell had these parameters too."""

        def read() -> Parts:
            return ((params | constants, part) for params, part in self.read())

        return replace(self, cells=[params | constants for params in self.cells], read=read)

    @functools.cached_property
    def schema(self) -> Any:
        fields = [(name, parameter_type(self.cells, name)) for name in self.parameters]
        return pa.schema(fields + [(c.name, TYPES[c.kind]) for c in (ROUND, *self.columns)])

    def rows_at_once(self, most: int) -> int:
        """Fewer where a row may hold long arrays."""
        curves = (
            [t.curve.longest for t in self.snapshot.tallies_of(column.name) if t.curve]
            for column in self.columns
            if column.kind == "array"
        )
        return max(1, min(most, 8 * BATCH_ROUNDS // (1 + sum(max(c, default=0) for c in curves))))

    def batches(self, parts: Parts) -> Iterator[Any]:
        for rounds, leading in self.steps(parts):
            arrays = [arrow_column(rounds, column) for column in self.columns]
            yield pa.RecordBatch.from_arrays([*leading, *arrays], schema=self.schema)

    def steps(self, parts: Parts) -> Iterator[tuple[Rounds, list[Any]]]:
        """Some rounds, with the arrays of their parameters and of `round`."""
        fields = list(self.schema)[: len(self.parameters)]
        texts = [field.name for field in fields if field.type == pa.string()]
        longest = sum(max(len(str(shown(c.get(name)))) for c in self.cells) for name in texts)
        for bundle in bundles(parts, self.columns, BATCH_ROUNDS, 16 * len(self.schema) + longest):
            leading = [parameter_column(bundle, field) for field in fields]
            yield bundle.rounds, [*leading, arrow_column(bundle.rounds, ROUND)]


def arrow_column(rounds: Rounds, column: Column) -> Any:
    return to_arrow(values_of(rounds, column), column).cast(TYPES[column.kind])


def parameter_values(cells: Sequence[Params], field: Any) -> Any:
    """One for each cell."""
    values = [params.get(field.name) for params in cells]
    if field.type == pa.string():
        values = [shown(v) if isinstance(v, str | None) else spelled(v) for v in values]
    return pa.array(values, field.type)


def parameter_column(bundle: Bundle, field: Any) -> Any:
    """One for each round."""
    values = parameter_values(bundle.cells, field)
    return (
        values.take(bundle.owners) if len(values) > 1 else pa.repeat(values[0], len(bundle.rounds))
    )


def parameter_type(cells: Sequence[Params], name: str) -> Any:
    kinds = {kind.__name__ for kind in {type(params.get(name)) for params in cells}} - {"NoneType"}
    return TYPES[
        "float" if kinds == {"int", "float"} else kinds.pop() if len(kinds) == 1 else "str"
    ]


def to_frame(table: Any) -> "pd.DataFrame":
    """Whole numbers and flags stay so where values are missing."""
    import pandas as pd

    nullable = {pa.int64(): pd.Int64Dtype(), pa.bool_(): pd.BooleanDtype()}
    series = [
        c.to_pandas(types_mapper=nullable.get if c.null_count else None) for c in table.columns
    ]
    result = pd.DataFrame(dict(enumerate(series)))
    result.columns = pd.Index(table.column_names)
    return result
