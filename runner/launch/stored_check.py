"""Playing a stored run's witnesses again, before any round is added to it."""

import bisect
import itertools
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from rollbook.db.records import CellRecord, ChunkRef, RunRecord
from rollbook.db.store import Store
from rollbook.launch.stored import Stored, digest_of
from rollbook.launch.trial_check import spread
from rollbook.launch.workers import Workers
from rollbook.play import witnesses, worker
from rollbook.play.tasks import Failure, Piece, Sample, Task
from rollbook.rounds.columns import ERROR
from rollbook.rounds.tally import Tally

_QUICK_CELLS = 4
_QUICK_SECONDS = 0.2
_THOROUGH_SECONDS = 2.0
_THOROUGH_CHUNKS = 32
_THOROUGH_ROUNDS = 64_000
_MOST_EXTREMES = 32


def first_changed_round(
    workers: Workers,
    store: Store,
    run: RunRecord,
    stored: Stored,
    cells: Sequence[CellRecord],
    *,
    thorough: bool,
    with_failed: bool = True,
) -> Failure | None:
    """A thorough check plays every witness of every cell, however long that takes."""
    cells = cells if thorough else spread(cells, _QUICK_CELLS)
    count, spaced, others = max(len(cells), 1), 2, 32
    seconds = (_THOROUGH_SECONDS if thorough else _QUICK_SECONDS) / count
    if thorough:
        spaced = max(_THOROUGH_CHUNKS // count, 1)
        others = min(max(_THOROUGH_ROUNDS // count // spaced, others), 2000)
    elif workers.package.installed:  # its version vouches for it, and its chunks are large
        stored = replace(stored, tallies={})
    chooser = _Chooser(store, stored, with_failed, seconds, spaced, others)

    def tasks() -> Iterator[Task]:
        for cell in cells:
            samples = list(chooser.samples(cell))
            if not thorough:  # one round, and then what there is time for
                least = int(cell is cells[0])
                samples = [_needing(s, least * (i == 0)) for i, s in enumerate(samples)]
            if samples:
                yield workers.task(worker.compare, run, samples=samples, seconds=seconds)

    return next(filter(None, workers.answers(tasks(), ahead=8)), None)


def _needing(sample: Sample, rounds: int) -> Sample:
    """A chunk's digest can be checked only whole."""
    is_whole = isinstance(sample.expected, bytes) and rounds
    return sample if is_whole else replace(sample, needed=rounds)


class _Chooser(NamedTuple):
    store: Store
    stored: Stored
    with_failed: bool
    seconds: float
    spaced: int  # chunks of a cell
    others: int  # rounds of each

    def samples(self, cell: CellRecord) -> Iterator[Sample]:
        run, chunks = self.stored.run, self.stored.chunks[cell.id]
        tallies = self.stored.tallies.get(cell.id, {})
        ends = itertools.islice(witnesses.extremes(run.columns, tallies), _MOST_EXTREMES)
        holders = [chunks[0], *(_holder(chunks, number) for number in ends)]
        chosen = dict.fromkeys([*holders, *spread(chunks, self.spaced)])
        has_failed = bool(tallies.get(ERROR.name, Tally()).n)
        rare = witnesses.rare_values(run.columns, tallies)
        seeks_failed, deadline = has_failed and self.with_failed, time.monotonic() + self.seconds
        for chunk in itertools.chain(chosen, (c for c in chunks if c not in chosen)):
            if not (chunk in chosen or seeks_failed or (rare and time.monotonic() < deadline)):
                return
            piece = Piece.of(cell, chunk.span)
            if not chunk.has_rounds:
                if chunk in holders and (self.with_failed or not has_failed):
                    yield Sample(piece, chunk.span, digest_of(self.store, run, cell, chunk))
                continue
            rounds = self.store.rounds(run, cell, chunk)
            found = [value for value in rare if witnesses.holding(rounds, *value)]
            is_needed = chunk in holders or found or (seeks_failed and ERROR.name in rounds.values)
            rare = [value for value in rare if value not in found]
            seeks_failed &= ERROR.name not in rounds.values
            if is_needed or chunk in chosen:
                sample = witnesses.sample_of(
                    piece, rounds, run.columns, tallies, self.others, with_failed=self.with_failed
                )
                yield sample if is_needed else replace(sample, needed=0)


def _holder(chunks: Sequence[ChunkRef], number: int) -> ChunkRef:
    return chunks[max(bisect.bisect(chunks, number, key=lambda chunk: chunk.start) - 1, 0)]
