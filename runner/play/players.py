"""Playing rounds of an uncompiled function: one at a time, or in fixed blocks."""

import contextlib
import os
import traceback
import warnings
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

from rollbook.define.experiment import Experiment
from rollbook.define.outcomes import fields_of
from rollbook.play import convert
from rollbook.play.convert import OutcomeError
from rollbook.play.round_marker import CELL, IDLE, ROUND
from rollbook.play.tasks import Failure, Piece, Task
from rollbook.rounds.columns import ERROR, WARNING
from rollbook.rounds.values import Rounds, Values, join_rounds
from rollbook.streams.generator import RoundGenerator
from rollbook.streams.stream import Stream

MESSAGE_LENGTH = 1000
_TYPE_ADVICE = (
    "Return the same columns and types in every round. A column that holds both whole numbers and "
    "fractions needs the annotation float."
)


class Slab(NamedTuple):
    """Rounds played in one go. A failure is in the round after the last."""

    rounds: Rounds
    failure: Failure | None = None


class Player:
    """The plain form, and what the other forms share with it."""

    unit = 1  # rounds that are played together

    def __init__(self, experiment: Experiment, marker: memoryview) -> None:
        self.experiment = experiment
        self.marker = marker
        self.harmless_changes = 0  # to global generators, as by a function that seeds them
        self._cell: tuple[Piece, dict[str, Any], Callable[[int], Any]] | None = None

    def is_prepared(self, task: Task) -> bool:
        return True

    def prepare(self, task: Task) -> None:
        """Do whatever is slow and happens once."""

    def most_at_once(self) -> int:
        return 1 << 14

    def enter(self, piece: Piece) -> tuple[dict[str, Any], Callable[[int], Any]]:
        """The cell's arguments, and the function from a round to its stream."""
        if not self._cell or (self._cell[0].key, self._cell[0].cell_id) != (
            piece.key,
            piece.cell_id,
        ):
            source: Callable[[int], Any] = (
                (lambda number: Stream(piece.key, number))
                if self.experiment.compile
                else RoundGenerator(piece.key).at
            )
            self._cell = piece, self.experiment.arguments(piece.params), source
        self.marker[CELL] = piece.cell_id
        return self._cell[1:]

    def plain_outcome(self, piece: Piece) -> dict[str, Any]:
        """The unchecked fields of the piece's first round, or of its block."""
        arguments, source = self.enter(piece)
        first = self.marker[ROUND] = piece.start - piece.start % self.unit
        size = [self.unit] if self.experiment.batch else []
        try:
            return fields_of(self.experiment.function(source(first), *size, **arguments))
        finally:
            self.marker[ROUND] = IDLE

    def outcome(self, piece: Piece, task: Task) -> dict[str, Any]:
        """As `plain_outcome`, but by the code that the run will use."""
        return self.plain_outcome(piece)

    def play(self, piece: Piece, task: Task) -> Slab:
        arguments, source = self.enter(piece)
        function, marker = self.experiment.function, self.marker
        names = tuple(column.name for column in task.columns)
        rows: list[tuple[Any, ...]] = []
        errors: dict[int, str] = {}
        warned: dict[int, str] = {}
        known_type, failure = None, None
        with _every_warning() as caught:
            for number in range(piece.start, piece.stop):
                marker[ROUND] = number
                try:
                    outcome = function(source(number), **arguments)
                    if type(outcome) is not known_type:
                        if isinstance(outcome, tuple) and getattr(outcome, "_fields", ()) == names:
                            known_type = type(outcome)
                        outcome = convert.row_of(outcome, names)
                except BaseException as error:
                    if not is_recorded(error, task):
                        failure = failure_of(error, piece.cell_id, number)
                        break
                    errors[number], outcome = error_text(error), (None,) * len(names)
                rows.append(outcome)
                if caught:
                    warned[number] = _drain(caught)
        marker[ROUND] = IDLE
        while True:
            try:
                values = {
                    column.name: convert.from_scalars(
                        items, column, inferred=task.settings.inferred
                    )
                    for column, items in zip(task.columns, zip(*rows, strict=True), strict=False)
                }
            except OutcomeError as error:
                failure = failure_of(error, piece.cell_id, piece.start + error.row)
                del rows[error.row :]
            else:
                rounds = Rounds(piece.start, piece.start + len(rows), values)
                return Slab(with_messages(rounds, errors, warned), failure)


