"""Playing rounds of an uncompiled function: one at a time, in batches, or for several methods."""

import contextlib
import functools
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from rollbook.define.experiment import Experiment
from rollbook.define.outcomes import fields_of
from rollbook.play import calls, convert, global_state
from rollbook.play.calls import Call
from rollbook.play.copying import Constants, own_copy
from rollbook.play.failures import error_text, failure_of, is_recorded, with_messages
from rollbook.play.inputs import Feed, Play
from rollbook.play.recorder import Caught, Recorder, drain, every_warning
from rollbook.play.recorder import Slab as Slab
from rollbook.play.round_marker import CELL, IDLE, ROUND
from rollbook.play.tasks import Piece, Task
from rollbook.play.twinning import Twins
from rollbook.rounds import coding
from rollbook.rounds.columns import ERROR, WARNING, Column
from rollbook.rounds.units import REPLICATES
from rollbook.rounds.values import Rounds, Values, join_rounds


class Player:
    """The plain form, and what the other forms share with it."""

    unit = 1  # rounds that are played together
    loops = coding.PLAIN

    def __init__(self, experiment: Experiment, marker: memoryview) -> None:
        self.experiment = experiment
        self.marker = marker
        self.sources: calls.Sources = calls.streams if experiment.compile else calls.generators
        self.twins: Twins | None = None
        if experiment.is_twinned:
            self.use(Twins(experiment))
        self.left_to_python = 0  # a running count of compiled rounds
        self.lines_unshown = 0  # that compiled rounds would have printed
        self.catching: Callable[[], contextlib.AbstractContextManager[Caught]] = every_warning
        self.feed = Feed(experiment) if experiment.inputs else None
        self.spared: set[str] = set()  # global generators, until a round is seen to use one
        self._cell: tuple[tuple[int, int], dict[str, Any], Call] | None = None

    def use(self, twins: Twins) -> None:
        self.twins, self.sources = twins, twins.sources

    def _drawing(self) -> contextlib.AbstractContextManager[None]:
        return self.twins.in_place() if self.twins else contextlib.nullcontext()

    def is_prepared(self, task: Task) -> bool:
        return True

    def prepare(self, task: Task) -> None:
        """Do whatever is slow and happens once."""

    def most_at_once(self) -> int:
        return 1 << 14

    def enter(self, piece: Piece) -> tuple[dict[str, Any], Call]:
        """The cell's arguments, and the function from a round to its outcome."""
        if not self._cell or self._cell[0] != (piece.key, piece.cell_id):
            arguments = self.experiment.arguments(piece.params)
            if self.feed:
                arguments.update(self.feed.at(piece, piece.start - piece.start % self.unit))
            call = self._fed(self._round_call(piece, arguments), piece, arguments)
            self._cell = (piece.key, piece.cell_id), arguments, call
        self.marker[CELL] = piece.cell_id
        return self._cell[1:]

    def _round_call(self, piece: Piece, arguments: dict[str, Any]) -> Call:
        return calls.round_call(self.experiment, piece, arguments, self.sources)

    def _fed(self, call: Call, piece: Piece, arguments: dict[str, Any]) -> Call:
        if not self.feed:
            return call
        inputs_at = self.feed.at

        def fed(number: int) -> Any:
            arguments.update(inputs_at(piece, number))
            return call(number)

        return fed

    def _with_inputs(
        self, play: Play, piece: Piece, task: Task, numbers: Sequence[int] | None = None
    ) -> list[Slab]:
        if not self.feed:
            return play(piece, task)
        numbers = range(piece.start, piece.stop) if numbers is None else numbers
        return self.feed.play(play, piece, numbers, task, self._may_draw)

    def _may_draw(self) -> bool:
        is_idle = self.spared == {*global_state.NAMES}
        return not (is_idle and calls.has_only_shared_generators(self.experiment))

    def plain_outcome(self, piece: Piece) -> dict[str, Any]:
        """The unchecked fields of the piece's first round, or of its batch."""
        call = self.enter(piece)[1]
        first = self.marker[ROUND] = piece.start - piece.start % self.unit
        try:
            with self._drawing():
                return fields_of(call(first), batch=bool(self.experiment.batch))
        finally:
            self.marker[ROUND] = IDLE

    def play(self, piece: Piece, task: Task) -> Slab:
        return self._with_inputs(lambda *given: [self.outcomes(*given)], piece, task)[0]

    def outcomes(self, piece: Piece, task: Task, numbers: Sequence[int] | None = None) -> Slab:
        """The piece's rounds, without the columns of their inputs."""
        arguments, call = self.enter(piece)
        if spared := self.spared:
            quick = calls.function_call(
                self.experiment, piece.key, arguments, self.sources, 0, spared
            )
            play = functools.partial(self.play_by, self._fed(quick, piece, arguments))
            if slab := calls.unless_it_draws(lambda: play(piece, task, numbers), spared):
                return slab
            self.spared = set()
        return self.play_by(call, piece, task, numbers)

    def play_by(
        self, call: Call, piece: Piece, task: Task, numbers: Sequence[int] | None = None
    ) -> Slab:
        with self.catching() as caught, self._drawing():
            recorder = Recorder(piece, task, self.marker, caught)
            recorder.play(call, range(piece.start, piece.stop) if numbers is None else numbers)
        self.marker[ROUND] = IDLE
        return recorder.finish()

    def slab_of(self, outcome: dict[str, Any] | BaseException, piece: Piece, task: Task) -> Slab:
        """The piece's rounds, from what `plain_outcome` gave or raised."""

        def call(_: int) -> Any:
            if isinstance(outcome, BaseException):
                raise outcome
            return None if len(outcome) == 1 and outcome.get("value", 0) is None else outcome

        def play(one: Piece, task: Task) -> list[Slab]:
            return [self.play_by(known.pop(), one, task) if known else self.outcomes(one, task)]

        known = [call]  # any further calls are those of --sensitivity
        if self.feed:
            numbers = range(piece.start, piece.stop)
            return self.feed.play(play, piece, numbers, task, lambda: True)[0]
        return play(piece, task)[0]

    def play_these(self, piece: Piece, numbers: Sequence[int], task: Task) -> Slab:
        """Any rounds of the piece's cell. The rows are in their order, and numbered from 0."""
        if not (self.experiment.batch or task.policy.compiled):
            return self._with_inputs(
                lambda one, task: [self.outcomes(one, task, numbers)],
                piece.part(0, 0),
                task,
                numbers,
            )[0]
        wanted, parts = np.unique(numbers), []
        breaks = np.flatnonzero(np.diff(wanted // self.unit) > 1) + 1
        for near in np.split(wanted, breaks):
            slab = self.play(piece.part(int(near[0]), int(near[-1]) + 1), task)
            if slab.failure:
                return Slab(Rounds(0, 0, {}), slab.failure)
            parts.append(slab.rounds.picked(near))
        whole = Rounds(0, len(wanted), joined(parts, task.columns).values)
        return Slab(whole.picked(np.searchsorted(wanted, numbers)))

    def play_cells(self, piece: Piece, task: Task) -> list[Slab]:
        """A slab for the piece's own cell, and one for each sibling. Data is made once for all."""
        if not piece.siblings:
            return [self.play(piece, task)]
        return self._with_inputs(self._outcomes_of_methods, piece, task)

    def _outcomes_of_methods(self, piece: Piece, task: Task) -> list[Slab]:
        experiment, cells = self.experiment, piece.apart()
        arguments = self.enter(cells[0])[0]
        make = calls.function_call(experiment, piece.key, arguments, self.sources)
        make = self._fed(make, piece, arguments)
        cells = [replace(cell, key=piece.key) for cell in cells]
        methods = [calls.method_call(experiment, cell, arguments, self.sources) for cell in cells]
        with self.catching() as caught:
            recorders = [Recorder(cell, task, self.marker, caught) for cell in cells]
            for number in range(piece.start, piece.stop):
                self.marker[CELL], self.marker[ROUND] = piece.cell_id, number
                data, made_with = _made_once(make, number), caught.copy()
                for cell, method, recorder in zip(cells, methods, recorders, strict=True):
                    self.marker[CELL], caught[:] = cell.cell_id, made_with
                    recorder.play(functools.partial(method, data), [number])
                if any(recorder.failure for recorder in recorders):
                    break
        self.marker[ROUND] = IDLE
        return [recorder.finish() for recorder in recorders]


def _made_once(make: Call, number: int) -> Callable[[Constants], Any]:
    """Gives each caller its own copy of the round's data, or raises what making it raised."""
    try:
        data = make(number)
    except BaseException as error:
        return functools.partial(_raise, error)
    return functools.partial(own_copy, data, lambda: make(number))


def _raise(error: BaseException, _: Constants) -> None:
    raise error


class BatchPlayer(Player):
    """Always plays whole batches, so that where a chunk begins or ends changes no round."""

    def __init__(self, experiment: Experiment, marker: memoryview) -> None:
        super().__init__(experiment, marker)
        self.unit = experiment.batch or 1

    def most_at_once(self) -> int:
        return 1 << 18

    def _round_call(self, piece: Piece, arguments: dict[str, Any]) -> Call:
        whole = super()._round_call(piece, arguments)
        if self.experiment.inputs.sampling != "sobol":
            return whole

        def call(first: int) -> Any:
            if calls.has_only_shared_generators(self.experiment):
                told = [self.unit] * bool(self.experiment.size)
                given = {name: arguments[name].copy() for name in self.experiment.inputs.laws}
                play = functools.partial(self.experiment.function, *told, **arguments | given)
                found = calls.unless_it_draws(lambda: [play()])
                if found:
                    return found[0]
            return self._by_replicate(piece, arguments, first)

        return call

    def _by_replicate(self, piece: Piece, arguments: dict[str, Any], first: int) -> Any:
        """The rounds of one call may share a draw, so no call may span two replicates."""
        rows = [np.arange(at, self.unit, REPLICATES) for at in range(min(self.unit, REPLICATES))]
        parts = []
        for own in rows:
            given = arguments | {name: arguments[name][own] for name in self.experiment.inputs.laws}
            call = calls.function_call(self.experiment, piece.key, given, self.sources, len(own))
            fields = fields_of(call(first + int(own[0])), batch=True)
            parts.append({n: convert.as_array(v, n, len(own)).copy() for n, v in fields.items()})
        order = np.argsort(np.concatenate(rows))
        join: Any = np.ma.concatenate
        return {name: join([part[name] for part in parts])[order] for name in parts[0]}

    def play_by(
        self, call: Call, piece: Piece, task: Task, numbers: Sequence[int] | None = None
    ) -> Slab:
        parts, failure = [], None
        with self.catching() as caught:
            for first in range(piece.start - piece.start % self.unit, piece.stop, self.unit):
                span = range(first, first + self.unit)
                values, errors = {}, {}
                self.marker[ROUND] = max(first, piece.start)
                try:
                    values = self._values(call(first), task)
                except BaseException as error:
                    if not is_recorded(error, task):
                        number = max(first + getattr(error, "row", 0), piece.start)
                        failure = failure_of(error, piece.cell_id, number)
                        break
                    errors = dict.fromkeys(span, error_text(error))
                warned = dict.fromkeys(span, drain(caught)) if caught else {}
                batch = with_messages(Rounds(span.start, span.stop, values), errors, warned)
                parts.append(batch.between(piece.start, piece.stop))
        self.marker[ROUND] = IDLE
        return Slab(joined(parts or [Rounds(piece.start, piece.start, {})], task.columns), failure)

    def _values(self, outcome: Any, task: Task) -> dict[str, Values]:
        arrays = convert.row_of(outcome, tuple(c.name for c in task.columns), batch=True)
        return {
            c.name: convert.from_array(array, c, self.unit, inferred=task.identity.inferred)
            for c, array in zip(task.columns, arrays, strict=True)
        }


def plain_player(experiment: Experiment, marker: memoryview) -> Player:
    return (BatchPlayer if experiment.batch else Player)(experiment, marker)


def joined(parts: Sequence[Rounds], columns: tuple[Column, ...]) -> Rounds:
    if len(parts) == 1:
        return parts[0]
    return join_rounds(parts, (*convert.columns_of(parts, columns), ERROR, WARNING))
