"""Life inside a Dask worker.

Each task goes on to a child process, exactly as on one machine. There its rounds have the warning
filters and global generators to themselves, one thread for BLAS, and a parent that can time them
and outlive them. The Dask worker itself stays as it was.
"""

import pickle
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from rollbook.code.shipping import Package
from rollbook.play.tasks import Lost, Task
from rollbook.pools.dask.environment_check import Needs, shortfall
from rollbook.pools.processes import Starter
from rollbook.pools.processes.interpreter import Setup
from rollbook.pools.workers import ProcessWorker

_POLL_SECONDS = 0.1
_IDLE_SECONDS = 60  # after which the run's parent is taken to be gone


@dataclass(frozen=True)
class Briefing:
    """What a worker is sent once for a run."""

    package: Package
    needs: Needs
    round_timeout: float | None


@dataclass(frozen=True)
class Order:
    """What it is sent for each task."""

    token: str  # names the run
    key: str  # Dask's name for the task
    seats: int  # how many of the run's tasks it may play at once
    task: Task
    afresh: bool


@dataclass(frozen=True)
class Unfit:
    reason: str  # completes the sentence "the worker ..."


class _Run:
    """The processes of one run in this worker, and the thread that watches and ends them."""

    def __init__(self, token: str, briefing: Briefing) -> None:
        self.unfit = vet(briefing.needs)
        self.is_over = threading.Event()
        self._token, self._timeout = token, briefing.round_timeout
        self._setup = Setup.here(briefing.package)
        self._starter = Starter(self._setup)
        self._free: list[ProcessWorker] = []
        self._busy: dict[ProcessWorker, Callable[[], bool]] = {}
        self._changed = threading.Condition()
        self._last_used = time.monotonic()
        threading.Thread(target=self._watch, daemon=True).start()

    def play(self, order: Order, is_wanted: Callable[[], bool]) -> Any:
        with self._changed:
            self._changed.wait_for(lambda: len(self._busy) < order.seats)
            if self.is_over.is_set():
                return Lost()
            worker = self._free.pop() if self._free else ProcessWorker(self._starter, self._setup)
            self._busy[worker] = is_wanted
        try:
            return worker.play(order.task, afresh=order.afresh)
        finally:
            with self._changed:
                del self._busy[worker]
                if not worker.is_stopped:
                    self._free.append(worker)
                self._last_used = time.monotonic()
                self._changed.notify_all()
            if worker.is_stopped:
                worker.close()

    def _watch(self) -> None:
        while not self.is_over.wait(_POLL_SECONDS):
            with self._changed:
                for worker, is_wanted in self._busy.items():
                    if is_wanted():
                        worker.watch(self._timeout)
                    else:
                        worker.stop()
                if not self._busy and time.monotonic() - self._last_used > _IDLE_SECONDS:
                    leave(self._token)
        with self._changed:
            for worker in self._busy:
                worker.stop()
            self._changed.wait_for(lambda: not self._busy)
        for worker in self._free:
            worker.close()
        self._starter.close()


_runs: dict[str, _Run] = {}
_lock = threading.Lock()


def vet(needs: Needs) -> Unfit | None:
    fault = shortfall(needs)
    return Unfit(f"has {fault}") if fault else None


def serve(briefing: bytes, sent: bytes) -> Any:
    """The task's answer, or `Unfit`, or the exception to raise in the parent."""
    import distributed

    order: Order = pickle.loads(sent)  # from the run's parent
    states = distributed.get_worker().state.tasks

    def is_wanted() -> bool:
        state = states.get(order.key)
        return state is not None and state.state != "cancelled"

    with _lock:
        run = _runs.get(order.token)
        if run is None:
            run = _runs[order.token] = _Run(order.token, pickle.loads(briefing))
    try:
        return run.unfit or run.play(order, is_wanted)  # it may have a vetted worker's old address
    except Exception as error:
        return error


def leave(token: str) -> None:
    """The run is over. Dask calls this on its event loop, which must not wait."""
    if run := _runs.pop(token, None):
        run.is_over.set()
