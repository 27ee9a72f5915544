"""Choosing a reader by what a file holds, whatever its name."""

import itertools
from collections.abc import Collection
from pathlib import Path
from typing import BinaryIO

import pyarrow as pa

from rollbook.errors import InputError, suggest
from rollbook.files.decoding import text_blocks
from rollbook.files.delimited import read_delimited
from rollbook.files.sheet import Sheet
from rollbook.files.typed import read_json_lines, read_parquet


def read_file(path: Path, known: Collection[str]) -> Sheet:
    """`known` are folded names that mark a row as the header."""
    try:
        with path.open("rb") as file:
            return _read(path, file, known)
    except FileNotFoundError:
        others = [other.name for other in path.parent.glob(f"*{path.suffix or '.csv'}")]
        hint = suggest(path.name, others) if others else "Check the path."
        raise InputError(f"there is no such file. {hint}") from None
    except OSError as error:
        raise InputError(f"it cannot be read: {error.strerror}. Check the path.") from None


def _read(path: Path, file: BinaryIO, known: Collection[str]) -> Sheet:
    first = file.read(1 << 16)
    if first.startswith(b"PAR1") and (path.suffix.lower() == ".parquet" or 0 in first):
        return read_parquet(pa.BufferReader(first + file.read()))
    if first.startswith(b"SQLite format 3\0"):
        from rollbook.files.sqlite_table import read_sqlite

        return read_sqlite(path)
    if first.startswith(b"PK\3\4"):
        from rollbook.files.workbook import read_workbook

        return read_workbook(first + file.read(), known)
    if first.startswith(b"\xd0\xcf\x11\xe0"):
        raise InputError("it is an old or encrypted workbook. Save it as plain .xlsx or CSV.")
    blocks = text_blocks(file, first)
    opening = next(blocks, b"")
    blocks = itertools.chain([opening], blocks)
    is_json = path.suffix.lower() in (".jsonl", ".ndjson", ".json")
    if is_json or opening.lstrip().startswith(b'{"'):
        return read_json_lines(blocks)
    return read_delimited(blocks, known)
