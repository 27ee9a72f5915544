"""Copying one run's chunks from other files, as they are, and adding up their tallies."""

import bisect
from dataclasses import dataclass, replace

from rollbook.db.first_rounds import Tallied, beginnings, has_gap
from rollbook.db.packing import PackedChunk, tally_for
from rollbook.db.records import CellRecord, ChunkRef, RunChanged, RunRecord
from rollbook.db.store import Store, StoredChunk, Writer
from rollbook.errors import DamageError, InputError, RollbookError
from rollbook.launch.advice import round_name
from rollbook.rounds import ranges
from rollbook.rounds.digest import chunk_digest
from rollbook.rounds.tally import Tallies, add_tallies
from rollbook.rounds.values import first_difference
from rollbook.rounds.widening import join_columns, widen_tallies
from rollbook.streams.keys import identity

_NOTHING = Tallied([], {})


class TargetDamaged(DamageError):
    """As against damage in a source."""


@dataclass
class _Cell:
    record: CellRecord
    chunks: list[ChunkRef]  # in round order
    sums: list[Tallied]  # each a way to get its tallies without reading all its rounds
    is_stale: bool  # its stored tallies are not those of its chunks
    first: Tallied = _NOTHING  # of rounds before any gap

    def overlapping(self, span: range) -> list[ChunkRef]:
        first = bisect.bisect(self.chunks, span.start, key=lambda chunk: chunk.stop)
        last = bisect.bisect_left(self.chunks, span.stop, key=lambda chunk: chunk.start)
        return self.chunks[first:last]

    def lacks(self, span: range) -> list[range]:
        return ranges.subtract([span], _spans(self.overlapping(span)))


