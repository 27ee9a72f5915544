"""Playing one round again, draw by draw."""

import bdb
import contextlib
import functools
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from rollbook.define.experiment import Experiment
from rollbook.errors import brief
from rollbook.play.calls import Call, function_call
from rollbook.play.checks.replaying import difference
from rollbook.play.failures import failure_of
from rollbook.play.inputs import outcomes_only
from rollbook.play.players import plain_player
from rollbook.play.printing import Listener
from rollbook.play.round_marker import open_marker
from rollbook.play.tasks import Failure, Piece, Task
from rollbook.play.twinning import Twins
from rollbook.play.worker import Worker
from rollbook.streams.generator import RoundGenerator
from rollbook.streams.stream import Stream

MOST_STEPS = 100_000


@dataclass
class Replayed:
    steps: list[tuple[str, str]] = field(default_factory=list)  # the draws, and what they meant
    unlisted: int = 0
    outcome: dict[str, Any] | None = None
    failure: Failure | None = None
    difference: Failure | None = None  # from the task's sample, if it has one
    is_exact: bool = True


class _Narration(Listener):
    def __init__(self) -> None:
        super().__init__()
        self._line = ""
        self.result = Replayed()
        self._draws: list[tuple[str, str]] = []
        self._depth = 0

    def watched(self, base: type) -> Any:
        """A kind of generator that tells of its draws."""
        names = [n for n in dir(base) if not n.startswith("_") and callable(getattr(base, n))]
        methods = {
            name: self._watching(name, getattr(base, name)) for name in names if name != "seed"
        }
        notes = {"note": self.note} if "note" in names else {}
        return type(base.__name__, (base,), methods | notes)

    def _watching(self, name: str, method: Callable[..., Any]) -> Callable[..., Any]:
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
        if not self.result.unlisted:
            draws = " ".join(value for _, value in self._draws)
            self.result.steps.append((draws, template.format(*values)))
            self._draws.clear()

    def write(self, text: str) -> int:
        *lines, self._line = (self._line + text).split("\n")
        for line in lines:
            self._list_draws()
            self.result.steps.append(("", f"Printed: {line}"))
        return len(text)

    def _list_draws(self) -> None:
        self.result.steps += [(value, call) for call, value in self._draws]
        self._draws.clear()

    def finish(self) -> Replayed:
        self.write("\n" * bool(self._line))
        self._list_draws()
        return self.result


def _short(value: object) -> str:
    if isinstance(value, np.ndarray):
        return " ".join(np.array2string(value, threshold=60, precision=6).split())
    return brief(value.item() if isinstance(value, np.generic) else value, 400)


def _sources(experiment: Experiment, narration: _Narration, key: int) -> Call:
    if experiment.compile:
        kind = narration.watched(Stream)
        return lambda number: kind(key, number)
    return RoundGenerator(key, narration.watched(np.random.Generator)).at


def narrate(worker: Worker, task: Task) -> Replayed:
    """Of the task's first piece, which is one round. Python itself plays it."""
    worker.code.check(task.data)
    narration = _Narration()
    with (
        contextlib.nullcontext()
        if worker.package.installed
        else contextlib.redirect_stdout(narration)
    ):
        return _narrate(worker, task, narration)


def _narrate(worker: Worker, task: Task, narration: _Narration) -> Replayed:
    experiment, piece = worker.code.experiment, task.pieces[0]
    task = task.with_policy(on_error="stop", compiled=False)
    player = plain_player(experiment, worker.player.marker)
    player.sources = functools.partial(_sources, experiment, narration)
    if experiment.is_twinned:
        player.use(Twins(experiment, narration.watched))
    result = narration.result
    for name, value in player.feed.at(piece, piece.start) if player.feed else ():
        drawn = _short(value[0] if experiment.batch else value)
        result.steps.append((drawn, f"Input {name}, from {task.identity.laws[name]}"))
    if task.identity.sensitivity:
        result.steps.append(("", "The round's own call, and then those for --sensitivity"))
    if not task.columns:  # the run failed before they were known
        try:
            result.outcome = player.plain_outcome(piece)
        except (Exception, SystemExit) as error:
            result.failure = failure_of(error, piece.cell_id, piece.start)
        result.outcome = result.outcome and {k: brief(v) for k, v in result.outcome.items()}
        return narration.finish()
    rounds, result.failure, _ = player.play(piece, task)
    if not result.failure:
        result.outcome = {c.name: rounds[c].to_list(c)[0] for c in outcomes_only(task).columns}
        again = rounds.moved_to(0)
        for sample in task.samples:
            result.difference = difference(sample, again, task.columns, roughly=True)
            result.is_exact = not difference(sample, again, task.columns)
    return narration.finish()


def pickled_data(worker: Worker, task: Task) -> bytes | Failure:
    """What the methods are given in the task's first round."""
    import cloudpickle

    worker.code.check(task.data)
    experiment, piece = worker.code.experiment, task.pieces[0]
    player = plain_player(experiment, worker.player.marker)
    arguments = player.enter(piece)[0]  # with that round's inputs
    make = function_call(experiment, piece.key, arguments, player.sources)
    try:
        return bytes(cloudpickle.dumps(make(piece.start)))
    except (Exception, SystemExit) as error:
        return failure_of(error, piece.cell_id, piece.start)


def debug_in_worker(worker: Worker, task: Task) -> None:
    with contextlib.redirect_stdout(Listener().real):
        debug(worker.code.experiment, task.pieces[0])


def debug(experiment: Experiment, piece: Piece) -> None:
    """Stop where the round raises, or else at its first line."""
    import pdb

    player = plain_player(experiment, open_marker())
    try:
        player.plain_outcome(piece)
    except (Exception, SystemExit) as error:
        pdb.post_mortem(error.__traceback__)
        return

    def enter(frame: Any, event: str, _: Any) -> None:
        if event == "call" and frame.f_code is experiment.function.__code__:
            sys.setprofile(None)
            pdb.Pdb().set_trace(frame)

    sys.setprofile(enter)
    try:
        with contextlib.suppress(bdb.BdbQuit):
            player.plain_outcome(piece)
    finally:
        sys.setprofile(None)
        sys.settrace(None)
