"""CSV and JSON, a page of rows at a time.

A page is a sequence of columns. Arrow spells an array of plain numbers at speed, and Python
spells any other column a value at a time.
"""

import decimal
import json
import math
import re
from collections import UserString
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

Page = Sequence[Any]  # of Arrow arrays, or of sequences of Python's values

# A spreadsheet that splits on semicolons or tabs must not find a formula after one.
_NEEDS_QUOTES = re.compile(r'[",;|\s]')


@dataclass(frozen=True)
class Bounded:
    """A column whose strings spell numbers, and bounds such as ">50"."""

    array: Any


def csv_text(
    names: Sequence[str], pages: Iterable[Page], guarded: Callable[[str], str]
) -> Iterator[str]:
    """`guarded` keeps a text from being taken for anything else."""

    def spell(value: Any) -> str:
        text = guarded(value) if isinstance(value, str) else str(value)
        text = json.dumps(value, default=str) if isinstance(value, list | dict) else text
        return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text

    gap = '""' if len(names) == 1 else ""  # readers skip an empty line
    yield ",".join(map(spell, names)) + "\n"
    for page in pages:
        pieces = [piece for column in page for piece in (_spelled(column, spell, gap, '"'), ",")]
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
            values = _spelled(column, _json, "null")
            pieces += [f"{', ' if pieces else start}{json.dumps(key)}: ", values]
        yield _joined([*pieces, end])


def json_arrays(column: Any) -> Any:
    return _spelled(column, _json, None)


def _json(value: Any) -> str:
    return json.dumps(_as_json(value))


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


def _spelled(column: Any, spell: Callable[[Any], str], gap: str | None, quote: str = "") -> Any:
    """`quote` goes around a list."""
    kind = getattr(column, "type", None)
    if isinstance(column, Bounded):
        texts = _each(column.array, lambda t: spell(_bounded(t)))
    elif kind in (pa.bool_(), pa.string()):
        texts = _each(column, spell)
    elif kind == pa.float64():
        texts = floats(column, spell)
    elif kind == pa.list_(pa.float64()):
        numbers = floats(column.flatten(), spell).fill_null(spell(math.nan))
        ends = np.cumsum(np.append(0, pc.list_value_length(column).fill_null(0).to_numpy()))
        lists = pa.ListArray.from_arrays(ends, numbers, mask=column.is_null())
        texts = pc.binary_join_element_wise(
            f"{quote}[", pc.binary_join(lists, ", "), f"]{quote}", ""
        )
    elif kind and pa.types.is_integer(kind):
        texts = column.cast(pa.string())
    else:
        values = column.to_pylist() if kind else column
        texts = pa.array([None if value is None else spell(value) for value in values], pa.string())
    return texts if gap is None else texts.fill_null(gap)


def _bounded(text: str) -> object:
    if text.startswith(">"):
        return UserString(text)  # not a str, so it is not guarded as a text would be
    return int(text) if text.lstrip("-").isdigit() else float(text)


def _each(array: Any, spell: Callable[[Any], str]) -> Any:
    coded = array.dictionary_encode()  # so that each value is spelled once
    return pa.array(map(spell, coded.dictionary.to_pylist()), pa.string()).take(coded.indices)


def floats(array: Any, spell: Callable[[Any], str] = str) -> Any:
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
