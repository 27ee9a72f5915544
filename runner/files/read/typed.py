"""Sources whose values come with types: DataFrames, Parquet and SQLite."""

import contextlib
import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from decimal import Decimal
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from rollbook.db import foreign
from rollbook.errors import InputError, brief, suggest
from rollbook.files.about import About
from rollbook.files.read.grid import row_names
from rollbook.files.read.sheet import ARRAYS, TEXT, Field, Place, Sheet, check_width, strings
from rollbook.files.spelling import cell_text
from rollbook.rounds.columns import Scalar

_TYPES = {bool: pa.bool_(), int: pa.int64(), float: pa.float64(), str: TEXT}
_BROKEN = re.compile("[\ud800-\udfff]")  # not valid Unicode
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
    sheet, index = Sheet([]), frame.index
    if index.names == [None] and index.inferred_type == "string":
        sheet.fields += row_names(strings(list(index)), place, sheet.notes)
    columns = list(frame.items())
    for at, name in enumerate(index.names if index.names != [None] else ()):
        if name not in frame.columns:
            columns.insert(at, (name or f"level_{at}", index.get_level_values(at).to_series()))
    for name, series in columns:
        if series.dtype == object:
            values = series.where(series.notna(), None).tolist()
            sheet.fields.append(field_of_objects(str(name), values, place))
        else:
            sheet.fields.append(field_of_array(str(name), series, place))
    return sheet


def read_parquet(data: bytes) -> Sheet:
    import pandas as pd
    import pyarrow.parquet as pq

    try:
        table = pq.ParquetFile(pa.BufferReader(data), page_checksum_verification=True).read()
        table.validate(full=True)
        metadata = (table.schema.metadata or {}).items()
        frame = table.to_pandas(types_mapper=pd.ArrowDtype)  # with the index that pandas saved
    except Exception as error:  # pandas' part of the file can raise any
        raise InputError(f"it is not a sound Parquet file ({error}). Write it again.") from None
    about = About.read({k.decode("latin-1"): v.decode("latin-1") for k, v in metadata})
    return replace(read_frame(frame, numbered_row), about=about)


def read_sqlite(path: Path, wanted: str | None) -> Sheet:
    with foreign.reading(path) as file:
        usual = "rounds" if "rounds" in file.tables else None
        table = chosen(file.tables, wanted or usual, "table")
        about = About.read(file.about()) if table == "rounds" else None
        columns = file.columns(table, is_ours=about is not None)
    return Sheet([field_of_objects(*item, numbered_row) for item in columns.items()], about=about)


def field_of_array(name: str, values: Any, place: Place) -> Field:
    try:
        array = pa.table([values], ["values"]).column(0)
        for kind in _casts(array.type):
            array = array.cast(kind)
    except (pa.ArrowException, UnicodeError, TypeError) as error:
        fix = "Make it flags, numbers or text."
        return Field.unfit(name, f"the column {name} cannot be stored ({error}). {fix}")
    return Field.at(name, array.combine_chunks(), place, literal=True)


def _casts(kind: Any) -> list[Any]:
    """A decimal or a short float goes by way of its digits, so that 0.05 stays 0.05."""
    if pa.types.is_dictionary(kind):
        return [kind.value_type, *_casts(kind.value_type)]
    if pa.types.is_decimal(kind) or kind in (pa.float16(), pa.float32()):
        return [TEXT, pa.int64() if getattr(kind, "scale", 1) == 0 else pa.float64()]
    if kind in (pa.string(), TEXT, pa.string_view()) or pa.types.is_temporal(kind):
        return [TEXT]
    if pa.types.is_integer(kind) or kind in (pa.bool_(), pa.null(), pa.float64()):
        return [pa.int64()] if kind == pa.uint64() else []
    if not pa.types.is_nested(kind):
        raise TypeError(f"it holds {kind}")
    if "list" not in str(kind).partition("<")[0] or _casts(kind.value_type)[-1:] in (
        [TEXT],
        [ARRAYS],
    ):
        raise TypeError(f"it is nested: {kind}")
    return [*map(pa.large_list, _casts(kind.value_type)), ARRAYS]


def field_of_objects(name: str, values: Sequence[Any], place: Place) -> Field:
    """Among numbers, a string such as "NaN" or ">50" is read as it would be in a CSV file."""
    kinds = set(map(type, values)) - {type(None)}
    if any(issubclass(kind, np.generic | np.ndarray) for kind in kinds):
        values = [v.tolist() if isinstance(v, np.generic | np.ndarray) else v for v in values]
        kinds = set(map(type, values)) - {type(None)}
    if kinds == {Decimal}:
        return field_of_array(name, values, place)
    with contextlib.suppress(TypeError, OverflowError, UnicodeError, pa.ArrowException):
        if kinds and kinds <= {list, tuple}:
            lists = [own and [_NOT_FINITE.get(item, item) for item in own] for own in values]
            return Field.at(name, pa.array(lists, ARRAYS), place, literal=True)
        if kinds <= _TYPES.keys() and (len(kinds) <= 1 or kinds == {int, float}):
            kind = _TYPES[float if len(kinds) > 1 else next(iter(kinds))] if kinds else pa.null()
            return Field.at(name, pa.array(values, kind), place, literal=True)
    for row, value in enumerate(values):
        if not isinstance(value, Scalar) or (isinstance(value, str) and _BROKEN.search(value)):
            why = "is not a flag, a number or text. Give each value a column of its own."
            return Field.unfit(name, f"{place(row)}, column {name}: {brief(value)} {why}")
    return Field.at(
        name, strings([v if isinstance(v, str) else cell_text(v) for v in values]), place
    )
