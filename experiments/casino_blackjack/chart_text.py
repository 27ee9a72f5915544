"""A chart as CSV, read as people write it. Whatever is missing, unknown or unclear is refused."""

import csv
import io
import re
import unicodedata
from collections.abc import Iterator

from rollbook.experiments.casino_blackjack.charts import (
    ENTRIES,
    ROWS,
    UP_CARDS,
    Chart,
    Move,
    card_name,
)

Line = tuple[int, list[str]]  # its number, and its cells

_COLUMNS = [card_name(card) for card in UP_CARDS]
_CARDS = {name.lower(): name for name in _COLUMNS} | {
    **dict.fromkeys(("t", "ten"), "10"),
    **dict.fromkeys(("1", "11", "ace"), "A"),
}
_SPELLINGS = {entry.lower(): entry for entry in ENTRIES} | {
    **{"hit": "H", "stand": "S", "double": "D", "split": "P", "surrender": "R"},
    **{"dh": "D", "rh": "R", "sp": "P", "su": "R", "sur": "R"},
}
_CARD = r"(10|[2-9at])"
_SECTION = re.compile(r"(hard|soft|pair|split)s?(?:totals?|hands?|splitting)?:?")
_TOTALS = re.compile(r"(hard|soft|h|s|)(\d\d?)(?:(?:-|to)(\d\d?)|(\+|ormore)|(orless))?")
# Rows that printed charts leave out. Hard 4 is only ever two 2s that may not be split again.
_USUAL = {"hard 4": "H", "soft 12": "H", "hard 21": "S", "soft 21": "S"}


def chart_to_text(chart: Chart) -> str:
    """One spelling for each chart. It is part of a cell's key, so it must never change."""
    lines = [["hand", *_COLUMNS], *([row, *chart[row]] for row in ROWS)]
    return "\n".join(map(",".join, lines))


def chart_from_text(text: str, name: str) -> Chart:
    chart: dict[str, list[str]] = {}
    for number, row, entries in _entries(_lines(text, name), name):
        if chart.setdefault(row, entries) != entries:
            raise ValueError(
                f"{name!r}, line {number}: {row} is given again, with other entries. Keep one."
            )
    missing = [row for row in ROWS if row not in chart and row not in _USUAL]
    if missing:
        more = f" and {len(missing) - 6} more" if len(missing) > 6 else ""
        raise ValueError(f"{name!r} has no row for {', '.join(missing[:6])}{more}. Add each.")
    return {row: chart.get(row) or [_USUAL[row]] * len(_COLUMNS) for row in ROWS}


def _lines(text: str, name: str) -> list[Line]:
    """Split at the separator that makes the best header."""
    readings = []
    for separator in ",;\t|":
        reader = csv.reader(
            io.StringIO(text, newline=None), delimiter=separator, skipinitialspace=True
        )
        try:
            readings.append([(reader.line_num, cells) for cells in reader])
        except csv.Error:
            continue
    for lines in readings:
        if any(_is_header(cells) for _, cells in lines):
            return lines
    raise ValueError(
        f"{name!r} has no header that names the dealer's cards. "
        f"Start the chart with: hand,{','.join(_COLUMNS)}"
    )


def _plain(cell: str) -> str:
    """Without case, spaces, invisible marks, or what spreadsheets put around text and numbers."""
    cell = re.sub("[\u2010-\u2015\u2212]", "-", unicodedata.normalize("NFKC", cell).lower())
    cell = re.sub("[\\s\x1a\u200b-\u200f\ufeff'\"=]", "", cell)
    return re.sub(r"^(\d+)[.,]0+$", r"\1", cell)


def _is_header(cells: list[str]) -> bool:
    return len({_CARDS.get(_plain(cell)) for cell in cells} - {None}) > len(_COLUMNS) // 2


