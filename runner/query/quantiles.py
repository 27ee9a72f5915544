"""Exact quantiles, in memory that does not grow with the run."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rollbook.define.quantities import read_decimal
from rollbook.errors import InputError, brief
from rollbook.query.cells import Cell, Note
from rollbook.query.intervals import Z
from rollbook.query.scanning import as_floats, left_out, only_above
from rollbook.rounds.columns import Column, measured

MOST_IN_MEMORY = 1 << 22
_DIGIT = 16  # bits settled by each pass over the rounds
_SIGN = np.uint64(1 << 63)


def quantiles(
    cell: Cell, probs: str = "0.025,0.25,0.5,0.75,0.975"
) -> Iterator[tuple[Any, ...] | Note]:
    """Interpolated as NumPy and R do by default. The interval assumes no distribution."""
    levels = [read_decimal(text) for text in probs.split(",")]
    if not all(level is not None and 0 <= level <= 1 for level in levels):
        raise InputError(f"--probs takes numbers from 0 to 1, as in 0.05,0.5, not {brief(probs)}.")
    for column in measured(cell._snapshot.run.columns):
        n = cell[column.name].n
        if column.kind not in ("int", "float") or not n:
            continue
        plans = [(float(level), _ranks(float(level), n)) for level in levels if level is not None]
        wanted = {rank for _, ranks in plans for rank in ranks if 0 <= rank < n}
        known = _known_ranks(cell, column)
        values = _order_statistics(cell, column, {rank for rank in wanted if rank < known})
        if len(values) < len(wanted):
            yield Note(f"What is left empty cannot be known: {only_above(cell, column.name)}.")
        for level, (below, above, low, high) in plans:
            if above not in values:
                yield column.name, level, None, values.get(low), None
                continue
            value, weight = values[below], level * (n - 1) - below
            if values[above] != value:
                value = (1 - weight) * value + weight * values[above]
            yield column.name, level, value, values.get(low), values.get(high)
        yield from left_out(cell, column)


def _known_ranks(cell: Cell, column: Column) -> int:
    """Only values up to the lowest bound have a certain place in the order."""
    summary = cell[column.name]
    if not summary.above:
        return summary.n
    bound = min(summary.above)
    return sum(int((as_floats(rounds, column) <= bound).sum()) for rounds in cell._read())


def _ranks(level: float, n: int) -> tuple[int, int, int, int]:
    place, half = level * (n - 1), Z * math.sqrt(n * level * (1 - level))
    low, high = math.floor(n * level - half - 0.5), math.ceil(n * level + half - 0.5)
    return math.floor(place), math.ceil(place), low, high


def _order_statistics(cell: Cell, column: Column, ranks: set[int]) -> dict[int, Any]:
    if counts := cell._tally(column.name).counts:
        values = sorted(counts)
        reached = np.cumsum([counts[value] for value in values])
        return {rank: values[int(np.searchsorted(reached, rank, "right"))] for rank in ranks}
    # For each rank: its key's leading bits so far, and its rank among the keys that share them.
    search = {rank: (0, rank) for rank in ranks}
    unknown, candidates = 64, cell[column.name].n
    while unknown and candidates > MOST_IN_MEMORY:
        grids = {prefix: np.zeros(1 << _DIGIT, np.int64) for prefix, _ in search.values()}
        for prefix, keys in _keys_under(cell, column, set(grids), unknown):
            digits = (keys >> np.uint64(unknown - _DIGIT)).astype(np.uint16)
            grids[prefix] += np.bincount(digits, minlength=1 << _DIGIT)
        sizes = {}
        for rank, (prefix, within) in search.items():
            digit = int(np.searchsorted(np.cumsum(grids[prefix]), within, "right"))
            search[rank] = prefix << _DIGIT | digit, within - int(grids[prefix][:digit].sum())
            sizes[prefix, digit] = int(grids[prefix][digit])
        unknown, candidates = unknown - _DIGIT, sum(sizes.values())
    if not unknown:
        return {rank: _value(key, column) for rank, (key, _) in search.items()}
    parts: dict[int, list[NDArray[np.uint64]]] = {prefix: [] for prefix, _ in search.values()}
    for prefix, keys in _keys_under(cell, column, set(parts), unknown):
        parts[prefix].append(keys)
    ordered = {prefix: np.sort(np.concatenate(keys)) for prefix, keys in parts.items()}
    return {rank: _value(int(ordered[p][within]), column) for rank, (p, within) in search.items()}


def _keys_under(
    cell: Cell, column: Column, prefixes: set[int], unknown: int
) -> Iterator[tuple[int, NDArray[np.uint64]]]:
    """Values as unsigned keys in the same order, for each prefix those that begin with it."""
    for rounds in cell._read():
        values = rounds[column]
        data = values.data if values.missing is None else values.data[~values.missing]
        if column.kind == "float":
            bits = data[~np.isnan(data)].view(np.uint64)
            keys = np.where(bits >= _SIGN, ~bits, bits | _SIGN)
        else:
            keys = data.astype(np.int64).view(np.uint64) ^ _SIGN
        leading = keys >> np.uint64(unknown) if unknown < 64 else np.zeros_like(keys)
        for prefix in prefixes:
            yield prefix, keys[leading == prefix]


def _value(key: int, column: Column) -> int | float:
    if column.kind == "int":
        return key - (1 << 63)
    bits = key ^ (1 << 63) if key >> 63 else key ^ ((1 << 64) - 1)
    return float(np.uint64(bits).view(np.float64))
