"""CSV and its relatives."""

import contextlib
import csv
import itertools
import re
from collections.abc import Iterator
from typing import Any

import pyarrow as pa
import pyarrow.csv

from rollbook.errors import InputError, brief, counted
from rollbook.files.options import ImportOptions
from rollbook.files.read.grid import named_fields
from rollbook.files.read.header import ROWS_SEARCHED, find_header, tell_of_titles
from rollbook.files.read.sheet import TEXT, Row, Sheet, check_width, filled, strings
from rollbook.files.spelling import is_value
from rollbook.limits import MAX_LINE_BYTES

SEPARATORS = "\t;,|"
_ONE_COLUMN = "\x1f"
_POINT = {",": "fraction", ";": "unknown"}
_SPACED_BY_R = re.compile(r'("[^"\n]*" +)+"|"[^"\n]*"\r?\n"[^"\n]*" ')
_LINE = re.compile(r"[^\r\n]*+(?:\r\n?|\n)|.+")


def lines(text: str, first: int = 1, *, at: int = 0) -> Iterator[str]:
    return (found[0] for found in itertools.islice(_LINE.finditer(text, at), first - 1, None))


def records(text: str, sep: str, first: int = 1) -> Iterator[tuple[int, Row]]:
    """Each with the line that it starts on. A quoted value may hold line ends."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_BYTES))
    source = itertools.chain(lines(text, first), ["\n"])  # which only an open quote swallows
    reader, line = csv.reader(source, delimiter=sep, skipinitialspace=True), first
    with contextlib.suppress(csv.Error):
        row = next(reader)
        following = first + reader.line_num
        for later in reader:
            yield line, row
            row, line, following = later, following, first + reader.line_num
        if not row:
            return
        following = line
    raise InputError(f"line {following}: a quote is never closed. Close it, or remove it.")


def _sniffed(text: str, first: int) -> str:
    from clevercsv import Detector

    top = itertools.islice(lines(text, first), ROWS_SEARCHED)
    sample = "".join(line for line in top if not line.startswith("# "))[: 1 << 15]
    if _SPACED_BY_R.match(sample):
        return " "
    if (
        dialect := Detector().detect(sample.replace("\0", ""), delimiters=list(SEPARATORS))
    ) is None:
        raise InputError("its columns could be separated in several ways. Say which with --sep.")
    return dialect.delimiter or _ONE_COLUMN


def read_delimited(text: str, options: ImportOptions, sep: str | None = None) -> Sheet:
    first, names = options.header_line or 1, options.listed("names")
    text = text.replace("\n```", "\n") if text.startswith("```") else text
    sep = sep or options.separator or _sniffed(text, first)
    sep = " " if sep == _ONE_COLUMN and len(names) > 1 else sep
    top = list(itertools.islice(records(text, sep, first), ROWS_SEARCHED))
    rows = [row for _, row in top]
    if not any(map(filled, rows)):
        raise InputError(f"it is empty from line {first} on. It needs a line for each round.")
    if names and not options.header_line:
        at = start = next((n for n, row in enumerate(rows) if filled(row) and row[0][:1] != "#"), 0)
    else:
        at = 0 if options.header_line else find_header(rows)
        start = at + 1
    if not (below := list(filter(filled, rows[start:]))):
        return Sheet([])
    header, line = names or rows[at] or [""], top[start][0]
    if header[0] == "#" and len(header) > len(below[0]):  # as numpy.savetxt writes it
        header = header[1:]
    header = [header[0].removeprefix("# "), *header[1:]]
    if len(names) > max(map(len, below)):
        raise InputError(f"it has fewer columns than the {len(names)} of --names. Drop some.")
    is_sure = sep != "," or bool(options.separator) or next(lines(text, line)).startswith('"')
    if not names and _has_row_names(header, below, is_sure, options):
        header = ["", *header]
    elif len(header) == 1 and not is_sure and (options.decimal == "," or not names):
        return read_delimited(text, options, _ONE_COLUMN)  # they are decimal commas
    if not options.separator:
        _check_one_separator(header, below, sep)
    check_width(len(header))
    sheet = Sheet([], _POINT.get(sep, "probably"))
    tell_of_titles(sheet, rows[:at], f"line {top[at][0]}")

    def place(row: int) -> str:
        return f"line {next(itertools.islice(records(text, sep, line), row, None))[0]}"

    columns = _even_columns(text, sep, line, len(header))
    columns = columns or _padded_columns(records(text, sep, line), len(header), sheet.notes)
    sheet.fields = named_fields(header, columns, place, sheet.notes)
    return sheet


def _has_row_names(header: Row, below: list[Row], is_sure: bool, options: ImportOptions) -> bool:
    """R's write.table starts each row with its name, and leaves no cell above the names."""
    names = {row[0].strip() for row in below if len(row) == len(header) + 1}
    if len(names) < len(below) or not any(row[-1] for row in below):
        return False
    if is_sure or options.decimal == "," or names != {str(n + 1) for n in range(len(below))}:
        return is_sure
    if all(row[1].isdigit() for row in below):
        raise InputError(
            f"the rows have one cell more than the header, so {brief(','.join(below[0][:2]))} "
            "could be a row's number and a value, or a number with a decimal comma. Give --sep , "
            "for the first, or --decimal , for the second."
        )
    return True


