"""A run's workers, ready for tasks: the pool is open, and the code has been surveyed."""

import contextlib
import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from rollbook.code.shipping import Package
from rollbook.code.unpacking import Survey
from rollbook.db.records import RunRecord
from rollbook.define.spec import RunSpec
from rollbook.launch.dispatcher import Dispatcher
from rollbook.launch.signals import StopWatch
from rollbook.play import worker
from rollbook.play.tasks import Piece, Pool, Sample, Task
from rollbook.pools.local import LocalPool
from rollbook.reporting import Reporter


@dataclass
class Workers:
    dispatcher: Dispatcher
    package: Package
    data: str = ""  # the digest of the top-level values, once surveyed

    def survey(self, run: RunRecord) -> Survey:
        """Comes before any round."""
        self.dispatcher.wait_for_a_worker()
        found: Survey = self.ask(self.task(worker.survey, run))
        self.data = "" if run.settings.unrepeatable else found.data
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
            action, pieces, run.columns, run.settings, samples=(*samples,), data=self.data, **more
        )

    def ask(self, task: Task) -> Any:
        return self.dispatcher.ask([task])[0]

    def answers(self, tasks: Iterator[Task], ahead: int) -> Iterator[Any]:
        """In order. Only `ahead` tasks a worker are made at a time, as they may be large."""
        pool = self.dispatcher.pool
        while some := list(itertools.islice(tasks, max(ahead * pool.workers, 1))):
            yield from self.dispatcher.ask(some)


@contextlib.contextmanager
def open_workers(
    package: Package, spec: RunSpec, watch: StopWatch, reporter: Reporter, client: Any = None
) -> Iterator[Workers]:
    pool: Pool
    if client is None:
        pool = LocalPool(package, spec.jobs, spec.round_timeout)
    else:
        from rollbook.pools.dask.pool import DaskPool

        pool = DaskPool(client, package, spec.jobs, spec.round_timeout, reporter)
    with contextlib.closing(pool):
        yield Workers(Dispatcher(pool, watch, reporter), package)
