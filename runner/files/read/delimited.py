"""CSV and its relatives: which separator, and which line is the header."""

import itertools
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import pyarrow as pa

from rollbook.errors import InputError, brief, counted
from rollbook.files.options import ImportOptions
from rollbook.files.read.csv_parser import parse
from rollbook.files.read.grid import named_fields
from rollbook.files.read.header import ROWS_SEARCHED, find_header, no_header, tell_of_titles
from rollbook.files.read.sheet import Row, Sheet, extent
from rollbook.files.spelling import folded, is_value

SEPARATORS = "\t;,|"
_ONE_COLUMN = "\x1f"
_POINT = {",": "fraction", ";": "unknown"}
_SAMPLE_CHARACTERS = 1 << 17
_SPACED_BY_R = re.compile(r'("[^"\n]*" +)+"|"[^"\n]*"\r?\n"[^"\n]*" ')
_LINE = re.compile(r"[^\r\n]*+(?:\r\n?|\n)|.+")


@dataclass(frozen=True)
class _Layout:
    sep: str
    titles: list[Row]
    header: Row
    line: int  # the header's
    below: list[Row]
    score: tuple[int, ...]


def read_delimited(text: str, known: Collection[str], options: ImportOptions) -> Sheet:
    layout = _best_layout(text, known, options)
    width, sheet = len(layout.header), Sheet([], _POINT.get(layout.sep, "probably"))
    tell_of_titles(sheet, layout.titles, f"line {layout.line}")
    try:
        records = parse(_from_line(text, layout.line), layout.sep, width, layout.line)
    except pa.ArrowInvalid:  # one record fills a whole block
        raise InputError("a quote is never closed. Close it, or remove it.") from None
    ragged = {at: row for at, row in sorted(records.ragged.items()) if at and extent(row)}
    for at, row in ragged.items():
        if (last := extent(row)) > width:
            raise InputError(
                f"line {records.line(at)}, column {last}: {brief(row[last - 1].strip())} is beyond "
                f"the header's {counted(width, 'column')}. Name that column, put quotes around "
                "any value that holds the separator, or give --sep or --header-line."
            )
    if short := [at for at, row in ragged.items() if len(row) < width]:
        sheet.notes.append(
            f"Shorter than the header, so read with empty cells at the end: "
            f"{counted(len(short), 'line')}, from line {records.line(short[0])}."
        )
    body = [column[1:] for column in records.columns]
    sheet.fields = named_fields(
        layout.header, body, lambda row: f"line {records.line(row + 1)}", sheet.notes
    )
    return sheet


def _from_line(text: str, line: int) -> str:
    lines = zip(range(line - 1), _LINE.finditer(text), strict=False)
    return text[max((found.end() for _, found in lines), default=0) :]


def _best_layout(text: str, known: Collection[str], options: ImportOptions) -> _Layout:
    """The separator under which most rows are as long as their header."""
    text = _from_line(text, options.header_line or 1)
    if not text or text.isspace():
        where = f" from line {options.header_line} on" if options.header_line else ""
        raise InputError(f"it is empty{where}. It needs column names, then a line for each round.")
    ends = [found.end() for found in itertools.islice(_LINE.finditer(text), ROWS_SEARCHED)]
    sample = text[: max(ends[:3] + [end for end in ends if end < _SAMPLE_CHARACTERS])]
    spaced = " " if _SPACED_BY_R.match(sample) else ""
    seps = options.separator or [*(s for s in SEPARATORS + spaced if s in sample), _ONE_COLUMN]
    layouts = [found for sep in seps if (found := _layout(sample, sep, known, options))]
    if not layouts:
        raise no_header("--header-line, and the separator with --sep")
    best, *others = sorted(layouts, key=lambda layout: layout.score, reverse=True)
    if others and others[0].score == best.score and best.score[1]:
        raise InputError(
            f"its columns could be separated by {best.sep!r} or by {others[0].sep!r}. "
            "Say which with --sep."
        )
    if best.sep == _ONE_COLUMN and _is_spaced(best.header[0], best.below):
        raise InputError(
            "its columns may be separated by spaces. Give --sep space, or --sep , if it has just "
            "one column."
        )
    return best


