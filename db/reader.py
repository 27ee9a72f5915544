"""What can be asked of the file within one transaction."""

from collections.abc import Callable, Iterator, Sequence
from itertools import starmap

from sqlalchemy import Connection, func, select

from rollbook.db import first_rounds, first_tally_store, listing, rows, tally_store
from rollbook.db.connections import driver
from rollbook.db.first_rounds import Coverage, Tallied
from rollbook.db.models import Chunk, Launch, Run, RunTag
from rollbook.db.records import (
    CellRecord,
    ChunkRef,
    LaunchRecord,
    RunChanged,
    RunFilter,
    RunRecord,
    RunSummary,
    check_run_name,
)
from rollbook.db.stored_chunk import StoredChunk
from rollbook.errors import DamageError, InputError, NoSuchRun, RollbookError, brief, suggest
from rollbook.limits import MAX_CHUNK_BYTES
from rollbook.rounds.shelf import Shelf

SMALL_BLOB = 1 << 14  # bytes. A statement would copy a larger one twice
_BLOBS = f"""
    SELECT id, checksum,
        typeof(data) = 'blob' AND length(data) BETWEEN 1 AND {2 * MAX_CHUNK_BYTES},
        CASE WHEN typeof(data) = 'blob' AND length(data) <= {SMALL_BLOB} THEN data END,
        (SELECT substr(digest, 1, 64) FROM chunk_digests WHERE chunk_id = id)
    FROM chunks WHERE id IN """
_CELLS = """
    SELECT params, key, target, share, id,
        (SELECT coalesce(sum(stop - start), 0) FROM chunks WHERE cell_id = cells.id), asked, verdict
    FROM cells WHERE run_id = ? ORDER BY id"""
_CHUNKS = """
    SELECT chunks.id, cell_id, start, stop, chunk_id IS NULL
    FROM cells JOIN chunks ON cell_id = cells.id LEFT JOIN chunk_digests ON chunk_id = chunks.id
    WHERE run_id = ? ORDER BY cells.id, start"""


