"""From the cells of a text file or a worksheet to named columns."""

import itertools
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rollbook.errors import InputError, brief, counted
from rollbook.files.header import Row, extent
from rollbook.files.sheet import Field, Place, strings
from rollbook.files.spelling import unmarked

_ROWS_AT_ONCE = 1 << 14
_INDEX_NAMES = ("", "Unnamed: 0", "...1")  # as R, pandas and readr leave a column of row names


def transposed(rows: Iterable[tuple[str, Row]], width: int, notes: list[str]) -> list[Any]:
    """An array for each column, from rows that come with their places."""
    parts: list[list[Any]] = [[strings([])] for _ in range(width)]
    rows, short, first_short = iter(rows), 0, ""
    while page := list(itertools.islice(rows, _ROWS_AT_ONCE)):
        for place, row in page:
            if len(row) > width and extent(row) > width:
                raise InputError(
                    f"{place}, column {extent(row)}: {brief(row[extent(row) - 1].strip())} is "
                    f"beyond the header's {counted(width, 'column')}. Name that column, or put "
                    "quotes around any value that holds the separator."
                )
            if len(row) < width:
                short, first_short = short + 1, first_short or place
        padded = [[*row[:width], *[""] * (width - len(row))] for _, row in page]
        for part, cells in zip(parts, zip(*padded, strict=True), strict=True):
            part.append(strings(cells))
    if short:
        notes.append(
            f"Shorter than the header, so read with empty cells at the end: "
            f"{counted(short, 'line')}, from {first_short}."
        )
    return [pa.concat_arrays(part) for part in parts]


def named_fields(header: Row, arrays: Sequence[Any], place: Place, notes: list[str]) -> list[Field]:
    """Without blank rows, repeats of the header, and columns that only number the rows."""
    kept = np.flatnonzero(~_rows_that_are(header, arrays) & ~_rows_that_are([], arrays))
    if len(kept) < len(arrays[0]):
        arrays = [array.take(kept) for array in arrays]

    def where(row: int) -> str:
        return place(int(kept[row]))

    fields, is_first = [], True
    for number, (cell, array) in enumerate(zip(header, arrays, strict=True), start=1):
        name = unmarked(cell)
        if name not in (_INDEX_NAMES if is_first else ("",)):
            fields.append(Field.at(name, array, where))
        elif not (filled := np.flatnonzero(~_equals(array, ""))).size:
            continue
        elif not is_first:
            raise Field.at(str(number), array, where).refusal(
                int(filled[0]), "is in a column with no name. Name it in the header, or delete it."
            )
        elif not pc.all(pc.utf8_is_digit(pc.utf8_trim_whitespace(array))).as_py():
            notes.append("Left out: the first column, which has no name.")
        is_first = False
    return fields


def _equals(array: Any, text: str) -> Any:
    return pc.equal(pc.utf8_trim_whitespace(array), text.strip()).to_numpy(zero_copy_only=False)


def _rows_that_are(cells: Row, arrays: Sequence[Any]) -> Any:
    same = np.ones(len(arrays[0]), np.bool_)
    for cell, array in itertools.zip_longest(cells, arrays, fillvalue=""):
        if same.any():
            same &= _equals(array, cell)
    return same
