"""From the cells of a text file or a worksheet to named columns."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rollbook.errors import InputError
from rollbook.files.read.sheet import TEXT, Field, Place, Row, first, mask, strings
from rollbook.files.spelling import folded, is_value, unmarked

ROW_NAME = "row_name"

_FOOTER = re.compile(r"((grand )?totals?|sum|average|mean):?", re.IGNORECASE)
_INDEX_NAMES = ("", "Unnamed: 0", "...1")  # as R, pandas and readr leave a column of row names


def named_fields(header: Row, arrays: Sequence[Any], place: Place, notes: list[str]) -> list[Field]:
    """Without blank rows, repeats of the header, and columns that only number the rows."""
    may_be_blank = pc.less(arrays[0], "!")  # far quicker than trimming every cell
    may_repeat = pc.starts_with(arrays[0], header[0].strip() or " ")
    is_dropped = mask(pc.or_(may_be_blank, may_repeat))
    for name, array in zip(header, arrays, strict=True):
        if is_dropped.any():
            is_dropped[is_dropped] = _is_among(array.filter(is_dropped), "", name)
    if is_dropped.any():
        arrays = [array.filter(~is_dropped) for array in arrays]

    def kept_place(row: int) -> str:
        return place(int(np.flatnonzero(~is_dropped)[row]))

    fields: list[Field] = []
    for number, (name, array) in enumerate(zip(map(unmarked, header), arrays, strict=True), 1):
        field = Field.at(name or str(number), array, kept_place)
        if name not in (("",) if fields else _INDEX_NAMES):
            fields.append(field)
        elif (row := first(~_is_among(array, ""))) is None or _counts_rows(array):
            continue
        elif not fields:
            fields += row_names(pc.utf8_trim_whitespace(array), place, notes)
        else:
            why = field.refusal(row, "is in a column with no name. Name it in the header.")
            fields.append(Field.unfit(field.name, str(why)))
    if len(arrays[0]) > 1 and "round" not in map(folded, header):
        _check_no_totals(arrays, kept_place)
    return fields


def row_names(labels: Any, place: Place, notes: list[str]) -> list[Field]:
    """The labels that R and pandas give to rows are kept as text, unless they are only numbers."""
    if mask(pc.utf8_is_digit(labels)).all():
        notes.append("Left out: the first column, which has no name and holds row numbers.")
        return []
    notes.append(f"The rows' names are kept in the column {ROW_NAME}.")
    return [Field.at(ROW_NAME, labels, place, literal=True)]


def _counts_rows(array: Any) -> bool:
    text, rows = pc.utf8_trim_whitespace(array), np.arange(len(array))
    return any(mask(pc.equal(text, pa.array(rows + start).cast(TEXT))).all() for start in (1, 0))


def _check_no_totals(arrays: Sequence[Any], place: Place) -> None:
    cells = [array[-1].as_py().strip() for array in arrays]
    words = [(at, cell) for at, cell in enumerate(cells) if not is_value(cell)]
    for at, label in words if len(words) == 1 else ():
        if _FOOTER.fullmatch(label) and _is_among(arrays[at], label).sum() == 1:
            raise InputError(
                f"{place(-1)}, column {at + 1}: {label!r} seems to head a row of totals, and not "
                "a round. Delete that row, or number the rounds in a column called round."
            )


def _is_among(array: Any, *texts: str) -> Any:
    return mask(pc.is_in(pc.utf8_trim_whitespace(array), strings([t.strip() for t in texts])))
