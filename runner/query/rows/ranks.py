"""What quantiles and tails need of a cell: from its counts where they serve, or else its rounds."""

from collections.abc import Callable, Collection, Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rollbook.query.rows.cells import Cell, tallier
from rollbook.query.rows.parts import gathered, in_steps
from rollbook.query.stats import order_statistics
from rollbook.query.stats.estimate import Estimate
from rollbook.query.stats.estimator import INDEPENDENT_RANKS, rank_reach
from rollbook.query.stats.smooth import Floats
from rollbook.rounds.columns import Column
from rollbook.rounds.tally import Tally, tally_values
from rollbook.rounds.values import Values

Place = tuple[str, float]  # a column, and a level

_ENOUGH_ROUNDS, _MOST_GATHERED = 1 << 14, 1 << 23
_STEP = 1 << 15  # rounds, whose keys then stay in cache


def at_ranks(cell: Cell, ranks: Mapping[str, Collection[int]]) -> dict[str, dict[int, Any]]:
    """By column, then by rank, which counts from 0."""
    found: dict[str, dict[int, Any]] = {name: {} for name in ranks}
    for name in (name for name in ranks if cell[name].is_counted):
        values, reached = list(cell[name].counts), np.cumsum(list(cell[name].counts.values()))
        found[name] = {r: values[int(np.searchsorted(reached, r, "right"))] for r in ranks[name]}
    rest = {name: ranks[name] for name in ranks if ranks[name] and not cell[name].is_counted}

    def read() -> Iterator[tuple[str, NDArray[Any]]]:
        # With more columns a chunk has fewer rounds, and steps on short arrays are mostly overhead.
        enough = min(_ENOUGH_ROUNDS, _MOST_GATHERED // len(rest))
        for parts in gathered(in_steps(cell._read(), _STEP), lambda part: len(part) / enough):
            for name, (kind, _) in columns.items():
                each = (part[cell._column(name)] for part in parts)
                arrays = [v.data if v.missing is None else v.data[~v.missing] for v in each]
                data = np.concatenate(arrays, dtype=np.int64 if kind == "int" else np.float64)
                yield name, data[data == data] if cell[name].nan else data

    columns = {name: (cell[name].kind, cell[name].n) for name in rest}
    return found | (order_statistics.select(read, rest, columns) if rest else {})


def scored(
    cell: Cell, places: Collection[Place], score: Callable[[Floats, Place], NDArray[Any]]
) -> dict[Place, Tally]:
    """For each place, the tally of a score of its column. They share one pass."""
    found, unlisted = {}, []
    for place in places:
        if cell[place[0]].is_counted and not cell._units:
            values, counts = zip(*cell[place[0]].counts.items(), strict=True)
            scores = Values(score(np.array(values, float), place))
            found[place] = tally_values(scores, Column("", "float"), 0, weights=np.array(counts))
        else:
            unlisted.append(place)
    names = list(dict.fromkeys(name for name, _ in unlisted))

    def all_scores(*arrays: Floats) -> dict[str, NDArray[Any]]:
        data = dict(zip(names, arrays, strict=True))
        return {str(at): score(data[place[0]], place) for at, place in enumerate(unlisted)}

    tallies = tallier(cell, *names)(all_scores).values() if unlisted else ()
    return found | dict(zip(unlisted, tallies, strict=True))


def rank_reaches(cell: Cell, quantiles: Mapping[Place, float]) -> dict[Place, Estimate]:
    """How far the share of rounds below each quantile may be off, as `rank_reach` gives it."""

    def is_below(data: Floats, place: Place) -> NDArray[Any]:
        of, quantile = cell[place[0]], quantiles[place]
        below = data < quantile if quantile == of.max else data <= quantile  # so that some are not
        return below if of.n == cell.stored else np.where(np.isnan(data), np.nan, below)

    if not cell._units:
        return dict.fromkeys(quantiles, INDEPENDENT_RANKS)
    return {place: rank_reach(tally) for place, tally in scored(cell, quantiles, is_below).items()}
