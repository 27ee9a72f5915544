"""Cutting the rounds that are missing into tasks, as they are needed."""

import bisect
import json
import math
from collections import deque
from collections.abc import Collection, Iterable, Sequence
from typing import Any

from rollbook.db.records import CellRecord, RunRecord
from rollbook.limits import MAX_CHUNK_ROUNDS
from rollbook.play.tasks import Piece

TASK_SECONDS = 0.25  # at the least
LONGEST_TASK_SECONDS = 40.0
_HEADROOM = 2  # tasks that could be handled, for each that the workers finish
_SETTLED_SECONDS = 1.0  # of a task in Python, beside which checking and committing it are small
_SECONDS_A_COLUMN = 0.002  # packing and committing a chunk cost so much that it must be longer
_SHORTEST_SHARE = 0.08  # of a task's usual time
_FIRST_PASS_SECONDS = 2.0  # by when every cell should have some rounds
_MOST_PIECES = 256
_GUESSED_COST = 1e-6  # seconds a round; a worker hands back what it has no time for


class Plan:
    """Cells take turns, so that a partial run shows all of them."""

    def __init__(self, run: RunRecord, chunk_size: int | None = None) -> None:
        self.remaining = 0
        self.unit, self.chunk_size = run.identity.batch or 1, chunk_size
        self._least = max(TASK_SECONDS, _SECONDS_A_COLUMN * len(run.columns))
        self.seconds = self._least  # of a task
        self._shortest = _SHORTEST_SHARE * self._least  # of one at the run's end
        self._settled = 0 if run.policy.compiled else _SETTLED_SECONDS  # a thread is not ended
        self._room = MAX_CHUNK_ROUNDS if run.policy.keep == "rounds" else math.inf
        self._missing: dict[int, list[Piece]] = {}
        self._turns: deque[int] = deque()
        self._suspects: deque[Piece] = deque()
        self._planned: dict[int, int] = {}
        self._costs: dict[int, float] = {}
        self._last_cost: float | None = None
        self._overhead = 0.0

    def add(
        self, missing: Iterable[tuple[CellRecord, Sequence[range]]], shared: Collection[str] = ()
    ) -> None:
        """Cells go as one if they lack the same rounds, and differ only in `shared` parameters."""
        groups: dict[tuple[Any, ...], list[CellRecord]] = {}
        for cell, spans in missing:
            rest = shared and json.dumps({k: v for k, v in cell.params.items() if k not in shared})
            groups.setdefault((rest or cell.id, *spans), []).append(cell)
        for (_, *spans), (first, *siblings) in groups.items():
            for span in spans:
                self.give_back(Piece.of(first, span, siblings))

    def give_back(self, piece: Piece, *, first: bool = False) -> None:
        """With `first`, it is played next, as a task of its own."""
        if not len(piece):
            return
        self.remaining += len(piece)
        if first:
            self._suspects.append(piece)
            return
        if piece.cell_id not in self._missing:
            self._turns.append(piece.cell_id)
        pieces = self._missing.setdefault(piece.cell_id, [])
        at = bisect.bisect(pieces, piece.start, key=lambda other: other.start)
        after = pieces[at] if at < len(pieces) else None
        if after and (after.start, after.siblings) == (piece.stop, piece.siblings):
            piece = piece.part(piece.start, pieces.pop(at).stop)
        pieces.insert(at, piece)

    def observe(self, cell_id: int, seconds_a_round: float, overhead: float = 0.0) -> None:
        """A piece's overhead is kept apart: counted as the rounds' time, it would shrink them."""
        self._costs[cell_id] = self._last_cost = max(seconds_a_round, 1e-10)
        self._overhead = overhead

    def pace(self, workers: int, task_cost: float, elapsed: float, time_left: float) -> None:
        """All tasks pass one writer, and any scheduler, at `task_cost` seconds each."""
        turn = workers * task_cost
        wanted = max(min(_HEADROOM * turn, LONGEST_TASK_SECONDS), min(elapsed / 4, self._settled))
        self.seconds = max(min(wanted, time_left / 3), self._least)
        self._shortest = max(min(turn, self.seconds) / 2, _SHORTEST_SHARE * self._least)

    @property
    def has_isolated(self) -> bool:
        return bool(self._suspects)

    @property
    def cost(self) -> float:
        """Seconds for the least that can be played. Zero until something has been timed."""
        return (self._last_cost or 0) * self.unit

    @property
    def seconds_left(self) -> float:
        """On one core."""
        return self.remaining * (self._last_cost or 0) + len(self._turns) * self._overhead

    def most_in_flight(self, workers: int) -> int:
        """Tasks queue, so that no worker idles during a commit. Of slow rounds only one does, or
        cores would idle at the end.
        """
        is_quick = 0 < self.cost < max(TASK_SECONDS / 2, self._shortest)
        return 3 * workers if is_quick else workers + bool(self.cost)

    def take(self, workers: int) -> tuple[Piece, ...]:
        if self._suspects:
            self.remaining -= len(self._suspects[0])
            return (self._suspects.popleft(),)
        # Tasks shrink near the end, so that the workers finish together.
        share = self.seconds_left / (2 * workers) if self._last_cost else self.seconds
        seconds = min(self.seconds, max(share, self._shortest, 4 * self._overhead))
        room = self._room if self._last_cost else -(self.remaining // -workers)
        pieces: list[Piece] = []
        while self._turns and len(pieces) < _MOST_PIECES:
            cell_id = self._turns[0]
            cost = self._costs.get(cell_id) or self._last_cost or _GUESSED_COST
            size = self._size(cell_id, cost, seconds)
            if pieces and (
                size > room
                or size * cost > 1.01 * seconds
                or size < self._size(cell_id, cost, self.seconds) / 8
            ):
                break
            pieces.append(self._cut(cell_id, size if self.chunk_size else int(min(size, room))))
            seconds -= len(pieces[-1]) * cost
            room -= len(pieces[-1])
        return tuple(pieces)

    def _size(self, cell_id: int, cost: float, seconds: float) -> int:
        size = self.chunk_size
        if size is None:
            first = max(100, max(_FIRST_PASS_SECONDS, self.seconds) / cost / len(self._turns))
            size = max(1, int(min(seconds / cost, max(first, 4 * self._planned.get(cell_id, 0)))))
        return int(min(size, len(self._missing[cell_id][0]), self._room))

    def _cut(self, cell_id: int, size: int) -> Piece:
        missing = self._missing[cell_id]
        whole = missing[0]
        stop = whole.start + size
        if self.chunk_size is None and stop < whole.stop:  # end where a block does
            stop = max(stop - stop % self.unit, whole.start - whole.start % self.unit + self.unit)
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