class Reader:
    """The file at one moment."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def runs(self, wanted: RunFilter | None = None) -> list[RunSummary]:
        """Oldest first, unless the filter sorts them."""
        return self.summaries(self.run_ids(wanted))

    def run_ids(self, wanted: RunFilter | None = None) -> list[int]:
        return listing.matching(self._connection, wanted or RunFilter())

    def summaries(self, run_ids: Sequence[int]) -> list[RunSummary]:
        return listing.summaries(self._connection, run_ids)

    def run_named(self, name: str) -> RunRecord | None:
        row = self._connection.execute(select(Run).where(Run.name == name)).first()
        return None if row is None else rows.run_record(row)

    def run(self, run: str | int | None) -> RunRecord:
        """By name, else by id. None is the latest."""
        if isinstance(run, str):
            check_run_name(run)
            if named := self.run_named(run):
                return named
        query = select(Run).order_by(Run.id.desc()).limit(1)
        if run is not None:
            is_id = str(run).isdecimal() and len(str(run)) < 18
            query = query.where(Run.id == (int(run) if is_id else -1))
        if row := self._connection.execute(query).first():
            return rows.run_record(row)
        names = list(map(str, self._connection.scalars(select(Run.name).order_by(Run.id.desc()))))
        if not names and run is None:
            raise InputError("the database holds no runs. Start one with 'rollbook run'.")
        raise NoSuchRun(f"there is no run {brief(run)}. {suggest(str(run), names)}")

    def tags(self, run: RunRecord) -> list[str]:
        query = select(RunTag.tag).where(RunTag.run_id == run.id).order_by(RunTag.tag)
        return list(map(str, self._connection.scalars(query)))

    def note(self, run: RunRecord) -> str:
        return str(self._connection.scalar(select(Run.note).where(Run.id == run.id)) or "")

    def cells(self, run: RunRecord) -> list[CellRecord]:
        cursor = driver(self._connection).execute(_CELLS, (run.id,))
        pages = iter(lambda: cursor.fetchmany(500), [])
        found = [cell for page in pages for cell in rows.cell_records(run, page)]
        if not found:
            raise self._lost(run, "its cells")
        return found

    def launches(self, run: RunRecord) -> list[LaunchRecord]:
        """Oldest first."""
        query = select(Launch).where(Launch.run_id == run.id).order_by(Launch.id)
        found = self._connection.execute(query).all()
        if not found:
            raise self._lost(run, "the record of its code")
        return rows.launch_records(run, found)

    def last_launch(self, run: RunRecord) -> LaunchRecord:
        return self.launches(run)[-1]

    def count_fingerprints(self, run: RunRecord) -> int:
        query = select(func.count(Launch.fingerprint.distinct())).where(Launch.run_id == run.id)
        return self._connection.scalar(query) or 0

    def chunks(self, run: RunRecord) -> dict[int, list[ChunkRef]]:
        """By cell id, in round order. A cell with none is left out."""
        chunks: dict[int, list[ChunkRef]] = {}
        for chunk in starmap(ChunkRef, driver(self._connection).execute(_CHUNKS, (run.id,))):
            if not type(chunk.cell_id) is type(chunk.start) is type(chunk.stop) is int:
                raise DamageError(
                    f"the index of {run.name!r} is damaged. Restore it from a backup."
                )
            chunks.setdefault(chunk.cell_id, []).append(chunk)
        return chunks

    def last_chunk_id(self) -> int:
        """Chunks that are stored after this moment get higher ids."""
        return self._connection.scalar(select(func.max(Chunk.id))) or 0

    def chunk(self, run: RunRecord, cell: CellRecord, chunk: ChunkRef) -> StoredChunk:
        return next(self.stored_chunks(run, [(cell, chunk)]))

    def stored_chunks(
        self, run: RunRecord, wanted: Sequence[tuple[CellRecord, ChunkRef]]
    ) -> Iterator[StoredChunk]:
        """Of up to 900. A large blob is read only when its turn comes."""
        opened, ids = driver(self._connection), [chunk.id for _, chunk in wanted]
        found = {row[0]: row for row in opened.execute(f"{_BLOBS}(?{',?' * (len(ids) - 1)})", ids)}
        for cell, chunk in wanted:
            if chunk.id not in found:
                raise RunChanged(
                    f"rounds of {run.name!r} were deleted while being read. Try again."
                )
            _, checksum, has_blob, data, digest = found[chunk.id]
            if has_blob and not data:
                with opened.blobopen("chunks", "data", chunk.id, readonly=True) as blob:
                    data = blob.read()
            digest = digest if not data and isinstance(digest, bytes) else b""
            yield StoredChunk(run, cell.key, chunk.span, checksum, data or b"", digest)

    def tallies(self, run: RunRecord, cells: Sequence[CellRecord]) -> Shelf:
        """By cell id, for the cells whose tallies are whole and cover just their stored rounds."""
        return self.tallies_later(run, cells)()

    def tallies_later(self, run: RunRecord, cells: Sequence[CellRecord]) -> Callable[[], Shelf]:
        """Call the result after the transaction: with many cells, it would keep a run waiting."""
        return tally_store.fetch_tallies(self._connection, run, cells)

    def is_spotless(self, run: RunRecord, cells: Sequence[CellRecord]) -> bool:
        return tally_store.is_spotless(self._connection, run, cells)

    def first_tallies(self, run: RunRecord) -> dict[int, Tallied]:
        return first_tally_store.fetch(self._connection, run)

    def gaps(self, run: RunRecord, cells: Sequence[CellRecord]) -> dict[int, Coverage | None]:
        """By cell id, for the cells in which rounds wait beyond a gap."""
        unfinished = [cell for cell in cells if 0 < cell.done < cell.target]
        if run.identity.recorded or not unfinished:
            return {}
        starts = first_rounds.beginnings(run.identity)
        chunks, cached, found = self.chunks(run), self.first_tallies(run), {}
        for cell in unfinished:
            first = first_rounds.unbroken(chunks[cell.id], starts)
            if len(first) < len(chunks[cell.id]):
                found[cell.id] = first_rounds.coverage(first, cached.get(cell.id))
        return found

    def structure_problems(self, *, with_chunks: bool) -> list[str]:
        """What SQLite's own checks find. With the chunks, they read the whole file."""
        opened = driver(self._connection)
        tables = [table for table in Run.metadata.tables if table != Chunk.__tablename__]
        found = [
            f"SQLite reports: {' '.join(str(line).split())}"
            for part in (["5"] if with_chunks else tables)
            for (line,) in opened.execute(f"PRAGMA main.integrity_check({part})")
            if line != "ok"
        ]
        orphan = opened.execute("PRAGMA main.foreign_key_check").fetchone() if with_chunks else ()
        return found + ([f"a row of {orphan[0]} belongs to nothing"] if orphan else [])

    def _lost(self, run: RunRecord, what: str) -> RollbookError:
        if self._connection.scalar(select(Run.id).where(Run.id == run.id)) is None:
            return RunChanged(f"{run.name!r} has just been deleted.")
        return DamageError(f"{run.name!r} has lost {what}. Restore it from a backup.")
