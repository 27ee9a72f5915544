"""SQL over the rounds of one run, or of several."""

import contextlib
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import duckdb

from rollbook.errors import InputError, counted
from rollbook.query.rows import engine
from rollbook.query.rows.listing import BATCH_ROUNDS, Listing
from rollbook.query.rows.sql_source import SqlSource
from rollbook.rounds.columns import unlike_in_case

_READING = (duckdb.StatementType.SELECT, duckdb.StatementType.EXPLAIN)


@contextlib.contextmanager
def _connection(
    sources: Sequence[SqlSource], headers: dict[str, str]
) -> Iterator[engine.Connection]:
    try:
        with engine.connect() as connection, engine.explained("the query"):
            for source in sources:
                connection.register(source.name, source)
            views = " UNION ALL BY NAME ".join(source.view(headers) for source in sources)
            connection.execute(f"CREATE VIEW rounds AS {views}")
            yield connection
    except InputError as error:
        raise next((source.error for source in sources if source.error), error) from None


def run_sql(listings: Sequence[Listing], query: str) -> Iterator[Any]:
    """Yields the notes with the schema, then the batches."""
    listings, notes = _side_by_side(listings) if len(listings) > 1 else (listings, [])
    sources = [SqlSource(listing, f"stored{index}") for index, listing in enumerate(listings)]
    names = list(dict.fromkeys(name for listing in listings for name in listing.schema.names))
    headers = dict(zip(names, unlike_in_case(names), strict=True))
    renamed = ((name, header) for name, header in headers.items() if name != header)
    notes += [f"SQL ignores letter case, so {name} is called {as_} here." for name, as_ in renamed]
    with _connection(sources, headers) as connection:
        statements = connection.extract_statements(engine.checked_text(query))
        if len(statements) != 1 or statements[0].type not in _READING:
            raise InputError("sql takes one SELECT, as in: SELECT count(*) FROM rounds")
        relation = connection.sql(statements[0])
        if statements[0].type == duckdb.StatementType.SELECT:
            notes += _nan_notes(connection, relation, sources)
        reader = relation.to_arrow_reader(min(one.rows_at_once(BATCH_ROUNDS) for one in listings))
        yield notes, reader.schema
        yield from reader


def _side_by_side(listings: Sequence[Listing]) -> tuple[list[Listing], list[str]]:
    """Each with the column `run`, and with any parameter that is not the same throughout."""
    cells = [params for listing in listings for params in listing.cells]
    outcomes = {column.name.lower() for listing in listings for column in listing.columns}
    differing = [
        name
        for name in dict.fromkeys(name for params in cells for name in params)
        if any(name in listing.parameters for listing in listings)
        or (
            len({params.get(name) for params in cells}) > 1
            and name.lower() not in {*outcomes, "round"}
        )
    ]
    header = "run"
    while header in map(str.lower, (*outcomes, *differing)):
        header += "_"
    named = []
    for listing in listings:
        own = listing.cells[0].keys() - {column.name for column in listing.columns}
        parameters = (header, *(name for name in differing if name in own))
        with_name = listing.with_constants({header: listing.snapshot.run.name})
        named.append(replace(with_name, parameters=parameters))
    note = f"The name run is taken, so the runs' names are in {header}."
    return named, [] if header == "run" else [note]


def _nan_notes(connection: engine.Connection, relation: Any, sources: list[SqlSource]) -> list[str]:
    holding = {
        (source.stream_name(column.name), column.name): nan
        for source in sources
        for column in source.listing.columns
        if (nan := source.listing.snapshot.count_nan(column.name))
    }
    if not holding:
        return []
    plan = connection.execute(f"EXPLAIN (FORMAT JSON) {relation.sql_query()}").fetchall()
    scanned, found = set(re.findall(r"\w+", plan[0][1])), Counter[str]()
    for (inner, name), nan in holding.items():
        if inner in scanned:
            found[name] += nan
    return [
        f"{name} is NaN in {counted(nan, 'round')}. In SQL, NaN is above every number and makes "
        f"an average NaN. To leave those rounds out, add: WHERE NOT isnan({engine.quoted(name)})"
        for name, nan in found.items()
    ]
