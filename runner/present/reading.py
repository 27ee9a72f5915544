"""A bound on the rounds that a plot reads, so that a huge run draws as soon as a small one."""

from collections.abc import Iterator

from rollbook.define.quantities import parse_count
from rollbook.limits import MAX_ROUNDS
from rollbook.query.cells import Cell
from rollbook.rounds.values import Rounds

BUDGET = 100_000_000  # bytes of unpacked rounds, for all the cells of a plot
_LEAST = 10_000


def most_to_read(cells: list[Cell], read: str | int | None) -> int:
    """For each cell. The default follows from the rounds, not from their chunks or a clock."""
    if read is not None:
        return MAX_ROUNDS if read == "all" else parse_count(read, "--read, if not 'all',")
    fits = max(BUDGET // sum(map(_bytes_per_round, cells)), _LEAST)
    unit: int = 10 ** (len(str(fits)) - 1)
    return fits // unit * unit


def first_rounds(cell: Cell, most: int) -> Iterator[Rounds]:
    """The first that are stored: a partial run may have gaps."""
    for rounds in cell._read():
        yield rounds.between(rounds.start, rounds.start + most)
        most -= len(rounds)
        if most <= 0:
            return


def _bytes_per_round(cell: Cell) -> int:
    size = 0
    for column in cell._snapshot.run.columns:
        tally = cell._tally(column.name)
        if tally.counts is None:
            size += 16 if column.numeric else 500  # these are slower to count, too
        else:
            reach = max(abs(end.value) if end else 0 for end in (tally.minimum, tally.maximum))
            size += 1 if reach < 256 else 8
    return size