def _entries(lines: list[Line], name: str) -> Iterator[tuple[int, str, list[str]]]:
    """Each row of the chart, with its line's number. Titles and notes are passed over."""
    header: list[str] = []
    section = "hard"
    for number, cells in lines:
        plain = [_plain(cell) for cell in cells]
        filled = [cell for cell in plain if cell]
        if filled and (heading := _SECTION.fullmatch(filled[0])):
            section = heading[1].replace("split", "pair")
        try:
            if _is_header(cells):
                header = _checked_header(plain)
            elif header and filled:
                for row, entries in _read_row(cells, header, section):
                    yield number, row, entries
        except ValueError as error:
            raise ValueError(f"{name!r}, line {number}: {error}") from None


def _checked_header(plain: list[str]) -> list[str]:
    header = [_CARDS.get(cell, cell) for cell in plain]
    for card in _COLUMNS:
        if header.count(card) != 1:
            fault = "more than one column" if card in header else "no column"
            raise ValueError(f"the header has {fault} for the dealer's {card}. Give it one.")
    if header[0] in _COLUMNS:
        raise ValueError("the header has no cell above the hands. Start it with one, such as hand.")
    return header


def _read_row(cells: list[str], header: list[str], section: str) -> Iterator[tuple[str, list[str]]]:
    cells = cells + [""] * (len(header) - len(cells))
    places = [header.index(card) for card in _COLUMNS]
    given = [cells[place].strip() for place in places]
    label = next((cell.strip() for cell in reversed(cells[: min(places)]) if _plain(cell)), "")
    rows = _rows_named(_plain(label), section)
    if not rows and sum(_plain(cell) in _SPELLINGS for cell in given) <= len(given) // 2:
        return  # a note or a key; if it was meant for a row, that row is reported as missing
    if not rows:
        raise ValueError(
            f"{label[:40]!r} is not a hand. Write it as hard 16, soft 18 or pair 8, "
            "from hard 4 to 21 and soft 12 to 21."
        )
    for row in rows:
        yield row, [_entry(*found, row) for found in zip(given, _COLUMNS, strict=True)]
    for place in range(max(places) + 1, len(cells)):
        if _plain(cells[place]) in _SPELLINGS and not any(header[place : place + 1]):
            raise ValueError(f"{rows[0]} has more entries than the dealer has cards. Remove one.")


def _rows_named(label: str, section: str) -> list[str]:
    """Empty if the label is no hand. A bare number is of the section's kind."""
    pair = re.fullmatch(rf"(?:pair|p)?{_CARD}[-,/+]?\1", label) or re.fullmatch(
        rf"(?:pairof|pair|p){'?' * (section == 'pair')}(ace|ten|11|10|[1-9at])s?", label
    )
    if pair:
        return [f"pair {_CARDS[pair[1]]}"]
    if with_ace := re.fullmatch(rf"a[-,/+]?{_CARD}", label):
        return [f"soft {11 + int(_CARDS[with_ace[1]])}"]
    if not (totals := _TOTALS.fullmatch(label)):
        return []
    prefix, first, last, or_more, or_less = totals.groups()
    kind = {"h": "hard", "s": "soft"}.get(prefix[:1], section)
    low, high = 0 if or_less else int(first), 21 if or_more else int(last or first)
    if f"{kind} {int(first)}" not in ROWS or f"{kind} {high}" not in ROWS:
        return []
    return [row for value in range(low, high + 1) if (row := f"{kind} {value}") in ROWS]


def _entry(cell: str, card: str, row: str) -> str:
    entry = _SPELLINGS.get(_plain(cell).replace("/", ""))
    allowed = [e for e in ENTRIES if row.startswith("pair") or Move.split not in ENTRIES[e]]
    if entry is None or entry not in allowed:
        fault = f"cannot be {cell[:40]!r}" if cell else "has no entry"
        raise ValueError(f"{row} against {card} {fault}. Write one of {', '.join(allowed)}.")
    return entry
