"""Life inside a Dask worker.

Each task goes on to a local pool of one, so a user's rounds are played in a child process, exactly
as on one machine. There they have the warning filters and global generators to themselves, one
thread for BLAS, and a parent that can time them and outlive them.
"""

import contextlib
import multiprocessing
import pickle
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from rollbook.code.shipping import Package
from rollbook.play.tasks import Lost, Task
from rollbook.pools.allocator import keeping_freed_memory
from rollbook.pools.dask.environment_check import Needs, shortfall
from rollbook.pools.local import LocalPool

_POLL_SECONDS = 0.1
_IDLE_SECONDS = 60  # after which the run's parent is taken to be gone


@dataclass(frozen=True)
class Briefing:
    """What a worker is sent once for a run."""

    package: Package
    needs: Needs
    round_timeout: float | None


@dataclass(frozen=True)
class Unfit:
    reason: str  # completes the sentence "the worker ..."


class _Seats:
    """The local pools of one run in this worker."""

    def __init__(self, briefing: Briefing) -> None:
        self.briefing = briefing
        self.unfit = vet(briefing.needs)
        self.free: list[LocalPool] = []
        self.taken = 0
        self.last_used = time.monotonic()


_runs: dict[str, _Seats] = {}
_changed = threading.Condition()
_while_any_run = contextlib.ExitStack()


def vet(needs: Needs) -> Unfit | None:
    fault = shortfall(needs)
    return Unfit(f"has {fault}") if fault else None


def serve(briefing: bytes, order: bytes) -> Any:
    """The task's answer, or `Unfit`, or the exception to raise in the parent."""
    import distributed

    token, key, most, task = pickle.loads(order)  # from the run's parent
    states = distributed.get_worker().state.tasks

    def is_wanted() -> bool:
        return key in states and states[key].state != "cancelled"

    with _changed:
        if not _runs:
            _while_any_run.enter_context(keeping_freed_memory())
        if token not in _runs:
            _runs[token] = _Seats(pickle.loads(briefing))
            threading.Thread(target=_leave_when_idle, args=(token,), daemon=True).start()
        seats = _runs[token]
        if seats.unfit:  # it may have taken the address of one that was vetted
            return seats.unfit
        _changed.wait_for(lambda: seats.taken < most)
        seats.taken += 1
        pool = seats.free.pop() if seats.free else None
    try:
        # Dask's workers are daemons, which may have no children. Ours die with their parent.
        multiprocessing.current_process().daemon = False
        pool = pool or LocalPool(seats.briefing.package, 1, seats.briefing.round_timeout)
        return _play(pool, task, is_wanted)
    except Exception as error:
        return error
    finally:
        with _changed:
            seats.taken -= 1
            seats.last_used = time.monotonic()
            if pool and not pool.in_flight and _runs.get(token) is seats:
                seats.free.append(pool)
                pool = None
            _changed.notify_all()
        if pool:
            pool.close()


def _play(pool: LocalPool, task: Task, is_wanted: Callable[[], bool]) -> Any:
    pool.submit(task)
    while is_wanted():
        for _, answer in pool.collect(_POLL_SECONDS):
            return answer
    return Lost()


def leave(token: str) -> None:
    """The run is over. A pool in use is closed by its task."""
    with _changed:
        seats = _runs.pop(token, None)
        pools = [seats.free.pop() for _ in range(len(seats.free))] if seats else []
        if not _runs:
            _while_any_run.close()
    for pool in pools:
        pool.close()


def _leave_when_idle(token: str) -> None:
    while seats := _runs.get(token):
        if not seats.taken and time.monotonic() - seats.last_used > _IDLE_SECONDS:
            leave(token)
        time.sleep(1)
