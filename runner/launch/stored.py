"""A run as it was found in the file."""

from dataclasses import dataclass
from typing import Self

from rollbook.db.records import CellRecord, ChunkRef, LaunchRecord, RunRecord
from rollbook.db.store import Reader, Store
from rollbook.rounds.digest import chunk_digest
from rollbook.rounds.tally import Tallies


@dataclass(frozen=True)
class Stored:
    run: RunRecord
    cells: list[CellRecord]
    chunks: dict[int, list[ChunkRef]]  # by cell id, as are the tallies
    tallies: dict[int, Tallies]
    launches: list[LaunchRecord]

    @classmethod
    def read(cls, db: Reader, run: RunRecord) -> Self:
        cells = db.cells(run)
        return cls(run, cells, db.chunks(run), db.tallies(run, cells), db.launches(run))

    def unkept(self) -> list[tuple[CellRecord, ChunkRef]]:
        """The chunks of which only summaries were kept."""
        pairs = ((cell, chunk) for cell in self.cells for chunk in self.chunks.get(cell.id, ()))
        return [(cell, chunk) for cell, chunk in pairs if not chunk.has_rounds]


def digest_of(store: Store, run: RunRecord, cell: CellRecord, chunk: ChunkRef) -> bytes:
    """Of a chunk that kept no rounds, though another process may since have filled them in."""
    stored = next(store.chunks(run, [(cell, chunk)])).checked()
    return stored.digest or chunk_digest(stored.rounds(), run.columns)
