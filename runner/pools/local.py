"""The fan-out on one machine, through joblib's process executor, loky.

`joblib.Parallel` keeps dispatching however slowly results are taken, so memory would grow behind a
slow disk. Each worker has an executor of its own: when one dies or hangs, we know on which round,
and the others play on.
"""

import concurrent.futures
import contextlib
import itertools
import os
import queue
import signal
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from concurrent.futures import Future
from pathlib import Path
from typing import Any

from rollbook.code.shipping import Package
from rollbook.errors import RollbookError
from rollbook.play import worker
from rollbook.play.round_marker import CELL, IDLE, MARKER_BYTES, ROUND, TASK, open_marker
from rollbook.play.tasks import Answer, Lost, Task
from rollbook.pools import worker_process

_THREAD_SETTINGS = ("OMP", "OPENBLAS", "MKL", "BLIS", "NUMBA", "NUMEXPR")
WORKER_ENVIRONMENT = {f"{library}_NUM_THREADS": "1" for library in _THREAD_SETTINGS} | {
    "VECLIB_MAXIMUM_THREADS": "1",
    "PYTHONHASHSEED": "6640",  # sets iterate alike in every worker; Dask's workers use it too
}


def usable_cores() -> int:
    """Counts only what affinity and a container's quota allow."""
    import joblib

    return int(joblib.cpu_count())


class _ThreadSlot:
    """Compiled rounds release the interpreter's lock, so a small job needs no process."""

    def __init__(self, package: Package) -> None:
        self.tasks: dict[Future[Any], tuple[int, Task]] = {}
        self._queue: queue.SimpleQueue[tuple[Future[Any], Task] | None] = queue.SimpleQueue()
        self._thread = threading.Thread(target=self._serve, args=(package,), daemon=True)
        self._thread.start()

    def _serve(self, package: Package) -> None:
        while item := self._queue.get():
            future, task = item
            if future.set_running_or_notify_cancel():
                try:
                    future.set_result(worker.work(package, task))
                except BaseException as error:
                    future.set_exception(error)

    def submit(self, serial: int, task: Task) -> None:
        future: Future[Any] = Future()
        self.tasks[future] = serial, task
        self._queue.put((future, task))

    def trouble(self, timeout: float | None) -> tuple[int, Lost] | None:
        return None

    def close(self) -> None:
        for future in self.tasks:
            future.cancel()
        self._queue.put(None)
        self._thread.join(0.5)


class _ProcessSlot:
    def __init__(self, package: Package) -> None:
        from multiprocessing import resource_tracker

        from joblib.externals.loky import ProcessPoolExecutor

        self.tasks: dict[Future[Any], tuple[int, Task]] = {}
        with tempfile.NamedTemporaryFile(prefix="rollbook-", delete=False) as file:
            file.write(bytes(MARKER_BYTES))
        self._file = Path(file.name)
        self._marker = open_marker(self._file)
        self._seen = (self._marker.tolist(), time.monotonic())
        self._broken = False
        # Children inherit the mask. A closed terminal must spare the trackers that clean up after
        # us, and Ctrl-C during a worker's imports must print no traceback.
        with _blocking("SIGHUP"), _quiet_trackers():
            self._executor = ProcessPoolExecutor(
                max_workers=1,
                initializer=worker_process.start,
                initargs=(os.getpid(), self._file, package),
                env=WORKER_ENVIRONMENT,
            )
            if os.name == "posix":
                resource_tracker.ensure_running()  # starting it would unblock SIGINT
            with _blocking("SIGINT"):
                self._executor._adjust_process_count()
        _widen(self._executor._result_queue._writer.fileno())
        # With the worker the only writer, its death in mid-answer ends loky's wait for the rest.
        self._executor._result_queue._writer.close()
        (self._process,) = self._executor._processes.values()

    def submit(self, serial: int, task: Task) -> None:
        try:
            future = self._executor.submit(worker_process.run, serial, task)
        except concurrent.futures.BrokenExecutor:
            future, self._broken = Future(), True
        self.tasks[future] = serial, task

    def trouble(self, timeout: float | None) -> tuple[int, Lost] | None:
        """The task in play and what befell it, if the worker is dead or stuck."""
        from multiprocessing.connection import wait

        is_dead = self._broken or bool(wait([self._process.sentinel], 0))
        slots, now = self._marker.tolist(), time.monotonic()
        at = None if slots[ROUND] == IDLE or not slots[CELL] else (slots[CELL], slots[ROUND])
        if is_dead or any(map(_is_broken, self.tasks)):
            return slots[TASK], Lost("killed its worker", at)
        if slots != self._seen[0]:
            self._seen = slots, now
        elif timeout and at and now - self._seen[1] > timeout:
            return slots[TASK], Lost(f"did not return within {timeout:g} s", at, final=True)
        return None

    def close(self) -> None:
        with contextlib.suppress(OSError):
            if self._process.exitcode is None:
                os.kill(self._process.pid, getattr(signal, "SIGKILL", signal.SIGTERM))
        self._executor.shutdown()  # its own kill_workers races with a task just submitted
        self._process.join()
        self._file.unlink(missing_ok=True)


