"""An open rollbook file: the one way to its runs, their rounds and their locks."""

import contextlib
import math
import sqlite3
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Self

from sqlalchemy import Connection

from rollbook.db import chunk_store, identity
from rollbook.db.backup import write_backup
from rollbook.db.chunk_store import ChunkWriter
from rollbook.db.connections import (
    WAL_LIMIT,
    connect,
    default_path,
    driver,
    explained,
    is_writable,
    log_size,
    patiently,
    side_file,
    transaction,
)
from rollbook.db.locks import RunLock, held_runs, is_held, try_lock
from rollbook.db.records import CellRecord, ChunkRef, RunRecord
from rollbook.db.run_store import check_run_name, status_of
from rollbook.db.transactions import Reader, Writer
from rollbook.errors import InputError, RollbookError
from rollbook.rounds.tally import Tallies
from rollbook.rounds.values import Rounds

__all__ = [
    "ChunkWriter",
    "NoDatabase",
    "Reader",
    "Store",
    "Writer",
    "check_run_name",
    "default_path",
    "status_of",
]


class NoDatabase(InputError):
    def __init__(self, path: Path) -> None:
        super().__init__(f"there are no runs in {path} yet. Start one with 'rollbook run'.")


class Store:
    """Only `create=True` makes a file, and only a writer upgrades one."""

    def __init__(self, path: Path, *, write: bool = False, create: bool = False) -> None:
        self.path = path
        self._write = write or create
        self._locks = contextlib.ExitStack()
        self._scratch: tempfile.TemporaryDirectory[str] | None = None
        revision = identity.stored_revision(path)
        if revision is None and not create:
            raise NoDatabase(path)
        if self._write and not path.resolve().parent.is_dir():
            raise InputError(f"the folder {path.parent} does not exist. Create it, or change --db.")
        if self._write and not is_writable(path):
            raise InputError(f"{path} or its folder is read-only. Change --db or its permissions.")
        outdated = revision != identity.known_revisions()[-1]
        self._engine = connect(
            self._upgraded_copy() if outdated and not self._write else path, write=self._write
        )
        if outdated and self._write:
            try:
                self._upgrade()
            except BaseException:
                self._engine.dispose()
                raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._write:
            with contextlib.suppress(RollbookError):  # a full disk: the log keeps everything
                self._checkpoint()
        self._engine.dispose()
        self._locks.close()
        if self._scratch:
            self._scratch.cleanup()

    @contextlib.contextmanager
    def reading(self) -> Iterator[Reader]:
        """Keep it short, and start no other within it: writers may have to wait for it."""
        with transaction(self._engine, self.path, write=False) as connection:
            connection.__class__ = Reader
            assert isinstance(connection, Reader)
            yield connection

    @contextlib.contextmanager
    def writing(self) -> Iterator[Writer]:
        with transaction(self._engine, self.path, write=True) as connection:
            connection.__class__ = Writer
            assert isinstance(connection, Writer)
            connection._lock = self._lock
            yield connection
        # Overlapping readers can starve SQLite's own checkpoints, which never wait.
        if (log_size(self.path) or 0) > WAL_LIMIT:
            self._checkpoint()

    def rounds(self, run: RunRecord, cell: CellRecord, chunk: ChunkRef) -> Rounds:
        return chunk_store.read_rounds(self, run, cell, chunk)

    def tally(self, run: RunRecord, cell: CellRecord, chunks: Iterable[ChunkRef]) -> Tallies:
        return chunk_store.tally_chunks(self, run, cell, chunks)

    def chunk_writer(self, run: RunRecord) -> ChunkWriter:
        return ChunkWriter.continuing(self, run)

    def is_held(self, run_id: int) -> bool:
        return is_held(self.path, run_id)

    def held_runs(self) -> set[int]:
        return held_runs(self.path)

    def backup(self, out: Path, *, force: bool = False) -> None:
        write_backup(self.path, out, force=force)

    def _lock(self, run_id: int) -> RunLock | None:
        lock = try_lock(self.path, run_id)
        return lock and self._locks.enter_context(lock)

    def shrink(self) -> None:
        """Give free pages back to the disk, in steps between which other runs can commit."""
        with explained(self.path), self._engine.connect() as connection:
            before = math.inf
            while (
                0
                < (free := driver(connection).execute("PRAGMA freelist_count").fetchone()[0])
                < before
            ):
                patiently(driver(connection), "PRAGMA incremental_vacuum(1024)", script=True)
                before = free

    def _checkpoint(self) -> None:
        with (
            explained(self.path),
            self._engine.connect() as connection,
            contextlib.suppress(sqlite3.OperationalError),
        ):
            driver(connection).execute("PRAGMA wal_checkpoint(TRUNCATE)")

    def _upgraded_copy(self) -> Path:
        """So that reading an older file needs no write access."""
        self._scratch = tempfile.TemporaryDirectory(prefix="rollbook-")
        copy = Path(self._scratch.name, "upgraded.sqlite")
        write_backup(self.path, copy)
        engine = connect(copy, write=True)
        with transaction(engine, copy, write=True) as connection:
            _migrate(connection)
        engine.dispose()
        return copy

    def _upgrade(self) -> None:
        with transaction(self._engine, self.path, write=True) as connection:
            revision = identity.revision_in(driver(connection), self.path)
            if revision == identity.known_revisions()[-1]:
                return  # another process got here first
            if revision is not None:
                if held_runs(self.path):
                    raise RollbookError(
                        f"{self.path} is in an older format, and a run in it is live. "
                        "Let that finish or stop it, then try again."
                    )
                write_backup(self.path, side_file(self.path, f".format-{revision}"), force=True)
            _migrate(connection)


def _migrate(connection: Connection) -> None:
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(identity.MIGRATIONS).replace("%", "%%"))
    command.upgrade(config, "head")
