"""A worker: it holds a run's code, and does each task's action with it."""

import contextlib
import mmap
import threading
import time
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from rollbook.code import inputs
from rollbook.code.shipping import Package
from rollbook.code.unpacking import Inventory, Unpacked
from rollbook.db.packing import PackedChunk, pooled
from rollbook.limits import MAX_CHUNK_ROUNDS
from rollbook.play import calls, convert, global_state
from rollbook.play.checks.audit import Audit
from rollbook.play.checks.replaying import (
    Replay,
    first_fault,
    first_fault_in_python,
    replay_and_compare,
)
from rollbook.play.pacing import Pacer
from rollbook.play.players import Player, plain_player
from rollbook.play.printing import SHOWN_LINES, Listener, Printed, silenced
from rollbook.play.round_marker import CELL, IDLE, ROUND, open_marker
from rollbook.play.tasks import Failure, Lost, Piece, Played, Task
from rollbook.rounds.values import Rounds

TASK_BYTES = 1 << 24  # of rounds in memory
_QUICK_LOAD_SECONDS = 2.0

_local = threading.local()


class Worker:
    def __init__(self, package: Package, marker: memoryview) -> None:
        began = time.perf_counter()
        self.package, self.code = package, Unpacked(package)
        self.load_seconds = time.perf_counter() - began
        self.player = self._new_player(marker)
        self.player.spared = calls.to_spare(self.code.experiment)
        self.printed = Printed()  # by the rounds of this task, and not by its checks
        self.pacer = Pacer(self.player)
        self.audit = Audit(self.player, self.code, is_installed=bool(package.installed))

    def _new_player(self, marker: memoryview) -> Player:
        if not self.package.compiled:
            return plain_player(self.code.experiment, marker)
        from rollbook.play.compiled.player import CompiledPlayer

        return CompiledPlayer(self.code.experiment, marker)

    def quietly(self) -> contextlib.AbstractContextManager[Listener]:
        """An installed game may be a thread of the caller's, whose output is not ours to take."""
        return contextlib.nullcontext(Listener()) if self.package.installed else silenced()

    def get_ready(self, task: Task) -> None:
        self.code.check(task.data)
        if task.policy.unrepeatable and not self.package.installed:
            global_state.unseed(generator for _, generator in self.code.generators)
        self.player.prepare(task)


def work(package: Package, task: Task, marker: memoryview | None = None) -> Any:
    if getattr(_local, "digest", None) != package.digest:
        _local.worker = Worker(package, open_marker() if marker is None else marker)
        _local.digest = package.digest
    marker = _local.worker.player.marker
    marker[ROUND] = IDLE
    try:
        with _local.worker.quietly():
            return task.action(_local.worker, task)
    except (MemoryError, ImportError) as error:
        if isinstance(error, ImportError) and _has_room_for_a_library():
            raise
        number = marker[ROUND]
        return Lost("ran out of memory", None if number == IDLE else (marker[CELL], number))
    finally:
        marker[ROUND] = IDLE


def _has_room_for_a_library() -> bool:
    try:
        mmap.mmap(-1, 1 << 27).close()
    except (OSError, MemoryError):
        return False
    return True


def nothing(worker: Worker, task: Task) -> None:
    pass


def inventory(worker: Worker, task: Task) -> Inventory:
    return worker.code.inventory(task.evidence.inputs)


def hints(worker: Worker, task: Task) -> dict[str, str]:
    return worker.code.look_again(inputs.hints(task.evidence.inputs))


def is_prepared(worker: Worker, task: Task) -> bool:
    return worker.player.is_prepared(task)


def prepare(worker: Worker, task: Task) -> None:
    worker.player.prepare(task)


def compare(worker: Worker, task: Task) -> Failure | None:
    """Plays stored rounds again."""
    worker.get_ready(task)
    return first_fault(worker.player, task.samples, task, task.seconds)


def play_again(worker: Worker, task: Task) -> Replay:
    """The rounds of the task's one sample."""
    worker.get_ready(task)
    return replay_and_compare(worker.player, task.samples[0], task)


