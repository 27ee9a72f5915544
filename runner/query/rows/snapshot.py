"""One run as it stood at one moment, even while it goes on."""

import functools
import itertools
import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from typing import Protocol, TypeVar

from rollbook.db.first_rounds import Tallied, outside
from rollbook.db.packing import tally_for
from rollbook.db.records import CAPPED, OPEN, CellRecord, ChunkRef, RunChanged, RunRecord
from rollbook.db.store import Store, excerpts, status_of
from rollbook.define.calling import METHOD
from rollbook.define.goals import Precision, goal_of
from rollbook.errors import DamageError, counted
from rollbook.limits import MAX_ROUNDS
from rollbook.query.rows.labels import telling_digits
from rollbook.query.rows.shard_notes import shard_notes
from rollbook.query.rows.sobol_notes import uneven_note
from rollbook.query.stats.precision import Reading
from rollbook.rounds.columns import ERROR, WARNING
from rollbook.rounds.shelf import Shelf
from rollbook.rounds.tally import EMPTY, Tallies, Tally, add_tallies
from rollbook.rounds.values import Excerpt, Rounds

Item = TypeVar("Item")
Result = TypeVar("Result")

Job = tuple[CellRecord, ChunkRef]

_MOST_THREADS = 8


class Unkept(Protocol):
    """Plays again the chunks that kept no rounds."""

    def __call__(self, run: RunRecord, jobs: Sequence[Job], asked: int) -> Iterator[Rounds]: ...
    def check_unchanged(self, run: RunRecord, cells: Sequence[CellRecord]) -> None: ...


