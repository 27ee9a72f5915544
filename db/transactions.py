"""What can be asked and changed within one transaction."""

from collections.abc import Callable, Iterable, Sequence

from sqlalchemy import Connection, delete, func, select

from rollbook.db import chunk_store, run_store, tally_store
from rollbook.db.locks import RunLock
from rollbook.db.models import Cell, Chunk
from rollbook.db.records import CellRecord, ChunkRef, LaunchRecord, RunRecord
from rollbook.db.run_store import RunProgress
from rollbook.errors import RollbookError
from rollbook.rounds.tally import Tallies


class Reader(Connection):
    """The file at one moment."""

    def runs(self) -> list[RunProgress]:
        return run_store.list_runs(self)

    def run(self, run: str | int | None) -> RunRecord:
        return run_store.find_run(self, run)

    def run_named(self, name: str) -> RunRecord | None:
        return run_store.run_named(self, name)

    def cells(self, run: RunRecord) -> list[CellRecord]:
        return run_store.read_cells(self, run)

    def launches(self, run: RunRecord) -> list[LaunchRecord]:
        return run_store.read_launches(self, run)

    def last_launch(self, run: RunRecord) -> LaunchRecord:
        return run_store.last_launch(self, run)

    def count_fingerprints(self, run: RunRecord) -> int:
        return run_store.count_fingerprints(self, run)

    def chunks(self, run: RunRecord) -> dict[int, list[ChunkRef]]:
        return chunk_store.list_chunks(self, run)

    def last_chunk_id(self) -> int:
        return self.scalar(select(func.max(Chunk.id))) or 0

    def stored_bytes(self, run: RunRecord) -> int:
        return chunk_store.stored_bytes(self, run)

    def tallies(self, run: RunRecord, cells: Sequence[CellRecord]) -> dict[int, Tallies]:
        return tally_store.read_tallies(self, run, cells)


class Writer(Reader):
    """Changes that are committed together or not at all."""

    _lock: Callable[[int], RunLock | None]

    def hold(self, run: RunRecord) -> RunLock:
        if lock := self._lock(run.id):
            return lock
        holder = "another process"
        for launch in self.launches(run)[-1:]:
            holder = f"process {launch.pid} on {launch.host}, since {launch.started_at}"
        raise RollbookError(
            f"{run.name!r} is running: it is held by {holder}. Wait for it to finish, or stop it."
        )

    def add_run(self, run: RunRecord) -> RunRecord:
        return run_store.add_run(self, run)

    def update_run(self, run: RunRecord) -> None:
        run_store.update_run(self, run)

    def delete_run(self, run: RunRecord) -> None:
        run_store.delete_run(self, run)

    def save_cells(self, run: RunRecord, cells: Iterable[CellRecord]) -> None:
        run_store.save_cells(self, run, cells)

    def add_launch(self, run: RunRecord, launch: LaunchRecord) -> None:
        run_store.add_launch(self, run, launch)

    def forget_launches(self, run: RunRecord) -> None:
        run_store.forget_launches(self, run)

    def delete_cells(self, cells: Iterable[CellRecord]) -> None:
        for cell in cells:
            self.execute(delete(Cell).where(Cell.id == cell.id))

    def empty_cells(self, cells: Iterable[CellRecord]) -> None:
        for cell in cells:
            self.execute(delete(Chunk).where(Chunk.cell_id == cell.id))
            tally_store.replace_tallies(self, cell.id, 0, {})
