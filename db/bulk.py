"""One long transaction on a database that may not exist yet."""

import contextlib
import os
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from sqlalchemy import Connection

from rollbook.db import identity
from rollbook.db.connections import connect, driver, explained, is_writable, side_file, transaction
from rollbook.db.database import Database
from rollbook.db.locks import try_lock
from rollbook.errors import RollbookError

_NO_RUN = 0  # ids begin at 1, so this lock is free to stand for the file's making
_FLUSH_SECONDS = 0.05


@contextlib.contextmanager
def bulk_writing(path: Path) -> Iterator[Connection]:
    """All or nothing. A new file is built beside its place, which spares writing it all twice."""
    identity.stored_revision(path)  # refuses what is no database
    if _is_absent(path) and is_writable(path):
        while not (lock := try_lock(path, _NO_RUN)):
            pass  # each try waits a while
        with lock:
            if _is_absent(path):
                with _new_file(path) as connection:
                    yield connection
                return
    with Database(path, create=True) as database, database.writing() as connection:
        yield connection


def pass_pages_through(connection: Connection) -> None:
    """Blobs are copied faster when SQLite's page cache fits the processor's."""
    driver(connection).execute("PRAGMA cache_size = 32")


def _is_absent(path: Path) -> bool:
    return not (path.exists() or side_file(path, "-wal").exists())


@contextlib.contextmanager
def _new_file(path: Path) -> Iterator[Connection]:
    scratch = side_file(path, "-unfinished")  # a fixed name, so that the next try clears it away
    _remove(scratch)
    try:
        with Database(scratch, create=True):
            pass
        with _flushed(scratch), _unlogged(scratch, path) as connection:
            yield connection
        _put_in_place(scratch, path.resolve())
    finally:
        _remove(scratch)


@contextlib.contextmanager
def _unlogged(scratch: Path, path: Path) -> Iterator[Connection]:
    engine = connect(scratch, write=True)
    try:
        with explained(path), engine.connect() as connection:
            driver(connection).executescript("PRAGMA journal_mode=MEMORY; PRAGMA synchronous=OFF")
            pass_pages_through(connection)
        with transaction(engine, path, write=True) as connection:
            yield connection
        with explained(path), engine.connect() as connection:
            driver(connection).execute("PRAGMA journal_mode=WAL")
    finally:
        engine.dispose()


@contextlib.contextmanager
def _flushed(file: Path) -> Iterator[None]:
    """Its sources may be deleted next. Flushing as it grows leaves little to wait for."""
    is_written = threading.Event()
    with file.open("r+b") as opened, ThreadPoolExecutor(1) as helper:

        def flush() -> None:
            while not is_written.wait(_FLUSH_SECONDS):
                os.fsync(opened.fileno())
            os.fsync(opened.fileno())

        flushing = helper.submit(flush)
        try:
            yield
        finally:
            is_written.set()
        flushing.result()


def _put_in_place(scratch: Path, path: Path) -> None:
    try:
        os.link(scratch, path)  # unlike renaming, this never replaces a file
    except OSError:
        if path.exists():
            raise RollbookError(f"another process has just created {path}. Try again.") from None
        scratch.rename(path)  # the file system has no hard links


def _remove(scratch: Path) -> None:
    for suffix in ("-wal", "-shm", "-journal", ""):
        side_file(scratch, suffix).unlink(missing_ok=True)
