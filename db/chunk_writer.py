"""Committing chunks together with the tallies that they add to."""

import time
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import Self

from rollbook.db.first_rounds import Lead, Tallied, beginnings, has_gap
from rollbook.db.packing import PackedChunk, Stretch
from rollbook.db.records import CellRecord, RunRecord
from rollbook.db.writer import Writer
from rollbook.errors import RollbookError
from rollbook.rounds import ranges
from rollbook.rounds.columns import Column
from rollbook.rounds.digest import chunk_digest
from rollbook.rounds.shelf import Shelf
from rollbook.rounds.tally import Tallies, add_tallies
from rollbook.rounds.widening import join_columns, widen_tallies

Columns = tuple[Column, ...]
Packed = PackedChunk | Stretch


class ChunkWriter:
    """Adds chunks to one run. Its owner holds the run's lock, or one transaction throughout.

    After a transaction that fails, make a new one: this one has counted what was rolled back.
    """

    def __init__(self, run: RunRecord, spans: dict[int, list[range]], tallies: Shelf) -> None:
        self.run = run  # its columns widen as chunks require
        self.done = {cell_id: sum(map(len, own)) for cell_id, own in spans.items()}
        self._spans, self._starts = spans, beginnings(run.identity)
        self._leads: dict[int, Lead] = {}
        self.tallies = tallies
        self._began, self._added = time.monotonic(), 0

    @classmethod
    def for_new_run(cls, run: RunRecord) -> Self:
        return cls(run, {}, Shelf())

    def add(self, db: Writer, chunks: Sequence[Packed]) -> None:
        self._widen(db, chunks)
        by_cell: dict[int, list[Packed]] = defaultdict(list)
        for chunk in chunks:
            by_cell[chunk.cell_id].append(chunk)
        before = {cell_id: dict(self.tallies.get(cell_id, {})) for cell_id in by_cell}
        if not self.run.identity.recorded:
            self._follow_gaps(db, by_cell)
        changed = []
        for cell_id, own in by_cell.items():
            rounds = _count_new(db, cell_id, [chunk.span for chunk in own])
            self._added += rounds
            self.done[cell_id] = self.done.get(cell_id, 0) + rounds
            self.tallies.put(cell_id, tallies := self._sum(before[cell_id], own))
            changed.append((cell_id, self.done[cell_id], tallies))
        db.insert_chunks([row for chunk in chunks for row in chunk.rows])
        db.save_tallies(changed, before)
        db.set_rate(self.run, self._added / max(time.monotonic() - self._began, 1e-3))

    def fill_in(self, db: Writer, cell: CellRecord, chunk: PackedChunk) -> None:
        """Give a summary its rounds. The chunk must have its range and digest."""
        stored = db.chunk_before(cell.id, chunk.stop)
        assert stored and stored.span == chunk.span
        summary = db.chunk(self.run, cell, stored).checked()
        rounds = replace(summary, data=chunk.data, digest=b"").rounds()
        if summary.digest != chunk_digest(rounds, self.run.columns):
            raise RollbookError(
                f"rounds {chunk.start} to {chunk.stop - 1} of {self.run.name!r} came out "
                "differently when played again, so they were not stored."
            )
        db.fill_chunk(stored, chunk.data, chunk.checksum)

    def _follow_gaps(self, db: Writer, by_cell: dict[int, list[Packed]]) -> None:
        """Before the chunks are added to the cells' tallies."""
        first, closed = {}, []
        for cell_id, chunks in by_cell.items():
            before = self._spans.get(cell_id, [])
            self._spans[cell_id] = ranges.union([*before, *(chunk.span for chunk in chunks)])
            if has_gap(self._spans[cell_id], self._starts):
                held = Tallied(before, self.tallies.get(cell_id, {}))
                lead = self._leads.setdefault(cell_id, Lead(held))
                lead.add((Tallied([c.span], self._sum({}, [c])) for c in chunks), self._starts)
                if not has_gap(lead.counted.spans, self._starts):
                    first[cell_id] = lead.counted
            elif has_gap(before, self._starts):
                self._leads.pop(cell_id, None)
                closed.append(cell_id)
        db.save_first_tallies(first)
        db.drop_first_tallies(closed)

    def _widen(self, db: Writer, chunks: Sequence[Packed]) -> None:
        columns = self.run.columns
        for chunk in chunks:
            if chunk.columns != columns:
                columns = join_columns(columns, chunk.columns)
        if columns != self.run.columns:
            self.tallies.update(db.widen(self.run, columns))
            for lead in self._leads.values():
                lead.counted, *lead.waiting = (
                    Tallied(spans, self._widened(tallies, self.run.columns, columns))
                    for spans, tallies in (lead.counted, *lead.waiting)
                )
            self.run = replace(self.run, columns=columns)

    def _sum(self, tallies: Tallies, chunks: Sequence[Packed]) -> Tallies:
        more = (self._widened(c.tallies, c.columns, self.run.columns) for c in chunks)
        return add_tallies(*filter(None, (tallies, *more)))

    def _widened(self, tallies: Tallies, old: Columns, new: Columns) -> Tallies:
        return tallies and widen_tallies(tallies, old, new, self.run.identity.covariances)


def _count_new(db: Writer, cell_id: int, spans: list[range]) -> int:
    joined, rounds = ranges.union(spans), sum(map(len, spans))
    for span in joined:
        stored = db.chunk_before(cell_id, span.stop)
        if (stored and stored.stop > span.start) or sum(map(len, joined)) < rounds:
            raise RollbookError(
                f"some of rounds {span.start} to {span.stop - 1} are already stored, so another "
                "process must be writing to this run. Stop it, then resume."
            )
    return rounds