def repeat(worker: Worker, task: Task, *, afresh: bool = False) -> Failure | None:
    """Plays this launch's rounds again. Loading afresh forgets what earlier ones have cached."""
    worker.code.check(task.data)
    player = worker.player
    with contextlib.ExitStack() as loaded:
        if afresh and not task.policy.compiled and worker.load_seconds < _QUICK_LOAD_SECONDS:
            player = plain_player(loaded.enter_context(worker.code.afresh()), player.marker)
        found = first_fault_in_python(player, task.samples, task, task.seconds)
    return found and worker.audit.explained(found, task)


def play(worker: Worker, task: Task) -> Played:
    worker.get_ready(task)
    began, room, worker.printed = time.perf_counter(), TASK_BYTES, Printed()
    worker.player.left_to_python = 0
    chunks: list[PackedChunk] = []
    counts: Counter[int] = Counter()
    seconds: dict[int, float] = defaultdict(float)
    allowed, parts = task.seconds, 0
    for index, piece in _in_chunks(task.pieces, worker.player.unit):
        played, packed, busy, failure = play_audited(worker, piece, task, allowed, room)
        if failure and not failure.repeats:  # none of this task's rounds can be trusted
            return Played((), (), (), failure=failure)
        chunks += packed
        counts[index] += len(played[0])
        seconds[index] += busy
        allowed, parts = allowed - busy, parts + 1
        room -= sum(rounds.nbytes for rounds in played) * (task.policy.keep == "rounds")
        if failure or len(played[0]) < len(piece) or room <= 0 or allowed <= 0:
            break
    overhead = (time.perf_counter() - began - sum(seconds.values())) / parts
    return Played(
        pooled(chunks),
        tuple(counts.values()),
        tuple(seconds.values()),
        overhead,
        failure,
        worker.code.reads(piece.params for piece in task.pieces),
        worker.audit.take_witnesses(),
        worker.printed,
        worker.player.left_to_python,
    )


def _in_chunks(pieces: Sequence[Piece], unit: int) -> Iterator[tuple[int, Piece]]:
    """Each with the place of its piece. Only a piece of summaries is longer than a chunk."""
    for index, piece in enumerate(pieces):
        while len(piece) > MAX_CHUNK_ROUNDS:
            cut = (piece.start + MAX_CHUNK_ROUNDS) // unit * unit
            yield index, piece.part(piece.start, cut)
            piece = piece.part(cut, piece.stop)
        yield index, piece


def play_audited(
    worker: Worker, piece: Piece, task: Task, seconds: float, room: int
) -> tuple[list[Rounds], list[PackedChunk], float, Failure | None]:
    """As `Pacer.play`, and with a chunk for each cell."""
    audit = worker.audit
    audit.start(task)
    worker.player.lines_unshown = 0
    with worker.quietly() as listener:
        played, busy, failure = worker.pacer.play(piece, task, seconds, room)
    worker.printed += listener.printed + _unshown(worker, piece, task)
    found = audit.review(piece, played, busy, task, failed=bool(failure))
    packed = _packed(worker, piece, played, task)
    for cell, rounds, chunk in zip(piece.apart(), played, packed, strict=False):
        widened = task if chunk.columns == task.columns else replace(task, columns=chunk.columns)
        found = found or audit.spot_check(cell, rounds, chunk.tallies, busy / len(packed), widened)
    return played, packed, busy, found or failure


def _unshown(worker: Worker, piece: Piece, task: Task) -> Printed:
    """Machine code only counts its lines, so Python plays a cell's first rounds for their text."""
    lines = worker.player.lines_unshown
    if not lines or piece.start:
        return Printed((), lines)
    python = plain_player(worker.player.experiment, worker.player.marker)
    with worker.quietly() as listener:
        python.play(piece.part(0, min(piece.stop, SHOWN_LINES)), task.with_policy(compiled=False))
    return Printed(listener.printed.first[:lines], lines)


@np.errstate(all="ignore")  # the user's np.seterr is for their rounds, not for our sums
def _packed(
    worker: Worker, piece: Piece, played: Sequence[Rounds], task: Task
) -> list[PackedChunk]:
    return [
        PackedChunk.of(
            rounds,
            cell.cell_id,
            cell.key,
            convert.columns_of([rounds], task.columns),
            task.identity,
            task.policy.keep,
            worker.player.loops,
        )
        for cell, rounds in zip(piece.apart(), played, strict=True)
        if len(rounds)
    ]
