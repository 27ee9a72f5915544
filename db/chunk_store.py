"""Reading chunks, always through their checksums, and committing them with their tallies."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from sqlalchemy import Connection, bindparam, delete, func, insert, select

from rollbook.db import run_store, tally_store
from rollbook.db.connections import driver
from rollbook.db.models import Cell, Chunk
from rollbook.db.records import CellRecord, ChunkRef, PackedChunk, RunRecord
from rollbook.errors import DamageError, RollbookError
from rollbook.limits import MAX_CHUNK_BYTES
from rollbook.rounds.tally import Tallies, add_tallies, tally_rounds
from rollbook.rounds.values import Rounds

if TYPE_CHECKING:
    from rollbook.db.store import Store

_LAST_STOP_BEFORE = (
    select(Chunk.stop)
    .where(Chunk.cell_id == bindparam("cell"), Chunk.start < bindparam("stop"))
    .order_by(Chunk.start.desc())
    .limit(1)
)
_INSERT = insert(Chunk)
_CHECKSUM = select(Chunk.checksum, func.typeof(Chunk.data).label("kind")).where(
    Chunk.id == bindparam("id"), func.length(Chunk.data) <= 2 * MAX_CHUNK_BYTES
)


def list_chunks(connection: Connection, run: RunRecord) -> dict[int, list[ChunkRef]]:
    """By cell id, in round order. A cell with none is left out."""
    query = select(Chunk.id, Chunk.cell_id, Chunk.start, Chunk.stop).join_from(Cell, Chunk)
    chunks: dict[int, list[ChunkRef]] = {}
    for row in connection.execute(
        query.where(Cell.run_id == run.id).order_by(Cell.id, Chunk.start)
    ):
        if not all(isinstance(number, int) for number in row):
            raise DamageError(f"the index of {run.name!r} is damaged. Restore it from a backup.")
        chunks.setdefault(row.cell_id, []).append(ChunkRef(*row))
    return chunks


def stored_bytes(connection: Connection, run: RunRecord) -> int:
    query = select(func.sum(func.length(Chunk.data))).join_from(Cell, Chunk)
    return connection.scalar(query.where(Cell.run_id == run.id)) or 0


def read_blob(database: "Store", run: RunRecord, cell: CellRecord, chunk: ChunkRef) -> bytes:
    """Each in a transaction of its own, so that a slow reader never holds up the log."""
    with database.reading() as connection:
        return checked_blob(connection, run, cell, chunk)[0]


def checked_blob(
    connection: Connection, run: RunRecord, cell: CellRecord, chunk: ChunkRef
) -> tuple[bytes, int]:
    """With its checksum."""
    from rollbook.db import codec

    row = connection.execute(_CHECKSUM, {"id": chunk.id}).first()
    if row is None:
        raise _damaged(run, chunk, "it is too large, or was deleted while being read")
    data = b""
    if row.kind == "blob":  # a SELECT would copy it twice
        with driver(connection).blobopen("chunks", "data", chunk.id, readonly=True) as blob:
            data = blob.read()
    if codec.checksum(data, cell.key, chunk.start, chunk.stop) != row.checksum:
        raise _damaged(run, chunk, "its checksum does not match")
    return data, row.checksum


def read_rounds(database: "Store", run: RunRecord, cell: CellRecord, chunk: ChunkRef) -> Rounds:
    return decoded(read_blob(database, run, cell, chunk), run, chunk)


def decoded(data: bytes, run: RunRecord, chunk: ChunkRef) -> Rounds:
    from rollbook.db import codec

    try:
        return codec.decode(data, chunk.start, chunk.stop, run.columns)
    except DamageError as error:
        raise _damaged(run, chunk, str(error)) from None


def tally_chunks(
    database: "Store", run: RunRecord, cell: CellRecord, chunks: Iterable[ChunkRef]
) -> Tallies:
    tallies: Tallies = {}
    for chunk in chunks:
        rounds = read_rounds(database, run, cell, chunk)
        tallies = add_tallies(tallies, tally_rounds(rounds, run.columns, run.settings.covariances))
    return tallies


def insert_chunk(
    connection: Connection, cell_id: int, span: range, data: bytes, checksum: int
) -> ChunkRef:
    """The caller sees to overlaps and tallies."""
    place = {"cell_id": cell_id, "start": span.start, "stop": span.stop}
    added = connection.execute(_INSERT, place | {"checksum": checksum, "data": data})
    return ChunkRef(added.lastrowid, cell_id, span.start, span.stop)


def drop_chunks(connection: Connection, chunks: Iterable[ChunkRef]) -> None:
    for chunk in chunks:
        connection.execute(delete(Chunk).where(Chunk.id == chunk.id))


def _damaged(run: RunRecord, chunk: ChunkRef, why: str) -> DamageError:
    fix = (
        "Restore the file from a backup, or import the rounds again."
        if run.settings.recorded
        else "Use 'rollbook verify --repair' to drop it, then 'rollbook resume' to play it again."
    )
    return DamageError(
        f"the chunk of rounds {chunk.start} to {chunk.stop - 1} of {run.name!r} is damaged: "
        f"{why}. {fix}"
    )


class ChunkWriter:
    """Adds chunks to one run. Its owner holds the run's lock, or one transaction throughout.

    After a transaction that fails, make a new one: this one has counted what was rolled back.
    """

    def __init__(self, run: RunRecord, done: dict[int, int], tallies: dict[int, Tallies]) -> None:
        self.run = run
        self.done = done
        self.tallies = tallies

    @classmethod
    def for_new_run(cls, run: RunRecord | None = None) -> "ChunkWriter":
        return cls(run or RunRecord("", "", None, 0, ()), {}, {})

    @classmethod
    def continuing(cls, database: "Store", run: RunRecord) -> "ChunkWriter":
        """Rebuilds the cache of any cell that has lost it. Call it outside a transaction."""
        with database.reading() as connection:
            cells = run_store.read_cells(connection, run)
            tallies = tally_store.read_tallies(connection, run, cells)
            lost = [cell for cell in cells if cell.id not in tallies]
            chunks = list_chunks(connection, run) if lost else {}
        for cell in lost:
            tallies[cell.id] = tally_chunks(database, run, cell, chunks.get(cell.id, ()))
            with database.writing() as connection:
                tally_store.replace_tallies(connection, cell.id, cell.done, tallies[cell.id])
        return cls(run, {cell.id: cell.done for cell in cells}, tallies)

    def add(self, connection: Connection, chunks: Sequence[PackedChunk]) -> None:
        before = {chunk.cell_id: self.tallies.get(chunk.cell_id, {}) for chunk in chunks}
        for chunk in chunks:
            cell = chunk.cell_id
            last_stop = connection.scalar(_LAST_STOP_BEFORE, {"cell": cell, "stop": chunk.stop})
            if last_stop is not None and last_stop > chunk.start:
                raise RollbookError(
                    f"rounds {chunk.start} to {chunk.stop - 1} are already stored, so another "
                    "process must be writing to this run. Stop it, then resume."
                )
            span = range(chunk.start, chunk.stop)
            insert_chunk(connection, cell, span, chunk.data, chunk.checksum)
            self.done[cell] = self.done.get(cell, 0) + chunk.stop - chunk.start
            self.tallies[cell] = add_tallies(self.tallies.get(cell, {}), chunk.tallies)
        cells = [(cell, self.done[cell], self.tallies[cell]) for cell in before]
        tally_store.save_tallies(connection, cells, before)
