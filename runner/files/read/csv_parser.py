"""Delimited text as cells, by Arrow's parser."""

import re
from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from rollbook.errors import InputError
from rollbook.files.read.sheet import TEXT, Row, check_width, strings

LINE_END = r"\r\n?|\n"
_END = "\x1e"  # stands after the last line, unless an open quote swallows it


@dataclass(frozen=True)
class Records:
    """A record is a line, or several where a quoted value holds line ends."""

    columns: list[Any]  # each record's cells, cut or padded to one width
    ragged: dict[int, Row]  # whole, those of another width
    first_line: int

    def __len__(self) -> int:
        return len(self.columns[0])

    def line(self, record: int) -> int:
        inside = (pc.count_substring_regex(c[:record], LINE_END) for c in self.columns)
        return self.first_line + record + sum(pc.sum(n).as_py() or 0 for n in inside)

    def rows(self) -> list[tuple[int, Row]]:
        """Each with the line that it starts on."""
        rows, line = [], self.first_line
        for at, cells in enumerate(zip(*(c.to_pylist() for c in self.columns), strict=True)):
            rows.append((line, row := self.ragged.get(at, cells)))
            line += 1 + len(re.findall(LINE_END, ",".join(row)))
        return rows


def parse(
    text: str, sep: str, width: int = 1, first_line: int = 1, *, cut: bool = False
) -> Records:
    """Records of the expected `width` are read fastest. Text that was `cut` may end in quotes."""
    by_width: dict[int, dict[int, str]] = defaultdict(dict)

    def set_aside(row: Any) -> str:
        by_width[row.actual_columns][row.number - 1] = row.text
        return "skip"

    ending = "" if text.endswith(("\n", "\r")) or not text else "\n"
    columns = _read(f"{_unpadded(text, sep)}{ending}{_END}", sep, width, set_aside)
    check_width(max(by_width, default=0))
    ragged: dict[int, Row] = {}
    for size, texts in by_width.items():
        own = _read("\n".join(texts.values()) + "\n", sep, size, None)
        ragged |= zip(texts, zip(*(c.to_pylist() for c in own), strict=True), strict=True)
    last = len(columns[0]) + len(ragged) - 1
    is_closed = (ragged.pop(last, None) or [columns[0][-1].as_py()])[0] == _END
    if ragged:
        is_ragged = np.zeros(last, np.bool_)
        is_ragged[list(ragged)] = True
        order = np.cumsum(~is_ragged) - 1
        order[list(ragged)] = len(columns[0]) + np.arange(len(ragged))
        added = (
            [row[at] if at < len(row) else "" for row in ragged.values()] for at in range(width)
        )
        pairs = zip(columns, map(strings, added), strict=True)
        columns = [pa.concat_arrays(pair).take(order) for pair in pairs]
    records = Records([column[:last] for column in columns], ragged, first_line)
    if not (is_closed or cut):
        line = records.line(last)
        raise InputError(f"line {line}: a quote is never closed. Close it, or remove it.")
    return records


def _unpadded(text: str, sep: str) -> str:
    """Arrow sees a quote only at the very start of a cell, and takes each space for a `sep`."""
    quoted = r'("[^"]*+(?:""[^"]*+)*+")'
    if sep == " ":
        padding = r"(?<![^\r\n])[ \t]++|[ \t]++(?![^\r\n])"
        return re.sub(rf"{quoted}|{padding}|(?:[ \t]{{2,}}|\t)()", _one_space, text)
    if '"' in text and ' "' in text:
        return re.sub(rf"(?<![^\r\n{re.escape(sep)}]) *+{quoted}", r"\1", text)
    return text


def _one_space(found: re.Match[str]) -> str:
    return found[1] or " " * (found[2] is not None)


def _read(text: str, sep: str, width: int, set_aside: Any) -> list[Any]:
    data, names = text.encode(), list(map(str, range(width)))
    table = pyarrow.csv.read_csv(
        pa.BufferReader(data),
        # Only without threads does it say which record is ragged.
        pyarrow.csv.ReadOptions(
            column_names=names, use_threads=False, block_size=min(len(data) + 1, 1 << 26)
        ),
        pyarrow.csv.ParseOptions(
            delimiter=sep,
            newlines_in_values=True,
            ignore_empty_lines=False,
            invalid_row_handler=set_aside,
        ),
        pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, TEXT), check_utf8=False),
    )
    return [column.combine_chunks() for column in table.columns]
