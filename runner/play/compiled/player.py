"""Playing rounds through numba: by a kernel if there is one, else round by round."""

import warnings
from collections.abc import Sequence
from typing import Any

import numba
import numpy as np
from numba import types
from numpy.typing import NDArray

from rollbook.define.experiment import Experiment
from rollbook.errors import RollbookError
from rollbook.limits import MAX_TEXT
from rollbook.play import convert
from rollbook.play.compiled import drivers
from rollbook.play.compiled.cache import CachedDriver
from rollbook.play.compiled.cloning import Cloner
from rollbook.play.compiled.diagnosis import explain
from rollbook.play.players import (
    Player,
    Slab,
    error_text,
    failure_of,
    is_recorded,
    with_messages,
)
from rollbook.play.round_marker import IDLE, ROUND
from rollbook.play.tasks import Failure, Piece, Task
from rollbook.rounds.columns import Column
from rollbook.rounds.values import Rounds, Values, narrowed

_DTYPES = {"bool": np.bool_, "int": np.int64, "float": np.float64, "str": np.int32}
_KERNEL_KINDS = {"bool": "b", "int": "iu", "float": "f", "str": "iu"}
_WHOLE, _WHOLES = types.int64, types.int64[::1]


class CompiledPlayer(Player):
    def __init__(self, experiment: Experiment, marker: memoryview) -> None:
        super().__init__(experiment, marker)
        self._slots = np.frombuffer(marker, np.int64)
        self._kernel = experiment.declared.kernel
        self._drivers: dict[object, list[CachedDriver]] = {}
        self._files: set[str] = set()
        self._text_width = 0  # of the longest free text so far
        self._cell_drivers: tuple[object, list[CachedDriver]] = (None, [])

    def most_at_once(self) -> int:
        return 1 << 18 if self._kernel else (1 << 15) // (1 + self._text_width // 64)

    def is_prepared(self, task: Task) -> bool:
        return all(d.is_on_disk for piece in task.pieces for d in self._drivers_for(piece, task))

    def prepare(self, task: Task) -> None:
        for piece in task.pieces:
            self._functions(piece, task)

    def outcome(self, piece: Piece, task: Task) -> dict[str, Any]:
        numbers = np.array([piece.start])
        values, errors = self._play_each(piece, task, numbers, go_on=False)
        if errors:
            raise errors[piece.start]
        return {column.name: values[column.name].to_list(column)[0] for column in task.columns}

    def play(self, piece: Piece, task: Task) -> Slab:
        go_on = task.settings.on_error == "record"
        if self._kernel:
            values, errors = self._play_tiles(piece, task, go_on=go_on)
        else:
            numbers = np.arange(piece.start, piece.stop)
            values, errors = self._play_each(piece, task, numbers, go_on=go_on)
        fatal = [number for number, error in errors.items() if not is_recorded(error, task)]
        stop = min(fatal, default=piece.stop)
        rounds = Rounds(piece.start, piece.stop, values).between(piece.start, stop)
        texts = {number: error_text(error) for number, error in errors.items() if number < stop}
        failure = self._failure(piece.part(stop, stop + 1), errors[stop]) if fatal else None
        return Slab(with_messages(rounds, texts, {}), failure)

    def _failure(self, piece: Piece, error: BaseException) -> Failure:
        """Machine code has no frames, so the round is played again in Python to get them."""
        try:
            self.plain_outcome(piece)
        except Exception as plain:
            error = plain
        return failure_of(error, piece.cell_id, piece.start)

    def _play_tiles(
        self, piece: Piece, task: Task, *, go_on: bool
    ) -> tuple[dict[str, Values], dict[int, BaseException]]:
        arguments = self.enter(piece)[0].values()
        drive = self._functions(piece, task)[1]
        try:
            *arrays, left = drive(_key(piece), piece.start, len(piece), self._slots, *arguments)
        except MemoryError:
            raise
        except Exception as error:
            raise RollbookError(
                f"the kernel of {self.experiment.name} raised {error!r}."
            ) from error
        self.marker[ROUND] = IDLE
        rows = np.flatnonzero(left)
        redone, errors = self._play_each(piece, task, piece.start + rows, go_on=go_on)
        values = {}
        for column, array in zip(task.columns, arrays, strict=True):
            if array.dtype.kind not in _KERNEL_KINDS[column.kind] or array.dtype == np.uint64:
                raise RollbookError(f"the kernel returns {column.name} as {array.dtype}.")
            values[column.name] = _patched(narrowed(array), rows, redone[column.name])
        return values, errors

    def _play_each(
        self, piece: Piece, task: Task, numbers: NDArray[np.int64], *, go_on: bool
    ) -> tuple[dict[str, Values], dict[int, BaseException]]:
        arguments = self.enter(piece)[0].values()
        drive, count = self._functions(piece, task)[0], len(numbers)
        padded = np.concatenate([numbers, np.zeros(drivers.GROUP, np.int64)])
        missing = np.zeros((len(task.columns), count), np.bool_)
        outputs = [self._output(column, count) for column in task.columns]
        errors: dict[int, BaseException] = {}
        first = 0
        while first < count:
            try:
                drive(_key(piece), padded, first, count, self._slots, missing, *outputs, *arguments)
                first = count
            except MemoryError:
                raise
            except Exception as error:
                row = int(np.searchsorted(numbers, self.marker[ROUND]))
                errors[int(numbers[row])] = error.with_traceback(None)
                first = row + 1 if go_on else count
                missing[:, row:first] = True
        self.marker[ROUND] = IDLE
        longest = max(
            (int(out[:, 0].max(initial=0)) for out in outputs if out.ndim == 2), default=0
        )
        if self._text_width < longest and self._text_width <= MAX_TEXT:
            self._text_width = min(2 * longest, MAX_TEXT + 1)
            return self._play_each(piece, task, numbers, go_on=go_on)
        values = {}
        for column, out, gaps in zip(task.columns, outputs, missing, strict=True):
            values[column.name] = _as_values(out, gaps, column, numbers, errors)
        return values, errors

    def _output(self, column: Column, count: int) -> NDArray[Any]:
        is_free_text = column.kind == "str" and not column.labels  # its length, then code points
        return np.zeros(
            (count, 1 + self._text_width) if is_free_text else count, _DTYPES[column.kind]
        )

    def _functions(self, piece: Piece, task: Task) -> list[Any]:
        try:
            found = self._drivers_for(piece, task)
            if all("function" in vars(driver) for driver in found):
                return [driver.function for driver in found]
            with warnings.catch_warnings(action="ignore"):
                return [driver.function for driver in found]
        except (RollbookError, MemoryError):
            raise
        except Exception as error:  # numba raises many kinds
            raise explain(error, self.experiment.name, self._files) from None

    def _drivers_for(self, piece: Piece, task: Task) -> list[CachedDriver]:
        arguments = self.enter(piece)[0]
        if self._cell_drivers[0] is not arguments:
            kinds = tuple(map(numba.typeof, arguments.values()))
            if kinds not in self._drivers:
                self._drivers[kinds] = self._new_drivers(list(arguments), kinds, task.columns)
            self._cell_drivers = arguments, self._drivers[kinds]
        return self._cell_drivers[1]

    def _new_drivers(
        self, names: list[str], kinds: tuple[Any, ...], columns: Sequence[Column]
    ) -> list[CachedDriver]:
        # An index out of range must raise, as it does in plain Python.
        cloner = Cloner(boundscheck=True)
        play = cloner.compiled(self.experiment.function, forceinline=True)
        self._files |= cloner.files
        outputs = [numba.typeof(self._output(column, 2)) for column in columns]
        head = (_WHOLE, _WHOLES, _WHOLE, _WHOLE, _WHOLES, types.boolean[:, ::1])
        seen = [*cloner.seen, repr(columns)]
        found = [
            CachedDriver(*drivers.round_loop(play, names, columns), seen, (*head, *outputs, *kinds))
        ]
        if self._kernel:
            cloner = Cloner(error_model="numpy")  # checks would keep its loops from vectorising
            play = cloner.compiled(self._kernel)  # type: ignore[arg-type]
            self._files |= cloner.files
            signature = (_WHOLE, _WHOLE, _WHOLE, _WHOLES, *kinds)
            found.append(
                CachedDriver(*drivers.tile_loop(play, names, columns), cloner.seen, signature)
            )
        return found