class ChunkMerger:
    """Its owner holds the target's run, and one transaction throughout."""

    def __init__(self, db: Writer, run: RunRecord, tallies: dict[int, Tallies]) -> None:
        self._db, self._run = db, run
        self._cells: dict[str, _Cell] = {}
        self._starts = beginnings(run.identity)
        chunks, first = db.chunks(run), db.first_tallies(run)
        for record in db.cells(run):
            own, cached = chunks.get(record.id, []), tallies.get(record.id)
            sums = [Tallied(_spans(own), cached) if cached else _NOTHING]
            if own and run.policy.keep == "summaries":
                sums.append(_NOTHING)  # from the sources alone, which may have grown
            is_stale = bool(own) and not cached and all(chunk.has_rounds for chunk in own)
            cell = _Cell(record, own, sums, is_stale)
            self._cells[identity(record.params, run.defaults)] = cell
            if self._is_first(part := first.get(record.id, sums[0])):
                cell.first = part
        self._done_before = sum(cell.record.done for cell in self._cells.values())

    def take(self, source: Store, run_id: int) -> None:
        """The source as it stands at one moment, even while it runs."""
        with source.reading() as db:
            run = db.run(run_id)
            cells, chunks = db.cells(run), db.chunks(run)
            fetched, first = db.tallies_later(run, cells), db.first_tallies(run)
        cached = fetched() if run.identity.batch == self._run.identity.batch else {}
        jobs = [(cell, chunk) for cell in cells for chunk in chunks.get(cell.id, ())]
        contents = map(StoredChunk.checked, source.chunks(run, jobs))
        for theirs in (cell for cell in cells if cell.id in chunks):
            own = chunks[theirs.id]
            cell = self._counterpart(run, theirs, spans := _spans(own))
            if tallies := cached.get(theirs.id):
                whole = self._widened(run, Tallied(spans, tallies))
                part = self._widened(run, first[theirs.id]) if theirs.id in first else whole
                self._offer(cell, whole, part)
            elif not all(chunk.has_rounds for chunk in own):
                raise DamageError(
                    f"summaries of {run.name!r} are damaged. Check it with 'rollbook verify'."
                )
            self._make_room(cell, own)
            for _ in own:
                self._take_chunk(cell, replace(next(contents), run=self._run))

    def _widened(self, run: RunRecord, part: Tallied) -> Tallied:
        columns, pairs = self._run.columns, run.identity.covariances
        return Tallied(part.spans, widen_tallies(part.tallies, run.columns, columns, pairs))

    def _is_first(self, part: Tallied) -> bool:
        return bool(part.tallies) and not has_gap(part.spans, self._starts)

    def _offer(self, cell: _Cell, whole: Tallied, first: Tallied) -> None:
        is_same = first is whole and cell.first is cell.sums[0]  # so one addition serves both
        cell.sums = [_joined(held, whole) for held in cell.sums]
        if self._is_first(first):
            cell.first = cell.sums[0] if is_same else _joined(cell.first, first)

    def _counterpart(self, run: RunRecord, theirs: CellRecord, spans: list[range]) -> _Cell:
        if sum(map(len, spans)) != theirs.done or ranges.subtract(spans, theirs.wanted):
            raise DamageError(
                f"chunks of {run.name!r} overlap, or lie outside the run. "
                "Check it with 'rollbook verify'."
            )
        cell = self._cells.get(identity(theirs.params, self._run.defaults))
        if (
            cell is None
            or cell.record.key != theirs.key
            or join_columns(self._run.columns, run.columns) != self._run.columns
            or ranges.subtract(spans, cell.record.wanted)
        ):
            raise RunChanged(f"{run.name!r} changed during the merge. Try again.")
        return cell

    def _make_room(self, cell: _Cell, coming: list[ChunkRef]) -> None:
        """A summary cannot be cut. If one would have to be, ours give way to all that come."""
        if all(c.has_rounds or cell.lacks(c.span) in ([], [c.span]) for c in coming):
            return
        ours = list({chunk: None for c in coming for chunk in cell.overlapping(c.span)})
        if any(c.has_rounds for c in ours) or ranges.subtract(_spans(ours), _spans(coming)):
            raise self._inseparable()
        self._db.drop_chunks(ours)
        cell.chunks = sorted({*cell.chunks} - {*ours}, key=lambda chunk: chunk.start)

    def _take_chunk(self, cell: _Cell, theirs: StoredChunk) -> None:
        run, record = self._run, cell.record
        for held in cell.overlapping(theirs.span):
            self._compare(record, self._ours(cell, held), theirs)
            if held.span == theirs.span and theirs.data and not held.has_rounds:
                self._db.fill_chunk(held, theirs.data, theirs.checksum)
                at = bisect.bisect_left(cell.chunks, held.start, key=lambda chunk: chunk.start)
                cell.chunks[at] = replace(held, has_rounds=True)
        for span in cell.lacks(theirs.span):
            new: StoredChunk | PackedChunk = theirs
            if span != theirs.span:
                new = PackedChunk.kept(theirs.rounds().between(span.start, span.stop), record, run)
            row = record.id, span, new.checksum, new.data, new.digest
            (chunk,) = self._db.insert_chunks([row])
            bisect.insort(cell.chunks, chunk, key=lambda other: other.start)
            cell.is_stale = True

    def _compare(self, cell: CellRecord, one: StoredChunk, other: StoredChunk) -> None:
        """A summary can be compared only with a chunk that has all its rounds, or just the same."""
        run = self._run
        if (one.span, one.data, one.digest) == (other.span, other.data, other.digest):
            return
        if one.data and other.data:
            number = first_difference(one.rounds(), other.rounds(), run.columns)
            which = "" if number is None else round_name(run, cell, number)
        else:
            summary, rest = (one, other) if one.digest else (other, one)
            span, digest = summary.span, rest.digest if rest.span == summary.span else b""
            if rest.data and not ranges.subtract([span], [rest.span]):
                digest = chunk_digest(rest.rounds().between(span.start, span.stop), run.columns)
            last = round_name(run, cell, span.stop - 1)
            which = (
                "" if digest in (b"", summary.digest) else f"a round from {span.start} to {last}"
            )
        if which:
            raise RollbookError(
                f"{which} of {run.name!r} differs from the same round in the target or an earlier "
                "file. Find which is right with 'rollbook verify --replay 1', or merge this file "
                "under another --name."
            )

    def finish(self) -> int:
        """Returns how many rounds were added."""
        total = 0
        for cell in self._cells.values():
            total += (done := sum(len(chunk.span) for chunk in cell.chunks))
            if cell.is_stale:
                self._db.replace_tallies(cell.record.id, done, self._tallies(cell))
                self._db.drop_first_tallies([cell.record.id])
                if has_gap(_spans(cell.chunks), self._starts) and not self._run.identity.recorded:
                    self._db.save_first_tallies({cell.record.id: cell.first})
        return total - self._done_before

    def has_all_rounds(self) -> bool:
        return all(chunk.has_rounds for cell in self._cells.values() for chunk in cell.chunks)

    def _tallies(self, cell: _Cell) -> Tallies:
        run = self._run
        for partial in cell.sums:
            gaps = ranges.subtract(_spans(cell.chunks), partial.spans)
            unread = [(gap, chunk) for gap in gaps for chunk in cell.overlapping(gap)]
            if all(chunk.has_rounds for _, chunk in unread):
                tallies = partial.tallies
                for gap, chunk in unread:
                    rounds = self._ours(cell, chunk).rounds().between(gap.start, gap.stop)
                    tallies = add_tallies(tallies, tally_for(rounds, run.columns, run.identity))
                return tallies
        raise self._inseparable()

    def _ours(self, cell: _Cell, chunk: ChunkRef) -> StoredChunk:
        try:
            return self._db.chunk(self._run, cell.record, chunk).checked()
        except DamageError as error:
            raise TargetDamaged(error) from None

    def _inseparable(self) -> InputError:
        return InputError(
            f"summaries of {self._run.name!r} share some of their rounds, and a summary cannot be "
            "taken apart. Merge the latest file of each shard, all in one command, into a new --db."
        )


def _joined(held: Tallied, offered: Tallied) -> Tallied:
    """Tallies cannot be taken apart, so the offer must cover all the held rounds, or none."""
    if not (others := ranges.subtract(held.spans, offered.spans)):
        return offered
    return held.joined(offered) if others == held.spans else held


def _spans(chunks: list[ChunkRef]) -> list[range]:
    return ranges.union(chunk.span for chunk in chunks)
