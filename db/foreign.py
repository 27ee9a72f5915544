"""Ordinary SQLite files, which `export` writes and `import` reads."""

import contextlib
import itertools
import json
import math
import sqlite3
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from rollbook.db.connections import open_reader, quoted
from rollbook.db.identity import APPLICATION_ID
from rollbook.errors import InputError
from rollbook.rounds.columns import unlike_in_case

# SQLite turns NaN into NULL and -0.0 into 0, so this table lists where they were.
_SPECIAL = "CREATE TABLE IF NOT EXISTS special_values (row INTEGER, column_name TEXT, value TEXT)"
_RENAMED = "renamed"  # in the table `about`: the true names of columns such as N_
_ROW_ID = "_rowid_"
_STORED_AS = {"nan": None, "-0.0": 0.0}


def write_rounds(
    path: Path,
    types: Mapping[str, str],
    pages: Iterable[Sequence[list[Any]]],
    about: Mapping[str, str],
) -> None:
    """`types` are SQL's, by column. A page holds a list of values for each."""
    stored = dict(zip(types, unlike_in_case([_ROW_ID, *types])[1:], strict=True))
    declared = ", ".join(f"{quoted(stored[name])} {kind}" for name, kind in types.items())
    if renamed := {new: name for name, new in stored.items() if new != name}:
        about = {**about, _RENAMED: json.dumps(renamed)}
    written = 0
    try:
        with contextlib.closing(sqlite3.connect(path)) as connection, connection:
            connection.execute("PRAGMA journal_mode = OFF")  # a failed file is thrown away whole
            connection.execute(f"CREATE TABLE rounds ({declared})")
            connection.execute("CREATE TABLE about (key TEXT, value TEXT)")
            connection.executemany("INSERT INTO about VALUES (?, ?)", about.items())
            for page in pages:
                _insert(connection, list(stored.values()), page, written)
                if special := [
                    (row, stored[name], str(value))
                    for (name, kind), values in zip(types.items(), page, strict=True)
                    for row, value in enumerate(values if kind == "REAL" else (), written + 1)
                    if value != value or (value == 0 and math.copysign(1, value) < 0)
                ]:
                    connection.execute(_SPECIAL)
                    connection.executemany("INSERT INTO special_values VALUES (?, ?, ?)", special)
                written += len(page[0])
    except sqlite3.Error as error:
        raise OSError(str(error)) from error


def _insert(
    connection: sqlite3.Connection, names: list[str], page: Sequence[list[Any]], written: int
) -> None:
    """Before SQLite 3.32 a statement takes at most 999 values, so a wide row goes in parts."""
    most = connection.getlimit(sqlite3.SQLITE_LIMIT_VARIABLE_NUMBER) - 1
    first = list(map(quoted, names[:most]))
    insert = f"INSERT INTO rounds ({', '.join(first)}) VALUES ({', '.join('?' * len(first))})"
    connection.executemany(insert, zip(*page[:most], strict=True))
    for at in range(most, len(names), most):
        changes = ", ".join(f"{quoted(name)} = ?" for name in names[at : at + most])
        rows = zip(*page[at : at + most], itertools.count(written + 1), strict=False)
        connection.executemany(f"UPDATE rounds SET {changes} WHERE {_ROW_ID} = ?", rows)


class ForeignFile:
    """Only plain tables are read: a view or a virtual table would run what the file says."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._execute = connection.execute
        if self._execute("PRAGMA application_id").fetchone()[0] == APPLICATION_ID:
            raise InputError(
                "it is a rollbook database. Open it with --db, or use 'rollbook merge'."
            )
        listing = "SELECT name FROM sqlite_master WHERE type = 'table' AND rootpage > 0"
        self.tables = [str(n) for (n,) in self._execute(listing) if str(n)[:7] != "sqlite_"]

    def about(self) -> dict[str, str]:
        if list(self._types("about")) != ["key", "value"]:
            return {}
        return dict(self._execute("SELECT key, value FROM about"))

    def columns(self, table: str, *, is_ours: bool) -> dict[str, list[Any]]:
        types = self._types(table)
        cursor = self._execute(f"SELECT {', '.join(map(quoted, types))} FROM {quoted(table)}")
        cells = list(itertools.chain.from_iterable(cursor))  # rows that were kept would wake the GC
        columns = {name: cells[at :: len(types)] for at, name in enumerate(types)}
        if is_ours and self._types("special_values"):
            self._restore_special_values(columns)
        for name, values in columns.items():
            if types[name].upper().startswith("BOOL") and set(values) <= {0, 1, None}:
                columns[name] = [None if value is None else bool(value) for value in values]
        renamed = self._renamed() if is_ours else {}
        return {str(renamed.get(name, name)): values for name, values in columns.items()}

    def _renamed(self) -> dict[str, Any]:
        with contextlib.suppress(KeyError, ValueError, TypeError, RecursionError):
            return dict(json.loads(self.about()[_RENAMED]))
        return {}

    def _types(self, table: str) -> dict[str, str]:
        """As declared, by column. This pragma leaves out computed columns."""
        rows = self._execute(f"PRAGMA table_info({quoted(table)})") if table in self.tables else ()
        return {str(row[1]): str(row[2]) for row in rows}

    def _restore_special_values(self, columns: dict[str, list[Any]]) -> None:
        rows = {row: at for at, (row,) in enumerate(self._execute("SELECT _rowid_ FROM rounds"))}
        for row, name, text in self._execute("SELECT row, column_name, value FROM special_values"):
            is_known = row in rows and name in columns and text in _STORED_AS
            if is_known and columns[name][rows[row]] == _STORED_AS[text]:
                columns[name][rows[row]] = float(text)


@contextlib.contextmanager
def reading(path: Path) -> Iterator[ForeignFile]:
    try:
        with contextlib.closing(open_reader(path)) as connection:
            yield ForeignFile(connection)
    except (sqlite3.Error, UnicodeError) as error:
        raise InputError(f"it is not a sound SQLite file ({error}). Write it again.") from None
