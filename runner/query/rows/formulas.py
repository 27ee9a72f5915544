"""`--where` and `--let`, worked out by DuckDB for a few parts of a run at a time."""

import itertools
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from rollbook.errors import InputError
from rollbook.query.rows import engine, guards
from rollbook.query.rows.bundles import bundles
from rollbook.query.rows.engine import quoted
from rollbook.query.rows.expression import Expression, Name, without_aliases
from rollbook.query.rows.listing import TYPES, arrow_column, parameter_column, parameter_type
from rollbook.query.rows.parts import ROUND, picked
from rollbook.rounds.columns import ERROR, Column, Kind, Params, check_column_names
from rollbook.rounds.values import Rounds, Values

_ROW = "\trow"  # no column's name holds a tab
_SQL_TYPES = {"bool": "BOOLEAN", "int": "BIGINT", "float": "DOUBLE", "str": "VARCHAR"}


class Formulas:
    """Conditions and derived columns, over rounds in memory that have these columns and come from
    these cells. A derived column may use those before it.

    One that is named after a flag, such as --truth, is called so in messages.
    """

    def __init__(
        self,
        columns: Sequence[Column],
        cells: Sequence[Params],
        where: Sequence[str],
        let: Mapping[str, str],
        never_nan: Collection[str] = (),
    ) -> None:
        self.where, self.let, self._connection = where, let, engine.connect(threads=1)
        self.flags = " or ".join(["--where"] * bool(where) + list(map(_flag, let)))
        self._scope: dict[str, Name] = {}
        self._numbers = itertools.count()
        for name in cells[0]:
            values = list(dict.fromkeys(params.get(name) for params in cells))
            self._scope[name] = Name(name, next(self._numbers), values=values)
        stored = {column.name: column for column in (ROUND, *columns)}
        for column in stored.values():
            self._know(column, never_nan)
        self.reads: list[Column] = []
        self._fields: list[Any] = []
        self._sources: dict[str, set[str]] = {}  # by derived column, the other names that it needs

        def parse(text: str, flag: str, *, is_condition: bool = False) -> tuple[Expression, Kind]:
            found = Expression(self._connection, text, self._scope, flag, is_condition=is_condition)
            used = self._needs(found.names).union(*self._sources.values(), self.tested)
            self.reads = [column for name, column in stored.items() if name in used]
            params = sorted(used - stored.keys())
            self._fields = [pa.field(name, parameter_type(cells, name)) for name in params]
            return found, self._kind(found, flag)

        self.columns: list[Column] = []
        self.tested: set[str] = set()  # the columns and parameters that the conditions rest on
        self._source = "part"
        for name, text in let.items():
            if name in self._scope:
                raise InputError(f"{_flag(name)}: that name is taken. Choose another.")
            check_column_names([name])
            expression, kind = parse(text, _flag(name))
            self._sources[name] = self._needs(expression.names)
            self.columns.append(Column(name, kind))
            self._know(self.columns[-1], ())
            term = f"{expression.sql}::{_SQL_TYPES[kind]} AS {quoted(self._scope[name].alias)}"
            self._source = f"(SELECT *, {term} FROM {self._source})"
        conditions = []
        for text in where:
            expression, _ = parse(text, "--where", is_condition=True)
            self.tested |= self._needs(expression.names)
            conditions.append(expression.sql)
        self._condition = " AND ".join(conditions) or "true"

    def sources(self, name: str) -> set[str]:
        """The stored columns and the parameters that a name rests on."""
        return self._sources.get(name, {name})

    def _needs(self, names: Collection[str]) -> set[str]:
        return {source for name in names for source in self.sources(name)}

    def _know(self, column: Column, never_nan: Collection[str]) -> None:
        may_be_nan = column.kind == "float" and column.name not in never_nan
        number = next(self._numbers)
        self._scope[column.name] = Name(column.name, number, column.kind == "bool", may_be_nan)

    def _kind(self, expression: Expression, flag: str) -> Kind:
        # Inside a WHERE, DuckDB refuses an aggregate.
        query = f"SELECT {expression.sql} FROM {self._source} WHERE {expression.sql} IS NULL"
        kind = self._answer(query, [], flag).schema[0].type
        if pa.types.is_boolean(kind):
            return "bool"
        if pa.types.is_integer(kind) or (pa.types.is_decimal(kind) and not kind.scale):
            return "int"
        if pa.types.is_floating(kind) or pa.types.is_decimal(kind):
            return "float"
        if pa.types.is_string(kind) or pa.types.is_dictionary(kind):
            return "str"
        raise InputError(f"{flag} must give a number, a flag or text, not {kind}.")

    def apply(self, parts: Sequence[tuple[Params, Rounds]]) -> list[Rounds]:
        """Of each part, the rounds that meet the conditions, with the derived columns."""
        names = ", ".join(map(quoted, (_ROW, *(self._scope[c.name].alias for c in self.columns))))
        query = f"SELECT {names} FROM {self._source} WHERE {self._condition}"
        hint = "To get a missing value there, use try(...)."
        rows, *answers = self._answer(query, parts, self.flags, hint).columns
        rows = rows.to_numpy()
        derived = {c.name: _values(a, c) for c, a in zip(self.columns, answers, strict=True)}
        firsts = [0, *itertools.accumulate(len(rounds) for _, rounds in parts)]
        ends, found = np.searchsorted(rows, np.array(firsts, rows.dtype)).tolist(), []
        for (_, rounds), first, low, high in zip(parts, firsts, ends, ends[1:], strict=False):
            if high - low < len(rounds):
                rounds = picked(rounds, np.subtract(rows[low:high], first, dtype=np.intp))
            more = {name: _unless_failed(rounds, v[low:high]) for name, v in derived.items()}
            found.append(Rounds(rounds.start, rounds.stop, rounds.values | more))
        return found

    def _answer(
        self, query: str, parts: Sequence[tuple[Params, Rounds]], flag: str, hint: str = ""
    ) -> Any:
        table = {_ROW: pa.array(np.arange(sum(len(rounds) for _, rounds in parts), dtype=np.int32))}
        steps = list(bundles(parts, self.reads, len(table[_ROW])))
        for field in self._fields:
            arrays = [parameter_column(bundle, field) for bundle in steps]
            table[self._scope[field.name].alias] = pa.chunked_array(arrays, field.type)
        for column in self.reads:
            arrays = [arrow_column(bundle.rounds, column) for bundle in steps]
            table[self._scope[column.name].alias] = pa.chunked_array(arrays, TYPES[column.kind])
        try:
            with engine.explained(flag, hint), self._connection.cursor() as cursor:
                cursor.register("part", _Stream(pa.table(table)))
                return cursor.sql(query).to_arrow_table()
        except InputError as error:
            refusal = guards.REFUSAL.search(str(error))
            message = f"{flag}: {refusal[1]}" if refusal else without_aliases(str(error))
            if "(BOOLEAN, " in message or ", BOOLEAN)" in message:
                message += " A flag becomes a number as won::int."
            raise InputError(message) from None


class _Stream:
    """Given a table itself, DuckDB would leave filters to Arrow, whose rules are its own."""

    def __init__(self, table: Any) -> None:
        self._table = table

    def __arrow_c_schema__(self) -> Any:
        return self._table.schema.__arrow_c_schema__()

    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any:
        return self._table.__arrow_c_stream__(requested_schema)


def _flag(name: str) -> str:
    return name if name.startswith("--") else f"--let {name}"


def _values(array: Any, column: Column) -> Values:
    array, labels = array.combine_chunks(), ()
    missing = array.is_null().to_numpy(zero_copy_only=False) if array.null_count else None
    if column.kind == "str":
        coded = array.dictionary_encode()
        array, labels = coded.indices, tuple(coded.dictionary.to_pylist())
    if missing is not None:
        array = array.fill_null(False if column.kind == "bool" else 0)
    return Values(array.to_numpy(zero_copy_only=False), missing, labels)


def _unless_failed(rounds: Rounds, values: Values) -> Values:
    if ERROR.name not in rounds.values:
        return values
    played = rounds[ERROR].missing
    missing = np.ones(len(values), np.bool_) if played is None else ~played
    missing = missing if values.missing is None else missing | values.missing
    return Values(values.data, missing, values.labels)
