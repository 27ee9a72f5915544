"""Numbers spelled with either decimal mark. Where "1,234" could be two numbers, it is neither."""

import math
import re
from collections.abc import Iterable
from decimal import Decimal
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from rollbook.files.coded import CODED, different
from rollbook.files.spelling import NOT_FINITE

EITHER_WAY = r"[+-]?[1-9]\d{0,2}[.,]\d{3}"
_EITHER_WAY = re.compile(EITHER_WAY, re.ASCII)


def _pattern(mark: str, grouping: str) -> str:
    grouped = rf"[1-9]\d{{0,2}}(\{grouping}\d{{2}})*(\{grouping}\d{{3}})+"
    return rf"[+-]?(({grouped}|\d+)(\{mark}\d*)?|\{mark}\d+)([eE][+-]?\d{{1,4}})?"


_OTHER = {".": ",", ",": "."}
_PATTERNS = {mark: re.compile(_pattern(mark, other), re.ASCII) for mark, other in _OTHER.items()}


def is_ambiguous(digits: str) -> bool:
    return bool(_EITHER_WAY.fullmatch(digits))


def is_number(digits: str) -> bool:
    return any(pattern.fullmatch(digits) for pattern in (*_PATTERNS.values(), NOT_FINITE))


def marks_shown(arrays: Iterable[Any]) -> set[str]:
    """The decimal marks that some number in these strings can be read with alone."""
    shown = set()
    for array in arrays:
        text = pc.utf8_trim_whitespace(different(array))
        fits = {m: pc.match_substring_regex(text, f"^{p.pattern}$") for m, p in _PATTERNS.items()}
        shown |= {m for m, o in _OTHER.items() if pc.any(pc.and_not(fits[m], fits[o])).as_py()}
    return shown


def read_number(digits: str, mark: str) -> Decimal | None:
    """None if it is not a number with this decimal mark."""
    if NOT_FINITE.fullmatch(digits):
        return Decimal(digits)
    if not _PATTERNS[mark].fullmatch(digits):
        return None
    return Decimal(digits.replace(_OTHER[mark], "").replace(mark, "."))


def is_written_whole(digits: str, mark: str) -> bool:
    return not (mark in digits or "e" in digits.lower() or NOT_FINITE.fullmatch(digits))


def fits_float(number: Decimal) -> bool:
    return not number.is_finite() or math.isfinite(float(number))


def plain_numbers(array: Any, *, trust_point: bool) -> Any:
    """A column in which every string is a plain number or a usual gap, at Arrow's speed.

    None if any needs a closer look.
    """
    if not len(array):
        return None
    if array.type == CODED:
        numbers = plain_numbers(array.dictionary, trust_point=trust_point)
        return None if numbers is None else numbers.take(array.indices)
    numbers = _cast(array, trust_point)
    if numbers is None:
        text = pc.utf8_trim_whitespace(array)
        is_gap = pc.is_in(text, pa.array(["", "NA"], text.type))
        numbers = _cast(pc.if_else(is_gap, None, text), trust_point)
    return numbers


def _cast(array: Any, trust_point: bool) -> Any:
    if array.null_count == len(array):
        return None
    letters = array.buffers()[2].to_pybytes() if array.buffers()[2] else b""
    if any(sign in letters for sign in (b"x", b"X", b"(")):  # Arrow takes 0x1F and nan(1)
        return None
    has_point = b"." in letters
    is_whole = not (has_point or any(letter in letters for letter in b"eEnN"))
    try:
        array[:100].cast(pa.float64())  # failing on the whole column takes far longer
        numbers = array.cast(pa.int64() if is_whole else pa.float64())
    except pa.ArrowInvalid:
        return None
    if is_whole:
        return numbers
    infinite = array.filter(pc.is_inf(numbers))
    if pc.any(pc.match_substring_regex(infinite, r"\d")).as_py():
        return None  # too large for a float
    if has_point and not trust_point and marks_shown([array[:1000]]) != {"."}:
        return None
    return numbers
