"""What can be changed in the file within one transaction."""

import contextlib
import dataclasses
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from sqlalchemy import Connection, bindparam, delete, insert, update

from rollbook.db import first_tally_store, rows, tally_store
from rollbook.db.connections import driver
from rollbook.db.first_rounds import Tallied
from rollbook.db.listing import COUNTED_SIZE
from rollbook.db.locks import RunLock
from rollbook.db.models import Cell, Chunk, Launch, Run, RunTag
from rollbook.db.packing import ChunkRow
from rollbook.db.reader import SMALL_BLOB, Reader
from rollbook.db.records import CellRecord, ChunkRef, LaunchRecord, RunRecord, check_run_name
from rollbook.errors import DamageError, InputError, RollbookError
from rollbook.limits import MAX_NAME
from rollbook.rounds.columns import Column
from rollbook.rounds.tally import Tallies
from rollbook.rounds.widening import widen_tallies

_INSERT_CHUNK = "INSERT INTO chunks VALUES (?, ?, ?, ?, ?, {})"
_CELL = "params, target, share, asked, verdict"
_ADD_CELL = f"INSERT INTO cells ({_CELL}, run_id, key, size) VALUES (?, ?, ?, ?, ?, ?, ?, 0)"
_CHANGE_CELL = f"UPDATE cells SET ({_CELL}) = (?, ?, ?, ?, ?) WHERE id = ?"


