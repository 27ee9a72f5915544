"""The cache of tallies. A row that fails its checksum counts as absent."""

import functools
import json
import marshal
import sys
import zlib
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from sqlalchemy import Connection

from rollbook.db.connections import driver
from rollbook.db.records import CellRecord, RunRecord
from rollbook.db.tally_store_extra import fraction, with_extra, write_extra
from rollbook.rounds.columns import ERROR, WARNING
from rollbook.rounds.shelf import Shelf
from rollbook.rounds.tally import JOINT, Extreme, Tallies, Tally, pair_name

Row = tuple[Any, ...]  # the fields after the cell's id

# Rows go to the driver as tuples: for a wide outcome, binding by name costs more than SQLite does.
_FIELDS = (
    "cell_id, column_name, n, nan, above, below, total, squares, mean, variance, minimum, "
    "minimum_round, maximum, maximum_round, counted, extra, checksum"
)
# With foreign keys on, REPLACE would take three times as long.
_SAVE_TALLY = (
    f"INSERT INTO tallies ({_FIELDS}) VALUES (?{', ?' * _FIELDS.count(',')}) "
    "ON CONFLICT (cell_id, column_name) DO UPDATE SET "
) + ", ".join(f"{field} = excluded.{field}" for field in _FIELDS.split(", ")[2:])
_SAVE_COUNT = (
    "INSERT INTO counts (cell_id, column_name, value, count) VALUES (?, ?, ?, ?) "
    "ON CONFLICT (cell_id, column_name, value) DO UPDATE SET count = excluded.count"
)
_DROP_TALLY = "DELETE FROM tallies WHERE cell_id = ? AND column_name = ?"
_DROP_COUNTS = "DELETE FROM counts WHERE cell_id = ? AND column_name = ?"
_OF_CELLS = "WHERE cell_id IN (SELECT id FROM cells WHERE run_id = ? AND id BETWEEN ? AND ?)"
_FETCH = (
    f"SELECT {_FIELDS.replace('mean, variance', 'NULL, NULL')} FROM tallies {_OF_CELLS}",
    f"SELECT cell_id, column_name, value, count FROM counts {_OF_CELLS}",
)
_SPOTS = f"SELECT total(checksum * (column_name IN (?, ?))), total(nan) FROM tallies {_OF_CELLS}"
_CELLS_AT_ONCE, _MOST_SHARED = 500, 5_000
FAULTS = (ValueError, TypeError, AttributeError, ArithmeticError, LookupError, RecursionError)


def fetch_tallies(
    connection: Connection, run: RunRecord, cells: Sequence[CellRecord]
) -> Callable[[], Shelf]:
    """Checking the rows takes far longer than fetching them, so it is left for the caller, to do
    once. It gives the cells whose cache is whole and covers exactly their stored rounds.
    """
    opened, pages = driver(connection), []
    for at in range(0, len(cells), _CELLS_AT_ONCE):
        done = {cell.id: cell.done for cell in cells[at : at + _CELLS_AT_ONCE]}
        rows = [opened.execute(q, (run.id, min(done), max(done))).fetchall() for q in _FETCH]
        pages.append(marshal.dumps((done, *rows), 2))  # as tuples they would take four times more

    def checked() -> Shelf:
        shelf, is_whole = Shelf(), _wholeness(run)
        seen: dict[Row, Tally | None] = {}  # small cells have many alike, which they then share
        alike: dict[tuple[int, ...], int] = {}  # the first cell with those very tallies
        while pages:
            if len(seen) > _MOST_SHARED:
                seen, alike = {}, {}
            done, tally_rows, count_rows = marshal.loads(pages.pop(0))
            for cell, tallies in _tallies_in(done, tally_rows, count_rows, run, seen).items():
                if is_whole(tallies) if done[cell] else not tallies:
                    key = tuple(map(id, tallies.values()))
                    if key in alike:
                        shelf[cell] = shelf[alike[key]]
                    else:
                        shelf.put(alike.setdefault(key, cell), tallies)
        return shelf

    return checked


def _tallies_in(
    done: Mapping[int, int],
    tally_rows: Iterable[Any],
    count_rows: Iterable[Any],
    run: RunRecord,
    seen: dict[Row, Tally | None],
) -> dict[int, dict[str, Tally]]:
    counts: dict[tuple[int, str], list[tuple[Any, int]]] = defaultdict(list)
    for cell, name, value, count in count_rows:
        counts[cell, name].append((value, count))
    found: dict[int, dict[str, Tally]] = {cell: {} for cell in done}
    for stored in tally_rows:
        if (cell := stored[0]) in done:
            key = stored[1:], tuple(counts.get(stored[:2], ())), done[cell]
            if not (tally := seen.get(key)):
                tally = seen[key] = _tally(*key, run)
            if tally:
                found[cell][sys.intern(stored[1])] = tally
    return found


def is_spotless(connection: Connection, run: RunRecord, cells: Sequence[CellRecord]) -> bool:
    """Whether the cache says of all the run's cells that no round failed, warned or gave NaN."""
    names, places = (ERROR.name, WARNING.name), (run.id, cells[0].id, cells[-1].id)
    checksums = sum(
        alike * _empty_row(name, rounds)[0][-1]
        for rounds, alike in Counter(cell.done for cell in cells if cell.done).items()
        for name in names
    )
    return bool(driver(connection).execute(_SPOTS, names + places).fetchone() == (checksums, 0))


