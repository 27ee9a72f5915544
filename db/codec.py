"""A chunk's blob: one Arrow IPC record batch inside one zstd frame, with a CRC-32 beside it.

Arrays go to and from Arrow as raw buffers, because pyarrow's converters import pandas, which would
double a worker's start-up.
"""

import zlib
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import zstandard
from numpy.typing import NDArray

from rollbook.errors import DamageError, RollbookError
from rollbook.limits import MAX_CHUNK_BYTES, MAX_CHUNK_ROUNDS
from rollbook.rounds.columns import ERROR, WARNING, Column
from rollbook.rounds.values import Rounds, Values, narrowed

# Random outcomes hold no long repeats. Hardly looking for any leaves zstd's entropy coder, which
# on craps is twice as fast as level 1, and smaller.
_TUNING = {"strategy": zstandard.STRATEGY_FAST, "window_log": 17, "hash_log": 6, "min_match": 7}
# Random floats shrink by 6%, at ten times the cost to write and to read. This turns the coder off.
_NO_ENTROPY_CODER = {"target_length": 64}
_WORTH_CODING = 0.9  # of its size
_SAMPLES, _SAMPLE_BYTES = 16, 1 << 13
_NUMBERS = {pa.from_numpy_dtype(np.dtype(k)): k for k in ("u1", "i1", "u2", "i2", "u4", "i4", "i8")}
_NUMBERS[pa.float64()] = "f8"


def checksum(data: bytes, key: int, start: int, stop: int) -> int:
    """It covers the chunk's place too, so a blob under the wrong cell or range is noticed."""
    return zlib.crc32(data, zlib.crc32(f"{key:032x}:{start}:{stop}".encode()))


def encode(rounds: Rounds, columns: Sequence[Column]) -> bytes:
    stored = [*columns, *(extra for extra in (ERROR, WARNING) if extra.name in rounds.values)]
    arrays = [to_arrow(_narrow(rounds[column]), column) for column in stored]
    batch = pa.RecordBatch.from_arrays(arrays, [column.name for column in stored])
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, batch.schema) as writer:
        writer.write_batch(batch)
    unpacked = sink.getvalue()
    if unpacked.size > MAX_CHUNK_BYTES or len(rounds) > MAX_CHUNK_ROUNDS:
        raise RollbookError(
            f"{len(rounds):,} rounds take {unpacked.size:,} bytes, over the limit for one chunk. "
            "Use a smaller batch, or store less."
        )
    return _compress(unpacked, **({} if _shrinks(unpacked) else _NO_ENTROPY_CODER))


def _compress(data: Any, **settings: int) -> bytes:
    tuning = zstandard.ZstdCompressionParameters(**_TUNING, **settings)
    return zstandard.ZstdCompressor(compression_params=tuning).compress(data)


def _shrinks(data: Any) -> bool:
    """Judged from evenly spaced samples. Little data is not worth judging."""
    step = data.size // _SAMPLES
    if step < 4 * _SAMPLE_BYTES:
        return True
    packed = sum(len(_compress(data.slice(n * step, _SAMPLE_BYTES))) for n in range(_SAMPLES))
    return packed < _WORTH_CODING * _SAMPLES * _SAMPLE_BYTES


def decode(data: bytes, start: int, stop: int, columns: Sequence[Column]) -> Rounds:
    """Trusts nothing in the blob, since a stranger can write a matching checksum."""
    try:
        if not 0 < zstandard.frame_content_size(data) <= MAX_CHUNK_BYTES:
            raise ValueError(f"it does not unpack to between 1 and {MAX_CHUNK_BYTES:,} bytes")
        batch = _read_batch(zstandard.ZstdDecompressor().decompress(data))
        if not 0 < batch.num_rows == stop - start <= MAX_CHUNK_ROUNDS:
            raise ValueError(f"it holds {batch.num_rows} rounds")
        expected = {column.name: column for column in (*columns, ERROR, WARNING)}
        if not {column.name for column in columns} <= set(batch.schema.names) <= set(expected):
            raise ValueError("its columns are not the run's")
        arrays = zip(batch.schema.names, batch.columns, strict=True)
        return Rounds(start, stop, {name: _from_arrow(a, expected[name]) for name, a in arrays})
    except (ValueError, OSError, StopIteration, pa.ArrowException, zstandard.ZstdError) as error:
        raise DamageError(f"it cannot be decoded: {error}") from None


