"""The column form of a blob: one Arrow IPC record batch inside one zstd frame.

Arrays go to and from Arrow as raw buffers, because pyarrow's converters import pandas, which would
double a worker's start-up.
"""

import functools
import threading
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import zstandard
from numpy.typing import NDArray

from rollbook.errors import RollbookError
from rollbook.limits import MAX_CHUNK_BYTES, MAX_CHUNK_ROUNDS
from rollbook.rounds.columns import ERROR, WARNING, Column
from rollbook.rounds.values import MAX_ARRAY, Rounds, Values, as_kind, narrowed, narrowest

# Random outcomes hold no long repeats. Hardly looking for any leaves zstd's entropy coder, which
# on craps is twice as fast as level 1, and smaller.
_TUNING = {"strategy": zstandard.STRATEGY_FAST, "window_log": 17, "hash_log": 6, "min_match": 7}
# Random floats shrink by 6%, at ten times the cost to write and to read. This turns the coder off.
_NO_ENTROPY_CODER = {"target_length": 64}
_WORTH_CODING = 0.9  # of its size
_SAMPLES, _SAMPLE_BYTES = 16, 1 << 13
_NUMBERS = {pa.from_numpy_dtype(np.dtype(k)): k for k in ("u1", "i1", "u2", "i2", "u4", "i4", "i8")}
_NUMBERS[pa.float64()] = "f8"
_TYPES = {np.dtype(k): pa.from_numpy_dtype(np.dtype(k)) for k in "?bBhHiIqQefd"}
_IPC = pa.ipc.IpcWriteOptions()  # without them, each blob would look in the environment
SMALL_FRAME = 1 << 15  # bytes, unpacked

Bytes = Callable[[Any], NDArray[np.uint8]]  # of an Arrow buffer: a row for each of some blobs


class _Zstd(threading.local):
    """Making these takes longer than a small blob does. They keep their memory."""

    def __init__(self) -> None:
        self.unpacker = zstandard.ZstdDecompressor()
        self.packer = functools.cache(self._packer)

    def _packer(self, **settings: int) -> Any:
        tuning = zstandard.ZstdCompressionParameters(**_TUNING, **settings)
        return zstandard.ZstdCompressor(compression_params=tuning)


_ZSTD = _Zstd()


def encode_columns(rounds: Rounds, columns: Sequence[Column]) -> bytes:
    values = [rounds[column] for column in columns]
    arrays = [to_arrow(_narrow(v), column) for v, column in zip(values, columns, strict=True)]
    batch = pa.RecordBatch.from_arrays(arrays, [column.name for column in columns])
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, batch.schema, options=_IPC) as writer:
        writer.write_batch(batch)
    unpacked = sink.getvalue()
    in_arrays = sum(v.data.nbytes for v in values if v.offsets is not None)
    check_size(len(rounds), max(unpacked.size, in_arrays))
    return compress(unpacked, **({} if _shrinks(unpacked) else _NO_ENTROPY_CODER))


def check_size(rounds: int, size: int) -> None:
    if size > MAX_CHUNK_BYTES or rounds > MAX_CHUNK_ROUNDS:
        raise RollbookError(
            f"{rounds:,} rounds take {size:,} bytes, over the limit for one chunk. "
            "Use a smaller batch, or store less."
        )


def compress(data: Any, **settings: int) -> bytes:
    return bytes(_ZSTD.packer(**settings).compress(data))


def decompress(frame: Any) -> bytes:
    if not 0 < zstandard.frame_content_size(frame) <= MAX_CHUNK_BYTES:
        raise ValueError(f"it does not unpack to between 1 and {MAX_CHUNK_BYTES:,} bytes")
    return _ZSTD.unpacker.decompress(frame)


def _shrinks(data: Any) -> bool:
    """Judged from evenly spaced samples. Little data is not worth judging."""
    step = data.size // _SAMPLES
    if step < 4 * _SAMPLE_BYTES:
        return True
    packed = sum(len(compress(data.slice(n * step, _SAMPLE_BYTES))) for n in range(_SAMPLES))
    return packed < _WORTH_CODING * _SAMPLES * _SAMPLE_BYTES


def decode_columns(frame: Any, columns: Sequence[Column]) -> Rounds:
    """Its rows, numbered from 0. They may lack columns that the run gained later."""
    return _rows_of(_read_batch(decompress(frame)), columns, 1, _own_bytes)


def decode_alike(frames: Sequence[Any], columns: Sequence[Column]) -> list[tuple[Rounds, range]]:
    """For each frame, a table and its rows there. Frames that differ only in their values share
    one, for which Arrow reads and checks the first, and NumPy takes the same bytes from the rest.
    """
    families: dict[int, dict[int, dict[bytes, _Family]]] = {}  # by size, head's size and head
    places = []
    for unpacked in map(decompress, frames):
        known = families.setdefault(len(unpacked), {})
        for size, by_head in known.items():
            if family := by_head.get(unpacked[:size]):
                break
        else:
            family = _Family(unpacked, columns)
            if family.head:
                known.setdefault(len(family.head), {})[family.head] = family
        places.append((family, len(family.members) * family.rows))
        family.members.append(unpacked)
    return [(family.table, range(at, at + family.rows)) for family, at in places]


