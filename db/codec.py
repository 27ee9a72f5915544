"""A chunk's blob, in column form or coded, with a CRC-32 beside it. docs/chunks.md has the layout.

A coded blob lists its outcomes in column form, the commonest first, and then has a byte a round.
"""

import struct
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import zstandard
from numpy.typing import NDArray

from rollbook.db.codec_columns import (
    SMALL_FRAME,
    check_size,
    compress,
    decode_alike,
    decode_columns,
    decompress,
    encode_columns,
)
from rollbook.db.codec_columns import to_arrow as to_arrow
from rollbook.errors import DamageError
from rollbook.limits import MAX_CHUNK_ROUNDS, MAX_DISTINCT
from rollbook.rounds.coding import ESCAPE, MAX_CODED_COLUMNS, Coding, code_outcomes
from rollbook.rounds.columns import ERROR, WARNING, Column
from rollbook.rounds.values import Excerpt, Rounds, Values, WideningError

_CODED = b"CODE"  # which no zstd frame begins with
_HEAD = struct.Struct("<4sII")  # then the sizes of the first two frames
_FAULTS = (
    ValueError,
    OSError,
    StopIteration,
    struct.error,
    WideningError,
    pa.ArrowException,
    zstandard.ZstdError,
)
_FEW_ROUNDS = 1 << 12


def encode(rounds: Rounds, columns: Sequence[Column], coding: Coding | None = None) -> bytes:
    """`coding` is that of these rounds and columns, if they have one."""
    stored = [*columns, *(extra for extra in (ERROR, WARNING) if extra.name in rounds.values)]
    if coding and len(stored) > len(columns):
        coding = code_outcomes(rounds, stored, coding.loops)
    is_own_code = len(stored) == 1 and rounds[stored[0]].data.itemsize == 1
    if is_own_code or not (coding and coding.repeats):
        return encode_columns(rounds, stored)
    check_size(len(rounds), len(rounds))
    rows, codes, rare = coding.ranked()
    outcomes = Rounds(0, len(rows), {column.name: rounds[column][rows] for column in stored})
    frames = [encode_columns(outcomes, stored), compress(codes)]
    if len(rare):  # zstd does better when bytes of a kind are together
        frames.append(compress(np.concatenate([rare >> 8, rare & 255]).astype(np.uint8)))
    return b"".join([_HEAD.pack(_CODED, *map(len, frames[:2])), *frames])


def decode(data: bytes, start: int, stop: int, columns: Sequence[Column]) -> Rounds:
    """Trusts nothing in the blob, since a stranger can write a matching checksum.

    `columns` are the run's, which may have widened since the blob was written.
    """
    try:
        rounds = (_decode_coded if data.startswith(_CODED) else decode_columns)(data, columns)
        if len(rounds) != stop - start:
            raise ValueError(f"it holds {len(rounds)} rounds")
        return rounds.moved_to(start)
    except _FAULTS as error:
        raise DamageError(f"it cannot be decoded: {error}") from None


def decode_small(
    chunks: Sequence[tuple[bytes, range]], columns: Sequence[Column]
) -> dict[int, Excerpt]:
    """Those that are small, by their places, at a fraction of the cost of `decode` for each.

    If any is at fault there are none, and `decode` will tell which.
    """
    try:
        frames = {}
        for at, (data, span) in enumerate(chunks):
            frame = _frames(data)[0] if data.startswith(_CODED) else data
            if (
                data
                and len(span) <= _FEW_ROUNDS
                and zstandard.frame_content_size(frame) <= SMALL_FRAME
            ):
                frames[at] = frame
        found = {}
        rows: Any
        for at, (table, rows) in zip(
            frames, decode_alike([*frames.values()], columns), strict=True
        ):
            data, span = chunks[at]
            if data.startswith(_CODED):
                codes, escaped, rare = _codes(data, table, len(rows))
                first, rows = rows.start, codes.astype(np.intp)
                rows[escaped] = rare
                rows += first
            if len(rows) != len(span):
                return {}
            found[at] = Excerpt(table, rows, span.start)
    except _FAULTS:
        return {}
    return found


def _frames(coded: bytes) -> tuple[memoryview, memoryview, memoryview]:
    _, first, second = _HEAD.unpack_from(coded)
    body = memoryview(coded)[_HEAD.size :]
    return body[:first], body[first : first + second], body[first + second :]


def _codes(data: bytes, outcomes: Rounds, listed: int) -> tuple[NDArray[Any], ...]:
    """A byte for each round, then the rounds whose code it cannot hold, and their codes."""
    if (
        listed > MAX_DISTINCT
        or len(outcomes.values) > MAX_CODED_COLUMNS
        or any(values.offsets is not None for values in outcomes.values.values())
    ):
        raise ValueError("its list of outcomes is too large")
    _, frame, rest = _frames(data)
    codes = np.frombuffer(decompress(frame), np.uint8)
    if len(codes) > MAX_CHUNK_ROUNDS:
        raise ValueError(f"it holds {len(codes)} rounds")
    if (highest := int(codes.max())) < min(ESCAPE, listed) and not rest:
        return codes, codes[:0], codes[:0]
    escaped = np.flatnonzero(codes == ESCAPE)
    high, low = np.frombuffer(decompress(rest) if rest else b"", np.uint8).reshape(2, len(escaped))
    rare = high.astype(np.uint16) << 8 | low
    if max(highest, rare.max(initial=0)) >= listed:
        raise ValueError("a code is not in its list of outcomes")
    return codes, escaped, rare


def _decode_coded(data: bytes, columns: Sequence[Column]) -> Rounds:
    outcomes = decode_columns(_frames(data)[0], columns)
    codes, escaped, rare = _codes(data, outcomes, len(outcomes))

    def spread(table: NDArray[Any]) -> NDArray[Any]:
        array = _take(table, codes)  # twice as fast by bytes as by wider codes
        array[escaped] = table[rare]
        return array

    values = {
        name: Values(spread(v.data), None if v.missing is None else spread(v.missing), v.labels)
        for name, v in outcomes.values.items()
    }
    return Rounds(0, len(codes), values)


def _take(table: NDArray[Any], places: NDArray[Any]) -> NDArray[Any]:
    """Three times as fast as NumPy's, which would first widen the places to 64 bits."""
    whole = Column("", "int")
    items = to_arrow(Values(table.view(f"u{table.itemsize}")), whole)
    taken = items.take(to_arrow(Values(places), whole))
    return np.frombuffer(taken.buffers()[1], table.dtype, len(places))