class BatchPlayer(Player):
    """Always plays whole blocks, so that where a chunk begins or ends changes no round."""

    def __init__(self, experiment: Experiment, marker: memoryview) -> None:
        super().__init__(experiment, marker)
        self.unit = experiment.batch or 1

    def most_at_once(self) -> int:
        return 1 << 18

    def play(self, piece: Piece, task: Task) -> Slab:
        parts, failure = [], None
        with _every_warning() as caught:
            for first in range(piece.start - piece.start % self.unit, piece.stop, self.unit):
                span = range(first, first + self.unit)
                values, errors = {}, {}
                try:
                    values = self._block(piece.part(span.start, span.stop), task)
                except BaseException as error:
                    if not is_recorded(error, task):
                        number = max(first + getattr(error, "row", 0), piece.start)
                        failure = failure_of(error, piece.cell_id, number)
                        break
                    errors = dict.fromkeys(span, error_text(error))
                warned = dict.fromkeys(span, _drain(caught)) if caught else {}
                block = with_messages(Rounds(span.start, span.stop, values), errors, warned)
                parts.append(block.between(piece.start, piece.stop))
        parts = parts or [Rounds(piece.start, piece.start, {})]
        return Slab(join_rounds(parts, (*task.columns, ERROR, WARNING)), failure)

    def _block(self, block: Piece, task: Task) -> dict[str, Values]:
        arrays = convert.row_of(self.plain_outcome(block), tuple(c.name for c in task.columns))
        return {
            column.name: convert.from_array(
                array, column, self.unit, inferred=task.settings.inferred
            )
            for column, array in zip(task.columns, arrays, strict=True)
        }


def is_recorded(error: BaseException, task: Task) -> bool:
    """Whether the round is stored as failed. Running out of memory is no fault of the round's."""
    if isinstance(error, MemoryError):
        raise error
    is_ordinary = isinstance(error, Exception) and not isinstance(error, OutcomeError)
    return is_ordinary and task.settings.on_error == "record"


def error_text(error: BaseException) -> str:
    text = f"{type(error).__name__}: {error}"[:MESSAGE_LENGTH]
    return text.encode(errors="backslashreplace").decode()


def failure_of(error: BaseException, cell_id: int, number: int) -> Failure:
    if isinstance(error, OutcomeError):
        return Failure(cell_id, number, str(error), advice=_TYPE_ADVICE)
    advice = "To store such rounds as failed and go on, resume with --on-error record."
    summary = f"raised {error_text(error).removesuffix(': ')}"
    return Failure(cell_id, number, summary, own_frames(error), advice)


def own_frames(error: BaseException) -> str:
    """The traceback from the user's function down, without rollbook's part."""
    ours = __file__.rsplit("play" + os.sep, 1)[0]
    frames = traceback.extract_tb(error.__traceback__)
    theirs = [f for f in frames if not f.filename.startswith(ours) or "experiments" in f.filename]
    return "".join(traceback.format_list(theirs[-20:])).rstrip()


def with_messages(rounds: Rounds, errors: Mapping[int, str], warned: Mapping[int, str]) -> Rounds:
    extra = {
        column.name: Values.from_texts(map(texts.get, range(rounds.start, rounds.stop)))
        for column, texts in ((ERROR, errors), (WARNING, warned))
        if texts
    }
    return Rounds(rounds.start, rounds.stop, rounds.values | extra)


@contextlib.contextmanager
def _every_warning() -> Iterator[list[warnings.WarningMessage]]:
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        warnings.simplefilter("ignore", ResourceWarning)  # comes whenever the collector runs
        yield caught


def _drain(caught: list[warnings.WarningMessage]) -> str:
    """A line for each different warning."""
    lines = dict.fromkeys(error_text(w.message).replace("\n", " ") for w in caught)  # type: ignore[arg-type]
    caught.clear()
    return "\n".join(list(lines)[:9])
