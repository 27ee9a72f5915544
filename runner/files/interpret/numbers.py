"""Numbers spelled with either decimal mark. Where "1,234" could be two numbers, it is neither."""

import re
from collections.abc import Iterable
from decimal import Decimal
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rollbook.files.read.sheet import ARRAYS, mask, strings
from rollbook.files.spelling import ARRAY, NOT_FINITE, number_in

OTHER_MARK = {".": ",", ",": "."}
EITHER_WAY = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}", re.ASCII)


def _pattern(mark: str, grouping: str) -> str:
    grouped = rf"[1-9]\d{{0,2}}(\{grouping}\d{{2}})*(\{grouping}\d{{3}})+"
    return rf"[+-]?(({grouped}|\d+)(\{mark}\d*)?|\{mark}\d+)([eE][+-]?\d{{1,4}})?"


_PATTERNS = {
    mark: re.compile(_pattern(mark, other), re.ASCII) for mark, other in OTHER_MARK.items()
}


def digits_of(word: str) -> str | None:
    """None unless it is a number with one mark or the other."""
    digits = number_in(word) or ""
    return digits if any(p.fullmatch(digits) for p in (*_PATTERNS.values(), NOT_FINITE)) else None


def marks_shown(arrays: Iterable[Any]) -> list[str]:
    """The decimal marks that some number can be read with alone, as they first come."""
    shown: dict[str, None] = {}
    for text in map(pc.utf8_trim_whitespace, arrays):
        point, comma = (
            pc.match_substring_regex(text, f"^{p.pattern}$") for p in _PATTERNS.values()
        )
        shown |= dict.fromkeys(
            pc.if_else(point, ".", ",").filter(pc.xor(point, comma)).unique().to_pylist()
        )
    return list(shown)


def read_number(digits: str, mark: str) -> Decimal | None:
    """None if it is not a number with this decimal mark."""
    if not (_PATTERNS[mark].fullmatch(digits) or NOT_FINITE.fullmatch(digits)):
        return None
    return Decimal(digits.replace(OTHER_MARK[mark], "").replace(mark, "."))


def is_written_whole(digits: str, mark: str) -> bool:
    return not (mark in digits or "e" in digits.lower() or NOT_FINITE.fullmatch(digits))


def plain_numbers(array: Any, trusted: str | None) -> Any:
    """A column of plain numbers and usual gaps, at Arrow's speed. None if any needs a closer look.

    A mark is taken for the decimal one if it is `trusted`, or if the first numbers show it.
    """
    start = _without_gaps(pc.replace_substring(array[:100], ",", "."))
    if start.null_count < len(start) and _cast(start, is_whole=False) is None:
        return None  # which spares a column of text several passes
    letters = _letters(array)
    marks = [mark for mark in OTHER_MARK if mark.encode() in letters]
    if any(sign in letters for sign in b"xX(") or len(marks) > 1:  # Arrow takes 0x1F and nan(1)
        return None
    if marks and marks != [trusted] and marks != marks_shown([array[:1000]]):
        return None
    text = pc.replace_substring(array, ",", ".") if marks == [","] else array
    is_whole = not (marks or any(letter in letters for letter in b"eEiI"))
    numbers = _cast(text, is_whole)
    return _cast(_without_gaps(text), is_whole) if numbers is None else numbers


def _letters(array: Any) -> bytes:
    """All its strings end to end, which is far quicker to search."""
    _, offsets, data = array.buffers()
    start, stop = np.frombuffer(offsets, np.int64)[[array.offset, array.offset + len(array)]]
    return bytes(data[int(start) : int(stop)]) if data else b""


def _without_gaps(array: Any) -> Any:
    text = pc.utf8_trim_whitespace(array)
    return pc.if_else(pc.is_in(text, strings(["", "NA"])), None, text)


def _cast(text: Any, is_whole: bool) -> Any:
    try:
        text[:100].cast(pa.float64())  # failing on the whole column takes far longer
        numbers = text.cast(pa.int64() if is_whole else pa.float64())
    except pa.ArrowInvalid:
        return None
    overflows = (
        not is_whole
        and mask(pc.match_substring_regex(text.filter(pc.is_inf(numbers)), r"\d")).any()
    )
    return None if overflows or text.null_count == len(text) else numbers


def spelled_arrays(array: Any) -> Any:
    """A column of texts such as "[1.5, 2]" as ARRAYS. None if it holds anything else."""
    if b"[" not in _letters(array):
        return None
    text = _without_gaps(array)
    if not pc.all(pc.match_substring_regex(text, f"^{ARRAY.pattern}$")).as_py():
        return None
    inner = pc.replace_substring(pc.replace_substring(text, ",", " "), '"', "")
    inner = pc.utf8_trim(inner.fill_null(""), "[] \r\n")
    words, is_empty = pc.utf8_split_whitespace(inner), mask(pc.equal(inner, ""))
    numbers = _cast(words.filter(~is_empty).flatten(), False) if not is_empty.all() else []
    ends = np.cumsum(np.append(0, pc.list_value_length(words).to_numpy() * ~is_empty))
    if numbers is None:
        return None
    return pa.LargeListArray.from_arrays(
        ends, pa.array(numbers, pa.float64()), ARRAYS, mask=text.is_null()
    )
