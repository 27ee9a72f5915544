"""The values at given ranks, exactly, in memory that does not grow with the run.

Each pass over the rounds settles a few more leading bits of every wanted value, for all the
columns at once, until the candidates are few enough to sort.
"""

from collections.abc import Callable, Collection, Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

MOST_IN_MEMORY = 1 << 23
_MOST_BINS = 1 << 23
_SIGN = np.uint64(1 << 63)

Keys = NDArray[np.uint64]
Read = Callable[[], Iterator[tuple[str, NDArray[Any]]]]  # one pass, of 64-bit values with no gap


def select(
    read: Read, ranks: Mapping[str, Collection[int]], columns: Mapping[str, tuple[str, int]]
) -> dict[str, dict[int, Any]]:
    """By column, then by rank, which counts from 0. `columns` has each one's kind and length."""
    found: dict[str, dict[int, Any]] = {name: {} for name in ranks}
    searches = {name: _Search(wanted, columns[name][1]) for name, wanted in ranks.items()}
    unknown = 64
    while unknown and sum(search.candidates for search in searches.values()) > MOST_IN_MEMORY:
        prefixes = sum(len(search.prefixes) for search in searches.values())
        bits = min(unknown, 18, max(4, (_MOST_BINS // prefixes).bit_length() - 1))
        grids = {n: np.zeros(len(s.prefixes) << bits, np.int64) for n, s in searches.items()}
        for name, keys in _candidates(read, searches, unknown):
            bins = (keys >> np.uint64(unknown - bits)).astype(np.int64) & ((1 << bits) - 1)
            if unknown < 64:
                bins += np.searchsorted(searches[name].prefixes, keys >> np.uint64(unknown)) << bits
            np.add.at(grids[name], bins, 1)
        for name, search in searches.items():
            search.settle(grids.pop(name).reshape(-1, 1 << bits), bits)
        unknown -= bits
    # Each is filled in place: a copy would cost as much as the sorting does.
    kept = {n: np.empty(s.candidates if unknown else 0, np.uint64) for n, s in searches.items()}
    filled = dict.fromkeys(kept, 0)
    for name, keys in _candidates(read, searches, unknown) if unknown else ():
        kept[name][filled[name] : filled[name] + len(keys)] = keys
        filled[name] += len(keys)
    for name, search in searches.items():
        ordered = kept.pop(name)[: filled[name]]
        ordered.sort()
        for rank, (prefix, within) in search.places.items():
            first = np.searchsorted(ordered, np.uint64(prefix << unknown))
            key = int(ordered[first + within]) if unknown else prefix
            found[name][rank] = _value(key, columns[name][0])
    return found


class _Search:
    def __init__(self, ranks: Collection[int], n: int) -> None:
        # For each rank: its key's leading bits so far, and its rank among the keys that share them.
        self.places = {rank: (0, rank) for rank in ranks}
        self.prefixes: Keys = np.zeros(1, np.uint64)
        self.candidates = n

    def settle(self, grids: NDArray[np.int64], bits: int) -> None:
        """From the counts of the next bits, under each prefix."""
        reached, sizes = np.cumsum(grids, axis=1), {}
        for rank, (prefix, within) in self.places.items():
            row = np.searchsorted(self.prefixes, np.uint64(prefix))
            digit = int(np.searchsorted(reached[row], within, "right"))
            sizes[prefix << bits | digit] = size = int(grids[row, digit])
            self.places[rank] = prefix << bits | digit, within - int(reached[row, digit]) + size
        self.prefixes, self.candidates = np.array(sorted(sizes), np.uint64), sum(sizes.values())


def _candidates(
    read: Read, searches: dict[str, _Search], unknown: int
) -> Iterator[tuple[str, Keys]]:
    """The values that are still in question, as unsigned keys in the same order."""
    for name, data in read():
        bits = data.view(np.int64)
        if data.dtype.kind == "f":
            bits = bits ^ ((bits >> 63) & ((1 << 63) - 1))
        keys = bits.view(np.uint64) ^ _SIGN
        if unknown < 64:
            keys = keys[np.isin(keys >> np.uint64(unknown), searches[name].prefixes, kind="sort")]
        yield name, keys


def _value(key: int, kind: str) -> int | float:
    if kind == "int":
        return key - (1 << 63)
    bits = key ^ (1 << 63) if key >> 63 else key ^ ((1 << 64) - 1)
    return float(np.uint64(bits).view(np.float64))
