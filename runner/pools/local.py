"""The fan-out on one machine, through `joblib.Parallel`.

Parallel draws calls from a generator as fast as they finish, however slowly results are taken. So
each call first waits for a task. The coordinator submits only a few more than it has committed,
and that holds the workers back behind a slow disk.
"""

import contextlib
import importlib
import multiprocessing
import os
import queue
import threading
from collections import deque
from collections.abc import Iterator

from rollbook.code.importer import LOCK
from rollbook.code.shipping import Package
from rollbook.play.tasks import Answer, Task
from rollbook.pools.processes import Starter
from rollbook.pools.processes.interpreter import Setup
from rollbook.pools.processes.serving import Raised
from rollbook.pools.workers import ProcessWorker, Suspects, ThreadWorker

MOST_THREADS = 8  # they share the interpreter's lock between kernels; further workers are processes
_CLOSE_SECONDS, _THREAD_CLOSE_SECONDS = 15.0, 1.0

Worker = ThreadWorker | ProcessWorker


class LocalPool:
    """Starts with one worker, and grows to `jobs` as far as there is work for them."""

    def __init__(self, package: Package, jobs: int | None, round_timeout: float | None) -> None:
        self._setup, self._timeout = Setup.here(package), round_timeout
        self._is_trusted = bool(package.installed) and package.compiled and not round_timeout
        self._starter = Starter(self._setup)
        self._suspects = Suspects()
        self._inboxes: dict[Worker, queue.SimpleQueue[tuple[Task, bool] | None]] = {}
        self._idle: deque[Worker] = deque()
        self._waiting: deque[tuple[Task, bool]] = deque()
        self._lock = threading.Lock()
        self._is_closed = False
        self.in_flight = 0
        first = self._new_worker()  # a process gets ready while we import joblib
        with _undoing_joblibs_settings():
            import joblib

            from rollbook.pools.backend import WorkerThreads

            self._jobs = jobs or int(joblib.cpu_count())  # within affinity and a container's quota
            self._backend = WorkerThreads()
            parallel = joblib.Parallel(
                n_jobs=max(self._jobs, 2),  # with 1 it would play in the caller's thread
                backend=self._backend,
                return_as="generator_unordered",
                batch_size=1,
                verbose=0,  # these three, whatever the caller's parallel_config says
                prefer=None,
                require=None,
            )
        turn = joblib.delayed(self._take_turn)
        self._results = parallel(turn() for _ in iter(lambda: self._is_closed, True))
        self._add(first)
        if isinstance(first, ProcessWorker):  # the table at the end needs it, and now we only wait
            with LOCK:
                importlib.import_module("pandas")

    @property
    def workers(self) -> int:
        return len(self._inboxes)

    def grow(self, workers: int, tasks: int = 0) -> None:
        while self.workers < min(workers, self._jobs):
            self._add(self._new_worker())

    def submit(self, task: Task) -> None:
        """An idle worker gets it, or else the first to finish."""
        self.in_flight += 1
        self._waiting.append((task, self._suspects.are_in(task)))
        self._hand_out()

    def collect(self, timeout: float) -> list[Answer]:
        answers: list[Answer] = []
        while self._backend.finished.acquire(timeout=0 if answers else timeout):
            task, answer = next(self._results)
            self.in_flight -= 1
            if isinstance(answer, Raised):
                raise answer.error
            self._suspects.note(answer)
            answers.append((task, answer))
        for worker in self._inboxes:
            worker.watch(self._timeout)
        return answers

    def close(self) -> None:
        self._is_closed = True
        self._waiting.clear()
        for worker, inbox in self._inboxes.items():
            worker.stop()
            inbox.put(None)
        self._backend.join(_THREAD_CLOSE_SECONDS if self._is_trusted else _CLOSE_SECONDS)
        deque(self._results, maxlen=0)  # Parallel warns of results that were never taken
        self._starter.close()

    def _take_turn(self) -> Answer | None:
        worker: Worker = self._backend.local.worker
        if self._is_closed or not (order := self._inboxes[worker].get()):
            return None
        task, afresh = order
        try:
            return task, worker.play(task, afresh=afresh)
        except BaseException as error:
            return task, Raised(error)
        finally:
            self._idle.append(worker)
            self._hand_out()

    def _hand_out(self) -> None:
        with self._lock, contextlib.suppress(IndexError):  # `close` has cleared them
            while self._waiting and self._idle:
                self._inboxes[self._idle.popleft()].put(self._waiting.popleft())

    def _new_worker(self) -> Worker:
        if self._is_trusted and self.workers < MOST_THREADS:
            return ThreadWorker(self._setup.package)
        return ProcessWorker(self._starter, self._setup)

    def _add(self, worker: Worker) -> None:
        self._inboxes[worker] = queue.SimpleQueue()
        self._backend.add_thread(worker)
        self._idle.append(worker)
        self._hand_out()


@contextlib.contextmanager
def _undoing_joblibs_settings() -> Iterator[None]:
    """Importing it sets a variable, and a Parallel fixes multiprocessing's start method."""
    with LOCK:
        had_variable = "KMP_INIT_AT_FORK" in os.environ
        method = multiprocessing.get_start_method(allow_none=True)
        try:
            yield
        finally:
            multiprocessing.set_start_method(method, force=True)
            if not had_variable:
                os.environ.pop("KMP_INIT_AT_FORK", None)
