"""The stream that a compiled experiment draws from.

numba compiles these very methods, so plain and compiled rounds cannot drift apart. Only `_next16`,
`_next63` and `note` have compiled twins. Integers stay below 2**63, where both agree.
"""

from collections.abc import MutableSequence, Sequence
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from rollbook.streams.philox import block_draws
from rollbook.streams.ziggurat import (
    EXPONENTIAL_EDGES,
    EXPONENTIAL_HEIGHTS,
    NORMAL_EDGES,
    NORMAL_HEIGHTS,
    portable_log,
)

Item = TypeVar("Item")

SMALL_RANGE = 4096  # up to here one 16-bit draw serves, and is rejected under 7% of the time
LARGEST = (1 << 63) - 1
ULP = 2.0**-53


class Stream:
    """The random draws of one round."""

    def __init__(self, key: int = 0, round_number: int = 0) -> None:
        self._key = key
        self._round = round_number
        self._block = 0
        self._unused: list[int] = []

    def die(self, sides: int = 6) -> int:
        """One of 1 to `sides`."""
        return self._below(sides) + 1

    def integers(self, low: int, high: int | None = None) -> int:
        """One of `low` to `high - 1`; with one argument, of 0 to `low - 1`."""
        if high is None:
            return self._below(low)
        if high <= low:
            raise ValueError("integers(low, high) needs low < high")
        return low + self._below(high - low)

    def random(self) -> float:
        """Uniform on [0, 1), with 53 random bits."""
        return (self._next63() >> 10) * ULP

    def normal(self, loc: float = 0.0, scale: float = 1.0) -> float:
        if scale < 0:
            raise ValueError("normal() needs scale >= 0")
        while True:
            bits = self._next63()
            layer = bits & 255
            x = (bits >> 10) * ULP * NORMAL_EDGES[layer]
            if x >= NORMAL_EDGES[layer + 1]:
                x = self._normal_edge(layer, x)
            if x >= 0:
                return float(loc + scale * x * (1 - ((bits >> 7) & 2)))

    def exponential(self, scale: float = 1.0) -> float:
        """Exponential with mean `scale`."""
        if scale < 0:
            raise ValueError("exponential() needs scale >= 0")
        while True:
            bits = self._next63()
            layer = bits & 255
            x = (bits >> 10) * ULP * EXPONENTIAL_EDGES[layer]
            if x >= EXPONENTIAL_EDGES[layer + 1]:
                x = self._exponential_edge(layer, x)
            if x >= 0:
                return float(scale * x)

    def choice(self, items: Sequence[Item] | NDArray[Any]) -> Item:
        """One of `items`, each as likely."""
        return items[self._below(len(items))]

    def shuffle(self, items: MutableSequence[Any] | NDArray[Any]) -> None:
        """Put a list or a one-dimensional array in random order, in place."""
        if isinstance(items, np.ndarray) and items.ndim != 1:
            raise ValueError("shuffle() takes a list or a one-dimensional array")
        self._permute(items)

    def note(self, template: str, *values: object) -> None:
        """Say what just happened, as `template.format(*values)`. Only `replay` listens."""

    def _permute(self, items: MutableSequence[Any] | NDArray[Any]) -> None:
        for place in range(len(items) - 1):
            other = place + self._below(len(items) - place)
            items[place], items[other] = items[other], items[place]

    def _below(self, bound: int) -> int:
        """Exactly uniform: draws that would favour some values are thrown away."""
        bound = _whole(bound)
        if bound < 1:
            raise ValueError("there is nothing to draw from: the range is empty")
        if bound <= SMALL_RANGE:
            while True:
                product = self._next16() * bound
                rest = product & 0xFFFF
                if rest >= bound or rest >= 0x10000 % bound:
                    return product >> 16
        while True:
            bits = self._next63()
            value = bits % bound
            if bits - value <= LARGEST - (bound - 1):
                return value

    def _normal_edge(self, layer: int, x: float) -> float:
        """Settle a point outside its layer's core. Negative means "draw again"."""
        if layer == 0:
            start = NORMAL_EDGES[1]
            while True:
                beyond = -portable_log(1.0 - self._uniform()) / start
                if -2.0 * portable_log(1.0 - self._uniform()) > beyond * beyond:
                    return float(start + beyond)
        low, high = NORMAL_HEIGHTS[layer], NORMAL_HEIGHTS[layer + 1]
        return x if portable_log(low + self._uniform() * (high - low)) < -0.5 * x * x else -1.0

    def _exponential_edge(self, layer: int, x: float) -> float:
        if layer == 0:
            return float(EXPONENTIAL_EDGES[1] - portable_log(1.0 - self._uniform()))
        low, high = EXPONENTIAL_HEIGHTS[layer], EXPONENTIAL_HEIGHTS[layer + 1]
        return x if portable_log(low + self._uniform() * (high - low)) < -x else -1.0

    _uniform = random  # for use inside other draws, unseen by subclasses that watch `random`

    def _next16(self) -> int:
        if not self._unused:
            self._unused = block_draws(self._key, self._round, self._block)[::-1]
            self._block += 1
        return self._unused.pop()

    def _next63(self) -> int:
        draw = self._next16
        return (draw() | draw() << 16 | draw() << 32 | draw() << 48) >> 1


def _whole(bound: int) -> int:
    """Widen NumPy's small integers, whose products would overflow."""
    if not isinstance(bound, (int, np.integer)):
        raise TypeError("the range of a draw must be a whole number")
    if bound > LARGEST:
        raise ValueError("the range of a draw must be below 2**63")
    return int(bound)
