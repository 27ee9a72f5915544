"""Sources whose values come with types: DataFrames, Parquet and JSON Lines."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from rollbook.errors import InputError, brief
from rollbook.files.about import About
from rollbook.files.decoding import as_utf8
from rollbook.files.sheet import Field, Place, Sheet, check_width, spelled_out, strings
from rollbook.files.spelling import cell_text

_TYPES = {bool: pa.bool_(), int: pa.int64(), float: pa.float64(), str: pa.large_string()}


def numbered_row(row: int) -> str:
    return f"row {row + 1}"


def read_frame(frame: Any) -> Sheet:
    """As pandas has it, NaN is a missing value. A named index is a column, and any other is not."""
    check_width(frame.shape[1])
    named = [name for name in frame.index.names if name is not None and name not in frame.columns]
    frame = frame.reset_index(named) if named else frame

    def place(row: int) -> str:
        return f"the row at position {row}"

    fields = []
    for name, series in frame.items():
        if series.dtype == object:
            values = series.where(series.notna(), None).tolist()
            plain = [value.item() if isinstance(value, np.generic) else value for value in values]
            fields.append(field_of_objects(str(name), plain, place))
            continue
        try:
            fields.append(_field_of_array(str(name), pa.array(series), place))
        except (pa.ArrowException, UnicodeError):
            raise _unfit(str(name), series.dtype) from None
    return Sheet(fields)


def read_parquet(source: Any) -> Sheet:
    import pyarrow.parquet as pq

    try:
        file = pq.ParquetFile(source, page_checksum_verification=True)
        check_width(file.metadata.num_columns)
        table = file.read()
        table.validate(full=True)
        metadata = (table.schema.metadata or {}).items()
        about = About.read({k.decode("latin-1"): v.decode("latin-1") for k, v in metadata})
        columns = list(zip(table.column_names, table.columns, strict=True))
    except (pa.ArrowException, OSError, UnicodeError) as error:
        raise InputError(f"it is not a sound Parquet file ({error}). Write it again.") from None
    kept = [(name, column) for name, column in columns if not name.startswith("__index_level_")]
    return Sheet(
        [_field_of_array(name, column, numbered_row) for name, column in kept], about=about
    )


def _unfit(name: str, kind: object) -> InputError:
    return InputError(f"the column {name} holds {kind}. Make it flags, numbers or text.")


def _field_of_array(name: str, array: Any, place: Place) -> Field:
    kind = array.type.value_type if pa.types.is_dictionary(array.type) else array.type
    if kind == pa.uint64():
        wanted = pa.int64()
    elif pa.types.is_integer(kind) or kind in (pa.bool_(), pa.null()):
        wanted = kind
    elif pa.types.is_floating(kind) or pa.types.is_decimal(kind):
        wanted = pa.float64()
    elif "string" in str(kind).partition("<")[0] or pa.types.is_temporal(kind):
        wanted = pa.large_string()
    else:
        raise _unfit(name, kind)
    try:
        array = array.cast(wanted)
    except pa.ArrowException:
        return field_of_objects(name, array.to_pylist(), place)
    array = array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array
    return Field.at(name, array, place, literal=True)


def field_of_objects(name: str, values: Sequence[Any], place: Place) -> Field:
    """Among numbers, a string such as "NaN" or ">50" is read as it would be in a CSV file."""
    kinds = set(map(type, values)) - {type(None)}
    try:
        if not kinds <= _TYPES.keys():
            row = next(r for r, v in enumerate(values) if v is not None and type(v) not in _TYPES)
            raise InputError(
                f"{place(row)}, column {name}: {brief(values[row])} is not a flag, a number or "
                "text. Give each value a column of its own."
            )
        if len(kinds) <= 1 or kinds == {int, float}:
            kind = pa.float64() if len(kinds) > 1 else _TYPES[kinds.pop()] if kinds else pa.null()
            try:
                return Field.at(name, pa.array(values, kind), place, literal=True)
            except (OverflowError, pa.ArrowInvalid):  # read as text, it is refused by its row
                return Field.at(name, spelled_out(values), place)
        texts = [value if isinstance(value, str) else cell_text(value) for value in values]
        return Field.at(name, strings(texts), place)
    except UnicodeError:
        raise InputError(f"the column {name} holds text that is not valid Unicode.") from None


def read_json_lines(blocks: Iterator[bytes]) -> Sheet:
    columns: dict[str, list[Any]] = {}
    lines: list[int] = []
    notes: list[str] = []
    for number, line in enumerate(_lines(blocks), start=1):
        if not line.strip():
            continue
        record = _record(as_utf8(line, notes), number)
        if record.keys() != columns.keys():
            check_width(len(record.keys() | columns.keys()))
            columns |= {name: [None] * len(lines) for name in record if name not in columns}
        for name, values in columns.items():
            values.append(record.get(name))
        lines.append(number)
    fields = [field_of_objects(n, v, lambda row: f"line {lines[row]}") for n, v in columns.items()]
    return Sheet(fields, notes=notes[:1])


def _lines(blocks: Iterator[bytes]) -> Iterator[bytes]:
    rest = b""
    for block in blocks:
        *whole, rest = (rest + block).splitlines(keepends=True) or [b""]
        yield from whole
    yield rest


def _record(line: bytes, number: int) -> dict[str, Any]:
    try:
        record = _DECODER.decode(line.decode())
    except (ValueError, RecursionError) as error:
        where = f", character {error.colno}" if isinstance(error, json.JSONDecodeError) else ""
        problem = getattr(error, "msg", error)
        raise InputError(
            f"line {number}{where}: this is not valid JSON ({problem}). Correct it."
        ) from None
    if not isinstance(record, dict):
        raise InputError(f"line {number} is not a JSON object. Give each round one, on its line.")
    return record


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    record = dict(pairs)
    if len(record) < len(pairs):
        raise ValueError("a key is given twice")
    return record


_DECODER = json.JSONDecoder(object_pairs_hook=_object)
