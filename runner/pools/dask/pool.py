"""The fan-out on a Dask cluster.

Each task is tied to one vetted worker. If that leaves, the task goes to another under a new key, so
a late answer from the first is never heard.
"""

import asyncio
import concurrent.futures
import contextlib
import itertools
import pickle
import queue
import time
import uuid
import warnings
from collections import Counter, deque
from collections.abc import Coroutine
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Any

from rollbook.code.shipping import Package
from rollbook.errors import RollbookError, brief
from rollbook.play.tasks import STRIKES, Answer, Lost, PoolLost, Task
from rollbook.pools.dask import remote
from rollbook.pools.dask.environment_check import Needs
from rollbook.pools.dask.remote import Briefing, Order, Unfit
from rollbook.pools.dask.roster import Roster
from rollbook.pools.workers import Suspects
from rollbook.reporting import Reporter

_CLOSE_SECONDS = 2
_STAND_INS = 400  # enough for twenty workers at first, and more as tasks lengthen
_NOWHERE = {"rollbook-stand-in": 1}  # a resource that no worker has
_VETTING_SECONDS = 10  # for which the start waits on the slowest worker


@dataclass
class _Errand:
    task: Task
    address: str = ""
    losses: int = 0  # of workers that held it


class DaskPool:
    def __init__(
        self,
        client: Any,
        package: Package,
        jobs: int | None,
        round_timeout: float | None,
        reporter: Reporter,
    ) -> None:
        self._client, self._jobs, self._reporter = client, jobs, reporter
        self._address = client.scheduler.address
        self._token, self._serials = uuid.uuid4().hex, itertools.count()
        briefing = Briefing(package, Needs.of(package), round_timeout)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            # As a task's result, it reaches each worker once, and outlives any of them.
            self._briefing = client.submit(
                bytes, pickle.dumps(briefing), key=f"briefing-{self._token}"
            )
        self._roster = Roster(client, briefing.needs)
        self._finished: queue.SimpleQueue[Future[Any]] = queue.SimpleQueue()
        self._watching = self._start(self._roster.watch())
        self._roll: object = None  # the roster, when the seats were last given out
        self._stand_ins: list[Any] = []
        self._seats: dict[str, int] = {}  # how many tasks each worker in use plays at once
        self._load: Counter[str] = Counter()
        self._sent: dict[Future[Any], _Errand] = {}
        self._unsent: deque[_Errand] = deque()
        self._left_out: set[str] = set()
        self._suspects = Suspects()
        self._is_waiting = False
        self._start_by = time.monotonic() + _VETTING_SECONDS

    @property
    def workers(self) -> int:
        return sum(self._seats.values())

    @property
    def in_flight(self) -> int:
        return len(self._sent) + len(self._unsent)

    def grow(self, workers: int, tasks: int = 0) -> None:
        """An adaptive cluster goes by the tasks that wait at its scheduler, and ours are cut late.

        So others stand in for them there. No worker can take one, and Dask takes them to be as long
        as ours since their names begin alike.
        """
        is_wanted = self.workers < min(workers, self._jobs or workers)
        wanted = min(tasks, max(_STAND_INS, 2 * self.workers)) * is_wanted
        while len(self._stand_ins) > wanted:
            self._stand_ins.pop().release()
        if wanted > 2 * len(self._stand_ins):
            keys = [self._new_key() for _ in range(wanted - len(self._stand_ins))]
            self._stand_ins += self._client.map(
                bool, range(len(keys)), key=keys, resources=_NOWHERE
            )

    def submit(self, task: Task) -> None:
        self._unsent.append(_Errand(task))
        self._send()

    def collect(self, timeout: float) -> list[Answer]:
        done: list[Future[Any]] = []
        with contextlib.suppress(queue.Empty):
            while True:
                done.append(self._finished.get(timeout=0 if done else timeout))
        if self._watching.done() or self._client.status != "running":
            raise PoolLost(f"the Dask scheduler at {self._address} was lost.")
        answers = [a for future in done if future in self._sent for a in self._receive(future)]
        if self._take_roll():
            for future in [f for f, sent in self._sent.items() if sent.address not in self._seats]:
                future.cancel()
                answers += self._try_again(self._recall(future))
        self._send()
        return answers

    def close(self) -> None:
        for future in (*self._sent, self._watching):
            future.cancel()
        if self._client.status == "running":
            self._briefing.release()
            self.grow(0)
            with contextlib.suppress(Exception):  # they also tidy up alone, a minute later
                self._start(self._dismiss()).result(_CLOSE_SECONDS)

    def _start(self, work: Coroutine[Any, Any, Any]) -> Future[Any]:
        """On the client's loop, so that this thread never waits on the network."""
        future = asyncio.run_coroutine_threadsafe(work, self._client.loop.asyncio_loop)
        future.add_done_callback(self._finished.put)
        return future

    def _new_key(self) -> str:
        return f"rollbook-{self._token}{next(self._serials):08x}"

    async def _dismiss(self) -> None:
        if self._load:
            workers = list(self._load.keys() & self._seats.keys())
            await self._client.run(remote.leave, self._token, workers=workers)

    def _send(self) -> None:
        while self._unsent and self._seats:
            errand = self._unsent.popleft()
            errand.address = min(self._seats, key=lambda at: self._load[at] / self._seats[at])
            self._load[errand.address] += 1
            key = self._new_key()
            seats, afresh = self._seats[errand.address], self._suspects.are_in(errand.task)
            order = pickle.dumps(Order(self._token, key, seats, errand.task, afresh))
            self._sent[self._start(self._ask(errand.address, key, order))] = errand

    async def _ask(self, address: str, key: str, order: bytes) -> Any:
        future = self._client.submit(
            remote.serve, self._briefing, order, key=key, workers=[address]
        )
        try:
            return await future
        finally:
            future.release()

    def _recall(self, future: Future[Any]) -> _Errand:
        errand = self._sent.pop(future)
        self._load[errand.address] -= 1
        return errand

    def _receive(self, future: Future[Any]) -> list[Answer]:
        import distributed

        errand = self._recall(future)
        try:
            answer = future.result()
        except distributed.KilledWorker:
            return self._try_again(errand)
        except (concurrent.futures.CancelledError, OSError):
            raise PoolLost(
                f"the Dask scheduler at {self._address} was lost, or cancelled the work."
            ) from None
        except Exception as error:
            raise RollbookError(
                f"the Dask cluster could not take a task ({brief(error, 90)}). Install the same "
                "rollbook and Dask for its scheduler as here."
            ) from error
        if isinstance(answer, Unfit):
            self._roster.verdicts[errand.address] = answer
            self._unsent.append(errand)
            return []
        if isinstance(answer, Exception):
            kind = type(answer) if isinstance(answer, RollbookError) else RollbookError
            text = str(answer) if isinstance(answer, RollbookError) else repr(answer)
            raise kind(f"on the worker {errand.address}: {text}") from answer
        self._suspects.note(answer)
        return [(errand.task, answer)]

    def _try_again(self, errand: _Errand) -> list[Answer]:
        """Workers come and go, so a task is suspected only when it keeps losing them."""
        errand.losses += 1
        if errand.losses >= STRIKES:
            return [(errand.task, Lost("killed its worker"))]
        self._unsent.append(errand)
        return []

    def _take_roll(self) -> bool:
        """Whether anything has changed."""
        threads, verdicts = roll = self._roster.threads, self._roster.verdicts.copy()
        if threads is None or roll == self._roll:
            return False
        if not self._seats and threads.keys() - verdicts and time.monotonic() < self._start_by:
            return False
        self._roll = roll
        unfit = {at: verdict for at in threads if (verdict := verdicts.get(at))}
        faults = {at: f"the worker {self._roster.label(at)} {unfit[at].reason}" for at in unfit}
        if unfit and len(unfit) == len(threads):
            raise RollbookError(
                f"no worker would be sure to give the same rounds: {next(iter(faults.values()))}. "
                "Install the same versions for the workers as here."
            )
        fit = [at for at in threads if at in verdicts and at not in unfit]
        for address in sorted(faults.keys() - self._left_out) if fit else ():
            self._left_out.add(address)
            self._reporter.warn(f"{faults[address]}. Its rounds could differ, so it gets no work.")
        if gone := self._seats.keys() - threads.keys():
            self._reporter.note(f"Lost {', '.join(sorted(gone))}; unfinished rounds go to others.")
        room, seats = self._jobs or sum(threads.values()), {}
        for address in sorted(fit, key=lambda at: at not in self._seats):
            if room > 0:
                seats[address] = min(threads[address], room)
                room -= threads[address]
        self._seats = seats
        if not threads and not self._is_waiting:
            self._reporter.warn(
                "the scheduler has no workers, so the run is waiting. Unless the cluster is "
                f"adaptive, start some with: dask worker {self._address}"
            )
        self._is_waiting = not threads
        return True