def _check_one_separator(header: Row, below: list[Row], sep: str) -> None:
    """Ask, if another would split every row too."""
    for other in SEPARATORS if sep == _ONE_COLUMN else ";|\t":
        if all(other in "".join(row) for row in (header, *below)):
            raise InputError(f"its columns may be separated by {other!r}. Say which with --sep.")
    words = [re.sub(r"^[\d ]+,\d+$", "", row[0]).split() for row in below]  # 1 234,5 is one
    if sep == _ONE_COLUMN and all(len(own) > 1 and any(map(is_value, own)) for own in words):
        raise InputError(
            "its columns may be separated by spaces. Give --sep space, or --sep , if it has just "
            "one column."
        )


def _even_columns(text: str, sep: str, line: int, width: int) -> list[Any] | None:
    """At Arrow's speed, which takes only rows of one length, and quotes at a cell's very start."""
    has_quotes = '"' in text
    if sep == " " or (has_quotes and (' "' in text or not text.endswith(("\n", "\r")))):
        return None
    above = "".join(itertools.islice(lines(text), line - 1))
    names = list(map(str, range(width)))
    try:
        table = pyarrow.csv.read_csv(
            pa.py_buffer(text.encode())[len(above.encode()) :],
            pyarrow.csv.ReadOptions(column_names=names),
            pyarrow.csv.ParseOptions(
                delimiter=sep, newlines_in_values=has_quotes, ignore_empty_lines=False
            ),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, TEXT), check_utf8=False),
        )
    except pa.ArrowInvalid:
        return None
    may_be_open = table.columns[-1][-1].as_py().endswith(("\n", "\r"))
    return None if may_be_open else table.columns


def _padded_columns(found: Iterator[tuple[int, Row]], width: int, notes: list[str]) -> list[Any]:
    pages, short = [], []
    while page := list(itertools.islice(found, (1 << 16) // width)):
        for line, row in page:
            if len(row) > width and filled(row[width:]):
                at = next(at for at in range(width, len(row)) if row[at].strip())
                raise InputError(
                    f"line {line}, column {at + 1}: {brief(row[at].strip())} is beyond the "
                    f"header's {counted(width, 'column')}. Name that column, put quotes around any "
                    "value that holds the separator, or give --sep, --decimal or --header-line."
                )
            if len(row) < width and filled(row):
                short.append(line)
        columns = itertools.zip_longest([""] * width, *(row for _, row in page), fillvalue="")
        pages.append([strings(cells[1:]) for cells in itertools.islice(columns, width)])
    if short:
        notes.append(
            f"Shorter than the header, so read with empty cells at the end: "
            f"{counted(len(short), 'line')}, from line {short[0]}."
        )
    return [pa.chunked_array(parts) for parts in zip(*pages, strict=True)]
