"""Playing one round again in this process, draw by draw."""

import functools
import math
import warnings
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from rollbook.db.records import CellRecord, RunRecord
from rollbook.define.experiment import Experiment
from rollbook.errors import RollbookError, brief
from rollbook.play import convert
from rollbook.play.players import error_text, own_frames
from rollbook.rounds.columns import ERROR
from rollbook.rounds.values import Rounds
from rollbook.streams.generator import RoundGenerator
from rollbook.streams.stream import Stream

MOST_STEPS = 100_000
_STREAM_DRAWS = ("die", "integers", "random", "normal", "exponential", "choice", "shuffle")


@dataclass
class Replayed:
    steps: list[tuple[str, str]] = field(default_factory=list)  # the draws, and what they meant
    unlisted: int = 0
    outcome: dict[str, Any] | None = None
    error: BaseException | None = None


class _Narration:
    def __init__(self) -> None:
        self.result = Replayed()
        self._draws: list[tuple[str, str]] = []
        self._has_notes = False
        self._depth = 0

    def watching(self, name: str, method: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(method)
        def watched(source: Any, *args: Any, **kwargs: Any) -> Any:
            self._depth += 1
            try:
                result = method(source, *args, **kwargs)
            finally:
                self._depth -= 1
            if not self._depth and len(self._draws) + len(self.result.steps) < MOST_STEPS:
                drawn = args[0] if name == "shuffle" and args else result
                words = [] if name == "shuffle" else [_short(value) for value in args]
                words += [f"{key}={_short(value)}" for key, value in kwargs.items()]
                self._draws.append((f"{name}({', '.join(words)})", _short(drawn)))
            elif not self._depth:
                self.result.unlisted += 1
            return result

        return watched

    def note(self, template: str, *values: object) -> None:
        self._has_notes = True
        if not self.result.unlisted:
            draws = " ".join(value for _, value in self._draws)
            self.result.steps.append((draws, template.format(*values)))
            self._draws.clear()

    def finish(self) -> Replayed:
        self.result.steps += [(value, call) for call, value in self._draws]
        return self.result


def _short(value: object) -> str:
    if isinstance(value, np.ndarray):
        return " ".join(np.array2string(value, threshold=60, precision=6).split())
    return brief(value.item() if isinstance(value, np.generic) else value, 400)


def _source(experiment: Experiment, key: int, number: int, narration: _Narration) -> Any:
    if experiment.compile:
        methods = {name: narration.watching(name, getattr(Stream, name)) for name in _STREAM_DRAWS}
        return type("Stream", (Stream,), methods | {"note": narration.note})(key, number)
    base = np.random.Generator
    names = [n for n in dir(base) if not n.startswith("_") and callable(getattr(base, n))]
    methods = {name: narration.watching(name, getattr(base, name)) for name in names}
    return RoundGenerator(key, type("Generator", (base,), methods)).at(number)


def replay_round(experiment: Experiment, run: RunRecord, cell: CellRecord, number: int) -> Replayed:
    narration, unit = _Narration(), experiment.batch or 1
    source = _source(experiment, cell.key, number - number % unit, narration)
    size = [unit] if experiment.batch else []
    try:
        with warnings.catch_warnings(action="always"):
            outcome = experiment.function(source, *size, **experiment.arguments(cell.params))
        narration.result.outcome = _stored_form(outcome, experiment, run, number % unit)
    except (Exception, SystemExit) as error:
        narration.result.error = error
    return narration.finish()


def _stored_form(outcome: Any, experiment: Experiment, run: RunRecord, row: int) -> dict[str, Any]:
    if not run.columns:
        return {"value": outcome}
    fields = convert.row_of(outcome, tuple(column.name for column in run.columns))
    stored, inferred = {}, run.settings.inferred
    for column, value in zip(run.columns, fields, strict=True):
        if experiment.batch:
            values = convert.from_array(value, column, experiment.batch, inferred=inferred)
        else:
            values = convert.from_scalars([value], column, inferred=inferred)
        stored[column.name] = values[row : row + 1].to_list(column)[0]
    return stored


def verdict(replayed: Replayed, run: RunRecord, stored: Rounds | None) -> tuple[bool, str]:
    """Whether the replay went well, and a sentence on how it compares with the stored round."""
    stored_error = stored[ERROR].to_list(ERROR)[0] if stored else None
    if error := replayed.error:
        what = (
            str(error) if isinstance(error, convert.OutcomeError) else f"raised {error_text(error)}"
        )
        as_stored = ", and is stored as failed" if stored_error else ""
        return False, f"the round {what}{as_stored}\n{own_frames(error)}".rstrip()
    if stored is None:
        return True, "This round is not stored, so there is nothing to check it against."
    if stored_error:
        return False, f"the round succeeds now, but is stored as failed with {stored_error}."
    assert replayed.outcome is not None
    kept = {column.name: stored[column].to_list(column)[0] for column in run.columns}
    differing = [name for name in kept if repr(kept[name]) != repr(replayed.outcome[name])]
    if not differing:
        return True, "This matches the stored round."
    if all(_is_close(kept[name], replayed.outcome[name]) for name in differing):
        return True, "This matches the stored round, apart from rounding in the last digits."
    values = ", ".join(f"{name} = {brief(kept[name])}" for name in differing)
    cause = (
        "is marked unrepeatable"
        if run.settings.unrepeatable
        else "was played by other code or data"
    )
    return False, f"this does not match the stored round, which has {values}. The run {cause}."


def _is_close(one: object, other: object) -> bool:
    """Compiled code and threaded BLAS add in another order."""
    both = isinstance(one, float) and isinstance(other, float)
    return both and math.isclose(one, other, rel_tol=1e-11)  # type: ignore[arg-type]


def debug(replayed: Replayed, again: Callable[[], object], function: Any) -> None:
    """Stop where the round raised, or else at its first line."""
    import pdb
    import sys

    if replayed.error is not None:
        pdb.post_mortem(replayed.error.__traceback__)
        return

    def enter(frame: Any, event: str, _: Any) -> None:
        if event == "call" and frame.f_code is function.__code__:
            sys.setprofile(None)
            pdb.Pdb().set_trace(frame)

    sys.setprofile(enter)
    try:
        again()
    finally:
        sys.setprofile(None)
        sys.settrace(None)


class ReplayError(RollbookError):
    """The round raised, or differs from the stored one. `steps` is what was played."""

    def __init__(self, message: str, steps: Any) -> None:
        super().__init__(message)
        self.steps = steps
