"""An open rollbook file: the one way to its runs, their rounds and their locks."""

import contextlib
import itertools
import os
import time
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Self

from rollbook.db import hard_links, identity, locks
from rollbook.db.backup import write_backup
from rollbook.db.chunk_writer import ChunkWriter
from rollbook.db.connections import default_path, has_log, is_writable, side_file
from rollbook.db.packing import tally_for
from rollbook.db.reader import Reader
from rollbook.db.records import CellRecord, ChunkRef, RunRecord, check_run_name, status_of
from rollbook.db.stored_chunk import StoredChunk, excerpts
from rollbook.db.transactions import Transactions
from rollbook.db.upgrading import upgrade
from rollbook.db.writer import Writer
from rollbook.errors import DamageError, InputError, RollbookError
from rollbook.rounds import ranges
from rollbook.rounds.tally import Tallies, add_tallies
from rollbook.rounds.values import Rounds

__all__ = [
    "ChunkWriter",
    "NoDatabase",
    "Reader",
    "Store",
    "StoredChunk",
    "Writer",
    "check_run_name",
    "default_path",
    "excerpts",
    "status_of",
]

_PAGES_AT_ONCE = 1024
_BYTES_AT_ONCE, _CHUNKS_AT_ONCE = 1 << 20, 900


class NoDatabase(InputError):
    def __init__(self, path: Path) -> None:
        super().__init__(f"there are no runs in {path} yet. Start one with 'rollbook run'.")


