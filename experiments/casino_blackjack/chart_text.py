"""A chart from rows of cells. Whatever is missing, unknown or unclear is refused."""

import re
from collections.abc import Iterable, Iterator, Sequence

from rollbook.experiments.casino_blackjack.chart_words import (
    COLUMNS,
    FACES,
    card_named,
    entry_named,
    plain,
    rows_named,
)
from rollbook.experiments.casino_blackjack.charts import ENTRIES, ROWS, Chart, Move

Line = tuple[str, Sequence[str]]  # its place, such as "line 5", and its cells

_SECTION = re.compile(r"(hard|soft|pair|split)s?(?:totals?|hands?|splitting)?:?")
# Rows that printed charts leave out. Hard 4 is only ever two 2s that may not be split again.
_USUAL = {"hard 4": "H", "soft 12": "H", "hard 21": "S", "soft 21": "S"}
# Many also stop at the first total that is always hit, or always stood on.
_ENDS = (("hard", range(8, 4, -1), "H"), ("hard", range(17, 21), "S"), ("soft", range(19, 21), "S"))


def chart_to_text(chart: Chart) -> str:
    """One spelling for each chart. It is part of a cell's key, so it must never change."""
    lines = [["hand", *COLUMNS], *([row, *chart[row]] for row in ROWS)]
    return "\n".join(map(",".join, lines))


def chart_from_text(text: str, name: str) -> Chart:
    """As `chart_to_text` spells it."""
    lines = enumerate(text.splitlines(), start=1)
    return chart_from_cells([(f"line {number}", line.split(",")) for number, line in lines], name)


def chart_from_cells(lines: Sequence[Line], name: str) -> Chart:
    if not any(_is_header(cells) for _, cells in lines):
        raise ValueError(
            f"{name!r} has no header that names the dealer's cards. "
            f"Start the chart with: hand,{','.join(COLUMNS)}"
        )
    chart: dict[str, list[str]] = {}
    for place, row, entries in _entries(lines, name):
        if chart.setdefault(row, entries) != entries:
            raise ValueError(
                f"{name!r}, {place}: {row} is given again, with other entries. Keep one."
            )
    _fill_in(chart)
    if missing := [row for row in ROWS if row not in chart]:
        more = f" and {len(missing) - 6} more" if len(missing) > 6 else ""
        raise ValueError(f"{name!r} has no row for {', '.join(missing[:6])}{more}. Add each.")
    return {row: list(map(_settled, chart[row], chart[_as_total(row)])) for row in ROWS}


def _fill_in(chart: dict[str, list[str]]) -> None:
    for kind, totals, entry in _ENDS:
        rows = [f"{kind} {total}" for total in totals]
        given = [at for at, row in enumerate(rows) if row in chart]
        if given and {own.replace("Rs", "S") for own in chart[rows[given[-1]]]} == {entry}:
            chart |= {row: [entry] * len(COLUMNS) for row in rows[given[-1] + 1 :]}
    chart |= {row: [entry] * len(COLUMNS) for row, entry in _USUAL.items() if row not in chart}


def _as_total(row: str) -> str:
    kind, value = row.split()
    return row if kind != "pair" else "soft 12" if value == "A" else f"hard {2 * int(value)}"


def _settled(entry: str, as_total: str) -> str:
    """A pair that is not split is played as its total."""
    unsplit = {"S": "Ps", "Rs": "Ps", "D": "Pd", "Ds": "Pd"}.get(as_total, "Ph")
    return {"N": as_total, "YN": unsplit}.get(entry, entry)


def _is_header(cells: Sequence[str]) -> bool:
    return len(set(map(card_named, cells)) - {None}) > len(COLUMNS) // 2


def _entries(lines: Iterable[Line], name: str) -> Iterator[tuple[str, str, list[str]]]:
    """Each row of the chart, with its place. Titles and notes are passed over."""
    header: list[str] = []
    section = "hard"
    for place, cells in lines:
        filled = list(filter(None, map(plain, cells)))
        if filled and (heading := _SECTION.fullmatch(filled[0])):
            section = heading[1].replace("split", "pair")
        try:
            if _is_header(cells):
                header = _checked_header(cells)
            elif header and filled:
                for row, entries in _read_row(cells, header, section):
                    yield place, row, entries
        except ValueError as error:
            raise ValueError(f"{name!r}, {place}: {error}") from None


def _checked_header(cells: Sequence[str]) -> list[str]:
    header = [card_named(cell) or plain(cell) for cell in cells]
    for card in COLUMNS:
        if header.count(card) != 1:
            fault = "more than one column" if card in header else "no column"
            raise ValueError(f"the header has {fault} for the dealer's {card}. Give it one.")
    if header[0] in COLUMNS:
        raise ValueError("the header has no cell above the hands. Start it with one, such as hand.")
    places = [at for at, cell in enumerate(cells) if card_named(cell)]
    for cell in cells[places[0] : places[-1]]:
        if plain(cell) and not card_named(cell):
            raise ValueError(f"{cell[:40]!r} is not one of the dealer's cards. Remove that column.")
    return header


def _read_row(
    cells: Sequence[str], header: list[str], section: str
) -> Iterator[tuple[str, list[str]]]:
    cells = [*map(str.strip, cells), *[""] * (len(header) - len(cells))]
    places = [at for at, card in enumerate(header) if card in (*COLUMNS, *FACES)]
    label = next((cell for cell in reversed(cells[: places[0]]) if plain(cell)), "")
    if card_named(cells[places[0]]) and rows_named(both := f"{label},{cells[places[0]]}", ""):
        label, cells = both, [*cells[: places[0]], *cells[places[0] + 1 :], ""]  # A,7 unquoted
    rows = rows_named(label, section)
    moves = sum(bool(entry_named(cells[at])) for at in places)
    if rows is None and 0 < moves <= len(places) // 2 and rows_named(label, "hard"):
        raise ValueError(
            f"{label[:40]!r} has only some entries, as in a section on surrender. Put them in "
            "that hand's own row, as R, Rs or Rp, and remove this one."
        )
    if rows is None and moves > len(places) // 2:
        raise ValueError(
            f"{label[:40]!r} is not a hand. Write it as hard 16, soft 18 or pair 8, "
            "from hard 4 to 21 and soft 12 to 21."
        )
    for row in rows or ():  # if a note or a key was meant for a row, that is reported as missing
        entries = [_entry(cells[header.index(card)], card, row) for card in COLUMNS]
        for at in (at for at in places if header[at] in FACES):
            if (own := _entry(cells[at], header[at], row)) != (ten := entries[COLUMNS.index("10")]):
                raise ValueError(
                    f"{row} is {own} against {header[at]}, but {ten} against 10. J, Q and K count "
                    "as 10, so give them its entry."
                )
        yield row, entries
        for at in range(places[-1] + 1, len(cells)):
            if entry_named(cells[at]) and not any(header[at : at + 1]):
                raise ValueError(f"{row} has more entries than the dealer has cards. Remove one.")


def _entry(cell: str, card: str, row: str) -> str:
    is_pair = row.startswith("pair")
    allowed = [entry for entry, moves in ENTRIES.items() if is_pair or Move.split not in moves]
    if (entry := entry_named(cell)) is None or entry not in allowed + ["N", "YN"] * is_pair:
        fault = f"cannot be {cell[:40]!r}" if cell else "has no entry"
        raise ValueError(f"{row} against {card} {fault}. Write one of {', '.join(allowed)}.")
    return entry
