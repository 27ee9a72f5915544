"""Finding the row of column names, below any title."""

from collections import Counter
from collections.abc import Collection, Sequence

from rollbook.errors import InputError, brief, counted
from rollbook.files.read.sheet import Row, Sheet, extent
from rollbook.files.spelling import FLAGS, MISSING_TEXT, folded, number_in

ROWS_SEARCHED = 200
_MOST_TITLE_ROWS = 30


def find_header(rows: Sequence[Row], known: Collection[str]) -> int | None:
    """Among the first rows of a file, blank ones included. `known` are folded column names."""
    filled = [at for at, row in enumerate(rows) if extent(row)]
    found = None
    for place, at in enumerate(filled[:_MOST_TITLE_ROWS]):
        row, below = rows[at], [rows[later] for later in filled[place + 1 :]]
        usual = _usual_width(below)
        if not _spans(row, usual):
            continue
        names = [folded(cell) for cell in row if cell.strip()]
        if _has_values(row):
            has_names = not all(map(_is_value, filter(str.strip, row)))
            if found is None and has_names and _is_new(row, below) and _heads_numbers(row, below):
                return at  # a name such as "n" or "2024" can be a value too
            if found is not None and len(row) < usual and len(rows[found]) < usual:
                continue  # settings, with names of their own, above a wider table
            if not has_names or (found is not None and (at - found <= 1 or extent(row) > 2)):
                break
        elif any(name in known for name in names) and _is_new(row, below):
            return at
        elif found is None or (_is_new(row, below) and _follows_title(rows, found, at, below)):
            found = at
    return found


def no_header(options: str) -> InputError:
    return InputError(
        f"it has no header. Put a line of column names above the values, or name it with {options}."
    )


def tell_of_titles(sheet: Sheet, above: Sequence[Row], header: str) -> None:
    if titles := [" ".join(filter(str.strip, row)) for row in above if extent(row)]:
        sheet.doubt = f" The header was taken to be {header}; --header-line names another."
        skipped = f"Skipped {counted(len(titles), 'line')} above the header: {brief(titles[0])}."
        sheet.notes.append(skipped + sheet.doubt)


def _is_value(cell: str) -> bool:
    cell = cell.strip()
    return bool(cell and (cell in MISSING_TEXT or cell.lower() in FLAGS or number_in(cell)))


def _has_values(row: Row) -> bool:
    return any(map(_is_value, row))


def _usual_width(rows: Sequence[Row]) -> int:
    widths = Counter(sum(map(bool, map(str.strip, row))) for row in rows)
    return max(widths, key=lambda width: (widths[width], width), default=1)


def _spans(row: Row, usual: int) -> bool:
    """Whether it has a name for about each column that the rows below it fill."""
    names = sum(map(bool, map(str.strip, row)))
    lacks_index = not row[0].strip()  # R and pandas leave the first column unnamed
    return names + lacks_index >= usual or (names > 1 and 2 * names > usual)


def _is_new(row: Row, below: Sequence[Row]) -> bool:
    """Values come again further down, and names do not."""
    cells = {(at, cell.strip().lower()) for at, cell in enumerate(row) if cell.strip()}
    return not any(
        (at, cell.strip().lower()) in cells and not _is_value(cell)
        for later in below
        if later != row
        for at, cell in enumerate(later)
    )


def _heads_numbers(row: Row, below: Sequence[Row]) -> bool:
    first = below[0] if below else ()
    pairs = zip(row, first, strict=False)
    return any(name.strip() and not _is_value(name) and _is_value(cell) for name, cell in pairs)


def _follows_title(rows: Sequence[Row], earlier: int, at: int, below: Sequence[Row]) -> bool:
    """A title with a comma in it can be as wide as the header."""
    is_set_apart = not extent(rows[at - 1]) and bool(below) and bool(extent(rows[at + 1]))
    is_wider = sum(map(bool, rows[at])) > sum(map(bool, rows[earlier])) + (not rows[earlier][0])
    is_prose = any(" " in cell.strip() for cell in rows[earlier])
    is_title = is_set_apart or (is_prose and not any(map(_has_values, rows[earlier:at])))
    is_mistyped = any(cell.strip()[:1].isdigit() for cell in rows[at])
    return is_wider or (is_title and not is_mistyped and _heads_numbers(rows[at], below))