def _read_batch(unpacked: bytes) -> Any:
    for message in pa.ipc.MessageReader.open_stream(unpacked):
        if message.type != "schema" and _is_compressed(message):
            raise ValueError("its Arrow buffers are compressed, which would hide their size")
    batch = pa.ipc.open_stream(unpacked).read_next_batch()
    if any(field.metadata for field in batch.schema):
        raise ValueError("it has columns of an extension type")
    if batch.num_rows <= MAX_CHUNK_ROUNDS:
        batch.validate(full=True)
    return batch


def _is_compressed(message: Any) -> bool:
    """pyarrow has no accessor for `RecordBatch.compression`, so this follows the flatbuffer."""
    header = message.metadata.to_pybytes()

    def number(at: int, size: int) -> int:
        return int.from_bytes(header[at : at + size], "little", signed=size == 4)

    def child(table: int, field: int) -> int:
        slots = table - number(table, 4)
        offset = number(slots + 4 + 2 * field, 2) if 4 + 2 * field < number(slots, 2) else 0
        return offset and table + offset + number(table + offset, 4)

    body = child(number(0, 4), 2)
    return bool(child(child(body, 1) if message.type == "dictionary" else body, 3))


def _narrow(values: Values) -> Values:
    return Values(narrowed(values.data), values.missing, values.labels)


def _bits(flags: NDArray[np.bool_]) -> Any:
    return pa.py_buffer(np.packbits(flags, bitorder="little"))


def _flags(buffer: Any, size: int) -> NDArray[np.bool_]:
    return np.unpackbits(np.frombuffer(buffer, np.uint8), count=size, bitorder="little").view(bool)


def to_arrow(values: Values, column: Column) -> Any:
    """As narrow as the values are; text as a dictionary."""
    data = np.ascontiguousarray(values.data)
    valid = None if values.missing is None else _bits(~values.missing)
    buffer = _bits(data) if column.kind == "bool" else pa.py_buffer(data)
    array = pa.Array.from_buffers(pa.from_numpy_dtype(data.dtype), len(data), [valid, buffer])
    if column.kind != "str":
        return array
    texts = [label.encode() for label in values.labels]
    offsets = np.cumsum([0, *map(len, texts)], dtype=np.int32)
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(b"".join(texts))]
    labels = pa.Array.from_buffers(pa.string(), len(texts), buffers)
    return pa.DictionaryArray.from_arrays(array, labels, safe=False)


def _from_arrow(array: Any, column: Column) -> Values:
    labels: tuple[str, ...] = ()
    if column.kind == "str":
        if not pa.types.is_dictionary(array.type) or array.type.value_type != pa.string():
            raise ValueError(f"{column.name} is not text")
        labels, array = tuple(array.dictionary.to_pylist()), array.indices
        if None in labels or len(set(labels)) < len(labels) or column.labels not in ((), labels):
            raise ValueError(f"{column.name} has the wrong labels")
    dtype = "?" if array.type == pa.bool_() else _NUMBERS.get(array.type, "O")
    if np.dtype(dtype).kind not in {"bool": "b", "float": "f"}.get(column.kind, "iu"):
        raise ValueError(f"{column.name} is not of kind {column.kind}")
    valid, buffer = array.buffers()
    data = _flags(buffer, len(array)) if dtype == "?" else np.frombuffer(buffer, dtype, len(array))
    if not array.null_count:
        return Values(data, None, labels)
    missing = ~_flags(valid, len(array))
    return Values(np.where(missing, data.dtype.type(0), data), missing, labels)
