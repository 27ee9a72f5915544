"""A worker's trial of an experiment's first rounds, before the long run."""

import contextlib
import copy
import sys
import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from rollbook.define.calling import METHOD
from rollbook.play.checks import constant_seed, first_columns
from rollbook.play.checks.first_columns import Columns, Outcome
from rollbook.play.checks.policy import VERY_SLOW_SECONDS, Budget
from rollbook.play.players import Player
from rollbook.play.tasks import Failure, Piece, Sample, Task
from rollbook.play.worker import Worker

_CLOCKS = {"time", "time_ns", "localtime", "gmtime", "now", "utcnow", "monotonic", "perf_counter"}


@dataclass(frozen=True)
class Trial:
    columns: Columns
    samples: list[Sample]
    seconds_each: float
    fault: Failure | None = None  # of a round that has shown at once that it does not repeat
    reads: dict[str, str] = field(default_factory=dict)


def find_columns(worker: Worker, task: Task) -> Columns | Failure:
    with worker.player.catching():
        return first_columns.find(worker.player, task, {})


def try_out(worker: Worker, task: Task, *, budget: Budget) -> Trial | Failure:
    player = worker.player
    worker.get_ready(task)
    worker.audit.start(task)
    with player.catching():
        outcomes, cost, reads_clock = _first_rounds(player, task, budget)
        columns = first_columns.find(player, task, outcomes)
    if isinstance(columns, Failure):
        return columns
    task, fault = replace(task, columns=columns), None
    samples = [s for i in outcomes if (s := _sample(player, task.pieces[i], outcomes[i], task))]
    if not task.policy.unrepeatable:
        fault = _suspect_draws(worker, samples, task) if worker.audit.is_watching(task) else None
        if not (fault or worker.package.installed):
            constant_seed.refuse_if_stuck(worker, samples, task, int(budget.rounds) // 2 + 1)
        if reads_clock:
            time.sleep(1.05)  # a seed made from whole seconds would otherwise repeat
    fault = fault and worker.audit.explained(fault, task)
    return Trial(columns, samples, cost, fault, worker.code.reads(p.params for p in task.pieces))


def _first_rounds(
    player: Player, task: Task, budget: Budget
) -> tuple[dict[int, Outcome], float, bool]:
    """Outcomes by the place of their piece; a round's cost; and whether it read the clock."""
    pieces, began = task.pieces, time.perf_counter()
    with _clock_watch() as clock_reads:
        outcomes = {0: _attempt(player, pieces[0], task)}
    cost, began = time.perf_counter() - began, time.perf_counter()  # the first may import
    methods = [piece.params[METHOD] if player.experiment.methods else "" for piece in pieces]
    tried = Counter(methods[:1])
    # Two rounds of a cell go together, as they show whether it varies.
    order = sorted(range(1, len(pieces)), key=lambda i: _pair_of(pieces[i], player.unit))
    for index in order:
        has_room = len(outcomes) < budget.rounds and time.perf_counter() - began < budget.seconds
        if has_room or tried[methods[index]] < (budget.least if cost < VERY_SLOW_SECONDS else 1):
            outcomes[index] = _attempt(player, pieces[index], task)
            tried[methods[index]] += 1
            cost = (time.perf_counter() - began) / (len(outcomes) - 1)
    return outcomes, cost, bool(clock_reads)


def _pair_of(piece: Piece, unit: int) -> tuple[int, int]:
    return piece.start // unit // 2, piece.cell_id


def _attempt(player: Player, piece: Piece, task: Task) -> Outcome:
    try:
        if task.policy.compiled and task.columns:
            return {}  # `_sample` plays it
        fields = player.plain_outcome(piece)
        return {name: copy.copy(value) for name, value in fields.items()}
    except MemoryError:
        raise
    except BaseException as error:
        return error


def _sample(player: Player, piece: Piece, outcome: Outcome, task: Task) -> Sample | None:
    """None for an outcome that does not fit the columns. The run itself will tell of that."""
    recording = task.with_policy(on_error="record")
    piece = piece.part(piece.start, piece.start + player.unit)
    if task.policy.compiled:
        slab = player.play(piece, recording)
    else:
        slab = player.slab_of(outcome, piece, recording)
    return None if slab.failure else Sample.of(piece, slab.rounds, range(piece.start, piece.stop))


def _suspect_draws(worker: Worker, samples: list[Sample], task: Task) -> Failure | None:
    draws, cells = worker.audit.draws, [(s.piece, s.rows.moved_to(s.piece.start)) for s in samples]
    for piece, _ in cells if draws.moved() else ():  # which of them drew is not known
        draws.start()
        rounds = worker.player.play(piece, task).rounds
        if moved := draws.moved():
            if found := draws.judge(piece, [rounds], moved, task):
                return found
            break
    return worker.audit.unseeded.judge(cells, task)


@contextlib.contextmanager
def _clock_watch() -> Iterator[list[str]]:
    reads: list[str] = []
    calls = 0

    def watch(frame: Any, event: str, function: Any) -> None:
        nonlocal calls
        calls += 1
        if event == "c_call" and function.__name__ in _CLOCKS:
            is_import = frame.f_code.co_name == "<module>"
            reads.extend([] if is_import else [function.__name__])
        if reads or calls > 50_000:  # watching is slow, and seeding comes early
            sys.setprofile(None)

    previous = sys.getprofile()
    sys.setprofile(watch)
    try:
        yield reads
    finally:
        sys.setprofile(previous)