def _layout(
    sample: str, sep: str, known: Collection[str], options: ImportOptions
) -> _Layout | None:
    numbered = parse(sample, sep, first_line=options.header_line or 1, cut=True).rows()
    rows = [row for _, row in numbered]
    found = 0 if options.header_line else find_header(rows, known)
    at = _short_header(rows) if found is None else found
    if at is None or not rows:
        return None
    header, below = rows[at], [row for row in rows[at + 1 :] if extent(row)]
    if header[0] == "#" and {len(row) for row in below} == {len(header) - 1}:
        header = header[1:]  # as numpy.savetxt writes it
    elif _has_row_names(header, below, sample, sep, options):
        header = ["", *header]
    elif found is None or (len(header) == 1 and sep not in (_ONE_COLUMN, options.separator)):
        return None
    if sep == _ONE_COLUMN and _is_split(header[0], below, sep):
        return None
    alike = [row for row in below if len(row) > 1 and extent(row) <= len(header)]
    score = (
        sum(folded(cell) in known for cell in header),
        len(alike),
        sum(is_value(cell.strip()) for row in alike[:20] for cell in row),
        1 if alike or not below else 2 * (sep == _ONE_COLUMN),
    )
    return _Layout(sep, rows[:at], header, numbered[at][0], below, score)


def _short_header(rows: list[Row]) -> int | None:
    """The last row with one cell, which no search would take for the header of two columns."""
    places = [at for at, row in enumerate(rows) if len(row) == 1 and extent(row)]
    return places[-1] if places and not is_value(rows[places[-1]][0].strip()) else None


def _has_row_names(
    header: Row, below: list[Row], sample: str, sep: str, options: ImportOptions
) -> bool:
    """R's write.table starts each row with its name, and leaves no cell above the names."""
    if {len(row) for row in below} != {len(header) + 1} or not any(r[-1].strip() for r in below):
        return False
    names = [row[0].strip() for row in below]
    lines = [[sep.join(row)] for row in below]
    if len(set(names)) < len(names) or _is_split(header[0], lines, sep):
        return False
    if options.separator or all(f'"{name}"{sep}' in sample for name in names):
        return True
    numbers = [int(name) for name in names if re.fullmatch(r"[1-9][0-9]{0,9}", name)]
    # Some of the rows in their order, or all of them in another.
    is_counting = len(numbers) == len(names) > 1 and (
        numbers == sorted(numbers) or max(numbers) == len(numbers)
    )
    if sep != ",":
        return is_counting or (len(header) > 1 and len(names) > 1)
    if is_counting and all(row[1].isdigit() for row in below):
        if options.decimal == ",":
            return False
        raise InputError(
            f"the rows have one cell more than the header, so {brief(','.join(below[0][:2]))} "
            "could be a row's number and a value, or a number with a decimal comma. Give --sep , "
            "for the first, or --decimal , for the second."
        )
    return is_counting


def _is_split(name: str, below: Sequence[Row], used: str) -> bool:
    """Whether what seems one column would be split throughout by another separator."""
    return any(
        sep in name and all(sep in row[0] for row in below) for sep in SEPARATORS if sep != used
    )


def _is_spaced(name: str, below: list[Row]) -> bool:
    """Whether what seems one column of text is several, with a number among them."""
    rows = [row[0].split() for row in below]
    is_grouped = all(len(word.partition(",")[0]) == 3 for words in rows for word in words[1:])
    names = len(name.removeprefix("#").split())
    if is_grouped:  # as in 1 234,5
        return False
    if {len(words) for words in rows} == {names + 1} and all(w[0].isdigit() for w in rows):
        rows = [words[1:] for words in rows]  # R's row numbers have no name above them
    return all(len(words) == names and any(map(is_value, words)) for words in rows)
