"""Connections and transactions, set up so that SQLite keeps its promises."""

import contextlib
import os
import random
import sqlite3
import time
from collections.abc import Iterator
from pathlib import Path

from sqlalchemy import Connection, Engine, QueuePool, create_engine
from sqlalchemy.exc import DBAPIError

from rollbook.errors import DamageError, InputError, RollbookError

BUSY_SECONDS = 600  # another run's merge or upgrade may hold the file for minutes
BUSY_STEP_SECONDS = 0.25  # SQLite's own waiting ignores Ctrl-C, so it waits in short steps
WAL_LIMIT = 64 << 20


def default_path() -> Path:
    return Path(os.environ.get("ROLLBOOK_DB") or "rollbook.sqlite").expanduser()


def side_file(path: Path, suffix: str) -> Path:
    """Beside the real file, as SQLite puts its own, however the path is spelled."""
    real = path.resolve()
    return real.with_name(real.name + suffix)


def log_size(path: Path) -> int | None:
    try:
        return side_file(path, "-wal").stat().st_size
    except FileNotFoundError:
        return None


def is_writable(path: Path) -> bool:
    real = path.resolve()
    return os.access(real.parent, os.W_OK) and (not real.exists() or os.access(real, os.W_OK))


def open_sqlite(path: Path, options: str, timeout: float = BUSY_STEP_SECONDS) -> sqlite3.Connection:
    uri = f"{path.resolve().as_uri()}?{options}"
    return sqlite3.connect(
        uri, uri=True, timeout=timeout, isolation_level=None, check_same_thread=False
    )


def _open_reader(path: Path) -> sqlite3.Connection:
    log = log_size(path)
    if is_writable(path) and not log:
        options = "mode=rw"  # a read-only connection would leave its -wal and -shm files behind
    elif log is None:
        options = "immutable=1"
    else:
        options = "mode=ro"  # never folds someone else's log into the file
    connection = open_sqlite(path, options, timeout=30)
    connection.execute("PRAGMA query_only = ON")
    connection.execute("PRAGMA trusted_schema = OFF")
    return connection


def _open_writer(path: Path) -> sqlite3.Connection:
    connection = open_sqlite(path, "mode=rwc")
    try:
        if patiently(connection, "PRAGMA journal_mode").fetchone()[0] != "wal":
            patiently(connection, "PRAGMA page_size = 16384")
            patiently(connection, "PRAGMA auto_vacuum = INCREMENTAL")
            patiently(connection, "PRAGMA journal_mode = WAL")
        for setting in (
            "synchronous = NORMAL",
            "foreign_keys = ON",
            "trusted_schema = OFF",
            "secure_delete = OFF",
            f"journal_size_limit = {WAL_LIMIT}",
        ):
            patiently(connection, f"PRAGMA {setting}")
    except BaseException:
        connection.close()
        raise
    return connection


def patiently(
    connection: sqlite3.Connection, statement: str, *, script: bool = False
) -> sqlite3.Cursor:
    """Wait out other writers. As a script, a statement is stepped to its end."""
    deadline = time.monotonic() + BUSY_SECONDS
    while True:
        try:
            return (connection.executescript if script else connection.execute)(statement)
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode & 0xFF != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
            time.sleep(random.SystemRandom().uniform(0.001, 0.02))


def connect(path: Path, *, write: bool) -> Engine:
    opener = _open_writer if write else _open_reader
    return create_engine(
        "sqlite://", creator=lambda: opener(path), poolclass=QueuePool, max_overflow=-1
    )


def driver(connection: Connection) -> sqlite3.Connection:
    return connection.connection.driver_connection  # type: ignore[return-value]


@contextlib.contextmanager
def transaction(engine: Engine, path: Path, *, write: bool) -> Iterator[Connection]:
    """A writer takes the lock first: a read that turns into a write would fail under contention."""
    with explained(path), engine.begin() as connection:
        patiently(driver(connection), "BEGIN IMMEDIATE" if write else "BEGIN")
        yield connection


@contextlib.contextmanager
def explained(path: Path) -> Iterator[None]:
    """Turn SQLite's errors into ours."""
    try:
        yield
    except (DBAPIError, sqlite3.Error) as error:
        cause = getattr(error, "orig", error)
        raise _explain(path, cause, getattr(cause, "sqlite_errorcode", 0) & 0xFF) from error
    except UnicodeDecodeError as error:  # SQLite quoted a damaged schema in its message
        raise _explain(path, error, sqlite3.SQLITE_CORRUPT) from error


def _explain(path: Path, cause: BaseException, code: int) -> RollbookError:
    if code == sqlite3.SQLITE_NOTADB:
        return InputError(f"{path} is not a rollbook database: it is not SQLite. Check --db.")
    if code in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR):
        what = "is full" if code == sqlite3.SQLITE_FULL else "is full or failing"
        return RollbookError(
            f"the disk that holds {path} {what} ({cause}). What was committed is intact. "
            "Make room, then try again."
        )
    if code in (sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_READONLY, sqlite3.SQLITE_PERM):
        return InputError(f"cannot use {path}: {cause}. Check its folder and permissions.")
    if code in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED):
        return RollbookError(f"another program keeps {path} locked. Close it, then try again.")
    return DamageError(f"{path} is damaged or cut short ({cause}). Restore it from a backup.")
