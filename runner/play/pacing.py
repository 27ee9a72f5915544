"""Playing a piece in slabs, so that time and memory are checked whatever a round costs."""

import math
import time
from typing import NamedTuple

from rollbook.play.players import Player, joined
from rollbook.play.tasks import Failure, Piece, Task
from rollbook.rounds.values import Rounds

_GROWTH = 16
_QUICK_SECONDS, _STREAK = 1e-3, 64  # after so many new cells with such rounds, the next is trusted


class _Pace(NamedTuple):
    rounds: int  # from which it is known
    seconds: float  # for each round, as are the bytes
    size: float


class Pacer:
    def __init__(self, player: Player) -> None:
        self._player = player
        self._paces: dict[int, _Pace] = {}
        self._streak = 0

    def play(
        self, piece: Piece, task: Task, seconds: float, room: int
    ) -> tuple[list[Rounds], float, Failure | None]:
        """Each cell's rounds up to one place, the time that the rounds alone took, any failure."""
        player, unit = self._player, self._player.unit
        parts: list[list[Rounds]] = []
        at, busy, used, failure = piece.start, 0.0, 0, None
        seconds = math.inf if task.whole_pieces else seconds
        pace = self._paces.get(piece.cell_id)
        while at < piece.stop and not failure:
            size = 1.0 if self._streak < _STREAK else float(_GROWTH)
            if pace:
                size = min(_GROWTH * pace.rounds, player.most_at_once(), (room - used) / pace.size)
                size = min(size, (seconds - busy) / pace.seconds)
            if size < 1 and parts:
                break
            stop = min(-((at + max(int(size), 1)) // -unit) * unit, piece.stop)
            began = time.perf_counter()
            slabs = player.play_cells(piece.part(at, stop), task)
            took = time.perf_counter() - began - sum(slab.overhead for slab in slabs)
            failures = [slab.failure for slab in slabs if slab.failure]
            failure = min(failures, key=lambda found: found.round, default=None)
            stop = min(slab.rounds.stop for slab in slabs)
            parts.append([slab.rounds.between(at, stop) for slab in slabs])
            weight = sum(rounds.nbytes for rounds in parts[-1])
            if count := stop - at:
                known = max(count, pace.rounds if pace else 0)
                # A short last slab is mostly overhead, so it may only show that rounds are quicker.
                if not pace or count * _GROWTH >= known or took / count < pace.seconds:
                    pace = _Pace(known, max(took / count, 1e-10), (weight + 1) / count)
            at, busy, used = stop, busy + took, used + weight
        if pace:
            is_light = pace.seconds < _QUICK_SECONDS and pace.size * _GROWTH < room
            self._streak = self._streak + (piece.cell_id not in self._paces) if is_light else 0
            self._paces[piece.cell_id] = pace
        return [joined(cell, task.columns) for cell in zip(*parts, strict=True)], busy, failure