class _Family:
    """Unpacked frames of one size that begin alike, up to where the first one's values do."""

    def __init__(self, first: bytes, columns: Sequence[Column]) -> None:
        self.members: list[bytes] = []
        self._batch, self._columns = _read_batch(first), columns
        self.rows, self._address = self._batch.num_rows, pa.py_buffer(first).address
        arrays = self._batch.columns
        starts = [b.address - self._address for array in arrays for b in array.buffers() if b]
        is_flat = not any(pa.types.is_nested(array.type) for array in arrays)
        is_in_place = starts and min(starts) > 0 and max(starts) < len(first)
        self.head = first[: min(starts)] if is_flat and is_in_place else b""  # or it stays alone

    @functools.cached_property
    def table(self) -> Rounds:
        if len(self.members) == 1:
            return _rows_of(self._batch, self._columns, 1, _own_bytes)
        stack = np.frombuffer(b"".join(self.members), np.uint8).reshape(len(self.members), -1)
        return _rows_of(
            self._batch, self._columns, len(stack), lambda b: stack[:, b.address - self._address :]
        )


def _own_bytes(buffer: Any) -> NDArray[np.uint8]:
    return np.frombuffer(buffer, np.uint8)[None]


def _rows_of(batch: Any, columns: Sequence[Column], blobs: int, bytes_of: Bytes) -> Rounds:
    if not 0 < batch.num_rows <= MAX_CHUNK_ROUNDS:
        raise ValueError(f"it holds {batch.num_rows} rounds")
    expected, names = {c.name: c for c in (*columns, ERROR, WARNING)}, batch.schema.names
    if not 0 < len(names) == len(expected.keys() & names):
        raise ValueError("its columns are not the run's")
    arrays = dict(zip(names, batch.columns, strict=True))
    in_arrays = sum(len(a.values) for a in arrays.values() if pa.types.is_list(a.type))
    if 8 * in_arrays > MAX_CHUNK_BYTES:
        raise ValueError("its arrays are too long")
    values = {name: _from_arrow(array, expected[name], bytes_of) for name, array in arrays.items()}
    return Rounds(0, blobs * batch.num_rows, values)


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
    narrow = narrowed if values.offsets is None else narrowest
    data = narrow(values.data)
    return (
        values
        if data is values.data
        else Values(data, values.missing, values.labels, values.offsets)
    )


def _bits(flags: NDArray[np.bool_]) -> Any:
    return pa.py_buffer(np.packbits(flags, bitorder="little"))


def _items(rows: NDArray[np.uint8], dtype: str, size: int) -> NDArray[Any]:
    """The first so many of each row, end to end."""
    if dtype == "?":
        return np.unpackbits(rows, axis=1, count=size, bitorder="little").view(bool).ravel()
    return rows[:, : size * int(dtype[1])].ravel().view(dtype)


def to_arrow(values: Values, column: Column) -> Any:
    """As narrow as the values are; text as a dictionary, and arrays as lists."""
    data = np.ascontiguousarray(values.data)
    valid = None if values.missing is None else _bits(~values.missing)
    if values.offsets is not None:
        items = to_arrow(Values(data), Column("", "float"))
        buffers = [valid, pa.py_buffer(values.offsets.astype(np.int32))]
        return pa.Array.from_buffers(pa.list_(items.type), len(values), buffers, children=[items])
    buffer = _bits(data) if column.kind == "bool" else pa.py_buffer(data)
    array = pa.Array.from_buffers(_TYPES[data.dtype], len(data), [valid, buffer])
    if column.kind != "str":
        return array
    texts = [label.encode() for label in values.labels]
    offsets = np.cumsum([0, *map(len, texts)], dtype=np.int32)
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(b"".join(texts))]
    labels = pa.Array.from_buffers(pa.string(), len(texts), buffers)
    return pa.DictionaryArray.from_arrays(array, labels, safe=False)


def _from_arrow(array: Any, column: Column, bytes_of: Bytes = _own_bytes) -> Values:
    if column.kind == "array":
        return _from_lists(array, column)
    labels: tuple[str, ...] = ()
    if column.kind == "str":
        if not pa.types.is_dictionary(array.type) or array.type.value_type != pa.string():
            raise ValueError(f"{column.name} is not text")
        labels, array = tuple(array.dictionary.to_pylist()), array.indices
        if None in labels or len(set(labels)) < len(labels) or column.labels not in ((), labels):
            raise ValueError(f"{column.name} has the wrong labels")
    dtype = "?" if array.type == pa.bool_() else _NUMBERS.get(array.type, "O")
    if np.dtype(dtype).kind not in {"bool": "b", "float": "fiu"}.get(column.kind, "iu"):
        raise ValueError(f"{column.name} is not of kind {column.kind}")
    valid, buffer = array.buffers()
    data, missing = _items(bytes_of(buffer), dtype, len(array)), None
    if array.null_count:
        missing = ~_items(bytes_of(valid), "?", len(array))
        data = np.where(missing, data.dtype.type(0), data)
    if column.kind == "str" and bytes_of is not _own_bytes:  # Arrow has checked only the first
        codes = data if missing is None else data[~missing]
        if len(codes) and not 0 <= codes.min() <= codes.max() < len(labels):
            raise ValueError(f"{column.name} has a code without a label")
    return as_kind(Values(data, missing, labels), column)


def _from_lists(array: Any, column: Column) -> Values:
    if not pa.types.is_list(array.type):
        raise ValueError(f"{column.name} is not of kind array")
    items = _from_arrow(array.values, Column(column.name, "float"))
    valid, buffer = array.buffers()[:2]
    offsets = np.frombuffer(buffer, np.int32, len(array) + 1).astype(np.int64)
    missing = ~_items(_own_bytes(valid), "?", len(array)) if array.null_count else None
    lengths = np.diff(offsets)
    if (
        items.missing is not None
        or (offsets[0], offsets[-1]) != (0, len(items))
        or lengths.max() > MAX_ARRAY
        or (missing is not None and lengths[missing].any())
    ):
        raise ValueError(f"the arrays of {column.name} are not valid")
    return Values(items.data, missing, offsets=offsets)
