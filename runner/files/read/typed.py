"""Sources whose values come with types: DataFrames, Parquet and JSON Lines."""

import contextlib
import json
import re
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from rollbook.errors import InputError, brief, suggest
from rollbook.files.about import About
from rollbook.files.read.csv_parser import LINE_END
from rollbook.files.read.grid import row_names
from rollbook.files.read.sheet import ARRAYS, TEXT, Field, Place, Sheet, check_width, strings
from rollbook.files.spelling import cell_text

_TYPES = {bool: pa.bool_(), int: pa.int64(), float: pa.float64(), str: TEXT}
_NOT_FINITE = {"NaN": np.nan, "Infinity": np.inf, "-Infinity": -np.inf}


def numbered_row(row: int) -> str:
    return f"row {row + 1}"


def chosen(names: Iterable[str], wanted: str | None, what: str) -> str:
    """Of a file's tables, the one that --sheet names, or else the only one."""
    names = list(names)
    if wanted is None and len(names) != 1:
        choice = f"Name one with --sheet. {suggest('', names)}" if names else "Check the file."
        raise InputError(f"it has {len(names)} {what}s. {choice}")
    if wanted is not None and wanted not in names:
        raise InputError(f"it has no {what} {brief(wanted)}. {suggest(wanted, names)}")
    return names[0] if wanted is None else wanted


def read_frame(frame: Any, place: Place = "the row at position {}".format) -> Sheet:
    """As pandas has it, NaN is a missing value."""
    check_width(frame.shape[1])
    named = [name for name in frame.index.names if name is not None and name not in frame.columns]
    frame, sheet = frame.reset_index(named) if named else frame, Sheet([])
    if frame.index.names == [None] and frame.index.inferred_type == "string":
        sheet.fields += row_names(
            field_of_objects("", list(map(str, frame.index)), place), sheet.notes
        )
    for name, series in frame.items():
        if series.dtype == object:
            values = series.where(series.notna(), None).tolist()
            plain = [v.tolist() if isinstance(v, np.generic | np.ndarray) else v for v in values]
            sheet.fields.append(field_of_objects(str(name), plain, place))
            continue
        try:
            sheet.fields.append(_field_of_array(str(name), pa.array(series), place))
        except (pa.ArrowException, UnicodeError):
            raise _unfit(str(name), series.dtype) from None
    return sheet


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
    sheet = Sheet([], about=about)
    for field in (_field_of_array(name, column, numbered_row) for name, column in columns):
        if not field.name.startswith("__index_level_"):
            sheet.fields.append(field)
        elif field.is_text and field.name == "__index_level_0__":
            sheet.fields[:0] = row_names(field, sheet.notes)
    return sheet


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
        wanted = TEXT
    elif re.fullmatch(r"\w*list<\w+: (u?int\d+|float|double|null)( not null)?>.*", str(kind)):
        wanted = ARRAYS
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
    if kinds and kinds <= {list, tuple}:
        with contextlib.suppress(TypeError, OverflowError, pa.ArrowException):
            lists = [own and [_NOT_FINITE.get(item, item) for item in own] for own in values]
            return Field.at(name, pa.array(lists, ARRAYS), place, literal=True)
    if not kinds <= _TYPES.keys():
        row = next(r for r, v in enumerate(values) if v is not None and type(v) not in _TYPES)
        raise InputError(
            f"{place(row)}, column {name}: {brief(values[row])} is not a flag, a number or text. "
            "Give each value a column of its own, or make the whole column lists of numbers."
        )
    try:
        if len(kinds) <= 1 or kinds == {int, float}:
            kind = pa.float64() if len(kinds) > 1 else _TYPES[kinds.pop()] if kinds else pa.null()
            with contextlib.suppress(OverflowError, pa.ArrowInvalid):  # as text, it has a row
                return Field.at(name, pa.array(values, kind), place, literal=True)
        texts = [value if isinstance(value, str) else cell_text(value) for value in values]
        return Field.at(name, strings(texts), place)
    except UnicodeError:
        raise InputError(f"the column {name} holds text that is not valid Unicode.") from None


def read_json(text: str) -> Sheet:
    """An object on each line, or one list of objects."""
    if text.lstrip().startswith("["):
        records = {f"item {n}": item for n, item in enumerate(_parsed(text, 1), start=1)}
    else:
        lines = enumerate(re.split(LINE_END, text), start=1)
        records = {f"line {n}": _parsed(line, n) for n, line in lines if line.strip()}
    for place, record in records.items():
        if not isinstance(record, dict):
            raise InputError(f"{place} is not a JSON object. Give each round one.")
    names = dict.fromkeys(name for record in records.values() for name in record)
    check_width(len(names))
    places, rows = list(records), records.values()
    return Sheet([field_of_objects(n, [r.get(n) for r in rows], places.__getitem__) for n in names])


def _parsed(text: str, line: int) -> Any:
    try:
        return _DECODER.decode(text)
    except json.JSONDecodeError as error:
        place, problem = f"line {line + error.lineno - 1}, character {error.colno}", error.msg
    except (ValueError, RecursionError) as error:
        place, problem = f"line {line}", str(error)
    raise InputError(f"{place}: this is not valid JSON ({problem}). Correct it.")


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    record = dict(pairs)
    if len(record) < len(pairs):
        raise ValueError("a key is given twice")
    return record


_DECODER = json.JSONDecoder(object_pairs_hook=_object)