class Writer(Reader):
    """Its changes are committed together or not at all."""

    def __init__(self, connection: Connection, lock: Callable[[int], RunLock | None]) -> None:
        super().__init__(connection)
        self._lock = lock
        self._cache_kilobytes = 2000  # SQLite's default, and the least that it has

    def hold(self, run: RunRecord) -> RunLock:
        """Take the run's lock until the store is closed, or say who has it."""
        if lock := self._lock(run.id):
            return lock
        holder = "another process"
        with contextlib.suppress(DamageError):
            launch = self.last_launch(run)
            holder = f"process {launch.pid} on {launch.host}, since {launch.started_at}"
        raise RollbookError(
            f"{run.name!r} is running: it is held by {holder}. "
            "Wait for it to finish, or end it with 'rollbook stop'."
        )

    def add_run(self, run: RunRecord) -> RunRecord:
        if run.name:
            self._check_free(run.name, "Pick another --name.")
        added = self._connection.execute(insert(Run).values(name=run.name, **rows.run_row(run)))
        name, number = run.name, added.lastrowid
        while not name:
            name, number = f"{run.experiment[: MAX_NAME - 20]}-{number}", number + 1
            name = "" if self.run_named(name) else name
        run = dataclasses.replace(run, id=added.lastrowid, name=name)
        self._set(run, name=name)
        return run

    def update_run(self, run: RunRecord) -> None:
        """All but its name, which another process may change meanwhile."""
        self._set(run, **rows.run_row(run))

    def widen(self, run: RunRecord, columns: tuple[Column, ...]) -> dict[int, Tallies]:
        """Give the run these wider columns. Returns its tallies. Its chunks stay as they are."""
        cells, pairs = self.cells(run), run.identity.covariances
        tallies = self.tallies(run, cells)
        if columns != run.columns:
            for cell in (cell for cell in cells if tallies.get(cell.id)):
                tallies.put(cell.id, widen_tallies(tallies[cell.id], run.columns, columns, pairs))
                self.replace_tallies(cell.id, cell.done, tallies[cell.id])
            first = {
                cell_id: Tallied(spans, own and widen_tallies(own, run.columns, columns, pairs))
                for cell_id, (spans, own) in self.first_tallies(run).items()
            }
            self.save_first_tallies(first)
            self._set(run, columns=rows.columns_text(columns))
        return tallies

    def set_rate(self, run: RunRecord, rate: float | None) -> None:
        driver(self._connection).execute("UPDATE runs SET rate = ? WHERE id = ?", (rate, run.id))

    def rename(self, run: RunRecord, name: str) -> None:
        if name != run.name:
            self._check_free(name, "Pick another name.")
            self._set(run, name=name)

    def set_note(self, run: RunRecord, note: str) -> None:
        self._set(run, note=note or None)

    def set_tags(self, run: RunRecord, tags: Iterable[str]) -> None:
        self._connection.execute(delete(RunTag).where(RunTag.run_id == run.id))
        self._each(insert(RunTag), [{"run_id": run.id, "tag": tag} for tag in sorted(set(tags))])

    def delete_run(self, run: RunRecord) -> None:
        self._connection.execute(delete(Run).where(Run.id == run.id))

    def save_cells(self, run: RunRecord, cells: Iterable[CellRecord]) -> None:
        """Add those without an id, and update the others. `cells` then gives the new ids."""
        opened, cells = driver(self._connection), list(cells)
        added = ((*rows.cell_row(c), run.id, f"{c.key:032x}") for c in cells if not c.id)
        opened.executemany(_ADD_CELL, added)
        opened.executemany(_CHANGE_CELL, ((*rows.cell_row(c), c.id) for c in cells if c.id))

    def delete_cells(self, cells: Iterable[CellRecord]) -> None:
        ids = [{"cell": cell.id} for cell in cells]
        self._each(delete(Cell).where(Cell.id == bindparam("cell")), ids)

    def empty_cells(self, cells: Iterable[CellRecord]) -> None:
        """Drop their rounds and tallies, so that they can be played again."""
        for cell in cells:
            self._connection.execute(delete(Chunk).where(Chunk.cell_id == cell.id))
            self._count_size(cell.id)
            self.replace_tallies(cell.id, 0, {})
            self.drop_first_tallies([cell.id])

    def add_launch(self, run: RunRecord, launch: LaunchRecord) -> None:
        self._connection.execute(insert(Launch).values(run_id=run.id, **rows.launch_row(launch)))

    def forget_launches(self, run: RunRecord) -> None:
        self._connection.execute(delete(Launch).where(Launch.run_id == run.id))

    def insert_chunks(self, chunks: Sequence[ChunkRow]) -> list[ChunkRef]:
        """The caller sees to overlaps and tallies."""
        opened = driver(self._connection)  # a busy writer adds thousands a second
        # No id is used twice, so a slow reader can never take a new chunk for an old one.
        opened.execute("UPDATE bookkeeping SET last_chunk_id = last_chunk_id + ?", (len(chunks),))
        (last,) = opened.execute("SELECT last_chunk_id FROM bookkeeping").fetchone()
        added, small, digests, sizes = [], [], [], Counter[int]()
        for number, row in enumerate(chunks, last - len(chunks) + 1):
            cell_id, span, checksum, data, digest = row
            added.append(ChunkRef(number, cell_id, span.start, span.stop, bool(data)))
            place = number, cell_id, span.start, span.stop, checksum
            if len(data) > SMALL_BLOB:
                self._write_blob(_INSERT_CHUNK.format("zeroblob(?)"), (*place, len(data)), data)
            else:
                small.append((*place, data))
            if data:
                sizes[cell_id] += len(data)
            else:
                digests.append((number, digest))
        opened.executemany(_INSERT_CHUNK.format("?"), small)
        opened.executemany("INSERT INTO chunk_digests VALUES (?, ?)", digests)
        opened.executemany("UPDATE cells SET size = size + ?2 WHERE id = ?1", sizes.items())
        return added

    def fill_chunk(self, chunk: ChunkRef, data: bytes, checksum: int) -> None:
        """Give a summary its rounds. The caller has checked that they are the same."""
        opened = driver(self._connection)
        change = "UPDATE chunks SET checksum = ?2, data = zeroblob(?3) WHERE id = ?1"
        self._write_blob(change, (chunk.id, checksum, len(data)), data)
        opened.execute("DELETE FROM chunk_digests WHERE chunk_id = ?", (chunk.id,))
        opened.execute("UPDATE cells SET size = size + ? WHERE id = ?", (len(data), chunk.cell_id))

    def drop_chunks(self, chunks: Sequence[ChunkRef]) -> None:
        """The caller sees to the tallies."""
        ids = [{"chunk": chunk.id} for chunk in chunks]
        self._each(delete(Chunk).where(Chunk.id == bindparam("chunk")), ids)
        for cell_id in {chunk.cell_id for chunk in chunks}:
            self._count_size(cell_id)
            self.drop_first_tallies([cell_id])

    def chunk_before(self, cell_id: int, stop: int) -> ChunkRef | None:
        """The last one that begins before this round."""
        query = (
            "SELECT id, cell_id, start, stop, id NOT IN (SELECT chunk_id FROM chunk_digests) "
            "FROM chunks WHERE cell_id = ? AND start < ? ORDER BY start DESC LIMIT 1"
        )
        row = driver(self._connection).execute(query, (cell_id, stop)).fetchone()
        return None if row is None else ChunkRef(*row)

    def save_tallies(
        self, cells: Iterable[tuple[int, int, Tallies]], before: Mapping[int, Tallies]
    ) -> None:
        """Each cell is (id, rounds stored, tallies). `before` spares writing what is the same."""
        tally_store.save_tallies(self._connection, cells, before)

    def replace_tallies(self, cell_id: int, rounds: int, tallies: Tallies) -> None:
        tally_store.replace_tallies(self._connection, cell_id, rounds, tallies)

    def save_first_tallies(self, cells: Mapping[int, Tallied]) -> None:
        first_tally_store.save(self._connection, cells)

    def drop_first_tallies(self, cell_ids: Iterable[int]) -> None:
        first_tally_store.drop(self._connection, cell_ids)

    def _write_blob(self, make_room: str, values: tuple[int, ...], data: bytes) -> None:
        """Straight into its pages: as a parameter, it would be copied twice on the way.

        The first value is the chunk's id. Its blank pages must fit the cache, or they would be
        written to the disk too.
        """
        opened = driver(self._connection)
        if (kilobytes := len(data) // 1000 + 1000) > self._cache_kilobytes:
            self._cache_kilobytes = kilobytes + kilobytes // 8
            opened.execute(f"PRAGMA cache_size = -{self._cache_kilobytes}")
        opened.execute(make_room, values)
        with opened.blobopen("chunks", "data", values[0]) as blob:
            blob.write(data)

    def _count_size(self, cell_id: int) -> None:
        self._connection.execute(update(Cell).where(Cell.id == cell_id).values(size=COUNTED_SIZE))

    def _check_free(self, name: str, fix: str) -> None:
        check_run_name(name)
        if self.run_named(name):
            raise InputError(f"there is already a run named {name!r}. {fix}")

    def _set(self, run: RunRecord, **values: object) -> None:
        self._connection.execute(update(Run).where(Run.id == run.id).values(values))

    def _each(self, statement: Any, values: list[dict[str, Any]]) -> None:
        if values:
            self._connection.execute(statement, values)
