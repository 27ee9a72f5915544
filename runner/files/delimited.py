"""CSV and its relatives. Arrow reads a tidy file at speed, and Python's csv reads the others."""

import csv
import io
import itertools
import re
from collections.abc import Collection, Iterator
from typing import Any

import pyarrow as pa
import pyarrow.csv

from rollbook.errors import InputError
from rollbook.files.coded import CODED
from rollbook.files.decoding import as_utf8
from rollbook.files.grid import named_fields, transposed
from rollbook.files.header import ROWS_SEARCHED, Row, extent, find_header, no_header, title_notes
from rollbook.files.sheet import Sheet, check_width
from rollbook.files.spelling import folded
from rollbook.limits import MAX_FILE_COLUMNS, MAX_LINE_BYTES, MAX_TEXT

_ROWS_SAMPLED = 200
_ONE_COLUMN = "\x1f"
_DELIMITERS = "\t;,|"  # in a tie, a comma is the likeliest to be part of a value
_END = "\x1e"  # stands after the last line, unless an open quote swallows it
_POINT = {",": "fraction", ";": "unknown"}


def read_delimited(blocks: Iterator[bytes], known: Collection[str]) -> Sheet:
    head = b""
    while len(head) <= 2 * MAX_LINE_BYTES and (block := next(blocks, None)) is not None:
        head += block
    delimiter, header_at = _layout(as_utf8(_first_lines(head), []), known)  # before reading it all
    notes: list[str] = []
    data = as_utf8(b"".join([head, *blocks]), notes)
    top = list(itertools.islice(_records(data, delimiter), header_at + 1 + _ROWS_SAMPLED))
    below = top[header_at + 1 :]
    header = _whole_header(top[header_at][1], [row for _, row in below], delimiter)
    notes += title_notes([row for _, row in top], header_at)

    def body() -> Iterator[tuple[str, Row]]:
        records = itertools.islice(_records(data, delimiter), header_at + 1, None)
        return ((f"line {line}", row) for line, row in records if row)

    types = _array_types([row for _, row in below], len(header))
    arrays = _tidy_arrays(data, delimiter, below[0][0], types) if below else None
    if arrays is None:
        arrays = transposed(_padded_blanks(body(), len(header)), len(header), notes)
    fields = named_fields(
        header, arrays, lambda row: next(itertools.islice(body(), row, None))[0], notes
    )
    return Sheet(fields, _POINT.get(delimiter, "probably"), notes=notes)


def _first_lines(head: bytes) -> bytes:
    is_cut = len(head) > 2 * MAX_LINE_BYTES
    return head[: max(head.rfind(b"\n"), head.rfind(b"\r")) + 1] if is_cut else head


def _padded_blanks(rows: Iterator[tuple[str, Row]], width: int) -> Iterator[tuple[str, Row]]:
    return ((place, row if extent(row) else [""] * width) for place, row in rows)


def _layout(sample: bytes, known: Collection[str]) -> tuple[str, int]:
    """The delimiter under which most rows are as long as their header, and that header's row."""
    if not sample or sample.isspace():
        raise InputError("it is empty. Give it a line of column names, then a line for each round.")
    best, best_score = None, (0, 0, 0)
    spaced = " " * bool(re.match(rb'("[^"\n]*" +)+"', sample))  # as R's write.table
    for delimiter in (*(d for d in _DELIMITERS + spaced if d.encode() in sample), _ONE_COLUMN):
        rows = _sampled(sample, delimiter)
        at = find_header(rows, known)
        if at is None or (len(rows[at]) == 1) != (delimiter == _ONE_COLUMN):
            continue
        below = [row for row in rows[at + 1 :] if extent(row)]
        width = len(_whole_header(rows[at], below, delimiter))
        alike = sum(len(row) > 1 and extent(row) <= width for row in below)
        if delimiter == _ONE_COLUMN and _is_split(rows[at][0], below):
            continue
        names = sum(folded(cell) in known for cell in rows[at])
        score = (names, alike, 1 if alike or not below else 2 * (delimiter == _ONE_COLUMN))
        if score > best_score:
            best, best_score = (delimiter, at), score
    if best is None:
        raise no_header()
    return best


def _whole_header(header: Row, below: list[Row], delimiter: str) -> Row:
    """R's write.table numbers the rows, and leaves no cell above the numbers."""
    rows = [row for row in below if row]
    counts = all(row[0] == str(n) and len(row) == len(header) + 1 for n, row in enumerate(rows, 1))
    is_filled = any(extent(row) > len(header) for row in rows)
    return ["", *header] if counts and is_filled and len(rows) > 1 and delimiter != "," else header


def _is_split(name: str, below: list[Row]) -> bool:
    """Whether what seems one column is the rows of a table that has no header."""
    return any(d in name and all(d in row[0] for row in below) for d in _DELIMITERS)


def _sampled(sample: bytes, delimiter: str) -> list[Row]:
    rows: list[Row] = []
    room = 20 * MAX_FILE_COLUMNS
    try:
        for _, row in itertools.islice(_records(sample, delimiter), ROWS_SEARCHED):
            rows.append(row)
            if len(row) > MAX_FILE_COLUMNS or (room := room - len(row)) < 0:
                break
    except InputError:  # the sample may end inside quotes; a real fault is met again later
        return rows
    check_width(len(rows[-1]) if rows and len(rows) < 30 else 0)
    return rows


def _records(data: bytes, delimiter: str) -> Iterator[tuple[int, Row]]:
    """Each with the line that it starts on. An empty line is a record with no cells."""
    lines = io.TextIOWrapper(io.BytesIO(data), "utf-8", newline="")
    reader = csv.reader(itertools.chain(lines, [_END]), delimiter=delimiter, skipinitialspace=True)
    start, last = 1, None
    try:
        for row in reader:
            if last:
                yield last
            last, start = (start, row), reader.line_num + 1
    except csv.Error:
        if last:
            yield last
        raise InputError(
            f"line {start}: a value is longer than the limit of {MAX_TEXT:,} characters, or a "
            "quote is never closed. Correct that line."
        ) from None
    if last and last[1] != [_END]:
        raise InputError(f"line {last[0]}: a quote is never closed. Close it, or remove it.")


def _array_types(rows: list[Row], width: int) -> list[Any]:
    """Coded, for a column whose first values repeat."""
    columns = ([row[at] for row in rows if at < len(row)] for at in range(width))
    return [CODED if 2 * len(set(cells)) <= len(cells) else pa.large_string() for cells in columns]


def _tidy_arrays(
    data: bytes, delimiter: str, first_line: int, types: list[Any]
) -> list[Any] | None:
    """None unless Arrow reads it just as `_records` would."""
    is_quoted = b'"' in data
    spaced = (delimiter.encode() + b" ", b"\n ", b"\r ")
    if delimiter == " " or (is_quoted and (data.count(b'"') % 2 or any(s in data for s in spaced))):
        return None
    skipped = list(itertools.islice(re.finditer(rb"\r\n?|\n", data), first_line - 1))[-1].end()
    names = list(map(str, range(len(types))))
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(pa.py_buffer(data)[skipped:]),
            pyarrow.csv.ReadOptions(column_names=names, block_size=MAX_LINE_BYTES),
            pyarrow.csv.ParseOptions(delimiter=delimiter, newlines_in_values=is_quoted),
            pyarrow.csv.ConvertOptions(
                column_types=dict(zip(names, types, strict=True)), check_utf8=False
            ),
        )
    except pa.ArrowInvalid:
        return None
    return [column.combine_chunks() for column in table.columns]
