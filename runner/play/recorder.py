"""Collecting one cell's outcomes, errors and warnings, round by round."""

import contextlib
import itertools
import time
import warnings
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from rollbook.define.outcomes import SCALAR_COLUMN, SCALAR_TYPES, OutcomeError
from rollbook.play import convert
from rollbook.play.calls import Call
from rollbook.play.failures import error_text, failure_of, is_recorded, with_messages
from rollbook.play.round_marker import ROUND
from rollbook.play.tasks import Failure, Piece, Task
from rollbook.rounds.values import Rounds

Caught = list[warnings.WarningMessage]


class Slab(NamedTuple):
    """Rounds played in one go. A failure is in the round after the last."""

    rounds: Rounds
    failure: Failure | None = None
    overhead: float = 0.0  # seconds, on making columns of them


class Recorder:
    def __init__(self, piece: Piece, task: Task, marker: memoryview, caught: Caught) -> None:
        self._piece, self._task, self._marker, self._caught = piece, task, marker, caught
        self._names = tuple(column.name for column in task.columns)
        self._is_flat = all(column.kind != "array" for column in task.columns)
        self._values: list[Any] = []  # row after row: tuples that stayed would busy the collector
        self._numbers: list[Sequence[int]] = []
        self._errors: dict[int, str] = {}  # by row, as are the warnings
        self._warned: dict[int, str] = {}
        self.failure: Failure | None = None

    def play(self, call: Call, numbers: Sequence[int]) -> None:
        """Stops at a failure. This loop is the whole cost of a quick round, hence its shortcuts."""
        marker, caught, values, names = self._marker, self._caught, self._values, self._names
        width, in_order = len(names), list(names)
        scalars = SCALAR_TYPES if names == (SCALAR_COLUMN,) else frozenset()
        flat_dict, flat_record = dict if self._is_flat else None, None
        self._numbers.append(numbers)
        for number in numbers:
            marker[ROUND] = number
            try:
                row = call(number)
                kind = type(row)
                if kind in scalars:
                    values.append(row)
                elif kind is flat_record:
                    values += row
                elif kind is flat_dict and [*row] == in_order:
                    values += row.values()
                else:
                    if self._is_flat and isinstance(row, tuple):
                        flat_record = kind if getattr(row, "_fields", ()) == names else None
                    values += convert.row_of(row, names, some=bool(self._task.identity.paired_by))
            except BaseException as error:
                if not is_recorded(error, self._task):
                    self.failure = failure_of(error, self._piece.cell_id, number)
                    return
                self._errors[len(values) // width] = error_text(error)
                values += [None] * width
            if caught:
                self._warned[len(values) // width - 1] = drain(caught)

    def finish(self) -> Slab:
        """The rows are numbered on from the piece's start, in the order of playing."""
        began, flat, task, width = time.perf_counter(), self._values, self._task, len(self._names)
        while True:
            try:
                values = {
                    c.name: convert.from_scalars(
                        flat[at::width], c, inferred=task.identity.inferred
                    )
                    for at, c in enumerate(task.columns if flat else ())
                }
                break
            except OutcomeError as error:
                number = [*itertools.chain(*self._numbers)][error.row]
                self.failure = failure_of(error, self._piece.cell_id, number)
                del flat[error.row * width :]
        rounds = with_messages(Rounds(0, len(flat) // width, values), self._errors, self._warned)
        return Slab(rounds.moved_to(self._piece.start), self.failure, time.perf_counter() - began)


@contextlib.contextmanager
def every_warning() -> Iterator[Caught]:
    """The user's own filters come first. What they let through is kept each time it comes."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", append=True)
        warnings.simplefilter("ignore", ResourceWarning)  # comes whenever the collector runs
        yield caught


def drain(caught: Caught) -> str:
    """A line for each different warning."""
    lines = dict.fromkeys(error_text(w.message).replace("\n", " ") for w in caught)  # type: ignore[arg-type]
    caught.clear()
    return "\n".join(list(lines)[:9])
