"""CSV and JSON, a page of rows at a time.

A page is a sequence of columns. Arrow spells an array of plain numbers at speed, and Python
spells any other column a value at a time.
"""

import decimal
import json
import math
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

Page = Sequence[Any]  # of Arrow arrays, or of sequences of Python's values

# A spreadsheet that splits on semicolons or tabs must not find a formula after one.
_NEEDS_QUOTES = re.compile(r'[",;|\s]')


def csv_text(
    names: Sequence[str], pages: Iterable[Page], guarded: Callable[[str], str]
) -> Iterator[str]:
    """`guarded` keeps a text from being taken for anything else."""

    def spell(value: Any) -> str:
        if isinstance(value, list | dict):
            value = json.dumps(value, default=str)
        text = guarded(value) if isinstance(value, str) else str(value)
        return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text

    gap = '""' if len(names) == 1 else ""  # readers skip an empty line
    yield ",".join(map(spell, names)) + "\n"
    for page in pages:
        pieces = [piece for column in page for piece in (_spelled(column, spell, gap), ",")]
        yield _joined([*pieces[:-1], "\n"])


def json_lines(names: Sequence[str], pages: Iterable[Page]) -> Iterator[str]:
    return _objects(names, pages, "{", "}\n")


def json_list(names: Sequence[str], pages: Iterable[Page]) -> Iterator[str]:
    objects = filter(None, _objects(names, pages, ",\n {", "}"))
    first = next(objects, "")
    yield "[" + first[1:]
    yield from objects
    yield "\n]\n" if first else "]\n"


def _objects(names: Sequence[str], pages: Iterable[Page], start: str, end: str) -> Iterator[str]:
    keys: list[str] = []
    for name in names:  # SQL allows a name twice, and JSON would keep one
        while name in keys:
            name += "_"
        keys.append(name)
    for page in pages:
        pieces: list[Any] = []
        for key, column in zip(keys, page, strict=True):
            values = _spelled(column, lambda value: json.dumps(_as_json(value)), "null")
            pieces += [f"{', ' if pieces else start}{json.dumps(key)}: ", values]
        yield _joined([*pieces, end])


def _as_json(value: Any) -> Any:
    if isinstance(value, float) and not math.isfinite(value):
        return json.dumps(value)  # JSON has no such numbers, so they go as "NaN" and "Infinity"
    if isinstance(value, decimal.Decimal):
        return int(value) if value == int(value) else float(value)
    if isinstance(value, list | tuple):
        return list(map(_as_json, value))
    if isinstance(value, dict):
        return {name: _as_json(item) for name, item in value.items()}
    return value if isinstance(value, bool | int | float | str | None) else str(value)


def _spelled(column: Any, spell: Callable[[Any], str], gap: str) -> Any:
    if isinstance(column, pa.Array):
        if pa.types.is_integer(column.type):
            return column.cast(pa.string()).fill_null(gap)
        if column.type == pa.float64():
            return _floats(column, spell).fill_null(gap)
        if column.type in (pa.bool_(), pa.string()) or pa.types.is_dictionary(column.type):
            coded = column.dictionary_encode()  # so that each value is spelled once
            texts = _spelled(coded.dictionary.to_pylist(), spell, gap)
            return texts.take(coded.indices).fill_null(gap)
        column = column.to_pylist()
    return pa.array([gap if value is None else spell(value) for value in column], pa.string())


def _floats(array: Any, spell: Callable[[Any], str]) -> Any:
    texts = array.cast(pa.string())
    is_whole = pc.equal(pc.floor(array), array)
    if pc.any(is_whole).as_py():  # with its point, it is read back as a float
        is_bare = pc.and_not(is_whole, pc.match_substring(texts, "e"))
        texts = pc.if_else(is_bare, pc.binary_join_element_wise(texts, ".0", ""), texts)
    if pc.all(is_finite := pc.is_finite(array), min_count=0).as_py():
        return texts
    infinite = pc.if_else(pc.greater(array, 0), spell(math.inf), spell(-math.inf))
    return pc.if_else(is_finite, texts, pc.if_else(pc.is_nan(array), spell(math.nan), infinite))


def _joined(pieces: list[Any]) -> str:
    """Arrays and fixed strings, joined along each row."""
    lines = pc.binary_join_element_wise(*pieces, "")
    if not len(lines):
        return ""
    ends = np.frombuffer(lines.buffers()[1], np.int32)
    return str(lines.buffers()[2][int(ends[0]) : int(ends[len(lines)])], "utf-8")
