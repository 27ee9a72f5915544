"""A back end for `joblib.Parallel`, with one thread for each of a run's workers.

joblib's own do not fit. Its process back end is one pool for the whole program, which a run would
take from its caller and from other runs, and in which one worker's death ends all. Its thread back
end cannot grow, and starts a tracker process that outlives the call, on systems that do not fork.
"""

import contextlib
import queue
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, InvalidStateError
from typing import Any

from joblib import ParallelBackendBase


class WorkerThreads(ParallelBackendBase):  # type: ignore[misc]
    supports_retrieve_callback = True

    def __init__(self) -> None:
        super().__init__(nesting_level=0)
        self.finished = threading.Semaphore(0)  # results that Parallel can give without waiting
        self.local = threading.local()
        self._calls: queue.SimpleQueue[tuple[Callable[[], Any], Future[Any]] | None]
        self._calls = queue.SimpleQueue()
        self._unfinished: set[Future[Any]] = set()
        self._threads: list[threading.Thread] = []

    def effective_n_jobs(self, n_jobs: int) -> int:
        return n_jobs

    def submit(self, func: Callable[[], Any], callback: Any = None) -> Future[Any]:
        future: Future[Any] = Future()
        self._unfinished.add(future)
        for then in (callback, self._unfinished.discard, lambda _: self.finished.release()):
            future.add_done_callback(then)
        self._calls.put((func, future))
        return future

    def retrieve_result_callback(self, out: Future[Any]) -> Any:
        return out.result()

    def add_thread(self, worker: Any) -> None:
        """Calls find its worker in `local.worker`."""
        # A daemon, so that a compiled round that never returns cannot hold up the program's exit.
        self._threads.append(threading.Thread(target=self._serve, args=(worker,), daemon=True))
        self._threads[-1].start()

    def join(self, seconds: float) -> None:
        """Calls that have not finished by then give no result."""
        deadline = time.monotonic() + seconds
        for _ in self._threads:
            self._calls.put(None)
        for thread in self._threads:
            thread.join(max(deadline - time.monotonic(), 0))
        while self._unfinished:
            with contextlib.suppress(InvalidStateError, KeyError):
                self._unfinished.pop().set_result([])

    def _serve(self, worker: Any) -> None:
        self.local.worker = worker
        with contextlib.closing(worker), contextlib.suppress(InvalidStateError):
            while call := self._calls.get():
                call[1].set_result(call[0]())
