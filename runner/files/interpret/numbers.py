"""Numbers spelled with either decimal mark. Where "1,234" could be two numbers, it is neither."""

import contextlib
import re
from collections.abc import Iterable
from decimal import Decimal
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rollbook.files.read.sheet import mask, strings
from rollbook.files.spelling import MISSING_WORDS, NOT_FINITE, number_in

OTHER_MARK = {".": ",", ",": "."}
EITHER_WAY = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}", re.ASCII)

_NUMBER = r"[+-]?(([1-9]\d{0,2}(G\d{2})*(G\d{3})+|\d+)(M\d*)?|M\d+)([eE][+-]?\d{1,4})?"
_PATTERNS = {
    mark: re.compile(_NUMBER.replace("M", f"[{mark}]").replace("G", f"[{grouping}]"), re.ASCII)
    for mark, grouping in OTHER_MARK.items()
}


def digits_of(word: str) -> str | None:
    """None unless it is a number with one mark or the other."""
    digits = number_in(word) or ""
    return digits if any(p.fullmatch(digits) for p in (*_PATTERNS.values(), NOT_FINITE)) else None


def marks_shown(words: Iterable[str | None]) -> list[str]:
    """The decimal marks that some number can be read with alone, as they first come."""
    fits = ([m for m, p in _PATTERNS.items() if p.fullmatch(w.strip())] for w in words if w)
    return list(dict.fromkeys(marks[0] for marks in fits if len(marks) == 1))


def read_number(digits: str, mark: str) -> Decimal | None:
    """None if it is not a number with this decimal mark."""
    if not (_PATTERNS[mark].fullmatch(digits) or NOT_FINITE.fullmatch(digits)):
        return None
    return Decimal(digits.replace(OTHER_MARK[mark], "").replace(mark, "."))


def plain_numbers(array: Any, trusted: list[str], *, as_floats: bool) -> Any:
    """Plain numbers and usual gaps, at Arrow's speed. None if any needs a closer look."""
    start = _without_gaps(pc.replace_substring(array[:100], ",", "."))
    if _cast(start, pa.float64()) is None:
        return None  # which spares a column of text several passes
    numbers = None if start.null_count else _numbers(array, trusted, as_floats)
    return _numbers(_without_gaps(array), trusted, as_floats) if numbers is None else numbers


def _numbers(text: Any, trusted: list[str], as_floats: bool) -> Any:
    letters = b"".join(map(_letters, pa.chunked_array(text.drop_null()).chunks))
    marks = [mark for mark in OTHER_MARK if mark.encode() in letters]
    if any(sign in letters for sign in b"xX(") or marks not in ([], trusted):
        return None  # Arrow takes 0x1F and nan(1)
    text = pc.replace_substring(text, ",", ".") if marks == [","] else text
    if not letters:
        return None  # words such as "none" are gaps only among numbers
    if not (as_floats or marks or any(letter in letters for letter in b"eEiI")):
        return _cast(text, pa.int64())
    if (floats := _cast(text, pa.float64())) is None:
        return None
    overflows = mask(pc.match_substring_regex(text.filter(pc.is_inf(floats)), r"\d")).any()
    return None if overflows else floats


def _letters(array: Any) -> Any:
    """All its strings end to end, which is far quicker to search."""
    _, offsets, data = array.buffers()
    stop = int(np.frombuffer(offsets, np.int64)[array.offset + len(array)]) if len(array) else 0
    return data[:stop] if stop else b""


def _without_gaps(array: Any) -> Any:
    text = pc.utf8_trim_whitespace(array)
    return pc.if_else(pc.is_in(pc.ascii_lower(text), strings([*MISSING_WORDS])), None, text)


def _cast(text: Any, kind: Any) -> Any:
    with contextlib.suppress(pa.ArrowInvalid):
        return text.cast(kind)
