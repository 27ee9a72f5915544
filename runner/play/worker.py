"""What a worker does with a task, wherever it runs: play, tally and compress."""

import importlib.util
import sys
import threading
import time
from typing import Any

from rollbook.code.own_code import is_library_file, is_local
from rollbook.code.shipping import Package, unpack
from rollbook.db.records import PackedChunk
from rollbook.define.experiment import Experiment
from rollbook.play import global_state
from rollbook.play.players import BatchPlayer, Player, Slab
from rollbook.play.round_marker import CELL, IDLE, ROUND, open_marker
from rollbook.play.tasks import Failure, Lost, Piece, Played, Task
from rollbook.rounds.columns import ERROR, WARNING
from rollbook.rounds.values import join_rounds

TASK_BYTES = 1 << 24  # of rounds in memory
_GROWTH = 16

_local = threading.local()


def new_player(experiment: Experiment, marker: memoryview, *, compiled: bool) -> Player:
    if compiled:
        _import_numba()
        from rollbook.play.compiled.player import CompiledPlayer

        return CompiledPlayer(experiment, marker)
    return (BatchPlayer if experiment.batch else Player)(experiment, marker)


def _import_numba() -> None:
    """numba imports `coverage` if it can, and beside a user's script that may be their study."""
    loaded = sys.modules.get("coverage")
    spec = None if loaded else importlib.util.find_spec("coverage")
    if is_local(loaded) or (spec and not is_library_file(spec.origin or "")):
        sys.modules["coverage"] = None  # type: ignore[assignment]
        try:
            importlib.import_module("numba")
        finally:
            del sys.modules["coverage"]
            if loaded:
                sys.modules["coverage"] = loaded


def work(package: Package, task: Task, marker: memoryview | None = None) -> Any:
    if getattr(_local, "digest", None) != package.digest:
        marker = open_marker() if marker is None else marker
        _local.player = new_player(unpack(package), marker, compiled=package.compiled)
        _local.digest = package.digest
    player: Player = _local.player
    player.marker[ROUND] = IDLE
    try:
        return task.action(player, task)
    except MemoryError:
        number = player.marker[ROUND]
        return Lost("ran out of memory", None if number == IDLE else (player.marker[CELL], number))
    finally:
        player.marker[ROUND] = IDLE


def is_prepared(player: Player, task: Task) -> bool:
    return player.is_prepared(task)


def prepare(player: Player, task: Task) -> None:
    player.prepare(task)


def play(player: Player, task: Task) -> Played:
    player.prepare(task)
    deadline = time.perf_counter() + task.seconds
    chunks, seconds, room = [], [], TASK_BYTES
    for piece in task.pieces:
        began = time.perf_counter()
        rounds, failure = _play_watched(player, piece, task, deadline, room)
        if len(rounds):
            pairs = task.settings.covariances
            chunks.append(PackedChunk.of(rounds, piece.cell_id, piece.key, task.columns, pairs))
            seconds.append(time.perf_counter() - began)
        room -= rounds.nbytes
        if failure or rounds.stop < piece.stop or room <= 0 or time.perf_counter() > deadline:
            break
    return Played(tuple(chunks), tuple(seconds), failure)


def _play_watched(player: Player, piece: Piece, task: Task, deadline: float, room: int) -> Slab:
    """Catches a draw from a global generator in a cell or branch that the first check missed."""
    if task.settings.compiled or task.settings.unrepeatable or player.harmless_changes > 2:
        return _play_piece(player, piece, task, deadline, room)
    before = global_state.snapshot()
    slab = _play_piece(player, piece, task, deadline, room)
    again = piece.part(piece.start, slab.rounds.stop)
    after = global_state.snapshot()
    if after != before and len(again):
        _play_piece(player, again, task, float("inf"), 2 * TASK_BYTES)
        if source := global_state.advanced(before, after, global_state.snapshot()):
            summary = f"or one soon after it draws from {source}, so it cannot be played again"
            failure = Failure(piece.cell_id, piece.start, summary, advice=global_state.ADVICE)
            return Slab(slab.rounds.between(piece.start, piece.start), failure)
        player.harmless_changes += 1
    return slab


def _play_piece(player: Player, piece: Piece, task: Task, deadline: float, room: int) -> Slab:
    """In growing slabs, so that time and memory are checked without knowing a round's cost."""
    parts, at, size, began = [], piece.start, 1, time.perf_counter()
    while True:
        stop = min(-((at + size) // -player.unit) * player.unit, piece.stop)
        rounds, failure = player.play(piece.part(at, stop), task)
        parts.append(rounds)
        at, room, now = rounds.stop, room - rounds.nbytes, time.perf_counter()
        if failure or at == piece.stop:
            break
        done = at - piece.start
        size = min(_GROWTH * done, player.most_at_once(), room * len(rounds) // (rounds.nbytes + 1))
        if not task.whole_pieces:
            size = int(min(size, (deadline - now) * done / max(now - began, 1e-9)))
        if size < 1:
            break
    return Slab(join_rounds(parts, (*task.columns, ERROR, WARNING)), failure)
