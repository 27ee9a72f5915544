"""The cache of tallies. A row that fails its checksum counts as absent."""

import zlib
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from fractions import Fraction
from typing import Any

from sqlalchemy import Connection, bindparam, delete, insert, select

from rollbook.db import models
from rollbook.db.records import CellRecord, RunRecord
from rollbook.rounds.columns import ERROR, WARNING
from rollbook.rounds.tally import Extreme, Tallies, Tally, pair_name

_SAVE_TALLY = insert(models.Tally).prefix_with("OR REPLACE")
_SAVE_COUNT = insert(models.Count).prefix_with("OR REPLACE")
_DROP_COUNTS = delete(models.Count).where(
    models.Count.cell_id == bindparam("cell"), models.Count.column_name == bindparam("name")
)


def tally_names(run: RunRecord) -> list[str]:
    columns = [column.name for column in (*run.columns, ERROR, WARNING)]
    return columns + [pair_name(*pair) for pair in run.settings.covariances]


def read_tallies(
    connection: Connection, run: RunRecord, cells: Sequence[CellRecord]
) -> dict[int, Tallies]:
    """By cell id, for the cells whose cache is whole and covers exactly their stored rounds."""
    ours = select(models.Cell.id).where(models.Cell.run_id == run.id)
    counts: dict[tuple[int, str], dict[Any, int]] = defaultdict(dict)
    for cell_id, name, value, count in connection.execute(
        select(*models.Count.__table__.c).where(models.Count.cell_id.in_(ours))
    ):
        counts[cell_id, name][value] = count
    done = {cell.id: cell.done for cell in cells}
    found: dict[int, Tallies] = {cell.id: {} for cell in cells}
    for row in connection.execute(select(models.Tally).where(models.Tally.cell_id.in_(ours))):
        if row.cell_id in done:
            tally = _tally(row, counts[row.cell_id, row.column_name])
            if tally and row.checksum == _checksum(tally, row.column_name, done[row.cell_id]):
                found[row.cell_id][row.column_name] = tally
    names = set(tally_names(run))
    return {cell: t for cell, t in found.items() if set(t) == (names if done[cell] else set())}


def save_tallies(
    connection: Connection,
    cells: Iterable[tuple[int, int, Tallies]],
    before: Mapping[int, Tallies],
) -> None:
    """Each cell is (id, rounds stored, tallies). Writes only counts that differ from `before`."""
    tally_rows, count_rows, dropped = [], [], []
    for cell_id, rounds, tallies in cells:
        for name, tally in tallies.items():
            if name == "\t":
                continue
            place = {"cell_id": cell_id, "column_name": name}
            tally_rows.append(place | _row(tally) | {"checksum": _checksum(tally, name, rounds)})
            old = before.get(cell_id, {}).get(name, Tally()).counts or {}
            if tally.counts is None and old:
                dropped.append({"cell": cell_id, "name": name})
            count_rows += [
                place | {"value": value, "count": count}
                for value, count in (tally.counts or {}).items()
                if old.get(value) != count
            ]
    for statement, rows in (
        (_DROP_COUNTS, dropped),
        (_SAVE_TALLY, tally_rows),
        (_SAVE_COUNT, count_rows),
    ):
        if rows:
            connection.execute(statement, rows)


def replace_tallies(connection: Connection, cell_id: int, rounds: int, tallies: Tallies) -> None:
    for table in (models.Tally, models.Count):
        connection.execute(delete(table).where(table.cell_id == cell_id))
    save_tallies(connection, [(cell_id, rounds, tallies)], {})


def _row(tally: Tally) -> dict[str, Any]:
    low, high = tally.minimum or (None, None), tally.maximum or (None, None)
    return {
        "n": tally.n,
        "nan": tally.nan,
        "above": tally.above,
        "below": tally.below,
        "total": str(tally.total),
        "squares": str(tally.squares),
        "mean": tally.mean if tally.minimum else None,
        "variance": tally.variance if tally.minimum else None,
        "minimum": low[0],
        "minimum_round": low[1],
        "maximum": high[0],
        "maximum_round": high[1],
        "counted": tally.counts is not None,
    }


def _tally(row: Any, counts: dict[Any, int]) -> Tally | None:
    try:
        total, squares = (Fraction(*map(int, text.split("/"))) for text in (row.total, row.squares))
        low, high = Extreme(row.minimum, row.minimum_round), Extreme(row.maximum, row.maximum_round)
        tally = Tally(
            n=int(row.n),
            nan=int(row.nan),
            above=int(row.above),
            below=int(row.below),
            total=total,
            squares=squares,
            minimum=None if low.value is None else Extreme(low.value + 0, int(low.round)),
            maximum=None if high.value is None else Extreme(high.value + 0, int(high.round)),
            counts=dict(sorted(counts.items())) if row.counted else None,
        )
        _row(tally)  # raises if its numbers are beyond any real run's
        return tally if tally.counts is None or sum(counts.values()) == tally.n >= 0 else None
    except (ValueError, TypeError, AttributeError, ArithmeticError):
        return None


def _checksum(tally: Tally, name: str, rounds: int) -> int:
    numbers = (rounds, tally.n, tally.nan, tally.above, tally.below, tally.total, tally.squares)
    extremes = (*(tally.minimum or ()), *(tally.maximum or ()))
    counts = None if tally.counts is None else sorted(tally.counts.items())
    return zlib.crc32(ascii((name, *map(str, numbers), extremes, counts)).encode())
