"""One whole copy of a database, made without keeping a live run waiting.

SQLite's own ways would hold the file throughout, or start again at each commit. Here all but the
chunks is copied at one moment. Rounds never change, so chunks can follow a few at a time.
"""

import contextlib
import sqlite3
from pathlib import Path
from typing import Any

from rollbook.db.connections import driver, has_log, open_writer, quoted
from rollbook.db.faults import explained
from rollbook.db.records import RunChanged
from rollbook.db.transactions import Transactions
from rollbook.errors import InputError, RollbookError
from rollbook.output_files import whole_file

_BYTES_AT_ONCE = 4 << 20
_TRIES = 5
# A summary may have been given its rounds between the two steps.
_AFTER_FILLING_IN = (
    "DELETE FROM chunk_digests WHERE (SELECT length(data) FROM chunks WHERE id = chunk_id)",
    "UPDATE cells SET size = "
    "(SELECT coalesce(sum(length(data)), 0) FROM chunks WHERE cell_id = cells.id)",
)


def write_backup(source: Transactions, path: Path, out: Path, *, force: bool) -> None:
    if out.resolve() != path.resolve() and has_log(out):  # SQLite would apply it to the new file
        raise InputError(f"{out} is a database that is open or was not closed. Pick another name.")
    for _ in range(_TRIES):
        with (
            contextlib.suppress(RunChanged),
            whole_file(out, force=force, database=path) as scratch,
            explained(out),
            contextlib.closing(open_writer(scratch)) as copy,
        ):
            # A copy that fails is thrown away, and one that does not is flushed whole.
            copy.executescript(
                "PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; PRAGMA foreign_keys = OFF"
            )
            copy.execute("BEGIN")
            _copy(source, copy)
            copy.commit()
            return
    raise RollbookError(f"rounds kept being removed from {path} while it was copied. Try again.")


def _copy(source: Transactions, copy: sqlite3.Connection) -> None:
    with source.reading() as connection:
        original = driver(connection)
        schema = original.execute(
            "SELECT type, name, sql, rootpage FROM main.sqlite_master WHERE sql IS NOT NULL "
            "ORDER BY type = 'trigger', rowid"
        ).fetchall()
        tables = [name for kind, name, _, page in schema if kind == "table" and page]
        small = {name: _rows(original, name) for name in tables if name != "chunks"}
        chunks = [row[0] for row in original.execute("SELECT id FROM chunks")]
        owner = original.execute("PRAGMA application_id").fetchone()[0]
    copy.execute(f"PRAGMA application_id = {owner}")
    for kind, name, statement, _ in schema:
        if kind != "trigger" and not (name.startswith("sqlite_") or _has(copy, name)):
            copy.execute(statement)
    for name in sorted(small, key=lambda name: name == "sqlite_sequence"):
        if _has(copy, name):
            copy.execute(f"DELETE FROM {quoted(name)}")
            _insert(copy, name, small[name])
    for kind, _, statement, _ in schema:
        if kind == "trigger":
            copy.execute(statement)
    chunks.sort(reverse=True)
    while chunks:
        _insert(copy, "chunks", _take_chunks(source, chunks))
    if small.get("chunk_digests"):
        for statement in _AFTER_FILLING_IN:
            copy.execute(statement)


def _take_chunks(source: Transactions, ids: list[int]) -> list[tuple[Any, ...]]:
    rows, size = [], 0
    with source.reading() as connection:
        while ids and size < _BYTES_AT_ONCE:
            query = "SELECT *, length(data) FROM chunks WHERE id = ?"
            row = driver(connection).execute(query, (ids.pop(),)).fetchone()
            if row is None:
                raise RunChanged
            rows.append(row[:-1])
            size += row[-1] + 1000
    return rows


def _has(connection: sqlite3.Connection, name: str) -> bool:
    return any(connection.execute("SELECT 1 FROM sqlite_master WHERE name = ?", (name,)))


def _rows(original: sqlite3.Connection, table: str) -> list[tuple[Any, ...]]:
    # This pragma leaves out computed columns, which cannot be inserted.
    listed = original.execute(f"PRAGMA main.table_info({quoted(table)})")
    columns = ", ".join(quoted(row[1]) for row in listed)
    return original.execute(f"SELECT {columns} FROM main.{quoted(table)}").fetchall()


def _insert(copy: sqlite3.Connection, table: str, rows: list[tuple[Any, ...]]) -> None:
    if rows:
        places = ", ".join("?" * len(rows[0]))
        copy.executemany(f"INSERT INTO {quoted(table)} VALUES ({places})", rows)
