"""A chunk as it comes out of the file. Nothing in it is used before its checksum has matched."""

import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

from rollbook.db.records import RoundsNotKept, RunRecord
from rollbook.errors import DamageError
from rollbook.rounds.values import Excerpt, Rounds


def checksum(data: bytes, key: int, start: int, stop: int) -> int:
    """It covers the chunk's place too, so a blob under the wrong cell or range is noticed."""
    return zlib.crc32(data, zlib.crc32(b"%032x:%d:%d" % (key, start, stop)))


@dataclass(slots=True)
class StoredChunk:
    """It has a blob in `data`, or else a `digest` of the rounds that were not kept."""

    run: RunRecord
    key: int
    span: range
    checksum: int
    data: bytes
    digest: bytes

    def checked(self) -> Self:
        content = self.data or self.digest
        if checksum(content, self.key, self.span.start, self.span.stop) != self.checksum:
            raise self._damaged("its checksum does not match")
        return self

    def rounds(self) -> Rounds:
        from rollbook.db import codec

        if self.digest:
            raise RoundsNotKept(
                f"{self.run.name!r} keeps only summaries of rounds {self._numbers}. "
                "To store them: rollbook resume --keep rounds"
            )
        try:
            return codec.decode(self.data, self.span.start, self.span.stop, self.run.columns)
        except DamageError as error:
            raise self._damaged(str(error)) from None

    @property
    def _numbers(self) -> str:
        return f"{self.span.start} to {self.span.stop - 1}"

    def _damaged(self, why: str) -> DamageError:
        fix = (
            "Restore the file from a backup, or import the rounds again."
            if self.run.identity.recorded
            else "Use 'rollbook verify --repair' to drop it, "
            "then 'rollbook resume' to play it again."
        )
        return DamageError(
            f"the chunk of rounds {self._numbers} of {self.run.name!r} is damaged: {why}. {fix}"
        )


def excerpts(chunks: Sequence[StoredChunk]) -> Iterator[Excerpt]:
    """The rounds of each, checked. The small ones are decoded together."""
    from rollbook.db import codec

    blobs = [(chunk.checked().data, chunk.span) for chunk in chunks]
    small = codec.decode_small(blobs, chunks[0].run.columns) if len(chunks) > 1 else {}
    return (small.get(at) or Excerpt.of(chunk.rounds()) for at, chunk in enumerate(chunks))
