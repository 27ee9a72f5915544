"""From a column as it was read to the values that are stored, refusing what cannot be right."""

import functools
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import Any

import numpy as np
import pyarrow as pa

from rollbook.errors import brief
from rollbook.files import numbers, spelling
from rollbook.files.distinct import Distinct, first, read_flags, read_texts
from rollbook.files.sheet import Field, Sheet, spelled_out
from rollbook.rounds.columns import Column
from rollbook.rounds.values import Values, narrowed

_AS_TEXT = "Correct it, or put an apostrophe before one of the others to read the column as text."


@dataclass(frozen=True)
class Read:
    field: Field
    column: Column
    values: Values
    bounds: Values | None = None  # where a value is known only to be above a number


class ValueReader:
    """Reads the columns of one sheet, each of which may show what another's commas mean."""

    def __init__(self, sheet: Sheet) -> None:
        self._sheet = sheet

    def read(self, field: Field, column: Column | None = None) -> Read:
        """Without `column`, the values tell the type."""
        array, kind = field.array, column.kind if column else None
        if array.null_count == len(array):
            column = column or Column(field.name, "float")
            return Read(field, column, Values.absent(column, len(array)))
        if field.is_text and kind != "str" and not (field.literal and kind is None):
            array = numbers.plain_numbers(array, trust_point=self._sheet.point == "fraction")
        if array is not None and (found := _native(array, kind)):
            return Read(field, column or Column(field.name, found[0]), found[1])
        if not field.is_text:
            texts = spelled_out(field.array.to_pylist())
            field = replace(field, array=texts, literal=False)
        distinct = Distinct(field)
        column = column or Column(field.name, self._kind(distinct))
        if column.kind == "str":
            return Read(field, column, read_texts(distinct, column))
        if column.kind == "bool":
            return Read(field, column, read_flags(distinct))
        return self._numbers(distinct, column, is_declared=kind is not None)

    def _kind(self, distinct: Distinct) -> Any:
        if distinct.field.literal or any(map(spelling.is_marked, distinct.cells)):
            return "str"
        words = [cell.strip().lower() for cell in distinct.cells]
        is_gap = np.array([word in spelling.MISSING_WORDS for word in words])
        parts = [spelling.split_number(word) for word in words]
        is_number = np.array([bool(part and numbers.is_number(part[1])) for part in parts])
        if is_gap.all():
            return (
                "float" if {c.strip() for c in distinct.cells} <= spelling.MISSING_TEXT else "str"
            )
        if (is_gap | np.array([word in spelling.FLAGS for word in words])).all():
            return "bool"
        is_flag = np.array([word in spelling.TRUE_OR_FALSE for word in words])
        sizes = np.bincount(distinct.codes, minlength=len(words))
        for kind, fits, others in (("int", is_number, "numbers"), ("bool", is_flag, "flags")):
            if 2 * sizes[fits].sum() >= sizes[~is_gap].sum():
                if (odd := first(~fits & ~is_gap)) is not None:
                    raise distinct.refusal(odd, f"stands among {others}. {_AS_TEXT}")
                return kind
        with_digits = np.array([any(map(str.isdigit, word[:2])) for word in words])
        if is_number.any() or 2 * sizes[with_digits].sum() > sizes[~is_gap].sum():
            odd = first(~is_number & ~is_gap) or 0
            self._sheet.notes.append(
                f"{distinct.field.name} was read as text, since {brief(distinct.cells[odd])} is "
                "not a number."
            )
        return "str"

    def _numbers(self, distinct: Distinct, column: Column, *, is_declared: bool) -> Read:
        parts: dict[int, tuple[bool, str]] = {}
        for code, cell in enumerate(distinct.cells):
            if (word := spelling.unmarked(cell)).lower() not in spelling.MISSING_WORDS:
                part = spelling.split_number(word)
                if part is None or not numbers.is_number(part[1]):
                    raise distinct.refusal(code, "is not a number. Correct it, or leave it empty.")
                parts[code] = part
        mark = self._mark(distinct, parts, is_whole=is_declared and column.kind == "int")
        if not is_declared and not all(
            numbers.is_written_whole(d, mark) for _, d in parts.values()
        ):
            column = replace(column, kind="float")
        data = np.zeros(len(distinct.cells), np.int64 if column.kind == "int" else np.float64)
        is_value, is_bound = np.zeros((2, len(data)), np.bool_)
        for code, (bounded, digits) in parts.items():
            number = numbers.read_number(digits, mark)
            if number is not None and number.is_nan() and column.kind == "int":
                continue  # how pandas and NumPy spell a gap among whole numbers
            if problem := _problem(number, column, mark):
                raise distinct.refusal(code, problem)
            assert number is not None
            data[code] = int(number) if column.kind == "int" else float(number)
            (is_bound if bounded else is_value)[code] = True
        bounds = distinct.spread(data, is_bound) if is_bound.any() else None
        return Read(distinct.field, column, distinct.spread(data, is_value), bounds)

    def _mark(
        self, distinct: Distinct, parts: dict[int, tuple[bool, str]], *, is_whole: bool
    ) -> str:
        """The column's decimal mark."""
        own = numbers.marks_shown([pa.array([digits for _, digits in parts.values()], pa.string())])
        doubtful = [code for code, (_, digits) in parts.items() if numbers.is_ambiguous(digits)]
        if len(own) > 1:  # the first number that shows a mark settles it, and others are refused
            fits = (
                [m for m in ".," if numbers.read_number(d, m) is not None]
                for _, d in parts.values()
            )
            return next(marks[0] for marks in fits if len(marks) == 1)
        if own or not doubtful:
            return own.pop() if own else "."
        digits, point = parts[doubtful[0]][1], self._sheet.point
        used = {parts[code][1][-4] for code in doubtful}
        if used == {"."} and point == "fraction":
            return "."
        if len(used) == 1 and is_whole and any(parts[c][1][-3:] != "000" for c in doubtful):
            mark = "," if used == {"."} else "."
        elif len(self._marks) == 1:
            (mark,) = self._marks
            if used == {mark}:
                return mark
        elif used == {"."} and point == "probably":
            mark = "."
        else:
            whole = digits.replace(digits[-4], "")
            raise distinct.refusal(
                doubtful[0],
                f"could be {whole} or a fraction, and nothing in the file tells which. Write it "
                f"as {digits}0 if it is a fraction, or save the numbers without grouping.",
            )
        reading = numbers.read_number(digits, mark)
        meaning = "a fraction" if digits[-4] == mark else str(reading)
        self._sheet.notes.append(f"In {distinct.field.name}, {digits} was read as {meaning}.")
        return mark

    @functools.cached_property
    def _marks(self) -> set[str]:
        fields = [field for field in self._sheet.fields if field.is_text and not field.literal]
        return numbers.marks_shown(field.array for field in fields)