class Snapshot:
    def __init__(
        self,
        store: Store,
        run_id: int,
        *,
        rebuild: bool = False,
        unkept: Callable[[], Unkept] | None = None,
        for_tables: bool = True,
    ) -> None:
        """Unless it is `for_tables` or live, its tallies are fetched only when they are needed."""
        self._unkept = unkept
        self.store = store
        held = store.is_held(run_id)  # first: a run that then ends is still "running"
        with store.reading() as db:
            self.run = db.run(run_id)
            self.cells = db.cells(self.run)
            is_now = (for_tables or held) and not rebuild
            fetched = db.tallies_later(self.run, self.cells) if is_now else None
            self._gaps = db.gaps(self.run, self.cells)
            self._last_chunk = db.last_chunk_id()
            self._code_versions = db.count_fingerprints(self.run)
        self._cached = Shelf() if rebuild else fetched() if fetched else None
        self._cache_is_lost = False
        self.done = sum(cell.done for cell in self.cells)
        self.target = sum(cell.target for cell in self.cells)
        reached = sum(min(cell.done, cell.target) for cell in self.cells)
        is_open = any(cell.verdict == OPEN for cell in self.cells)
        self.status = status_of(reached, self.target, self.run.failure, held=held, is_open=is_open)
        self._is_short = reached < self.target or is_open
        self.partial = self._is_short or self.run.evidence.from_partial
        self.stored_cells, self._rebuild = self.cells, rebuild
        if self._gaps:
            self.cells = [self._before_any_gap(cell) for cell in self.cells]

    def _before_any_gap(self, cell: CellRecord) -> CellRecord:
        if gap := self._gaps.get(cell.id):
            return replace(cell, done=sum(len(chunk.span) for chunk in gap.chunks))
        return cell

    def chunks(self, cell: CellRecord) -> list[ChunkRef]:
        """In round order."""
        if gap := self._gaps.get(cell.id):
            return gap.chunks
        found, rounds, reached, overlaps = [], 0, 0, False
        for chunk in self._chunks.get(cell.id, ()):
            if chunk.id <= self._last_chunk:
                found.append(chunk)
                overlaps |= not reached <= chunk.start <= chunk.stop
                rounds, reached = rounds + chunk.stop - chunk.start, chunk.stop
        if rounds != cell.done:
            raise RunChanged(
                f"rounds of {self.run.name!r} were deleted while being read. Try again."
            )
        if overlaps:
            raise DamageError(
                f"the chunks of {self.run.name!r} overlap. Check it with 'rollbook verify'."
            )
        return found

    @functools.cached_property
    def _chunks(self) -> dict[int, list[ChunkRef]]:
        with self.store.reading() as db:
            return db.chunks(self.run)

    def _read(self, jobs: Sequence[Job], asked: int) -> Iterator[Callable[[], Iterator[Excerpt]]]:
        """Every round is read through here. What it yields may be called from another thread."""
        for is_kept, some in itertools.groupby(jobs, lambda job: job[1].has_rounds):
            if is_kept or not self._unkept:
                for stored in self.store.chunk_lists(self.run, some):
                    yield functools.partial(excerpts, stored)
            else:
                for rounds in self._unkept()(self.run, list(some), asked):
                    yield functools.partial(map, Excerpt.of, [rounds])

    def check_messages(self, cells: Iterable[CellRecord]) -> None:
        """Call it before errors or warnings are read. No digest covers their words."""
        unkept = [cell for cell in cells if not all(c.has_rounds for c in self.chunks(cell))]
        if unkept and self._unkept:
            self._unkept().check_unchanged(self.run, unkept)

    def rounds(self, cell: CellRecord, start: int = 0, stop: int | None = None) -> Iterator[Rounds]:
        """A chunk at a time, in round order. A partial run may have gaps."""
        return (rounds for _, rounds in self.parts([cell], start, stop))

    def stored_round(self, cell: CellRecord, number: int) -> Rounds | None:
        """It is found even beyond a gap."""
        jobs = [(cell, chunk) for chunk in self._chunks.get(cell.id, ()) if number in chunk.span]
        found = (part for read in self._read(jobs, 1) for part in read())
        return next((part.between(number, number + 1).rounds() for part in found), None)

    def parts(
        self, cells: Iterable[CellRecord], start: int = 0, stop: int | None = None
    ) -> Iterator[tuple[CellRecord, Rounds]]:
        """The rounds of each cell in turn."""
        return ((cell, part.rounds()) for cell, part in self.excerpts(cells, start, stop))

    def excerpts(
        self, cells: Iterable[CellRecord], start: int = 0, stop: int | None = None
    ) -> Iterator[tuple[CellRecord, Excerpt]]:
        """As `parts`. Small cells share their visits to the file, and their decoding."""
        stop = MAX_ROUNDS if stop is None else stop
        jobs = [
            (cell, c)
            for cell in cells
            for c in self.chunks(cell)
            if c.stop > start and c.start < stop
        ]
        readers = self._read(jobs, min(self.done, (stop - start) * len(self.cells)))
        found = (part for read in readers for part in read())
        for (cell, chunk), part in zip(jobs, found, strict=True):
            is_whole = start <= chunk.start and chunk.stop <= stop
            yield cell, part if is_whole else part.between(start, stop)

    @functools.cached_property
    def tallies(self) -> Mapping[int, Tallies]:
        """By cell id: from the cache where it is whole, and otherwise from the rounds."""

        def tally(read: Callable[[], Iterator[Excerpt]]) -> list[Tallies]:
            return [tally_for(part.rounds(), run.columns, run.identity) for part in read()]

        run, cached = self.run, self._cached
        if cached is None:
            with self.store.reading() as db:
                fetched = db.tallies_later(run, self.stored_cells)
            cached = fetched()
        found, jobs = Shelf(cached), list[Job]()
        self._cache_is_lost = not self._rebuild and len(found) < len(self.cells)
        for cell in self.cells:
            if (gap := self._gaps.get(cell.id)) or cell.id not in found:
                spans, found[cell.id] = gap.cached if gap and not self._rebuild else Tallied([], {})
                jobs += [(cell, chunk) for chunk in outside(self.chunks(cell), spans)]
        each = in_threads(tally, self._read(jobs, sum(len(chunk.span) for _, chunk in jobs)))
        for (cell, _), tallies in zip(jobs, itertools.chain.from_iterable(each), strict=True):
            found.put(cell.id, add_tallies(*filter(None, (found[cell.id], tallies))))
        return found

    @functools.cached_property
    def _is_spotless(self) -> bool:
        """Whether it is known, without its tallies, that no round failed, warned or gave NaN."""
        if self._cached is not None:
            return False
        with self.store.reading() as db:
            return db.is_spotless(self.run, self.stored_cells)

    @functools.cached_property
    def digits(self) -> dict[str, int]:
        """By swept parameter, the digits that tell its values apart."""
        return {n: telling_digits(cell.params[n] for cell in self.cells) for n in self.run.swept}

    def tallies_of(self, name: str) -> Iterator[Tally]:
        """A column's, from each cell that has one."""
        return (tallies[name] for tallies in self.tallies.values() if name in tallies)

    @functools.cached_property
    def has_methods(self) -> bool:
        identity = self.run.identity
        return METHOD in (self.run.swept if identity.recorded else identity.paired_by)

    def lacks(self, cell: CellRecord, name: str) -> bool:
        """Whether this is a method that played rounds, and gave the column in none."""
        if not self.has_methods:
            return False
        tallies = self.tallies[cell.id]
        column = tallies.get(name, EMPTY)
        if column.n or column.nan or tallies.get(ERROR.name, EMPTY).n == cell.done:
            return False
        return all(other.bounds_of != name for other in self.run.columns)

    def count(self, name: str, cells: Sequence[CellRecord]) -> int:
        """The values of a column."""
        if name in (ERROR.name, WARNING.name) and self._is_spotless:
            return 0
        return sum(self.tallies[cell.id].get(name, EMPTY).n for cell in cells)

    def count_nan(self, name: str) -> int:
        return 0 if self._is_spotless else sum(tally.nan for tally in self.tallies_of(name))

    def _cells_short_of_precision(self) -> int:
        if not isinstance(goal := goal_of(self.run.policy.goal), Precision):
            return 0
        unjudged = [c for c in self.cells if not c.verdict and c.done == c.asked]  # older formats
        return sum(cell.verdict == CAPPED for cell in self.cells) + sum(
            not all(
                Reading.of(self.tallies[c.id][n]).is_precise(se) for n, se in goal.errors.items()
            )
            for c in unjudged
        )

    def notes(
        self, cells: Sequence[CellRecord] | None = None, *, failed_rounds: str = "Left out"
    ) -> list[str]:
        """What any result from this run, or from these of its cells, must say."""
        cells = self.cells if cells is None else cells
        name, notes = repr(self.run.name), []
        if self._is_short:
            state = {"running": "is still running", "failed": "failed"}.get(
                self.status, "was interrupted"
            )
            share = self.done * 1000 // self.target / 10
            stored = f"{self.done:,} of {self.target:,} rounds stored ({share}%)"
            if self.run.policy.goal:
                stored = f"{counted(self.done, 'round')} stored, short of its goal"
            notes.append(f"This result is partial: {name} {state}, with {stored}.")
        if waiting := self.done - sum(cell.done for cell in self.cells):
            notes.append(
                f"Left out: {counted(waiting, 'stored round')} beyond a gap. Quick rounds are "
                "stored first, so only each cell's unbroken first rounds are a fair sample."
            )
        if None in self._gaps.values():
            notes.append(
                "Its summaries have gaps and cannot be taken apart, so this result may favour "
                "quick rounds. Resume it."
            )
        if how := self.run.evidence.does_not_repeat:
            notes.append(f"{name} does not repeat, so this result may be wrong: {how.rstrip('.')}.")
        if self.run.evidence.from_partial:
            notes.append(f"This result is partial: {name} is a copy of a run that was unfinished.")
        if shard := self.run.evidence.from_shard:
            notes.append(f"This result covers only a share: {name} is a copy of shard {shard}.")
        notes += shard_notes(self.store, self.run, self.stored_cells)[0]
        notes += uneven_note(self.run, cells, lambda cell: self.tallies[cell.id])
        if failed_rounds and (failed := self.count(ERROR.name, cells)):
            notes.append(
                f"{failed_rounds}: {counted(failed, 'round')} that failed. See the errors table."
            )
        if warned := self.count(WARNING.name, cells):
            notes.append(f"{counted(warned, 'round')} gave warnings. See the errors table.")
        if short := self._cells_short_of_precision():
            notes.append(
                f"{counted(short, 'cell')} reached --rounds before the standard error asked for. "
                "Resume with more --rounds."
            )
        for column in self.run.columns:
            if column.bounds_of and (bounded := self.count(column.name, cells)):
                notes.append(
                    f"{column.bounds_of} is known only to be above a bound in "
                    f"{counted(bounded, 'round')}. There, rounds and sql give it as NULL and the "
                    f"bound as {column.name}, so an average of it is too low."
                )
        if self.run.policy.unrepeatable:
            notes.append(f"{name} is marked unrepeatable: its seed does not determine its rounds.")
        if self._code_versions > 1:
            notes.append(
                f"{name} was played by {self._code_versions} accepted versions of its code, "
                "which agreed on a sample of its rounds."
            )
        if self._cache_is_lost:
            notes.append(
                "The cached tallies are missing or damaged, so the rounds were read instead. "
                "'rollbook verify --repair' restores them."
            )
        return notes


def in_threads(function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """Like `map`, a few items ahead. Unpacking and counting release the interpreter's lock."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    threads = min(cores or 1, _MOST_THREADS)
    with ThreadPoolExecutor(threads) as pool:
        ahead: deque[Future[Result]] = deque()
        for item in items:
            ahead.append(pool.submit(function, item))
            if len(ahead) > threads:
                yield ahead.popleft().result()
        while ahead:
            yield ahead.popleft().result()
