"""Rounds as an ordinary SQLite table, written and read."""

import contextlib
import math
import sqlite3
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from rollbook.db.identity import APPLICATION_ID
from rollbook.errors import InputError
from rollbook.files.about import About
from rollbook.files.sheet import Sheet, check_width
from rollbook.files.typed import field_of_objects, numbered_row
from rollbook.files.writers import CAPPED

_TYPES = {pa.bool_(): "BOOLEAN", pa.int64(): "INTEGER", pa.float64(): "REAL", pa.string(): "TEXT"}
# SQLite turns NaN into NULL and -0.0 into 0, so this table lists where they were.
_SPECIAL = "CREATE TABLE IF NOT EXISTS special_values (row INTEGER, column_name TEXT, value TEXT)"
_STORED_AS = {"nan": None, "-0.0": 0.0}


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def write_sqlite(path: Path, schema: Any, batches: Iterable[Any]) -> None:
    # NUMERIC makes a number of "49", and leaves ">50" as it is.
    columns = [
        f"{_quoted(f.name)} {'NUMERIC' if f.metadata == CAPPED else _TYPES[f.type]}" for f in schema
    ]
    said = [(key.decode(), value.decode()) for key, value in schema.metadata.items()]
    try:
        with contextlib.closing(sqlite3.connect(path)) as connection, connection:
            connection.execute("PRAGMA journal_mode = OFF")  # a failed file is thrown away whole
            connection.execute(f"CREATE TABLE rounds ({', '.join(columns)})")
            connection.execute("CREATE TABLE about (key TEXT, value TEXT)")
            connection.executemany("INSERT INTO about VALUES (?, ?)", said)
            insert, written = f"INSERT INTO rounds VALUES ({', '.join('?' * len(columns))})", 0
            for batch in batches:
                lists = [column.to_pylist() for column in batch.columns]
                connection.executemany(insert, zip(*lists, strict=True))
                if special := _special_values(batch, written):
                    connection.execute(_SPECIAL)
                    connection.executemany("INSERT INTO special_values VALUES (?, ?, ?)", special)
                written += batch.num_rows
    except sqlite3.Error as error:
        raise OSError(str(error)) from error


def _special_values(batch: Any, before: int) -> list[tuple[int, str, str]]:
    found = []
    for name, column in zip(batch.schema.names, batch.columns, strict=True):
        if column.type == pa.float64():
            data = column.fill_null(1.0).to_numpy()
            rows = np.flatnonzero(np.isnan(data) | ((data == 0) & np.signbit(data))).tolist()
            found += [
                (before + r + 1, name, "nan" if math.isnan(data[r]) else "-0.0") for r in rows
            ]
    return found


def read_sqlite(path: Path) -> Sheet:
    """Only plain tables are read: a view or a virtual table would run what the file says."""
    has_log = path.with_name(f"{path.name}-wal").exists()
    address = f"{path.resolve().as_uri()}?{'mode=ro' if has_log else 'immutable=1'}"
    try:
        with contextlib.closing(sqlite3.connect(address, uri=True)) as connection:
            connection.execute("PRAGMA trusted_schema = OFF")
            if connection.execute("PRAGMA application_id").fetchone()[0] == APPLICATION_ID:
                raise InputError(
                    "it is a rollbook database. Open it with --db, or use 'rollbook merge'."
                )
            return _read_table(connection)
    except (sqlite3.Error, UnicodeError) as error:
        raise InputError(f"it is not a sound SQLite file ({error}). Write it again.") from None


def _read_table(connection: sqlite3.Connection) -> Sheet:
    listing = "SELECT name FROM sqlite_master WHERE type = 'table' AND rootpage > 0"
    tables = [str(name) for (name,) in connection.execute(listing) if str(name)[:7] != "sqlite_"]
    if "rounds" not in tables and len(tables) != 1:
        raise InputError(f"it has {len(tables)} tables. Call the one to import 'rounds'.")
    table = "rounds" if "rounds" in tables else tables[0]
    kinds = _stored_columns(connection, table)
    check_width(len(kinds))
    columns: dict[str, list[Any]] = {name: [] for name in kinds}
    cursor = connection.execute(f"SELECT {', '.join(map(_quoted, kinds))} FROM {_quoted(table)}")
    while page := cursor.fetchmany(1 << 14):
        for values, more in zip(columns.values(), zip(*page, strict=True), strict=True):
            values += more
    about = None
    if "about" in tables and list(_stored_columns(connection, "about")) == ["key", "value"]:
        about = About.read(dict(connection.execute("SELECT key, value FROM about")))
    if about and "special_values" in tables and _stored_columns(connection, "special_values"):
        _restore_special_values(connection, columns)
    for name, values in columns.items():
        if kinds[name].upper().startswith("BOOL") and set(values) <= {0, 1, None}:
            columns[name] = [None if value is None else bool(value) for value in values]
    return Sheet([field_of_objects(n, v, numbered_row) for n, v in columns.items()], about=about)


def _stored_columns(connection: sqlite3.Connection, table: str) -> dict[str, str]:
    """Their declared types, by name. This pragma leaves out computed columns."""
    rows = connection.execute(f"PRAGMA table_info({_quoted(table)})")
    return {str(row[1]): str(row[2]) for row in rows}


def _restore_special_values(connection: sqlite3.Connection, columns: dict[str, list[Any]]) -> None:
    rows = {
        rowid: at for at, (rowid,) in enumerate(connection.execute("SELECT _rowid_ FROM rounds"))
    }
    for rowid, name, text in connection.execute(
        "SELECT row, column_name, value FROM special_values"
    ):
        is_known = rowid in rows and name in columns and text in _STORED_AS
        if is_known and columns[name][rows[rowid]] == _STORED_AS[text]:
            columns[name][rows[rowid]] = float(text)
