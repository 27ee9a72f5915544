"""A pool as one run uses it: waiting for answers, and judging tasks that were lost."""

import contextlib
import copy
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from rollbook.errors import RollbookError
from rollbook.launch.signals import StopWatch
from rollbook.play.tasks import STRIKES, Answer, Failure, Lost, Pool, Task
from rollbook.reporting import Reporter

POLL_SECONDS = 0.05
_MOST_LOSSES_IN_A_ROW = 10  # for each worker


class RoundFailed(Exception):
    def __init__(self, failure: Failure) -> None:
        self.failure = failure


@contextlib.contextmanager
def excusing_timeouts() -> Iterator[None]:
    """For a spot check of finished rounds, whose witnesses are often the slowest."""
    try:
        yield
    except RoundFailed as error:
        if not error.failure.timed_out:
            raise


class Dispatcher:
    def __init__(self, pool: Pool, watch: StopWatch, reporter: Reporter) -> None:
        self.pool, self.watch, self.reporter = pool, watch, reporter
        self._strikes: Counter[tuple[int, int]] = Counter()
        self._losses, self._has_told = 0, False

    def collect(self) -> list[Answer]:
        answers = self.pool.collect(POLL_SECONDS)
        for _, answer in answers:
            self._losses = self._losses + 1 if isinstance(answer, Lost) else 0
        return answers

    def wait_for_a_worker(self) -> None:
        while not self.pool.workers:
            self.watch.check()
            self.collect()

    def judge(self, task: Task, lost: Lost) -> Failure | None:
        """A failure once a round is to blame. Until then the task should be tried again."""
        self.watch.check()  # a signal to the whole group kills workers too
        at = lost.at
        if lost.cause and not at and sum(map(len, task.pieces)) == 1:
            at = task.pieces[0].cell_id, task.pieces[0].start
        if lost.cause and at:
            self._strikes[at] += 1
            if lost.final:
                advice = "Fix it, raise --round-timeout, or go past it with --on-error record."
                return Failure(*at, lost.cause, advice=advice, timed_out=True)
            if self._strikes[at] >= STRIKES:
                advice = "It crashes, exits or needs more memory than there is."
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

    def ask(self, tasks: Sequence[Task]) -> list[Any]:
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