class Store:
    """Only `create=True` makes a file, and only a writer upgrades one. Threads may share it."""

    def __init__(self, path: Path, *, write: bool = False, create: bool = False) -> None:
        self.path = self._home = path
        self._locks: dict[int, locks.RunLock] = {}
        self._file = Transactions(path, write=False)
        try:
            self._open(write=write or create, create=create)
        except BaseException:
            self._file.close()
            raise

    def _open(self, *, write: bool, create: bool) -> None:
        path, revision = self.path, None
        if identity.is_present(path):
            with self._file.reading() as connection:
                revision = self._file.revision
                self._home = hard_links.home_of(connection, path) if revision else path
        if revision is None and not create:
            raise NoDatabase(path)
        if write:
            self._file.close()
            if not path.resolve().parent.is_dir():
                raise InputError(
                    f"the folder {path.parent} does not exist. Create it, or change --db."
                )
            if not is_writable(path):
                raise InputError(
                    f"{path} or its folder is read-only. Change --db or its permissions."
                )
            hard_links.check_is_home(path, self._home)
            if revision != identity.HEAD:
                upgrade(path, revision)
        if write or self._home != path:
            self._file.close()
            self._file = Transactions(self._home, write=write)

    @classmethod
    @contextlib.contextmanager
    def kept_if_all_goes_well(cls, path: Path) -> Iterator[Self]:
        """For writing. If there is no file yet, it appears only when the block has ended well."""
        if not identity.is_present(path) and is_writable(path):
            with locks.wait_to_create(path):
                # SQLite would apply a deleted file's log to one that was made aside.
                if not (path.exists() or has_log(path)):
                    with _made_aside(path) as scratch, cls(scratch, create=True) as store:
                        store._home = path
                        yield store
                    return
        with cls(path, create=True) as store:
            yield store

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._file.close()
        while self._locks:
            self._locks.popitem()[1].release()

    @contextlib.contextmanager
    def reading(self) -> Iterator[Reader]:
        """Keep it short: writers wait for it."""
        with self._file.reading() as connection:
            yield Reader(connection)

    @contextlib.contextmanager
    def writing(self) -> Iterator[Writer]:
        """Keep it short: everyone else waits for it."""
        with self._file.writing() as connection:
            hard_links.settle_home(connection, self._home)
            yield Writer(connection, self._lock)

    def chunks(
        self, run: RunRecord, wanted: Iterable[tuple[CellRecord, ChunkRef]]
    ) -> Iterator[StoredChunk]:
        """Not yet checked. They are read a few at a time, so a slow reader holds nobody up."""
        return itertools.chain.from_iterable(self.chunk_lists(run, wanted))

    def chunk_lists(
        self, run: RunRecord, wanted: Iterable[tuple[CellRecord, ChunkRef]]
    ) -> Iterator[list[StoredChunk]]:
        """As `chunks`, in a list for each visit to the file."""
        left, at, step = list(wanted), 0, 4
        while at < len(left):
            read, size = [], 0
            with self.reading() as db:
                for stored in db.stored_chunks(run, left[at : at + step]):
                    read.append(stored)
                    if (size := size + len(stored.data)) >= _BYTES_AT_ONCE:
                        break
            at, step = at + len(read), min(4 * len(read), _CHUNKS_AT_ONCE)
            yield read

    def rounds(self, run: RunRecord, cell: CellRecord, chunk: ChunkRef) -> Rounds:
        """Raises RoundsNotKept for a chunk that is only a summary."""
        return next(self.chunks(run, [(cell, chunk)])).checked().rounds()

    def tally(self, run: RunRecord, cell: CellRecord, chunks: list[ChunkRef]) -> Tallies:
        """Counted afresh from their rounds."""
        if not all(chunk.has_rounds for chunk in chunks):
            raise DamageError(
                f"summaries of {run.name!r} are damaged. Use 'rollbook verify --repair' to "
                "drop them, then 'rollbook resume' to play them again."
            )
        tallies: Tallies = {}
        for chunk in chunks:
            rounds = self.rounds(run, cell, chunk)
            tallies = add_tallies(tallies, tally_for(rounds, run.columns, run.identity))
        return tallies

    def chunk_writer(self, run: RunRecord) -> ChunkWriter:
        """Call it outside a transaction, with the run held. It makes lost tallies again."""
        with self.reading() as db:
            cells = db.cells(run)
            tallies = db.tallies(run, cells)
            lost = [cell for cell in cells if cell.id not in tallies]
            chunks = db.chunks(run)
        if lost:
            for cell in lost:
                tallies.put(cell.id, self.tally(run, cell, chunks.get(cell.id, [])))
            with self.writing() as db:
                for cell in lost:
                    db.replace_tallies(cell.id, cell.done, tallies[cell.id])
        spans = {cell: ranges.union(chunk.span for chunk in own) for cell, own in chunks.items()}
        return ChunkWriter(run, spans, tallies)

    def is_held(self, run_id: int) -> bool:
        return locks.is_held(self._home, run_id)

    def held_runs(self) -> set[int]:
        return locks.held_runs(self._home)

    def stop(self, run: RunRecord) -> None:
        """Ask whoever holds the run to stop, and wait until it has."""
        if self._file.revision == identity.REVISIONS[0]:
            raise RollbookError(
                f"{run.name!r} is played by an older rollbook, which cannot be asked to stop. "
                "Press Ctrl-C where it runs."
            )
        locks.ask_to_stop(self._home, run.id)

    def backup(self, out: Path, *, force: bool = False) -> None:
        write_backup(self._file, self.path, out, force=force)

    def shrink(self) -> None:
        """Give free pages back to the disk, in steps between which others get their turn."""
        while self._file.shrink(_PAGES_AT_ONCE):
            time.sleep(0.005)

    def _lock(self, run_id: int) -> locks.RunLock | None:
        if run_id not in self._locks and (lock := locks.try_lock(self.path, run_id)):
            self._locks[run_id] = lock
        return self._locks.get(run_id)


@contextlib.contextmanager
def _made_aside(path: Path) -> Iterator[Path]:
    scratch = side_file(path, "-unfinished")  # a fixed name, so that the next try clears it away

    def remove() -> None:
        for left in (side_file(scratch, "-journal"), scratch):
            left.unlink(missing_ok=True)

    remove()
    try:
        yield scratch
        try:
            os.link(scratch, path.resolve())  # unlike renaming, this never replaces a file
        except OSError:
            if path.exists():
                raise RollbookError(f"another process has just made {path}. Try again.") from None
            scratch.rename(path.resolve())  # the file system has no hard links
    finally:
        remove()
