"""A worker's trial of an experiment before the long run: its columns, and whether it repeats."""

import contextlib
import math
import sys
import time
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from rollbook.define.annotations import plain_value
from rollbook.define.outcomes import infer_columns, single
from rollbook.errors import InputError, brief
from rollbook.play import convert, global_state
from rollbook.play.players import Player, failure_of
from rollbook.play.tasks import Failure, Piece, Task
from rollbook.rounds.columns import Column

_CLOCKS = {"time", "time_ns", "localtime", "gmtime", "now", "utcnow", "monotonic", "perf_counter"}
_SLOW_SECONDS = 0.5
_INFERENCE_SECONDS = 5.0
_INFERENCE_ROUNDS = 100_000


@dataclass(frozen=True)
class Probe:
    columns: tuple[Column, ...] = ()
    outcomes: list[object] = field(default_factory=list)  # of the task's first pieces
    seconds_each: float = 0.0
    unrepeatable: str = ""  # why, if it is
    failure: Failure | None = None


def probe_alone(player: Player, task: Task) -> Probe:
    return _probe(player, task, has_twin=False)


def probe_with_twin(player: Player, task: Task) -> Probe:
    """Another worker plays the same rounds, so a slow one need not be played twice here."""
    return _probe(player, task, has_twin=True)


def find_columns(player: Player, task: Task) -> Probe:
    with warnings.catch_warnings(action="ignore"):
        return _columns(player, task, [])


def _probe(player: Player, task: Task, *, has_twin: bool) -> Probe:
    player.prepare(task)
    with warnings.catch_warnings(action="ignore"):
        before, began = global_state.snapshot(), time.perf_counter()
        with _clock_watch() as clock_reads:
            outcomes = [_attempt(player, task.pieces[0], task)]
        last, began = time.perf_counter() - began, time.perf_counter()
        is_slow = last > _SLOW_SECONDS
        for piece in () if is_slow else task.pieces[1:]:
            if time.perf_counter() - began > task.seconds:
                break
            outcomes.append(_attempt(player, piece, task))
            last = (time.perf_counter() - began) / (len(outcomes) - 1)
        first = [_comparable(outcome) for outcome in outcomes]
        found = replace(_columns(player, task, outcomes), outcomes=first, seconds_each=last)
        if task.settings.unrepeatable or found.failure:
            return found
        pieces = task.pieces[: len(first)]
        if is_slow and has_twin and global_state.snapshot() == before and not clock_reads:
            return found
        if clock_reads:
            time.sleep(1.05)  # a seed made from whole seconds would otherwise repeat
        reason = _repeat(player, task, pieces, first, before, bool(clock_reads))
        if not reason and task.settings.compiled and last < 1e-3:
            reason = _compare_with_plain(player, task, pieces, outcomes)
        return replace(found, unrepeatable=reason)


def _repeat(
    player: Player,
    task: Task,
    pieces: tuple[Piece, ...],
    first: list[object],
    before: global_state.State,
    reads_clock: bool,
) -> str:
    # Backwards, which shows anything carried from one round to the next.
    second = [_comparable(_attempt(player, piece, task)) for piece in reversed(pieces)][::-1]
    moved = global_state.snapshot()
    if moved != before:
        _attempt(player, pieces[0], task)
        source = global_state.advanced(before, moved, global_state.snapshot())
        if source or first != second:
            return f"draws from {source or 'a global generator'}"
    if first == second:
        return ""
    cause = "the clock" if reads_clock else "an unseeded generator, or what an earlier round left"
    return f"gave two different outcomes for the same round. It may depend on {cause}"


def _compare_with_plain(
    player: Player, task: Task, pieces: tuple[Piece, ...], outcomes: list[Any]
) -> str:
    deadline = time.perf_counter() + task.seconds
    for piece, compiled in zip(pieces, outcomes, strict=True):
        if isinstance(compiled, BaseException) or time.perf_counter() > deadline:
            continue
        before = global_state.snapshot()
        try:
            plain = player.plain_outcome(piece)
        except Exception:  # it relies on something that only numba has
            return ""
        for name, value in compiled.items():
            if global_state.snapshot() != before:
                return "draws from a global generator"
            if not same_value(value, plain_value(single(plain.get(name)))):
                raise InputError(
                    f"in round {piece.start}, {name} is {brief(value)} when compiled but "
                    f"{brief(plain.get(name))} in plain Python. Compiled integers wrap at 64 bits; "
                    "plain NumPy integers wrap at their own width. Fix that, or add --no-compile."
                )
    return ""


def same_value(one: object, other: object) -> bool:
    """Floats may differ in their last digits, as numba and NumPy sum in different orders."""
    if isinstance(one, float) and isinstance(other, float):
        return math.isclose(one, other, rel_tol=1e-6, abs_tol=1e-9) or (
            one != one and other != other
        )
    return one == other


def _attempt(player: Player, piece: Piece, task: Task) -> Any:
    try:
        return player.outcome(piece, task)
    except MemoryError:
        raise
    except BaseException as error:
        return error


def _comparable(outcome: Any) -> object:
    if isinstance(outcome, BaseException):
        return type(outcome).__name__
    return {str(name): repr(_as_list(value)) for name, value in outcome.items()}


def _as_list(value: Any) -> Any:
    return value.tolist() if hasattr(value, "tolist") else value


def _columns(player: Player, task: Task, played: list[Any]) -> Probe:
    if task.columns:
        return Probe(task.columns)
    errors: list[Failure] = []
    successes = 0

    def outcomes() -> Iterator[dict[str, Any]]:
        nonlocal successes
        deadline = time.perf_counter() + _INFERENCE_SECONDS
        for index in range(_INFERENCE_ROUNDS):
            piece = task.pieces[index % len(task.pieces)]
            if index >= len(task.pieces):
                piece = piece.part(index * player.unit, index * player.unit + 1)
            try:
                outcome = played[index] if index < len(played) else player.plain_outcome(piece)
                if isinstance(outcome, BaseException):
                    raise outcome
                rows = _rows(outcome, player)
            except MemoryError:
                raise
            except BaseException as error:
                errors.append(failure_of(error, piece.cell_id, piece.start))
                if task.settings.on_error != "record":
                    return
            else:
                successes += 1
                yield from rows
            if time.perf_counter() > deadline:
                return

    try:
        columns = infer_columns(outcomes())
    except InputError:
        if not errors or task.settings.on_error == "record":
            raise
        return Probe(failure=errors[0])
    if successes:
        return Probe(columns)
    if task.settings.on_error == "record":
        advice = "No early round succeeds, so the columns are unknown. Annotate the return type."
        return Probe(failure=replace(errors[0], advice=advice))
    return Probe(failure=errors[0])


def _rows(fields: dict[str, Any], player: Player) -> Iterator[dict[str, Any]]:
    if not player.experiment.batch:
        return iter([fields])
    arrays = {name: convert.as_array(given, name, player.unit) for name, given in fields.items()}
    return ({name: array[row] for name, array in arrays.items()} for row in np.arange(player.unit))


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