def _key(piece: Piece) -> int:
    """The low 64 bits, as a signed number."""
    return (piece.key + (1 << 63)) % (1 << 64) - (1 << 63)


def _as_values(
    out: NDArray[Any],
    gaps: NDArray[np.bool_],
    column: Column,
    numbers: NDArray[np.int64],
    errors: dict[int, BaseException],
) -> Values:
    if out.ndim == 1:
        return Values(narrowed(out), gaps if gaps.any() else None, column.labels)
    texts = [
        None if gap else "".join(map(chr, row[1 : row[0] + 1]))
        for row, gap in zip(out.tolist(), gaps, strict=True)
    ]
    while True:
        try:
            return convert.from_scalars(texts, column, inferred=False)
        except convert.OutcomeError as error:
            errors[int(numbers[error.row])], texts[error.row] = error, None


def _patched(array: NDArray[Any], rows: NDArray[np.int64], redone: Values) -> Values:
    if array.dtype.kind == "f" or (len(rows) and array.dtype != redone.data.dtype):
        array = array.astype(np.result_type(array, redone.data), copy=False)
    array[rows] = redone.data
    missing = None
    if redone.missing is not None:
        missing = np.zeros(len(array), np.bool_)
        missing[rows] = redone.missing
    return Values(array, missing, redone.labels)
