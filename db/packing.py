"""From rounds to what is committed: a blob, its checksum, a digest and tallies."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

from rollbook.db.records import CellRecord, Identity, RunRecord
from rollbook.db.stored_chunk import checksum
from rollbook.rounds.coding import PLAIN, Loops, code_outcomes
from rollbook.rounds.columns import ERROR, Column
from rollbook.rounds.digest import chunk_digest
from rollbook.rounds.tally import Tallies, add_tallies, tally_rounds
from rollbook.rounds.values import Rounds
from rollbook.rounds.widening import widen_rounds

# A cell's id, its rounds, the checksum, the blob, and a digest that is kept if there is no blob.
ChunkRow = tuple[int, range, int, bytes, bytes]


@dataclass(frozen=True)
class PackedChunk:
    """Ready to commit."""

    cell_id: int
    start: int
    stop: int
    data: bytes  # empty when only summaries are kept
    checksum: int  # of the data, or without any, of the digest
    tallies: Tallies
    digest: bytes  # of the rounds, if there is no data
    columns: tuple[Column, ...]  # those that it was coded and tallied with

    @property
    def span(self) -> range:
        return range(self.start, self.stop)

    @property
    def rows(self) -> list[ChunkRow]:
        return [(self.cell_id, self.span, self.checksum, self.data, self.digest)]

    @classmethod
    def of(
        cls,
        rounds: Rounds,
        cell_id: int,
        key: int,
        columns: Sequence[Column],
        identity: Identity,
        keep: str = "rounds",
        loops: Loops = PLAIN,
    ) -> Self:
        from rollbook.db import codec

        rounds = widen_rounds(rounds, columns)
        coding, data, digest = code_outcomes(rounds, columns, loops), b"", b""
        if keep == "summaries":
            digest = chunk_digest(rounds, columns)
        else:
            held = _without_empty(rounds, columns) if identity.paired_by else (rounds, columns)
            data = codec.encode(*held, coding)
        crc = checksum(data or digest, key, rounds.start, rounds.stop)
        tallies = tally_rounds(rounds, columns, identity.covariances, identity.units, coding)
        return cls(cell_id, rounds.start, rounds.stop, data, crc, tallies, digest, tuple(columns))

    @classmethod
    def kept(cls, rounds: Rounds, cell: CellRecord, run: RunRecord) -> Self:
        """With its rounds, even in a run that keeps only summaries."""
        return cls.of(rounds, cell.id, cell.key, run.columns, run.identity)


def _without_empty(rounds: Rounds, columns: Sequence[Column]) -> tuple[Rounds, list[Column]]:
    """A method's blob names no other method's columns, so those can change or go."""
    held = [column for column in columns if rounds[column].present]
    if not held:  # a blob needs some column
        rounds = Rounds(rounds.start, rounds.stop, rounds.values | {ERROR.name: rounds[ERROR]})
    return rounds, held


def tally_for(rounds: Rounds, columns: Sequence[Column], identity: Identity) -> Tallies:
    """The tallies that a run keeps of these rounds."""
    rounds = widen_rounds(rounds, columns)
    coding = code_outcomes(rounds, columns)
    return tally_rounds(rounds, columns, identity.covariances, identity.units, coding)


class Stretch(NamedTuple):
    """Neighbouring chunks of a cell. The worker adds their tallies, to spare the one writer."""

    cell_id: int
    span: range
    tallies: Tallies
    columns: tuple[Column, ...]
    rows: list[ChunkRow]


def pooled(chunks: Sequence[PackedChunk]) -> tuple[Stretch, ...]:
    groups: list[list[PackedChunk]] = []
    by_end: dict[object, list[PackedChunk]] = {}
    for chunk in chunks:
        own = by_end.pop((chunk.cell_id, chunk.columns, chunk.start), [])
        if not own:
            groups.append(own)
        own.append(chunk)
        by_end[chunk.cell_id, chunk.columns, chunk.stop] = own
    return tuple(
        Stretch(
            own[0].cell_id,
            range(own[0].start, own[-1].stop),
            add_tallies(*(chunk.tallies for chunk in own)) if own[1:] else own[0].tallies,
            own[0].columns,
            [row for chunk in own for row in chunk.rows],
        )
        for own in groups
    )
