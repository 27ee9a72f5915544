"""Cutting the rounds that are missing into tasks, as they are needed."""

import bisect
from collections import deque
from collections.abc import Iterable

from rollbook.db.records import CellRecord
from rollbook.limits import MAX_CHUNK_ROUNDS
from rollbook.play.tasks import Piece

TASK_SECONDS = 0.25
_SHORTEST_TASK_SECONDS = 0.02
_FIRST_PASS_SECONDS = 2.0  # by when every cell should have some rounds
_MOST_PIECES = 256
_GUESSED_COST = 1e-6  # seconds a round; a worker hands back what it has no time for


class Plan:
    """Cells take turns, so that a partial run shows all of them."""

    def __init__(self, unit: int = 1, chunk_size: int | None = None) -> None:
        self.remaining = 0
        self._unit, self._chunk_size = unit, chunk_size
        self._missing: dict[int, list[Piece]] = {}
        self._turns: deque[int] = deque()
        self._suspects: deque[Piece] = deque()
        self._planned: dict[int, int] = {}
        self._costs: dict[int, float] = {}
        self._last_cost: float | None = None

    def add(self, cell: CellRecord, spans: Iterable[range]) -> None:
        for span in spans:
            self.give_back(Piece.of(cell, span))

    def give_back(self, piece: Piece) -> None:
        if not len(piece):
            return
        self.remaining += len(piece)
        if piece.cell_id not in self._missing:
            self._turns.append(piece.cell_id)
        pieces = self._missing.setdefault(piece.cell_id, [])
        at = bisect.bisect(pieces, piece.start, key=lambda other: other.start)
        if at < len(pieces) and pieces[at].start == piece.stop:
            piece = piece.part(piece.start, pieces.pop(at).stop)
        pieces.insert(at, piece)

    def isolate(self, pieces: Iterable[Piece]) -> None:
        """Play each of these next, as a task of its own."""
        for piece in filter(len, pieces):
            self.remaining += len(piece)
            self._suspects.append(piece)

    def observe(self, cell_id: int, seconds_a_round: float) -> None:
        self._costs[cell_id] = self._last_cost = max(seconds_a_round, 1e-10)

    @property
    def seconds_left(self) -> float:
        """On one core. Zero until something has been timed."""
        return self.remaining * (self._last_cost or 0)

    @property
    def has_quick_rounds(self) -> bool:
        """Whether a task may queue behind another without leaving a core idle at the end."""
        return self._last_cost is not None and self._last_cost * self._unit < TASK_SECONDS / 2

    def take(self, workers: int) -> tuple[Piece, ...]:
        if self._suspects:
            self.remaining -= len(self._suspects[0])
            return (self._suspects.popleft(),)
        # Tasks shrink near the end, so that the workers finish together.
        share = self.seconds_left / (2 * workers) if self._last_cost else TASK_SECONDS
        seconds = min(TASK_SECONDS, max(share, _SHORTEST_TASK_SECONDS))
        room = MAX_CHUNK_ROUNDS if self._last_cost else -(self.remaining // -workers)
        pieces: list[Piece] = []
        while self._turns and len(pieces) < _MOST_PIECES:
            cell_id = self._turns[0]
            cost = self._costs.get(cell_id) or self._last_cost or _GUESSED_COST
            size = min(self._size(cell_id, cost, seconds), MAX_CHUNK_ROUNDS)
            if pieces and (
                size > room
                or size * cost > 1.01 * seconds
                or size < self._size(cell_id, cost, TASK_SECONDS) / 8
            ):
                break
            pieces.append(self._cut(cell_id, size if self._chunk_size else min(size, room)))
            seconds -= len(pieces[-1]) * cost
            room -= len(pieces[-1])
        return tuple(pieces)

    def _size(self, cell_id: int, cost: float, seconds: float) -> int:
        size = self._chunk_size
        if size is None:
            first = max(100, _FIRST_PASS_SECONDS / cost / len(self._turns))
            size = max(1, int(min(seconds / cost, max(first, 4 * self._planned.get(cell_id, 0)))))
        return min(size, len(self._missing[cell_id][0]))

    def _cut(self, cell_id: int, size: int) -> Piece:
        missing = self._missing[cell_id]
        whole = missing[0]
        stop = whole.start + size
        if self._chunk_size is None and stop < whole.stop:  # end where a block does
            stop = max(
                stop - stop % self._unit, whole.start - whole.start % self._unit + self._unit
            )
        if stop < whole.stop:
            missing[0] = whole.part(stop, whole.stop)
        else:
            del missing[0]
        self._turns.rotate(-1)
        if not missing:
            self._turns.pop()
            del self._missing[cell_id]
        piece = whole.part(whole.start, min(stop, whole.stop))
        self.remaining -= len(piece)
        self._planned[cell_id] = self._planned.get(cell_id, 0) + len(piece)
        return piece
