"""A pool as one run uses it: making tasks, waiting for answers, and judging those that are lost."""

import contextlib
import copy
import itertools
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from rollbook.code.shipping import Package
from rollbook.code.unpacking import Inventory
from rollbook.db.records import RunRecord
from rollbook.define.spec import RunSpec
from rollbook.errors import RollbookError
from rollbook.launch.signals import Interruptions
from rollbook.play import worker
from rollbook.play.tasks import STRIKES, Answer, Failure, Lost, Piece, Pool, Sample, Task
from rollbook.pools.local import LocalPool
from rollbook.reporting import Reporter

_POLL_SECONDS = 0.05
_ROUND_TRIPS = 3
_MOST_LOSSES_IN_A_ROW = 10  # for each worker


class RoundFailed(Exception):
    def __init__(self, failure: Failure) -> None:
        self.failure = failure


class Workers:
    def __init__(
        self, pool: Pool, package: Package, watch: Interruptions, reporter: Reporter
    ) -> None:
        self.pool, self.package, self.watch, self.reporter = pool, package, watch, reporter
        self._data = ""  # the digest of the top-level values, from the inventory
        self._strikes: Counter[tuple[int, int]] = Counter()
        self._losses, self._has_told = 0, False

    def inventory(self, run: RunRecord) -> Inventory:
        """Comes before any round."""
        while not self.pool.workers:
            self.watch.check()
            self.collect()
        found: Inventory = self.ask(self.task(worker.inventory, run))
        self._data = "" if run.policy.unrepeatable else found.data
        return found

    def task(
        self,
        action: Callable[..., Any],
        run: RunRecord,
        pieces: Sequence[Piece] = (),
        samples: Sequence[Sample] = (),
        **more: Any,
    ) -> Task:
        pieces = (*pieces, *(sample.piece for sample in samples))
        return Task(
            action,
            pieces,
            run.columns,
            run.identity,
            run.policy,
            run.evidence,
            samples=(*samples,),
            data=self._data,
            **more,
        )

    def collect(self) -> list[Answer]:
        answers = self.pool.collect(_POLL_SECONDS)
        for _, answer in answers:
            self._losses = self._losses + 1 if isinstance(answer, Lost) else 0
        return answers

    def judge(self, task: Task, lost: Lost) -> Failure | None:
        """A failure once a round is to blame. Until then the task should be tried again."""
        self.watch.check()  # a signal to the whole group kills workers too
        at = lost.at
        if lost.cause and not at and sum(map(len, task.pieces)) == 1:
            at = task.pieces[0].cell_id, task.pieces[0].start
        if lost.cause and at:
            self._strikes[at] += 1
            if lost.final:
                self._losses = 0
                advice = "Fix it, raise --round-timeout, or go past it with --on-error record."
                return Failure(*at, lost.cause, advice=advice, timed_out=True)
            if self._strikes[at] >= STRIKES:
                self._losses = 0
                advice = (
                    "It crashes, exits or needs more memory than there is. Fix it, or go past it "
                    "with --on-error record."
                )
                return Failure(*at, f"{lost.cause} {STRIKES} times", advice=advice)
        if self._losses > _MOST_LOSSES_IN_A_ROW * (1 + self.pool.workers):
            raise RollbookError(
                "workers keep dying before they finish anything. Check the free memory, and that "
                "the experiment's imports work, then resume."
            )
        if lost.cause and not self._has_told:
            self._has_told = True
            self.reporter.note("A worker was lost; its rounds will be played again.")
        return None

    def ask_all(self, tasks: Sequence[Task]) -> list[Any]:
        """Run these, and wait for all their answers."""
        tasks = [copy.copy(task) for task in tasks]  # equal tasks must be told apart
        for task in tasks:
            self.pool.submit(task)
        results: dict[int, Any] = {}
        failures: list[Failure] = []
        while len(results) + len(failures) < len(tasks):  # no answer is left for a later question
            self.watch.check()
            for task, answer in self.collect():
                if not isinstance(answer, Lost):
                    results[id(task)] = answer
                elif failure := self.judge(task, answer):
                    failures.append(failure)
                else:
                    self.pool.submit(task)
        if failures:
            raise RoundFailed(failures[0])
        return [results[id(task)] for task in tasks]

    def ask(self, task: Task) -> Any:
        return self.ask_all([task])[0]

    def round_trip(self, run: RunRecord) -> float:
        """The seconds that a task costs if it does nothing. The pool must be idle."""
        took = []
        for _ in range(_ROUND_TRIPS):
            began = time.monotonic()
            self.ask(self.task(worker.nothing, run))
            took.append(time.monotonic() - began)
        return min(took)

    def answers(self, tasks: Iterator[Task], ahead: int) -> Iterator[Any]:
        """In order. Only `ahead` tasks a worker are made at a time, as they may be large."""
        while some := list(itertools.islice(tasks, max(ahead * self.pool.workers, 1))):
            yield from self.ask_all(some)


@contextlib.contextmanager
def open_workers(
    package: Package, spec: RunSpec, watch: Interruptions, reporter: Reporter, client: Any = None
) -> Iterator[Workers]:
    pool: Pool
    if client is None:
        pool = LocalPool(package, spec.jobs, spec.round_timeout)
    else:
        from rollbook.pools.dask.pool import DaskPool

        pool = DaskPool(client, package, spec.jobs, spec.round_timeout, reporter)
    with contextlib.closing(pool):
        yield Workers(pool, package, watch, reporter)