def _wholeness(run: RunRecord) -> Callable[[Tallies], bool]:
    """Joint counts may be lacking. Batch sums may not: figures without them could be wrong."""
    pairs = [pair_name(*pair) for pair in run.identity.covariances]
    names = {JOINT, *pairs, *(column.name for column in (*run.columns, ERROR, WARNING))}
    numbers = [*pairs, *(column.name for column in run.columns if column.numeric)]
    arrays = [column.name for column in run.columns if column.kind == "array"]
    units = run.identity.units or None

    def is_whole(tallies: Tallies) -> bool:
        if {JOINT, *tallies} != names:
            return False
        for name in numbers:
            if (tally := tallies[name]).n and (tally.batches and tally.batches.units) != units:
                return False
        return not arrays or all(tallies[name].curve or not tallies[name].n for name in arrays)

    return is_whole


def save_tallies(
    connection: Connection,
    cells: Iterable[tuple[int, int, Tallies]],
    before: Mapping[int, Tallies],
) -> None:
    """Each cell is (id, rounds stored, tallies). Writes only counts that differ from `before`."""
    rows: dict[str, list[tuple[Any, ...]]] = {
        statement: [] for statement in (_DROP_TALLY, _DROP_COUNTS, _SAVE_TALLY, _SAVE_COUNT)
    }
    for cell, rounds, tallies in cells:
        earlier = before.get(cell, {})
        if JOINT in earlier and JOINT not in tallies:
            rows[_DROP_TALLY].append((cell, JOINT))
        for name, tally in tallies.items():
            is_none = not (tally.n or tally.nan or tally.batches) and tally.counts is None
            row, counts = _empty_row(name, rounds) if is_none else _row(name, tally, rounds)
            rows[_SAVE_TALLY].append((cell, *row))
            old = (earlier[name].counts if name in earlier and name != JOINT else None) or {}
            if counts:
                changed = ((value, n) for value, n in counts.items() if old.get(value) != n)
                rows[_SAVE_COUNT] += [(cell, name, value, n) for value, n in changed]
            elif old:
                rows[_DROP_COUNTS].append((cell, name))
    for statement, values in rows.items():
        if values:
            driver(connection).executemany(statement, values)


def replace_tallies(connection: Connection, cell_id: int, rounds: int, tallies: Tallies) -> None:
    for table in ("tallies", "counts"):  # a merge does this for every cell
        driver(connection).execute(f"DELETE FROM {table} WHERE cell_id = ?", (cell_id,))
    save_tallies(connection, [(cell_id, rounds, tallies)], {})


def as_text(tallies: Tallies, rounds: int) -> str:
    """For tallies of fewer than all of a cell's rounds, which are kept apart."""
    rows = (_row(name, tally, rounds) for name, tally in tallies.items())
    return json.dumps([(row, list((counts or {}).items())) for row, counts in rows])


def from_text(text: str, rounds: int, run: RunRecord) -> Tallies:
    """Raises one of FAULTS unless they are whole."""
    tallies = {}
    for row, counts in json.loads(text):
        if tally := _tally(row, map(tuple, counts), rounds, run):
            tallies[row[0]] = tally
    if rounds and not _wholeness(run)(tallies):
        raise ValueError("the tallies are not whole")
    return tallies


def _row(name: str, tally: Tally, rounds: int) -> tuple[Row, dict[Any, int] | None]:
    counts = None if name == JOINT else tally.counts
    figures: Row = (None,) * 6
    if tally.minimum and tally.maximum:
        figures = (tally.mean, tally.variance, *tally.minimum, *tally.maximum)
    sums = (*tally[:4], str(tally.total), str(tally.squares))
    row = (name, *sums, *figures, counts is not None, write_extra(tally, name))
    listed = None if counts is None else sorted(counts.items())
    return (*row, _checksum(row, listed, rounds)), counts


@functools.lru_cache(64)
def _empty_row(name: str, rounds: int) -> tuple[Row, dict[Any, int] | None]:
    """Most cells have two, for their errors and warnings."""
    return _row(name, Tally(counts=None), rounds)


def _tally(row: Row, counts: Iterable[Any], rounds: int, run: RunRecord) -> Tally | None:
    try:
        name, n, nan, above, below, total, squares = row[:7]
        low, low_at, high, high_at, is_counted, extra, checksum = row[9:]
        listed = sorted(counts) if is_counted else None
        if checksum != _checksum(row, listed, rounds) or type(name) is not str:
            return None
        tally = Tally(
            int(n),
            int(nan),
            int(above),
            int(below),
            fraction(total),
            fraction(squares),
            None if low is None else Extreme(low + 0, int(low_at)),
            None if low is None else Extreme(high + 0, int(high_at)),
            None if listed is None else dict(listed),
        )
        if extra is not None:
            tally = with_extra(tally, extra, name, run.columns)
        if len(total) > sys.float_info.max_10_exp:
            float(tally.mean)  # raises if it is beyond any real run's
        return tally if tally.counts is None or sum(tally.counts.values()) == tally.n >= 0 else None
    except FAULTS:
        return None


def _checksum(row: Row, counts: list[Any] | None, rounds: int) -> int:
    name, n, nan, above, below, total, squares = row[:7]
    extremes = () if row[9] is None else tuple(row[9:13])
    numbers = f"'{rounds}', '{n}', '{nan}', '{above}', '{below}', '{total}', '{squares}'"
    return zlib.crc32(f"({name!a}, {numbers}, {extremes!a}, {counts!a}){row[14] or ''}".encode())
