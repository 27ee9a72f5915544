"""From the cells of a text file or a worksheet to named columns."""

import itertools
import re
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rollbook.errors import InputError, brief, counted
from rollbook.files.coded import decoded, different, holds, taken
from rollbook.files.header import Row, extent
from rollbook.files.sheet import Field, Place, strings
from rollbook.files.spelling import folded, is_value, unmarked

_ROWS_AT_ONCE = 1 << 14
_MOST_FOOTER_ROWS = 2
_FOOTER = re.compile(r"```|((grand )?totals?|sum|summe|average|mean):?", re.IGNORECASE)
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
    is_kept = ~_rows_that_are(header, arrays) & ~_rows_that_are([], arrays)
    # Export numbers its rows, so none of them can be taken for a remark.
    if "round" not in map(folded, header):
        _drop_remarks(is_kept, arrays, place, notes)
    kept = np.flatnonzero(is_kept)
    arrays = [taken(array, kept) for array in arrays]

    def where(row: int) -> str:
        return place(int(kept[row]))

    fields, is_first = [], True
    for number, (cell, array) in enumerate(zip(header, arrays, strict=True), start=1):
        name = unmarked(cell)
        if name not in (_INDEX_NAMES if is_first else ("",)):
            fields.append(Field.at(name, array, where))
        elif not (filled := np.flatnonzero(~_equals(array, ""))).size or _counts_rows(array):
            continue
        elif is_first:
            notes.append("Left out: the first column, which has no name.")
        else:
            raise Field.at(str(number), array, where).refusal(
                int(filled[0]), "is in a column with no name. Name it in the header, or delete it."
            )
        is_first = False
    return fields


def _counts_rows(array: Any) -> bool:
    text = pc.utf8_trim_whitespace(decoded(array))
    counts = (pa.array(np.arange(len(text)) + start).cast(text.type) for start in (1, 0))
    return any(map(text.equals, counts))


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
    return holds(array, lambda cells: pc.equal(pc.utf8_trim_whitespace(cells), text.strip()))


def _rows_that_are(cells: Row, arrays: Sequence[Any]) -> Any:
    same = np.ones(len(arrays[0]), np.bool_)
    pairs = itertools.zip_longest(cells, arrays, fillvalue="")
    for cell, array in sorted(pairs, key=lambda pair: len(different(pair[1]))):  # quickest first
        if same.any():
            same &= _equals(array, cell)
    return same
