"""The parent's loop: hand out tasks, and commit what comes back."""

import contextlib
import math
import time
from collections import deque
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from rollbook.db.packing import PackedChunk, pooled
from rollbook.db.records import OPEN, RunRecord
from rollbook.db.store import Store
from rollbook.errors import RollbookError
from rollbook.launch.checks.closing import check_at_the_end
from rollbook.launch.committing import Committer
from rollbook.launch.estimate import running_estimate
from rollbook.launch.plan import Plan
from rollbook.launch.workers import RoundFailed, Workers
from rollbook.play import worker
from rollbook.play.failures import KILLED, TIMED_OUT, with_messages
from rollbook.play.tasks import Failure, Lost, Piece, Played, Sample, Task
from rollbook.query.rows.snapshot import Snapshot
from rollbook.rounds import ranges
from rollbook.rounds.values import Rounds

if TYPE_CHECKING:
    from rollbook.launch.steering import Driver

_SECONDS_WORTH_A_WORKER = 0.5
_DRAIN_SECONDS = 1.0
_SPLIT = 8


class Coordinator:
    def __init__(
        self,
        store: Store,
        run: RunRecord,
        workers: Workers,
        plan: Plan,
        tried: Sequence[Sample] = (),
        resting: Collection[int] = (),
        driver: "Driver | None" = None,
        on_played: Callable[[Played, float], None] = lambda played, seconds_left: None,
    ) -> None:
        """`tried` are rounds from the trial, which the run must play alike."""
        self._store, self._workers, self._plan = store, workers, plan
        self._on_played = on_played
        self.committer = Committer(store, run, workers.reporter)
        self._failures: list[Failure] = []
        self._has_timed_out = False  # finished rounds were then lost, and are worth waiting for
        self._driver, self._resting = driver, resting
        self._witnesses: deque[Sample] = deque(maxlen=64)
        self._grown: set[int] = set()
        self._began = time.monotonic()
        self._busy, self._answers = 0.0, 0  # seconds not spent waiting, and what they went on
        self._round_trip = workers.round_trip(run)
        self._plan_the_rest()
        self._tried: dict[int, list[Sample]] = {}
        ids = {repr(cell.params): cell.id for cell in self._cells.values()} if tried else {}
        for sample in tried:  # the cells had no ids yet
            piece = replace(sample.piece, cell_id=ids.get(repr(sample.piece.params), 0))
            self._tried.setdefault(piece.cell_id, []).append(replace(sample, piece=piece))
        self._done_before = sum(cell.done for cell in self._cells.values())

    def _plan_the_rest(self) -> None:
        """The work to do is the target less the stored rounds."""
        with self._store.reading() as db:
            cells = [cell for cell in db.cells(self.run) if cell.id not in self._resting]
            stored = db.chunks(self.run)
        self._cells = {cell.id: cell for cell in cells}
        self._target = sum(cell.target for cell in cells)
        missing = (
            (cell, ranges.subtract(cell.wanted, (chunk.span for chunk in stored.get(cell.id, ()))))
            for cell in cells
        )
        self._plan.add(missing, self.run.identity.paired_by)

    def _look(self) -> bool:
        """Once every target is met, the driver sets new ones. False when it has no more to say."""
        if not (self._driver and any(cell.verdict == OPEN for cell in self._cells.values())):
            return False
        self._workers.watch.check()
        snapshot = Snapshot(self._store, self.run.id)
        cells = [c for c in snapshot.cells if c.verdict == OPEN and c.id in self._cells]
        changed = self._driver.look(snapshot, cells)
        with self._store.writing() as db:
            db.save_cells(self.run, changed)
        self._plan_the_rest()
        return True

    @property
    def run(self) -> RunRecord:
        return self.committer.run

    def play(self) -> None:
        """Returns when every round is stored, and raises otherwise."""
        try:
            self._loop()
            while not self._failures and self._look():
                self._loop()
        except BaseException:
            with contextlib.suppress(RollbookError):  # the first error is the one to tell
                self._commit()
            raise
        self._commit()
        if self._failures:
            raise RoundFailed(min(self._failures, key=lambda f: (f.repeats, f.cell_id, f.round)))
        played = self._grown, [*self._witnesses], self.committer.rounds, self._plan.cost
        check_at_the_end(self._workers, self._store, self.run, *played)

    def _loop(self) -> None:
        pool, give_up = self._workers.pool, math.inf
        while pool.in_flight or self._has_work:
            self._dispatch()
            self._report()
            answers, began = self._workers.collect(), time.monotonic()
            for task, answer in answers:
                if isinstance(answer, Played):
                    self._take(task, answer)
            self._dispatch()  # first, so that workers play during the commit
            if self.committer.is_due(self._plan.seconds) or not self._plan.remaining:
                self._commit()
            self._busy += time.monotonic() - began
            self._answers += len(answers)
            for task, answer in answers:
                if isinstance(answer, Lost):
                    self._retry(task, answer)
            if not (pool.in_flight or self._has_work):
                self._commit()
            if self._failures and not self._has_timed_out:
                # What is nearly finished is worth a moment's wait.
                give_up = min(give_up, time.monotonic() + _DRAIN_SECONDS)
                if time.monotonic() > give_up:
                    break
            elif pool.in_flight or self._has_work:
                self._workers.watch.check()

    @property
    def _has_work(self) -> bool:
        return bool(self._plan.has_isolated if self._failures else self._plan.remaining)

    @property
    def _task_cost(self) -> float:
        """To the pool and to us. Starting a worker is slow, and counts as a task of its own."""
        return self._round_trip + self._busy / (self._answers + self._workers.pool.workers + 1)

    def _dispatch(self) -> None:
        pool, plan = self._workers.pool, self._plan
        wanted = min(math.ceil(plan.seconds_left / _SECONDS_WORTH_A_WORKER), plan.remaining)
        pool.grow(wanted, min(int(plan.seconds_left / plan.seconds), plan.remaining))
        elapsed = time.monotonic() - self._began
        plan.pace(pool.workers, self._task_cost, elapsed, self._workers.watch.seconds_left)
        most = plan.most_in_flight(pool.workers)
        while self._has_work and pool.in_flight < most:
            is_whole = plan.has_isolated or plan.chunk_size is not None
            pieces = plan.take(pool.workers)
            task = self._workers.task(
                worker.play, self.run, pieces, seconds=1.5 * plan.seconds, whole_pieces=is_whole
            )
            tried = [
                sample
                for piece in pieces
                for cell_id in piece.cell_ids
                for sample in self._tried.get(cell_id, ())
                if piece.start <= sample.piece.start < piece.stop
            ]
            pool.submit(replace(task, samples=tuple(tried)))

    def _report(self) -> None:
        def so_far() -> str:
            if self._driver and self._driver.so_far:
                return self._driver.so_far
            return running_estimate(self.run, self._cells.values(), self.committer.writer.tallies)

        done = self._done_before + self.committer.rounds
        self._workers.reporter.advance(done, self._target, so_far, is_last=not self._driver)

    def _take(self, task: Task, played: Played) -> None:
        self.committer.add(played.chunks, played.reads)
        self._witnesses += played.witnesses
        for index, piece in enumerate(task.pieces):
            count = played.counts[index] if index < len(played.counts) else 0
            if count < len(piece):
                self._plan.give_back(piece.part(piece.start + count, piece.stop))
            if count:
                self._plan.observe(piece.cell_id, played.seconds[index] / count, played.overhead)
        self._on_played(played, self._plan.seconds_left / max(self._workers.pool.workers, 1))
        if played.failure:
            self._failures.append(played.failure)

    def _retry(self, task: Task, lost: Lost) -> None:
        failure = self._workers.judge(task, lost)
        if failure:
            lost = replace(lost, at=(failure.cell_id, failure.round))
        if failure and task.policy.on_error != "record":
            self._failures.append(failure)
            self._has_timed_out |= lost.final
        was_finished = lost.final  # true of the pieces before the one in play
        for piece in task.pieces:
            if lost.at and piece.holds(*lost.at):
                was_finished = False
                self._isolate(piece, lost, failure)
            elif lost.cause and not lost.at:
                for part in _split(piece):
                    self._plan.give_back(part, first=True)
            else:
                self._plan.give_back(piece, first=was_finished)

    def _isolate(self, piece: Piece, lost: Lost, failure: Failure | None) -> None:
        """The round that was in play is tried on its own, once those before it are safe."""
        assert lost.at
        (cell_id, first), unit = lost.at, self._plan.unit
        stop = min(first - first % unit + unit, piece.stop)
        self._plan.give_back(piece.part(piece.start, first), first=True)
        self._plan.give_back(piece.part(stop, piece.stop))
        if failure in self._failures:
            return
        for suspect in piece.part(first, stop).apart():
            if failure and suspect.cell_id == cell_id:
                self._record_lost(suspect, lost)
            else:
                self._plan.give_back(suspect, first=True)

    def _record_lost(self, piece: Piece, lost: Lost) -> None:
        """In a chunk of its own, which is always kept, as it could not be played again."""
        errors = dict.fromkeys(
            range(piece.start, piece.stop), (TIMED_OUT if lost.final else KILLED) + lost.cause
        )
        rounds = with_messages(Rounds(piece.start, piece.stop, {}), errors, {})
        chunk = PackedChunk.kept(rounds, self._cells[piece.cell_id], self.run)
        self.committer.add(pooled([chunk]), {})

    def _commit(self) -> None:
        if grown := self.committer.commit():
            self._grown |= grown
            self.committer.warn_if_too_big(self._target - self._done_before - self.committer.rounds)


def _split(piece: Piece) -> list[Piece]:
    step = -(len(piece) // -_SPLIT)
    return [
        piece.part(at, min(at + step, piece.stop)) for at in range(piece.start, piece.stop, step)
    ]
