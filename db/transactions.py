"""One connection to a rollbook file, and its transactions.

A writer has the file to itself, and a reader keeps writers waiting, so both must be brief.
"""

import contextlib
import sqlite3
import threading
from collections.abc import Iterator
from pathlib import Path

from sqlalchemy import Connection

from rollbook.db import identity
from rollbook.db.connections import (
    driver,
    for_sqlalchemy,
    needs_no_locks,
    open_reader,
    open_writer,
)
from rollbook.db.faults import explained
from rollbook.db.models import Base
from rollbook.db.records import RunChanged
from rollbook.db.waiting import patiently

# A process has one read lock for all its threads. If their reading overlapped, they could keep a
# writer out for ever, so they take turns.
_ONE_READER = threading.RLock()


class Transactions:
    """Threads may share it. It connects when it is first used."""

    def __init__(self, path: Path, *, write: bool) -> None:
        self._path, self._write = path, write
        self._connection: Connection | None = None
        self._turn = threading.RLock()
        self._stays_open = True
        self._unlocked_since: tuple[int, int] | None = None
        self._is_open = False
        self.revision: str | None = identity.HEAD  # a reader finds out as it connects

    def close(self) -> None:
        with self._turn:
            if self._connection is not None:
                self._connection.close()
            self._connection = None

    @contextlib.contextmanager
    def reading(self) -> Iterator[Connection]:
        with self._turn, explained(self._path):
            if self._is_open:  # within this thread's own transaction
                assert self._connection
                yield self._connection
                return
            with patiently(self._path, self._begin_reading), self._ending() as connection:
                try:
                    yield connection
                finally:
                    if self._unlocked_since and self._unlocked_since != self._stamp():
                        raise RunChanged(f"{self._path} changed while it was read. Try again.")

    @contextlib.contextmanager
    def writing(self) -> Iterator[Connection]:
        """It takes the whole lock at once, so that it never has to wait half-way."""
        with self._turn, explained(self._path):
            assert self._write and not self._is_open
            patiently(self._path, driver(self._connected()).execute, "BEGIN EXCLUSIVE")
            with self._ending() as connection:
                yield connection

    def shrink(self, pages: int) -> bool:
        """Give up to this many free pages back to the disk. False when there were none."""
        with self._turn, explained(self._path):
            script, size = driver(self._connected()).executescript, self._path.stat().st_size
            # Only as a script is this pragma stepped to its end.
            steps = f"BEGIN EXCLUSIVE; PRAGMA incremental_vacuum({pages}); COMMIT"
            patiently(self._path, script, steps)
            return self._path.stat().st_size < size

    def _begin_reading(self) -> contextlib.ExitStack:
        with contextlib.ExitStack() as held:
            held.enter_context(_ONE_READER)
            is_new = self._connection is None
            opened = driver(self._connected())
            try:
                opened.execute("BEGIN")
                opened.execute("PRAGMA schema_version")  # takes the lock
                if is_new and not self._write:
                    self._meet(opened)
            except BaseException:
                opened.rollback()
                if is_new:
                    self.close()
                raise
            return held.pop_all()

    def _connected(self) -> Connection:
        if self._connection is None and self._write:
            self._connection = for_sqlalchemy(open_writer(self._path))
        elif self._connection is None:
            stamp = self._stamp()
            self._unlocked_since = stamp if needs_no_locks(self._path) else None
            self._connection = for_sqlalchemy(open_reader(self._path, timeout=0))
        driver(self._connection).rollback()  # in case Ctrl-C came just as the last one began
        return self._connection

    def _meet(self, opened: sqlite3.Connection) -> None:
        self.revision = identity.revision_in(opened, self._path)
        # An open connection would stand in the way of the upgrade, and would not notice it.
        self._stays_open = self.revision == identity.HEAD and self._unlocked_since is None
        if self.revision not in (None, identity.HEAD):
            _supply_what_it_lacks(opened)

    @contextlib.contextmanager
    def _ending(self) -> Iterator[Connection]:
        assert self._connection
        connection, opened = self._connection, driver(self._connection)
        try:
            self._is_open = True
            with connection.begin():
                yield connection
        finally:
            self._is_open = False
            if connection.invalidated or not self._stays_open:  # Ctrl-C invalidates it
                self.close()
            else:
                opened.rollback()

    def _stamp(self) -> tuple[int, int]:
        found = self._path.stat()
        return found.st_mtime_ns, found.st_size


def _supply_what_it_lacks(opened: sqlite3.Connection) -> None:
    """Formats only ever add tables and optional columns. In an older file, those read as empty."""
    opened.execute("PRAGMA temp_store = MEMORY")
    for name, table in Base.metadata.tables.items():
        stored = {row[1] for row in opened.execute(f"PRAGMA main.table_info({name})")}
        if lacking := [f'NULL AS "{c.name}"' for c in table.columns if c.name not in stored]:
            rest = f", * FROM main.{name}" if stored else " WHERE 0"
            opened.execute(f"CREATE TEMP VIEW {name} AS SELECT {', '.join(lacking)}{rest}")
