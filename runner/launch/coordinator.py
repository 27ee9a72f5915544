"""The parent's loop: hand out tasks, and commit what comes back."""

import math
import shutil
import time
from dataclasses import replace

from rollbook.db import chunk_store, run_store
from rollbook.db.chunk_store import ChunkWriter
from rollbook.db.database import Database
from rollbook.db.records import CellRecord, PackedChunk, RunRecord
from rollbook.launch import precision
from rollbook.launch.dispatcher import Dispatcher, RoundFailed
from rollbook.launch.plan import TASK_SECONDS, Plan
from rollbook.play import worker
from rollbook.play.tasks import Failure, Lost, Piece, Played, Task
from rollbook.rounds import ranges

_SECONDS_WORTH_A_WORKER = 1.0  # about what starting one costs
_DRAIN_SECONDS = 1.0
_SPLIT = 8


class Coordinator:
    def __init__(
        self,
        database: Database,
        run: RunRecord,
        writer: ChunkWriter,
        dispatcher: Dispatcher,
        plan: Plan,
    ) -> None:
        self._database, self._run, self._writer = database, run, writer
        self._dispatcher, self._plan = dispatcher, plan
        self._failures: list[Failure] = []
        self._looks: dict[int, int] = {}  # where each unsettled cell is next looked at
        self._bytes = self.played = 0
        self._has_warned = False
        with database.reading() as connection:
            self._cells = {cell.id: cell for cell in run_store.read_cells(connection, run)}
            stored = chunk_store.list_chunks(connection, run)
        self._done = sum(cell.done for cell in self._cells.values())
        self._target = sum(cell.target for cell in self._cells.values())
        for cell in self._cells.values():
            spans = [chunk.span for chunk in stored.get(cell.id, ())]
            wanted = cell.wanted
            if run.settings.until_se and cell.done < cell.target:
                reached = max((span.stop for span in spans), default=0)
                self._looks[cell.id] = min(precision.next_look(reached), cell.target)
                wanted = [range(self._looks[cell.id])]
            plan.add(cell, ranges.subtract(wanted, spans))
        self._look_at(list(self._looks))

    def play(self, *, whole_pieces: bool) -> None:
        """Returns when every round is stored, and raises otherwise."""
        pool, give_up = self._dispatcher.pool, math.inf
        while pool.in_flight or (self._plan.remaining and not self._failures):
            self._dispatch(whole_pieces)
            self._dispatcher.reporter.advance(self._done, self._target)
            answers = self._dispatcher.collect()
            chunks = [
                c for task, a in answers if isinstance(a, Played) for c in self._take(task, a)
            ]
            self._dispatch(whole_pieces)  # first, so that workers play during the commit
            self._commit(chunks)
            for task, answer in answers:
                if isinstance(answer, Lost):
                    self._retry(task, answer)
            if self._failures:  # what is nearly finished is worth a moment's wait
                give_up = min(give_up, time.monotonic() + _DRAIN_SECONDS)
                if time.monotonic() > give_up:
                    break
            elif pool.in_flight or self._plan.remaining:
                self._dispatcher.watch.check()
        if self._failures:
            raise RoundFailed(min(self._failures, key=lambda f: (f.cell_id, f.round)))

    def _dispatch(self, whole_pieces: bool) -> None:
        pool, plan, run = self._dispatcher.pool, self._plan, self._run
        if self._failures:
            return
        pool.grow(min(math.ceil(plan.seconds_left / _SECONDS_WORTH_A_WORKER), plan.remaining))
        depth = 3 if plan.has_quick_rounds else 1
        while plan.remaining and pool.in_flight < depth * pool.workers:
            pieces = plan.take(pool.workers)
            seconds = 1.5 * TASK_SECONDS
            pool.submit(Task(worker.play, pieces, run.columns, run.settings, seconds, whole_pieces))

    def _take(self, task: Task, played: Played) -> tuple[PackedChunk, ...]:
        for index, piece in enumerate(task.pieces):
            reached = played.chunks[index].stop if index < len(played.chunks) else piece.start
            self._plan.give_back(piece.part(reached, piece.stop))
        for chunk, seconds in zip(played.chunks, played.seconds, strict=True):
            self._plan.observe(chunk.cell_id, seconds / (chunk.stop - chunk.start))
        if played.failure:
            self._failures.append(played.failure)
        return played.chunks

    def _retry(self, task: Task, lost: Lost) -> None:
        if failure := self._dispatcher.judge(task, lost):
            self._failures.append(failure)
        for piece in task.pieces:
            if lost.at and lost.at[0] == piece.cell_id and lost.at[1] < piece.stop:
                suspect = max(lost.at[1], piece.start)
                self._plan.isolate(
                    [piece.part(piece.start, suspect), piece.part(suspect, suspect + 1)]
                )
                self._plan.give_back(piece.part(suspect + 1, piece.stop))
            elif lost.cause and not lost.at:
                self._plan.isolate(_split(piece))
            else:
                self._plan.give_back(piece)

    def _commit(self, chunks: list[PackedChunk]) -> None:
        if not chunks:
            return
        with self._database.writing() as connection:
            self._writer.add(connection, chunks)
        rounds = sum(chunk.stop - chunk.start for chunk in chunks)
        self._done += rounds
        self.played += rounds
        self._bytes += sum(len(chunk.data) for chunk in chunks)
        self._look_at(list({chunk.cell_id for chunk in chunks} & self._looks.keys()))
        if not self._has_warned and (self._bytes > 1 << 18 or self.played > 1 << 16):
            self._warn_if_too_big()

    def _look_at(self, cell_ids: list[int]) -> None:
        settled: list[CellRecord] = []
        for cell_id in cell_ids:
            cell, look = self._cells[cell_id], self._looks[cell_id]
            if not self._writer.done.get(cell_id, 0) == look < cell.target:
                continue
            if precision.is_precise(self._writer.tallies[cell_id], self._run.settings.until_se):
                settled.append(replace(cell, target=look))
                self._target -= cell.target - look
            else:
                self._looks[cell_id] = min(precision.next_look(look + 1), cell.target)
                self._plan.add(cell, [range(look, self._looks[cell_id])])
        if settled:
            with self._database.writing() as connection:
                run_store.save_cells(connection, self._run, settled)

    def _warn_if_too_big(self) -> None:
        needed = self._bytes / self.played * (self._target - self._done)
        free = shutil.disk_usage(self._database.path.resolve().parent).free
        if needed > free and not self._run.settings.until_se:
            self._has_warned = True
            self._dispatcher.reporter.warn(
                f"the rest of this run needs about {_size(needed)}, and the disk has {_size(free)} "
                "free. It will stop there, intact. Make room, or resume with fewer --rounds."
            )


def _size(count: float) -> str:
    return f"{count / 1e9:,.1f} GB" if count >= 1e9 else f"{count / 1e6:,.1f} MB"


def _split(piece: Piece) -> list[Piece]:
    step = -(len(piece) // -_SPLIT)
    return [
        piece.part(at, min(at + step, piece.stop)) for at in range(piece.start, piece.stop, step)
    ]
