"""From the cells of a text file or a worksheet to named columns."""

import itertools
import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rollbook.errors import InputError
from rollbook.files.read.sheet import TEXT, Field, Place, Row, mask
from rollbook.files.spelling import folded, is_value, unmarked

ROW_NAME = "row_name"

_MOST_FOOTER_ROWS = 2
_FOOTER = re.compile(r"```|((grand )?totals?|sum|summe|average|mean):?", re.IGNORECASE)
_INDEX_NAMES = ("", "Unnamed: 0", "...1")  # as R, pandas and readr leave a column of row names


def named_fields(header: Row, arrays: Sequence[Any], place: Place, notes: list[str]) -> list[Field]:
    """Without blank rows, repeats of the header, and columns that only number the rows."""
    is_kept = ~_rows_that_are(header, arrays) & ~_rows_that_are([], arrays)
    # Export numbers its rows, so none of them can be taken for a remark.
    if "round" not in map(folded, header):
        _drop_remarks(is_kept, arrays, place, notes)
    kept = np.flatnonzero(is_kept)
    arrays = arrays if is_kept.all() else [array.take(kept) for array in arrays]

    def where(row: int) -> str:
        return place(int(kept[row]))

    fields, is_first = [], True
    for number, (name, array) in enumerate(zip(map(unmarked, header), arrays, strict=True), 1):
        if name not in (_INDEX_NAMES if is_first else ("",)):
            fields.append(Field.at(name, array, where))
        elif _equals(array, "").all() or _counts_rows(array):
            continue
        elif is_first:
            fields += row_names(Field.at(ROW_NAME, pc.utf8_trim_whitespace(array), where), notes)
        else:
            why = "is in a column with no name. Name it in the header, or delete it."
            Field.at(str(number), array, where).refuse(~_equals(array, ""), why)
        is_first = False
    return fields


def row_names(field: Field, notes: list[str]) -> list[Field]:
    """The labels that R and pandas give to rows are kept as text, unless they are only numbers."""
    labels = field.array.cast(TEXT)
    if mask(pc.utf8_is_digit(labels)).all():
        notes.append("Left out: the first column, which has no name and holds row numbers.")
        return []
    notes.append(f"The rows' names are kept in the column {ROW_NAME}.")
    return [Field(ROW_NAME, labels, field.where, literal=True)]


def _counts_rows(array: Any) -> bool:
    text = pc.utf8_trim_whitespace(array)
    return any(text.equals(pa.array(np.arange(len(text)) + start).cast(TEXT)) for start in (1, 0))


def _drop_remarks(is_kept: Any, arrays: Sequence[Any], place: Place, notes: list[str]) -> None:
    """A row of totals at the foot is no round, and nor is the fence of a pasted block."""
    for row in reversed(np.flatnonzero(is_kept)[1:][-_MOST_FOOTER_ROWS:].tolist()):
        cells = [array[row].as_py().strip() for array in arrays]
        words = [(at, cell) for at, cell in enumerate(cells) if cell and not is_value(cell)]
        if len(words) != 1 or not _FOOTER.fullmatch(words[0][1]):
            return
        at, label = words[0]
        if _equals(arrays[at], label).sum() > 1:
            return
        if label != "```":
            raise InputError(
                f"{place(row)}, column {at + 1}: {label!r} seems to head a row of totals, and not "
                "a round. Delete that row, or number the rounds in a column called round."
            )
        is_kept[row] = False
        notes.append(f"Skipped {place(row)}: {label!r}.")


def _equals(array: Any, text: str) -> Any:
    return mask(pc.equal(pc.utf8_trim_whitespace(array), text.strip()))


def _rows_that_are(cells: Row, arrays: Sequence[Any]) -> Any:
    same = np.ones(len(arrays[0]), np.bool_)
    for cell, array in itertools.zip_longest(cells, arrays, fillvalue=""):
        if same.any():
            same &= _equals(array, cell)
    return same
