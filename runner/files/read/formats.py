"""Choosing a reader by what a file holds, whatever its name."""

import gzip
import io
import os
import re
import zlib
from collections.abc import Collection
from pathlib import Path

from rollbook.define.experiment import Experiment
from rollbook.errors import InputError, suggest
from rollbook.files.options import ImportOptions
from rollbook.files.read import delimited, json_text, statistics, typed
from rollbook.files.read.sheet import Row, Sheet, check_width
from rollbook.files.read.workbook import Workbook, read_workbook
from rollbook.limits import MAX_FILE_COLUMNS, MAX_LINE_BYTES
from rollbook.text import decoded

MAX_CELLS_BYTES = 1 << 20

_BLOCK = 1 << 18
_ZIP, _GZIP = b"PK\3\4", b"\x1f\x8b"
_NOT_TABLES = {
    (b"\xd0\xcf\x11\xe0",): "an old or encrypted workbook. Save it as plain .xlsx or CSV",
    (_GZIP, b"BZh91", b"\xfd7zXZ", b"\x28\xb5\x2f\xfd"): "a compressed file. Unpack it first",
    (b"%PDF", b"\x89PNG"): "a binary file for viewing, and not a table. Save the table as CSV",
}


def read_file(path: Path, known: Collection[Experiment], options: ImportOptions) -> Sheet:
    """Of a workbook, the sheet with the columns of a `known` experiment is read."""
    try:
        with path.open("rb") as file:
            return _read(path, file, known, options)
    except FileNotFoundError:
        others = [other.name for other in path.parent.glob(f"*{path.suffix or '.csv'}")]
        hint = suggest(path.name, others) if others else "Check the path."
        raise InputError(f"there is no such file. {hint}") from None
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"it is not a sound gzip file ({error}). Write it again.") from None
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
    text, _ = decoded(_text_bytes(io.BytesIO(data)))
    rows = delimited.records(text, max(delimited.SEPARATORS, key=text.count))
    return [(f"line {line}", tuple(row or [""])) for line, row in rows]


def _read(
    path: Path, file: io.BufferedReader, known: Collection[Experiment], options: ImportOptions
) -> Sheet:
    first, suffix = file.peek(), path.suffix.lower()
    if first.startswith(b"PAR1") and (suffix == ".parquet" or 0 in first):
        options.allow("Parquet")
        return typed.read_parquet(file.read())
    if first.startswith(b"SQLite format 3\0"):
        options.allow("SQLite", "sheet")
        return typed.read_sqlite(path, options.sheet)
    if first.startswith(_ZIP):
        options.allow("a workbook", "sheet", "header_line", "decimal", "names")
        return read_workbook(file.read(), known, options)
    if suffix in (".rda", ".rdata", ".rds"):  # R compresses them, so only the name tells
        options.allow("R's files", "sheet", "encoding")
        return statistics.read_r(file.read(), suffix, options)
    if first.startswith(b"<stata_dta>") or (suffix == ".dta" and 0 in first):
        options.allow("Stata's files")
        return statistics.read_stata(file.read())
    source = gzip.GzipFile(fileobj=file) if first.startswith(_GZIP) else file
    text, encoding = decoded(_text_bytes(source), options.encoding)
    if suffix in (".jsonl", ".ndjson", ".json") or re.match(r'\s*(\[\s*)?\{\s*"', text):
        options.allow("JSON", "encoding")
        sheet = json_text.read_json(text)
    else:
        options.allow("a file of text", "sep", "decimal", "header_line", "encoding", "names")
        sheet = delimited.read_delimited(text, options)
    if not (options.encoding or encoding.startswith("utf") or text.isascii()):
        sheet.notes.append(
            f"The file is not UTF-8, so its text was read as {encoding}, for western Europe. "
            "--encoding names another."
        )
    return sheet


def _text_bytes(file: io.BufferedIOBase) -> bytes:
    """Stops at what is no table, or is past a limit, before it fills the memory."""
    block, unbroken = file.read(_BLOCK), 0
    for starts, what in _NOT_TABLES.items():
        if block.startswith(starts):
            raise InputError(f"it is {what}.")
    opening = re.split(b"[\r\n{]", block, maxsplit=1)[0]
    cells = 1 + max(map(opening.count, delimited.SEPARATORS.encode()))
    if cells > 20 * MAX_FILE_COLUMNS:  # too many even for commas within names
        check_width(cells)
    whole = io.BytesIO()  # it grows in place, where joining blocks would take twice the memory
    whole.write(block)
    while block := file.read(_BLOCK):
        whole.write(block)
        unbroken = 0 if b"\n" in block or b"\r" in block else unbroken + len(block)
        if unbroken >= MAX_LINE_BYTES:
            line = 1 + max(map(whole.getvalue().count, b"\n\r"))
            raise InputError(
                f"line {line} is longer than the limit of {MAX_LINE_BYTES:,} bytes. "
                "Give each round a line of its own."
            )
    return whole.getvalue()
