"""From a column as it was read to the values that are stored, refusing what cannot be right."""

import math
import re
import unicodedata
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rollbook.errors import brief
from rollbook.files import spelling
from rollbook.files.interpret import numbers
from rollbook.files.interpret.labels import Distinct
from rollbook.files.read.sheet import ARRAYS, TEXT, Field, Sheet, first, mask
from rollbook.rounds.columns import Column
from rollbook.rounds.values import MAX_ARRAY, Values, narrowed, offsets_of

_AS_TEXT = "Correct it, or put an apostrophe before one of the others to read the column as text."
_AS_HEADER = " If it is the column's name, give --header-line."
_NO_NUMBER = "is not a number. Correct it, or leave it empty."
_BELOW = (
    "is only a bound, and just those such as >50 can be kept. Save the values in full, put a "
    "number in its place, or leave the column out with --columns."
)
_LOOKED_AT = 1000  # labels for near twins, and cells for a decimal mark
_KINDS: dict[Any, Any] = {pa.bool_(): "bool", pa.float64(): "float", ARRAYS: "array"}
_NUMPY_TYPES = {"bool": np.bool_, "int": np.int64, "float": np.float64}


@dataclass(frozen=True)
class Read:
    field: Field
    column: Column
    values: Values
    bounds: Values | None = None  # where a value is known only to be above a number


def read_values(sheet: Sheet, field: Field, column: Column | None = None) -> Read:
    """Without `column`, the values tell the type. Other columns may show what its commas mean."""
    pa.default_memory_pool().release_unused()  # Arrow would keep the last column's working space
    array, kind = field.array, column.kind if column else None
    if field.is_text and kind in (None, "int", "float") and not (field.literal and kind is None):
        mark = sheet.decimal or ("." if sheet.point == "fraction" else "")
        trusted = [mark] if mark else numbers.marks_shown(_start(field))[:1]
        plain = numbers.plain_numbers(array, trusted, as_floats=kind == "float")
        array = array if plain is None else plain
    if array.type == TEXT and (kind == "array" or (kind is None and _holds_arrays(field))):
        array = _spelled_arrays(field)
    if array.null_count == len(array):
        column = column or Column(field.name, "float")
        return Read(field, column, Values.absent(column, len(array)))
    own: Any = "int" if pa.types.is_integer(array.type) else _KINDS.get(array.type)
    if own and kind in (None, own):
        return Read(field, column or Column(field.name, own), _native(field, array))
    if "array" in (own, kind):
        raise field.refusal(0, f"is not of the kind {kind}. Correct it.")
    if not field.is_text:  # to be read as it would be in a file of text
        return read_values(sheet, replace(field, array=array.cast(TEXT), literal=False), column)
    distinct = Distinct(field)
    column = column or Column(field.name, _kind(distinct, sheet.notes))
    if column.kind == "str":
        texts = distinct.texts(column, exact=sheet.about is not None)
        sheet.notes += [] if kind else _doubts(field, texts.labels)
        return Read(field, column, texts)
    if column.kind == "bool":
        return Read(field, column, distinct.flags())
    return _numbers(sheet, distinct, column, is_declared=kind is not None)


def _start(field: Field) -> list[str | None]:
    return list(field.array[:_LOOKED_AT].to_pylist())


def _holds_arrays(field: Field) -> bool:
    cells = filter(None, map(_unless_missing, field.array))
    return not field.literal and all(map(spelling.ARRAY.fullmatch, cells))


def _unless_missing(cell: Any) -> str:
    text = (cell.as_py() or "").strip()
    return "" if text in spelling.MISSING_TEXT else text


def _spelled_arrays(field: Field) -> Any:
    lists = []
    for row, text in enumerate(map(_unless_missing, field.array)):
        if text and not spelling.ARRAY.fullmatch(text):
            raise field.refusal(row, "is not a list of numbers, such as [1, 2]. Correct it.")
        lists.append(re.findall(r'[^][\s,"]+', text) if text else None)
    return pa.array(lists, pa.large_list(TEXT)).cast(ARRAYS)


def _native(field: Field, array: Any) -> Values:
    missing = mask(array.is_null()) if array.null_count else None
    if array.type != ARRAYS:
        whole = array if missing is None else array.fill_null(pa.scalar(0).cast(array.type))
        return Values(narrowed(whole.to_numpy(zero_copy_only=False)), missing)
    lengths = pc.list_value_length(array).fill_null(0).to_numpy()
    field.refuse(lengths > MAX_ARRAY, f"is longer than the limit of {MAX_ARRAY:,} numbers.")
    data = array.flatten().fill_null(math.nan).to_numpy()
    return Values(data, missing, offsets=offsets_of(lengths))


