"""Choosing a reader by what a file holds, whatever its name."""

import os
import re
from collections.abc import Collection
from pathlib import Path
from typing import BinaryIO

import pyarrow as pa

from rollbook.errors import InputError, suggest
from rollbook.files.options import ImportOptions
from rollbook.files.read import statistics, typed
from rollbook.files.read.csv_parser import LINE_END, parse
from rollbook.files.read.delimited import SEPARATORS, read_delimited
from rollbook.files.read.sheet import Row, Sheet, check_width
from rollbook.files.read.sqlite import read_sqlite
from rollbook.files.read.workbook import Workbook, read_workbook
from rollbook.limits import MAX_FILE_COLUMNS, MAX_LINE_BYTES
from rollbook.text import decoded

MAX_CELLS_BYTES = 1 << 20

_BLOCK = 1 << 18
_ZIP = b"PK\3\4"
_R_SUFFIXES = (".rda", ".rdata", ".rds")  # R compresses them, so only the name tells
_PACKED = (b"\x1f\x8b", b"BZh91", b"\xfd7zXZ", b"\x28\xb5\x2f\xfd")
_NOT_TABLES = {
    b"\xd0\xcf\x11\xe0": "an old or encrypted workbook. Save it as plain .xlsx or CSV",
    _PACKED: "a compressed binary file, and not a table. Unpack it first",
    (b"%PDF", b"\x89PNG"): "a binary file for viewing, and not a table. Save the table as CSV",
}


def read_file(path: Path, known: Collection[str], options: ImportOptions) -> Sheet:
    """`known` are folded names that mark a row as the header."""
    try:
        with path.open("rb") as file:
            return _read(path, file, known, options)
    except FileNotFoundError:
        others = [other.name for other in path.parent.glob(f"*{path.suffix or '.csv'}")]
        hint = suggest(path.name, others) if others else "Check the path."
        raise InputError(f"there is no such file. {hint}") from None
    except OSError as error:
        raise InputError(f"it cannot be read: {error.strerror}. Check the path.") from None


def read_cells(path: str | os.PathLike[str]) -> list[tuple[str, Row]]:
    """The rows of a small CSV file or workbook, as text, each with a place such as "line 5".

    A workbook gives each visible sheet in turn, under a row that holds its name.
    """
    with open(os.path.expanduser(path), "rb") as file:  # noqa: PTH111, PTH123  # Path("") is "."
        data = file.read(MAX_CELLS_BYTES + 1)
    if len(data) > MAX_CELLS_BYTES:
        raise InputError("it is over 1 MB, which is the limit. Check the file's name.")
    if data.startswith(_ZIP):
        return Workbook(data).visible_rows()
    _refuse_other_formats(data)
    text, _ = decoded(data)
    rows = parse(text, max(SEPARATORS, key=text.count)).rows()
    return [(f"line {line}", row) for line, row in rows]


def _read(path: Path, file: BinaryIO, known: Collection[str], options: ImportOptions) -> Sheet:
    first, suffix = file.read(_BLOCK), path.suffix.lower()
    if first.startswith(b"PAR1") and (suffix == ".parquet" or 0 in first):
        options.allow("Parquet")
        return typed.read_parquet(pa.BufferReader(first + file.read()))
    if first.startswith(b"SQLite format 3\0"):
        options.allow("SQLite", "sheet")
        return read_sqlite(path, options.sheet)
    if first.startswith(_ZIP):
        options.allow("a workbook", "sheet", "header_line", "decimal")
        return read_workbook(first + file.read(), known, options)
    if suffix in _R_SUFFIXES:
        options.allow("R's files", "sheet", "encoding")
        return statistics.read_r(first + file.read(), suffix, options)
    if first.startswith(b"<stata_dta>") or (suffix == ".dta" and 0 in first):
        options.allow("Stata's files")
        return statistics.read_stata(first + file.read())
    _refuse_other_formats(first)
    is_json = suffix in (".jsonl", ".ndjson", ".json") or first.lstrip().startswith(b'{"')
    opening = re.split(LINE_END.encode(), first, maxsplit=1)[0]
    cells = 1 + max(opening.count(sep.encode()) for sep in SEPARATORS)
    if not is_json and cells > 20 * MAX_FILE_COLUMNS:  # too many even for commas within names
        check_width(cells)
    text, encoding = decoded(_whole(file, first), options.encoding)
    if is_json or re.match(r'\s*(\[\s*)?\{\s*"', text):
        options.allow("JSON", "encoding")
        sheet = typed.read_json(text)
    else:
        options.allow("a file of text", "sep", "decimal", "header_line", "encoding")
        sheet = read_delimited(text, known, options)
    if not (options.encoding or encoding.startswith("utf") or text.isascii()):
        sheet.notes.append(
            f"The file is not UTF-8, so its text was read as {encoding}, for western Europe. "
            "--encoding names another."
        )
    return sheet


def _refuse_other_formats(first: bytes) -> None:
    for start, what in _NOT_TABLES.items():
        if first.startswith(start):  # type: ignore[arg-type]
            raise InputError(f"it is {what}.")


def _whole(file: BinaryIO, block: bytes) -> bytes:
    """Stops at a line that is too long, before it fills the memory."""
    blocks, unfinished = [], 0
    while block:
        blocks.append(block)
        ends = [at for at in (block.find(b"\n"), block.find(b"\r")) if at >= 0]
        if unfinished + min(ends, default=len(block)) > MAX_LINE_BYTES:
            line = 1 + max(sum(b.count(end) for b in blocks[:-1]) for end in (b"\n", b"\r"))
            raise InputError(
                f"line {line} is longer than the limit of {MAX_LINE_BYTES:,} bytes. "
                "Give each round a line of its own."
            )
        last = max(block.rfind(b"\n"), block.rfind(b"\r"))
        unfinished = len(block) - last - 1 if ends else unfinished + len(block)
        block = file.read(_BLOCK)
    return b"".join(blocks)
