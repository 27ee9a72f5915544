"""A chunk's blob, in column form or coded, with a CRC-32 beside it. docs/chunks.md has the layout.

A coded blob lists its outcomes in column form, the commonest first, and then has a byte a round.
"""

import struct
import zlib
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import zstandard
from numpy.typing import NDArray

from rollbook.db.codec_columns import (
    check_size,
    compress,
    decode_columns,
    decompress,
    encode_columns,
)
from rollbook.db.codec_columns import to_arrow as to_arrow
from rollbook.errors import DamageError
from rollbook.limits import MAX_CHUNK_ROUNDS, MAX_DISTINCT
from rollbook.rounds.coding import ESCAPE, MAX_CODED_COLUMNS, Coding, code_outcomes
from rollbook.rounds.columns import ERROR, WARNING, Column
from rollbook.rounds.values import Rounds, Values, WideningError

_CODED = b"CODE"  # which no zstd frame begins with
_HEAD = struct.Struct("<4sII")  # then the sizes of the first two frames
_FAULTS = (ValueError, OSError, StopIteration, struct.error, WideningError)


def checksum(data: bytes, key: int, start: int, stop: int) -> int:
    """It covers the chunk's place too, so a blob under the wrong cell or range is noticed."""
    return zlib.crc32(data, zlib.crc32(f"{key:032x}:{start}:{stop}".encode()))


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
    except (*_FAULTS, pa.ArrowException, zstandard.ZstdError) as error:
        raise DamageError(f"it cannot be decoded: {error}") from None


def _decode_coded(data: bytes, columns: Sequence[Column]) -> Rounds:
    _, first, second = _HEAD.unpack_from(data)
    body = memoryview(data)[_HEAD.size :]
    outcomes = decode_columns(body[:first], columns)
    if (
        len(outcomes) > MAX_DISTINCT
        or len(outcomes.values) > MAX_CODED_COLUMNS
        or any(values.offsets is not None for values in outcomes.values.values())
    ):
        raise ValueError("its list of outcomes is too large")
    codes = np.frombuffer(decompress(body[first : first + second]), np.uint8)
    if len(codes) > MAX_CHUNK_ROUNDS:
        raise ValueError(f"it holds {len(codes)} rounds")
    escaped, rest = np.flatnonzero(codes == ESCAPE), body[first + second :]
    high, low = np.frombuffer(decompress(rest) if rest else b"", np.uint8).reshape(2, len(escaped))
    rare = high.astype(np.uint16) << 8 | low
    if max(codes.max(), rare.max(initial=0)) >= len(outcomes):
        raise ValueError("a code is not in its list of outcomes")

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
