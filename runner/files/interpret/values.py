"""From a column as it was read to the values that are stored, refusing what cannot be right."""

import math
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
from rollbook.files.read.sheet import ARRAYS, Field, Sheet, first, mask, strings
from rollbook.rounds.columns import Column, Kind
from rollbook.rounds.values import EXACT, MAX_ARRAY, Values, narrowed, offsets_of

_AS_TEXT = "Correct it, or put an apostrophe before one of the others to read the column as text."
_LABELS_COMPARED = 1000
_NUMPY_TYPES = {"bool": np.bool_, "int": np.int64, "float": np.float64}


@dataclass(frozen=True)
class Read:
    field: Field
    column: Column
    values: Values
    bounds: Values | None = None  # where a value is known only to be above a number


def read_values(sheet: Sheet, field: Field, column: Column | None = None) -> Read:
    """Without `column`, the values tell the type. Other columns may show what its commas mean."""
    array, kind = field.array, column.kind if column else None
    if array.null_count == len(array):
        column = column or Column(field.name, "float")
        return Read(field, column, Values.absent(column, len(array)))
    if field.is_text and kind != "str" and not (field.literal and kind is None):
        array = _plain(sheet, array)
    if array is not None and array.type == ARRAYS and kind in (None, "array"):
        return Read(field, column or Column(field.name, "array"), _arrays(field, array))
    if array is not None and (found := _native(array, kind)):
        return Read(field, column or Column(field.name, found[0]), found[1])
    if not field.is_text:
        texts = strings(list(map(spelling.cell_text, field.array.to_pylist())))
        field = replace(field, array=texts, literal=False)
    if column and kind == "array":
        is_filled = ~mask(pc.is_in(field.array.fill_null(""), strings([*spelling.MISSING_TEXT])))
        is_odd = [
            numbers.spelled_arrays(strings([cell])) is None for cell in field.array.to_pylist()
        ]
        field.refuse(is_filled & is_odd, "is not a list of numbers, such as [1, 2]. Correct it.")
        return Read(field, column, Values.absent(column, len(field.array)))
    distinct = Distinct(field)
    column = column or Column(field.name, _kind(distinct, sheet.notes))
    if column.kind == "str":
        texts = distinct.texts(column, exact=sheet.about is not None)
        sheet.notes += [] if kind else _doubts(field, texts.labels)
        return Read(field, column, texts)
    if column.kind == "bool":
        return Read(field, column, distinct.flags())
    return _numbers(sheet, distinct, column, is_declared=kind is not None)


def _plain(sheet: Sheet, array: Any) -> Any:
    if (arrays := numbers.spelled_arrays(array)) is not None:
        return arrays
    other = sheet.decimal and numbers.OTHER_MARK[sheet.decimal]
    if other and pc.any(pc.match_substring(array, other)).as_py():
        return None
    return numbers.plain_numbers(
        array, sheet.decimal or ("." if sheet.point == "fraction" else None)
    )


def _arrays(field: Field, array: Any) -> Values:
    lengths = pc.list_value_length(array).fill_null(0).to_numpy()
    field.refuse(lengths > MAX_ARRAY, f"is longer than the limit of {MAX_ARRAY:,} numbers.")
    missing = mask(array.is_null()) if array.null_count else None
    return Values(
        array.flatten().fill_null(math.nan).to_numpy(), missing, offsets=offsets_of(lengths)
    )


def _native(array: Any, wanted: Kind | None) -> tuple[Any, Values] | None:
    """Typed values that are already of the kind wanted, or that convert with no loss."""
    is_whole = pa.types.is_integer(array.type)
    kind = "int" if is_whole else {pa.bool_(): "bool", pa.float64(): "float"}.get(array.type)
    if kind is None or (wanted or kind) not in _NUMPY_TYPES or (kind == "bool" != (wanted or kind)):
        return None
    missing = mask(array.is_null()) if array.null_count else None
    data = array.fill_null(pa.scalar(0).cast(array.type)).to_numpy(zero_copy_only=False)
    if wanted and wanted != kind:
        with np.errstate(invalid="ignore"):
            converted = data.astype(_NUMPY_TYPES[wanted])
        is_large = wanted == "int" and (np.abs(data) >= EXACT).any()  # its text has more digits
        if is_large or not np.array_equal(converted, data):
            return None
        data = converted
    return wanted or kind, Values(narrowed(data), missing)


def _kind(distinct: Distinct, notes: list[str]) -> Any:
    if distinct.field.literal or any(map(spelling.is_marked, distinct.cells)):
        return "str"
    words = [cell.strip().lower() for cell in distinct.cells]
    is_gap = np.array([word in spelling.MISSING_WORDS for word in words])
    if is_gap.all():
        return "float" if {c.strip() for c in distinct.cells} <= spelling.MISSING_TEXT else "str"
    if (is_gap | [word in spelling.FLAGS for word in words]).all():
        return "bool"
    is_number = np.array([numbers.digits_of(word) is not None for word in words])
    is_flag = np.array([word in spelling.TRUE_OR_FALSE for word in words])
    sizes = np.bincount(distinct.codes, minlength=len(words))
    for kind, fits, others in (("int", is_number, "numbers"), ("bool", is_flag, "flags")):
        if 2 * sizes[fits].sum() >= sizes[~is_gap].sum():
            if (odd := first(~fits & ~is_gap)) is not None:
                raise distinct.refusal(odd, f"stands among {others}. {_AS_TEXT}")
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
    for label in labels[:_LABELS_COMPARED]:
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
                raise distinct.refusal(code, "is not a number. Correct it, or leave it empty.")
            spelled[code] = digits
    mark = sheet.decimal or _mark(sheet, distinct, spelled, is_declared and column.kind == "int")
    if not (is_declared or all(numbers.is_written_whole(d, mark) for d in spelled.values())):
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
    own = numbers.marks_shown([strings(list(spelled.values()))])
    doubtful = {code: d for code, d in spelled.items() if numbers.EITHER_WAY.fullmatch(d)}
    used = {digits[-4] for digits in doubtful.values()}
    if own or not doubtful or (used == {"."} and sheet.point == "fraction"):
        return own[0] if own else "."
    code, digits = next(iter(doubtful.items()))
    shown = numbers.marks_shown(f.array for f in sheet.fields if f.is_text and not f.literal)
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
