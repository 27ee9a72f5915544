"""What is tried before the long run: compiling, repeating a few rounds, replaying stored ones."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TypeVar

import numpy as np

from rollbook.db import chunk_store, codec
from rollbook.db.database import Database
from rollbook.db.records import CellRecord, ChunkRef, RunRecord
from rollbook.errors import InputError
from rollbook.launch.dispatcher import Dispatcher, RoundFailed
from rollbook.play import global_state, probe, worker
from rollbook.play.tasks import Piece, Played, Task
from rollbook.rounds.columns import ERROR, check_column_names, find_column
from rollbook.rounds.values import Rounds, first_difference

Item = TypeVar("Item")

_PROBED_CELLS = 16
_PROBED_ROUNDS = 64
_PROBE_SECONDS = 0.1
_TASKS_AT_ONCE = 64


def spread(items: Sequence[Item], most: int) -> list[Item]:
    """Evenly spaced, the first and the last among them."""
    if len(items) <= most:
        return list(items)
    return [items[index * (len(items) - 1) // (most - 1)] for index in range(most)]


def _trial(run: RunRecord, cells: Sequence[CellRecord], unit: int) -> Task:
    chosen = spread(cells, _PROBED_CELLS)
    starts = range(0, unit * max(2, _PROBED_ROUNDS // len(chosen) // unit), unit)
    pieces = [
        Piece.of(cell, range(at, at + 1)) for at in starts if at < run.rounds for cell in chosen
    ]
    return Task(worker.prepare, tuple(pieces), run.columns, run.settings, _PROBE_SECONDS)


def prepare(dispatcher: Dispatcher, run: RunRecord, cells: Sequence[CellRecord]) -> RunRecord:
    """Compile in one worker, so that the others find it done."""
    if not run.settings.compiled:
        return run
    if not run.columns:
        (found,) = dispatcher.ask([replace(_trial(run, cells, 1), action=probe.find_columns)])
        run = _with_columns(run, found)
    task = _trial(run, cells, 1)
    if not dispatcher.ask([replace(task, action=worker.is_prepared)])[0]:
        dispatcher.reporter.note(f"Compiling {run.experiment}. Later runs will start at once.")
    dispatcher.ask([task])
    return run


def try_out(
    dispatcher: Dispatcher, run: RunRecord, cells: Sequence[CellRecord], unit: int
) -> tuple[RunRecord, float]:
    """Refuses a function that does not repeat. Gives the run's columns, and a round's cost."""
    twins = min(dispatcher.pool.workers, 2) or 1
    action = probe.probe_with_twin if twins == 2 else probe.probe_alone
    probes: list[probe.Probe] = dispatcher.ask(
        [replace(_trial(run, cells, unit), action=action)] * twins
    )
    first, last = probes[0], probes[-1]
    reason = first.unrepeatable or last.unrepeatable
    if not reason and any(a != b for a, b in zip(first.outcomes, last.outcomes, strict=False)):
        reason = "gave different outcomes for the same round in two workers"
    if reason and not run.settings.unrepeatable:
        raise InputError(
            f"{run.experiment} {reason}, so its rounds could not be played again. "
            + global_state.ADVICE
        )
    return _with_columns(run, first), first.seconds_each / unit


def _with_columns(run: RunRecord, found: probe.Probe) -> RunRecord:
    if found.failure:
        raise RoundFailed(found.failure)
    run = replace(run, columns=found.columns)
    check_columns(run)
    return run


def check_columns(run: RunRecord) -> None:
    check_column_names([column.name for column in run.columns], run.swept)
    for name in run.settings.until_se:
        if not find_column(run.columns, name).numeric:
            raise InputError(f"{name} is text, so it has no standard error. Name a number.")
    for name in (name for pair in run.settings.covariances for name in pair):
        if find_column(run.columns, name).kind != "int":
            raise InputError(f"covariances are kept for integer columns, and {name} is not one.")


def replay_stored(
    dispatcher: Dispatcher,
    database: Database,
    run: RunRecord,
    stored: Sequence[tuple[CellRecord, ChunkRef]],
    *,
    thorough: bool,
) -> tuple[CellRecord, int] | None:
    """Play a few stored rounds again. Gives the first that comes out differently.

    A thorough check plays at least one round of every cell, however long that takes.
    """
    if thorough:
        chosen = spread(stored, 32)
        sampled = {cell.id for cell, _ in chosen}
        chosen += {c.id: (c, chunk) for c, chunk in stored if c.id not in sampled}.values()
        size, seconds, per_task = max(32, min(2000, 64_000 // len(chosen))), 2.0 / len(chosen), 1
    else:
        chosen = spread(stored, 4)
        size, seconds, per_task = 32, 0.2, 4
    samples = [
        (cell, rounds)
        for cell, chunk in chosen
        if len(rounds := _successes(chunk_store.read_rounds(database, run, cell, chunk), size))
    ]
    groups = [samples[at : at + per_task] for at in range(0, len(samples), per_task)]
    tasks = [
        Task(worker.play, tuple(map(_piece, group)), run.columns, run.settings, seconds)
        for group in groups
    ]
    for at in range(0, len(tasks), _TASKS_AT_ONCE):
        answers: list[Played] = dispatcher.ask(tasks[at : at + _TASKS_AT_ONCE])
        for group, played in zip(groups[at:], answers, strict=False):
            if found := _first_mismatch(run, group, played):
                return found
    return None


def _piece(sample: tuple[CellRecord, Rounds]) -> Piece:
    cell, rounds = sample
    return Piece.of(cell, range(rounds.start, rounds.stop))


def _first_mismatch(
    run: RunRecord, samples: Sequence[tuple[CellRecord, Rounds]], played: Played
) -> tuple[CellRecord, int] | None:
    for (cell, rounds), again in zip(samples, played.chunks, strict=False):
        replayed = codec.decode(again.data, again.start, again.stop, run.columns)
        if (number := first_difference(rounds, replayed, run.columns)) is not None:
            return cell, number
    if failure := played.failure:
        return next(cell for cell, _ in samples if cell.id == failure.cell_id), failure.round
    return None


def _successes(rounds: Rounds, size: int) -> Rounds:
    """A short stretch with no failed round in it, as those are never drawn again."""
    is_success = rounds[ERROR].missing
    first, stop = 0, size
    if is_success is not None and not is_success.all():
        first = int(is_success.argmax())
        stop = first + int(np.append(is_success[first : first + size], False).argmin())
    short = rounds.between(
        rounds.start + first, rounds.start + (stop if is_success is not None else 0)
    )
    copies = {name: values[np.arange(len(short))] for name, values in short.values.items()}
    return Rounds(short.start, short.stop, copies)  # copied, so that the whole chunk is let go
