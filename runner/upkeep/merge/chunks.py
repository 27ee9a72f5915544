"""Copying one run's chunks from other files, as they are, and adding up their tallies."""

import bisect
import contextlib
from collections import deque
from collections.abc import Generator, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass

from sqlalchemy import Connection

from rollbook.db import chunk_store, run_store, tally_store
from rollbook.db.bulk import pass_pages_through
from rollbook.db.database import Database
from rollbook.db.records import CellRecord, ChunkRef, PackedChunk, RunRecord
from rollbook.errors import DamageError, RollbookError
from rollbook.launch.advice import round_name
from rollbook.rounds import ranges
from rollbook.rounds.tally import Tallies, add_tallies, tally_rounds
from rollbook.rounds.values import Rounds, first_difference
from rollbook.streams.keys import identity


class TargetDamaged(DamageError):
    """As against damage in a source."""


@dataclass
class _Cell:
    record: CellRecord
    chunks: list[ChunkRef]  # in round order
    tallies: Tallies | None  # None until a lost cache is rebuilt
    has_grown: bool = False

    def overlapping(self, span: range) -> list[ChunkRef]:
        first = bisect.bisect(self.chunks, span.start, key=lambda chunk: chunk.stop)
        last = bisect.bisect_left(self.chunks, span.stop, key=lambda chunk: chunk.start)
        return self.chunks[first:last]


class ChunkMerger:
    """Its owner holds the target's run, and one transaction throughout."""

    def __init__(self, connection: Connection, run: RunRecord) -> None:
        self._connection, self._run = connection, run
        cells = run_store.read_cells(connection, run)
        chunks = chunk_store.list_chunks(connection, run)
        tallies = tally_store.read_tallies(connection, run, cells)
        self._cells = {
            identity(c.params, run.defaults): _Cell(c, chunks.get(c.id, []), tallies.get(c.id))
            for c in cells
        }
        self.added = 0

    def take(self, source: Database, run_id: int) -> None:
        """The source as it stands at one moment, even while it runs."""
        with source.reading() as connection:
            run = run_store.find_run(connection, run_id)
            cells = run_store.read_cells(connection, run)
            chunks = chunk_store.list_chunks(connection, run)
            cached = tally_store.read_tallies(connection, run, cells)
            pass_pages_through(connection)
        jobs = [(cell, chunk) for cell in cells for chunk in chunks.get(cell.id, ())]
        with contextlib.closing(_read_ahead(source, run, jobs)) as blobs:
            for theirs in (cell for cell in cells if cell.id in chunks):
                cell = self._counterpart(run, theirs, [chunk.span for chunk in chunks[theirs.id]])
                self._take_cell(cell, chunks[theirs.id], blobs, cached.get(theirs.id))

    def _counterpart(self, run: RunRecord, theirs: CellRecord, spans: list[range]) -> _Cell:
        is_disjoint = sum(map(len, ranges.union(spans))) == theirs.done
        if not is_disjoint or ranges.subtract(spans, theirs.wanted):
            raise DamageError(
                f"chunks of {run.name!r} overlap, or lie outside the run. "
                "Check it with 'rollbook verify'."
            )
        cell = self._cells.get(identity(theirs.params, self._run.defaults))
        if (
            cell is None
            or (cell.record.key, self._run.columns) != (theirs.key, run.columns)
            or ranges.subtract(spans, cell.record.wanted)
        ):
            raise RollbookError(f"{run.name!r} changed during the merge. Try again.")
        return cell

    def _take_cell(
        self,
        cell: _Cell,
        chunks: list[ChunkRef],
        blobs: Iterator[tuple[bytes, int]],
        cached: Tallies | None,
    ) -> None:
        if cached and not any(cell.overlapping(chunk.span) for chunk in chunks):
            self._count(cell, cached)
            for chunk in chunks:
                self._insert(cell, chunk.span, *next(blobs))
            return
        for chunk in chunks:
            self._take_chunk(cell, chunk, *next(blobs))

    def _take_chunk(self, cell: _Cell, chunk: ChunkRef, data: bytes, checksum: int) -> None:
        run, held = self._run, cell.overlapping(chunk.span)
        if [ours.span for ours in held] == [chunk.span] and self._blob(cell, held[0]) == data:
            return
        rounds = chunk_store.decoded(data, run, chunk)
        for ours in held:
            number = first_difference(self._rounds(cell, ours), rounds, run.columns)
            if number is not None:
                raise RollbookError(
                    f"{round_name(run, cell.record, number)} of {run.name!r} differs from the same "
                    "round in the target or an earlier file. Find which is right with "
                    "'rollbook verify --replay 1', or merge this file under another --name."
                )
        if not held:
            self._count(cell, tally_rounds(rounds, run.columns, run.settings.covariances))
            self._insert(cell, chunk.span, data, checksum)
            return
        for span in ranges.subtract([chunk.span], (ours.span for ours in held)):
            rest, record = rounds.between(span.start, span.stop), cell.record
            cut = PackedChunk.of(rest, record.id, record.key, run.columns, run.settings.covariances)
            self._count(cell, cut.tallies)
            self._insert(cell, span, cut.data, cut.checksum)

    def finish(self) -> None:
        for cell in self._cells.values():
            if cell.has_grown and cell.tallies:
                done = sum(len(chunk.span) for chunk in cell.chunks)
                tally_store.replace_tallies(self._connection, cell.record.id, done, cell.tallies)

    def _count(self, cell: _Cell, tallies: Tallies) -> None:
        """Call it before the rounds are inserted."""
        if cell.tallies is None:
            columns, pairs = self._run.columns, self._run.settings.covariances
            cell.tallies = {}
            for ours in cell.chunks:
                found = tally_rounds(self._rounds(cell, ours), columns, pairs)
                cell.tallies = add_tallies(cell.tallies, found)
        cell.tallies, cell.has_grown = add_tallies(cell.tallies, tallies), True

    def _insert(self, cell: _Cell, span: range, data: bytes, checksum: int) -> None:
        chunk = chunk_store.insert_chunk(self._connection, cell.record.id, span, data, checksum)
        bisect.insort(cell.chunks, chunk, key=lambda other: other.start)
        self.added += len(span)

    def _blob(self, cell: _Cell, chunk: ChunkRef) -> bytes:
        try:
            return chunk_store.checked_blob(self._connection, self._run, cell.record, chunk)[0]
        except DamageError as error:
            raise TargetDamaged(error) from None

    def _rounds(self, cell: _Cell, chunk: ChunkRef) -> Rounds:
        return chunk_store.decoded(self._blob(cell, chunk), self._run, chunk)


def _read_ahead(
    source: Database, run: RunRecord, jobs: list[tuple[CellRecord, ChunkRef]]
) -> Generator[tuple[bytes, int], None, None]:
    """Each blob with its checksum, read and checked while the last is being written."""

    def read(cell: CellRecord, chunk: ChunkRef) -> tuple[bytes, int]:
        with source.reading() as connection:
            return chunk_store.checked_blob(connection, run, cell, chunk)

    with ThreadPoolExecutor(1) as reader:
        ahead: deque[Future[tuple[bytes, int]]] = deque()
        for job in jobs:
            ahead.append(reader.submit(read, *job))
            if len(ahead) > 2:
                yield ahead.popleft().result()
        while ahead:
            yield ahead.popleft().result()