def _widen(pipe: int) -> None:
    """Through the usual 64 KB, a worker waits on its parent fifty times for each chunk."""
    with contextlib.suppress(ImportError, AttributeError, OSError):
        import fcntl

        fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, 1 << 20)


def _is_broken(future: Future[Any]) -> bool:
    return future.done() and isinstance(future.exception(), concurrent.futures.BrokenExecutor)


@contextlib.contextmanager
def _blocking(name: str) -> Iterator[None]:
    if not hasattr(signal, "pthread_sigmask"):
        yield
        return
    before = signal.pthread_sigmask(signal.SIG_BLOCK, {getattr(signal, name)})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


@contextlib.contextmanager
def _quiet_trackers() -> Iterator[None]:
    """After a kill they would warn of the semaphores that they are there to clean up."""
    option = "ignore:resource_tracker:UserWarning"
    sys.warnoptions.append(option)  # new interpreters are started with these
    try:
        yield
    finally:
        sys.warnoptions.remove(option)


class LocalPool:
    """Starts with one worker, and grows to `jobs` as far as there is work for them."""

    def __init__(self, package: Package, jobs: int | None, round_timeout: float | None) -> None:
        self._package, self._jobs, self._timeout = package, jobs, round_timeout
        self._serials = itertools.count(1)
        is_trusted = bool(package.installed) and package.compiled and not round_timeout
        self._slots: list[_ThreadSlot | _ProcessSlot] = [
            _ThreadSlot(package) if is_trusted else self._new_process()
        ]

    @property
    def workers(self) -> int:
        return len(self._slots)

    @property
    def in_flight(self) -> int:
        return sum(len(slot.tasks) for slot in self._slots)

    def grow(self, workers: int) -> None:
        if workers > self.workers:
            self._jobs = self._jobs or usable_cores()
            while self.workers < min(workers, self._jobs):
                self._slots.append(self._new_process())

    def submit(self, task: Task) -> None:
        min(self._slots, key=lambda slot: len(slot.tasks)).submit(next(self._serials), task)

    def collect(self, timeout: float) -> list[Answer]:
        futures = [future for slot in self._slots for future in slot.tasks]
        concurrent.futures.wait(futures, timeout, concurrent.futures.FIRST_COMPLETED)
        answers = []
        for index, slot in enumerate(self._slots):
            for future in [f for f in slot.tasks if f.done() and not _is_broken(f)]:
                if isinstance(error := future.exception(), RollbookError):
                    raise error from None  # without the worker's frames, which are ours
                answers.append((slot.tasks.pop(future)[1], future.result()))
            if slot.tasks and (trouble := slot.trouble(self._timeout)):
                blamed, lost = trouble
                answers += [(t, lost if n == blamed else Lost()) for n, t in slot.tasks.values()]
                self._slots[index] = self._new_process()
                slot.close()
        return answers

    def close(self) -> None:
        while self._slots:
            self._slots.pop().close()

    def _new_process(self) -> _ProcessSlot:
        try:
            return _ProcessSlot(self._package)
        except OSError as error:
            raise RollbookError(
                f"cannot start a worker: {error}. Check the room in {tempfile.gettempdir()}, "
                "or use fewer --jobs."
            ) from error