def _kind(distinct: Distinct, notes: list[str]) -> Any:
    if distinct.field.literal or any(map(spelling.is_marked, distinct.cells)):
        return "str"
    words = [cell.strip().lower() for cell in distinct.cells]
    is_gap = np.array([word in spelling.MISSING_WORDS for word in words])
    if is_gap.all():
        return "str"
    if (is_gap | [word in spelling.FLAGS for word in words]).all():
        return "bool"
    is_number = np.array([numbers.digits_of(word.lstrip("<")) is not None for word in words])
    is_flag = np.array([word in ("true", "false") for word in words])
    sizes = np.bincount(distinct.codes, minlength=len(words))
    for kind, fits, others in (("int", is_number, "numbers"), ("bool", is_flag, "flags")):
        if 2 * sizes[fits].sum() >= sizes[~is_gap].sum():
            if (odd := first(~fits & ~is_gap)) is not None:
                hint = "" if odd else _AS_HEADER
                raise distinct.refusal(odd, f"stands among {others}. {_AS_TEXT}{hint}")
            return kind
    with_digits = np.array([any(map(str.isdigit, word[:2])) for word in words])
    if is_number.any() or 2 * sizes[with_digits].sum() > sizes[~is_gap].sum():
        cell = brief(distinct.cells[first(~is_number & ~is_gap) or 0])
        notes.append(f"{distinct.field.name} was read as text, since {cell} is not a number.")
    return "str"


def _doubts(field: Field, labels: tuple[str, ...]) -> list[str]:
    """On text that was probably meant another way."""
    if field.literal and labels and all(map(numbers.digits_of, labels)):
        return [f"{field.name} was read as text, since the file holds its numbers as text."]
    alike: dict[str, str] = {}
    for label in labels[:_LOOKED_AT]:
        word = " ".join(unicodedata.normalize("NFKC", label).casefold().split()).rstrip(" .\0")
        if (other := alike.setdefault(word, label)) != label:
            return [
                f"In {field.name}, {brief(other)} and {brief(label)} count as different values."
            ]
    return []


def _numbers(sheet: Sheet, distinct: Distinct, column: Column, *, is_declared: bool) -> Read:
    words, spelled = list(map(spelling.unmarked, distinct.cells)), {}
    for code, word in enumerate(words):
        if word.lower() not in spelling.MISSING_WORDS:
            if (digits := numbers.digits_of(word)) is None:
                raise distinct.refusal(code, _BELOW if word[:1] == "<" else _NO_NUMBER)
            spelled[code] = digits
    mark = sheet.decimal or _mark(sheet, distinct, spelled, is_declared and column.kind == "int")
    if not is_declared and re.search(f"[{mark}eEnN]", "".join(spelled.values())):
        column = replace(column, kind="float")
    data: Any = np.zeros(len(words), _NUMPY_TYPES[column.kind])
    is_value, is_bound = np.zeros((2, len(data)), np.bool_)
    for code, digits in spelled.items():
        number = numbers.read_number(digits, mark)
        if number is None:
            source = "that --decimal names" if sheet.decimal else "of the numbers above it"
            raise distinct.refusal(
                code, f"does not have the decimal mark {mark!r} {source}. Use one mark."
            )
        if number.is_nan() and column.kind == "int":
            continue  # how pandas and NumPy spell a gap among whole numbers
        if problem := _problem(number, column):
            raise distinct.refusal(code, f"{problem}. Correct it.")
        data[code] = int(number) if column.kind == "int" else float(number)
        (is_bound if words[code].startswith(">") else is_value)[code] = True
    bounds = distinct.spread(data, is_bound) if is_bound.any() else None
    return Read(distinct.field, column, distinct.spread(data, is_value), bounds)


def _mark(sheet: Sheet, distinct: Distinct, spelled: dict[int, str], is_whole: bool) -> str:
    """The column's decimal mark. The first number that shows one settles it."""
    own = numbers.marks_shown(spelled.values())
    doubtful = {code: d for code, d in spelled.items() if numbers.EITHER_WAY.fullmatch(d)}
    used = {digits[-4] for digits in doubtful.values()}
    if own or not doubtful or (used == {"."} and sheet.point == "fraction"):
        return own[0] if own else "."
    code, digits = next(iter(doubtful.items()))
    shown = numbers.marks_shown(
        c for f in sheet.fields if f.is_text and not f.literal for c in _start(f)
    )
    if len(used) == 1 and is_whole and any(d[-3:] != "000" for d in doubtful.values()):
        mark = numbers.OTHER_MARK[digits[-4]]
    elif len(shown) == 1:
        (mark,) = shown
        if used == {mark}:
            return mark
    elif used == {"."} and sheet.point == "probably":
        mark = "."
    else:
        raise distinct.refusal(
            code,
            f"could be {digits.replace(digits[-4], '')} or a fraction, and nothing in the file "
            f"tells which. Give --decimal {digits[-4]} if it is a fraction, or "
            f"--decimal {numbers.OTHER_MARK[digits[-4]]} if it is not.",
        )
    meaning = "a fraction" if digits[-4] == mark else numbers.read_number(digits, mark)
    sheet.notes.append(f"In {distinct.field.name}, {digits} was read as {meaning}; see --decimal.")
    return mark


def _problem(number: Decimal, column: Column) -> str:
    if column.kind == "float":
        return "is too large for a float" * (number.is_finite() and math.isinf(number))
    if not number.is_finite() or number != number.to_integral_value():
        return "is not a whole number"
    return "" if -(1 << 63) <= number < 1 << 63 else "does not fit 64 bits"
