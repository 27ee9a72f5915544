"""JSON: an object on each line, or one list of objects."""

import contextlib
import json
from typing import Any

import pyarrow as pa
import pyarrow.json

from rollbook.errors import InputError
from rollbook.files.read.delimited import lines
from rollbook.files.read.sheet import TEXT, Field, Sheet, check_width
from rollbook.files.read.typed import field_of_objects

_SAMPLED_LINES, _SAMPLED_EVERY = 1000, 1 << 16  # at most, and characters apart at least


def read_json(text: str) -> Sheet:
    with contextlib.suppress(InputError, UnicodeError, pa.ArrowException):  # named below
        if sheet := _even_lines(text):
            return sheet
    if text.lstrip().startswith("["):
        return _sheet({f"item {n}": item for n, item in enumerate(_parsed(text, 1), start=1)})
    found = enumerate(map(str.rstrip, lines(text)), start=1)
    return _sheet({f"line {n}": _parsed(line, n) for n, line in found if line})


def _sheet(records: dict[str, Any]) -> Sheet:
    for place, record in records.items():
        if not isinstance(record, dict):
            raise InputError(f"{place} is not a JSON object. Give each round one.")
    names = dict.fromkeys(name for record in records.values() for name in record)
    check_width(len(names))
    places, rows = list(records), records.values()
    return Sheet([field_of_objects(n, [r.get(n) for r in rows], places.__getitem__) for n in names])


def _even_lines(text: str) -> Sheet | None:
    """At Arrow's speed, if all lines have the first one's names, and the types of a sample."""
    stop = len(text) - text.endswith("\n")
    size = 1 + text.count("\n", 0, stop)
    if size != text.startswith("{") + text.count("\n{"):
        return None
    step = max(stop // _SAMPLED_LINES, _SAMPLED_EVERY)
    starts = (text.rfind("\n", 0, at) + 1 for at in range(0, stop, step))
    records = {str(at): _parsed(next(lines(text, at=at)), 1) for at in starts}
    sample = _sheet(records).fields
    if not sample or len(sample) > len(records["0"]) or not all(f.literal for f in sample):
        return None
    kinds = {f.name: TEXT if f.array.type == pa.null() else f.array.type for f in sample}
    asked = pyarrow.json.ParseOptions(pa.schema(kinds), unexpected_field_behavior="error")
    table = pyarrow.json.read_json(pa.BufferReader(text.encode()), parse_options=asked)
    table.validate(full=True)
    arrays = (pa.nulls(size) if c.null_count == size else c.combine_chunks() for c in table.columns)
    fields = [
        Field.at(name, array, lambda row: f"line {row + 1}", literal=True)
        for name, array in zip(kinds, arrays, strict=True)
    ]
    return Sheet(fields) if len(table) == size else None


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
