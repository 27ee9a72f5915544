"""Picking from items, and putting them in random order.

numba needs a function for each type of argument, so the helpers that look at a type have twins in
play/compiled/native_draws.py.
"""

from collections.abc import MutableSequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from rollbook.streams.stream import Stream

TOLERANCE = 2.0**-26  # NumPy's, for the sum of chances
FLOAT32_TOLERANCE = 3.45e-4


def count_of(items: Any) -> int:
    return int(items) if isinstance(items, int | np.integer) else len(items)


def item_at(items: Any, place: int) -> Any:
    return place if isinstance(items, int | np.integer) else items[place]


def items_at(items: Any, places: NDArray[np.int64]) -> Any:
    if isinstance(items, int | np.integer | range):
        return places * getattr(items, "step", 1) + getattr(items, "start", 0)
    return np.asarray(list(items) if isinstance(items, str) else items)[places]


def chances_of(p: Any) -> tuple[Any, float]:
    """The chances as a sequence, and how far from 1 their sum may be."""
    chances = np.asarray(p)
    if chances.ndim != 1:
        raise ValueError("choice() needs a one-dimensional p")
    return chances.tolist(), FLOAT32_TOLERANCE if chances.dtype == np.float32 else TOLERANCE


def permute(stream: "Stream", items: MutableSequence[Any] | NDArray[Any]) -> None:
    for place in range(len(items) - 1):
        other = place + stream._below(len(items) - place)
        items[place], items[other] = items[other], items[place]


def checked_total(chances: Any, tolerance: float, count: int) -> float:
    if len(chances) != count:
        raise ValueError("choice() needs one chance in p for each item")
    total = 0.0
    for chance in chances:
        if not chance >= 0:
            raise ValueError("choice() needs chances in p that are neither negative nor NaN")
        total += chance
    if abs(total - 1.0) > tolerance:
        raise ValueError("choice() needs chances in p that sum to 1")
    return total


def place(stream: "Stream", count: int, p: Any) -> int:
    if p is None:
        return stream._below(count)
    chances, tolerance = chances_of(p)
    total = checked_total(chances, tolerance, count)
    while True:  # rounding can leave a sliver past the last item
        left = stream.random() * total
        for at, chance in enumerate(chances):
            if left < chance:
                return at
            left -= chance


def places(stream: "Stream", count: int, size: Any, replace: bool, p: Any) -> NDArray[np.int64]:
    out = np.empty(size, np.int64)
    if not replace and out.size > count:
        raise ValueError("choice() with replace=False cannot take more items than there are")
    if p is not None:
        fill_weighted(stream, out.ravel(), count, replace, p)
    else:
        fill_evenly(stream, out.ravel(), count, replace)
    return out


def fill_evenly(stream: "Stream", out: NDArray[np.int64], count: int, replace: bool) -> None:
    """Repeats are found in a hash table, so that memory follows the sample, not the items."""
    taken = np.zeros(0 if replace else 2 * len(out), np.int64)  # each as its place + 1
    filled = 0
    while filled < len(out):
        out[filled] = drawn = stream._below(count)
        if not replace:
            slot = drawn % len(taken)
            while taken[slot] != 0 and taken[slot] != drawn + 1:
                slot = (slot + 1) % len(taken)
            if taken[slot] != 0:
                continue
            taken[slot] = drawn + 1
        filled += 1


def fill_weighted(
    stream: "Stream", out: NDArray[np.int64], count: int, replace: bool, p: Any
) -> None:
    """Each node of a tree holds the sum of its two children, and the leaves hold the chances."""
    chances, tolerance = chances_of(p)
    checked_total(chances, tolerance, count)
    leaves = 1
    while leaves < count:
        leaves *= 2
    tree = np.zeros(2 * leaves)
    for at, chance in enumerate(chances):
        tree[leaves + at] = chance
    for node in range(leaves - 1, 0, -1):
        tree[node] = tree[2 * node] + tree[2 * node + 1]
    for at in range(len(out)):
        if tree[1] == 0:
            raise ValueError("choice() with replace=False needs as many chances above 0 as size")
        left, node = stream.random() * tree[1], 1
        while node < leaves:
            node *= 2
            if left >= tree[node] and tree[node + 1] > 0:
                left -= tree[node]
                node += 1
        out[at] = node - leaves
        if not replace:
            tree[node] = 0.0
            while node > 1:
                node //= 2
                tree[node] = tree[2 * node] + tree[2 * node + 1]
