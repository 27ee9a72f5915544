"""One process holds a run at a time, through a lock that dies with it.

The lock is an exclusive transaction on an empty side file. SQLite makes that work on every
system, and between threads too.
"""

import contextlib
import sqlite3
from pathlib import Path
from typing import Self

from rollbook.db.connections import explained, open_sqlite, side_file

_PATIENCE_SECONDS = 0.3  # outlasts a reader who is only looking


def _lock_file(database: Path, run_id: int) -> Path:
    return side_file(database, f"-lock-{run_id}")


def _is_busy(error: sqlite3.Error) -> bool:
    return error.sqlite_errorcode & 0xFF == sqlite3.SQLITE_BUSY


class RunLock:
    def __init__(self, file: Path, connection: sqlite3.Connection) -> None:
        self._file = file
        self._connection = connection

    def __enter__(self) -> Self:
        return self

    def stop_was_asked(self) -> bool:
        """Cheap enough to ask at every turn of a loop."""
        return self._file.with_name(f"{self._file.name}-stop").exists()

    def __exit__(self, *_: object) -> None:
        try:
            self._file.unlink(missing_ok=True)  # while still held, so nobody locks a doomed file
        except PermissionError:  # Windows deletes only files that nobody has open
            self._connection.close()
            with contextlib.suppress(OSError):
                self._file.unlink()
        self._connection.close()


def try_lock(database: Path, run_id: int) -> RunLock | None:
    """None when another holds it."""
    file = _lock_file(database, run_id)
    with explained(database):
        while True:
            before = _inode(file)
            connection = open_sqlite(file, "mode=rwc", _PATIENCE_SECONDS)
            try:
                connection.execute("PRAGMA journal_mode = MEMORY")
                connection.execute("BEGIN EXCLUSIVE")
            except sqlite3.OperationalError as error:
                connection.close()
                if _is_busy(error):
                    return None
                if _inode(file) == before:
                    raise
            else:
                if before is not None and _inode(file) == before:
                    return RunLock(file, connection)
                connection.close()  # new, or deleted by its last holder meanwhile


def held_runs(database: Path) -> set[int]:
    """The ids of the runs that some live process holds."""
    prefix = side_file(database, "-lock-")
    try:
        names = [file.name for file in prefix.parent.iterdir()]
    except OSError:
        return set()
    numbers = (name.removeprefix(prefix.name) for name in names if name.startswith(prefix.name))
    return {int(n) for n in numbers if n.isdecimal() and is_held(database, int(n))}


def is_held(database: Path, run_id: int) -> bool:
    try:
        with contextlib.closing(open_sqlite(_lock_file(database, run_id), "mode=ro", 0)) as probe:
            probe.execute("PRAGMA schema_version")
    except sqlite3.Error as error:
        return _is_busy(error)
    return False


def _inode(file: Path) -> int | None:
    try:
        return file.stat().st_ino
    except FileNotFoundError:
        return None