def _native(array: Any, wanted: str | None) -> tuple[Any, Values] | None:
    """Typed values that are already of the kind wanted, or that convert with no loss."""
    is_whole = pa.types.is_integer(array.type)
    kind = "int" if is_whole else {pa.bool_(): "bool", pa.float64(): "float"}.get(array.type)
    if kind is None or wanted == "str" or (kind == "bool" and wanted not in (None, "bool")):
        return None
    missing = array.is_null().to_numpy(zero_copy_only=False) if array.null_count else None
    filled = array.fill_null(pa.scalar(0).cast(array.type)) if array.null_count else array
    data = filled.to_numpy(zero_copy_only=False)
    if wanted not in (None, kind):
        with np.errstate(invalid="ignore"):
            converted = data.astype(
                {"bool": np.bool_, "int": np.int64}.get(str(wanted), np.float64)
            )
        is_large = wanted == "int" and (np.abs(data) >= 2.0**53).any()  # its text has more digits
        if is_large or not np.array_equal(converted, data):
            return None
        data = converted
    return wanted or kind, Values(narrowed(data), missing)


def _problem(number: Decimal | None, column: Column, mark: str) -> str:
    if number is None:
        return f"does not have the decimal mark {mark!r} of the numbers above it. Use one mark."
    if column.kind == "float":
        return "" if numbers.fits_float(number) else "is too large for a float. Correct it."
    if not number.is_finite() or number != number.to_integral_value():
        return "is not a whole number. Correct it."
    return "" if -(1 << 63) <= number < 1 << 63 else "does not fit 64 bits. Correct it."
