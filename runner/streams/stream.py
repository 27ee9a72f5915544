"""The stream that a compiled experiment draws from.

numba compiles these very methods, so plain and compiled rounds cannot drift apart. Only what reads
bits or looks at a type has a compiled twin. Integers stay below 2**63, where both agree.
"""

import math
from collections.abc import MutableSequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from rollbook.streams import counts, gammas, picking
from rollbook.streams.philox import block_draws
from rollbook.streams.portable import exp, log1p_excess
from rollbook.streams.sized import Size, sized
from rollbook.streams.ziggurat import EXPONENTIAL_EDGES, NORMAL_EDGES, exponential_edge, normal_edge

Numbers: TypeAlias = Any  # a number, or an array with one for each draw

SMALL_RANGE = 4096  # up to here one 16-bit draw serves, and is rejected under 7% of the time
LARGEST = (1 << 63) - 1
LARGEST_MEAN = 9.2e18  # a Poisson draw must fit in 63 bits
ULP = 2.0**-53


class Stream:
    """The random draws of one round."""

    def __init__(self, key: int = 0, round_number: int = 0) -> None:
        self._key = key
        self._round = round_number
        self._block = 0
        self._unused: list[int] = []

    @sized(np.int64)
    def die(self, sides: Numbers = 6, size: Size = None) -> Any:
        """One of 1 to `sides`."""
        return self._below(sides) + 1

    @sized(np.int64)
    def integers(self, low: Numbers, high: Numbers | None = None, size: Size = None) -> Any:
        """One of `low` to `high - 1`; with one argument, of 0 to `low - 1`."""
        if high is None:
            return self._below(low)
        if high <= low:
            raise ValueError("integers(low, high) needs low < high")
        return low + self._below(high - low)

    @sized(np.float64)
    def random(self, size: Size = None) -> Any:
        """Uniform on [0, 1), with 53 random bits."""
        return (self._next63() >> 10) * ULP

    @sized(np.float64)
    def uniform(self, low: Numbers = 0.0, high: Numbers = 1.0, size: Size = None) -> Any:
        width = real(high) - real(low)
        if not math.isfinite(width):
            raise OverflowError("uniform() needs a finite high - low")
        if width < 0:
            raise ValueError("uniform() needs low <= high")
        return real(low) + width * self.random()

    @sized(np.float64)
    def normal(self, loc: Numbers = 0.0, scale: Numbers = 1.0, size: Size = None) -> Any:
        if scale < 0:
            raise ValueError("normal() needs scale >= 0")
        while True:
            bits = self._next63()
            layer = bits & 255
            x = (bits >> 10) * ULP * NORMAL_EDGES[layer]
            if x >= NORMAL_EDGES[layer + 1]:
                x = normal_edge(self, layer, x)
            if x >= 0:
                return float(loc + scale * x * (1 - ((bits >> 7) & 2)))

    @sized(np.float64)
    def standard_normal(self, size: Size = None) -> Any:
        return self.normal()

    @sized(np.float64)
    def lognormal(self, mean: Numbers = 0.0, sigma: Numbers = 1.0, size: Size = None) -> Any:
        """Its logarithm is normal, with this mean and standard deviation."""
        if sigma < 0:
            raise ValueError("lognormal() needs sigma >= 0")
        return exp(real(mean) + real(sigma) * self.normal())

    @sized(np.float64)
    def exponential(self, scale: Numbers = 1.0, size: Size = None) -> Any:
        """Exponential with mean `scale`."""
        if scale < 0:
            raise ValueError("exponential() needs scale >= 0")
        while True:
            bits = self._next63()
            layer = bits & 255
            x = (bits >> 10) * ULP * EXPONENTIAL_EDGES[layer]
            if x >= EXPONENTIAL_EDGES[layer + 1]:
                x = exponential_edge(self, layer, x)
            if x >= 0:
                return float(scale * x)

    @sized(np.float64)
    def gamma(self, shape: Numbers, scale: Numbers = 1.0, size: Size = None) -> Any:
        """Gamma with mean `shape * scale`."""
        if shape < 0 or scale < 0:
            raise ValueError("gamma() needs shape >= 0 and scale >= 0")
        return real(scale) * gammas.gamma(self, real(shape))

    @sized(np.float64)
    def beta(self, a: Numbers, b: Numbers, size: Size = None) -> Any:
        if a <= 0 or b <= 0:
            raise ValueError("beta() needs a > 0 and b > 0")
        return gammas.beta(self, real(a), real(b))

    @sized(np.float64)
    def chisquare(self, df: Numbers, size: Size = None) -> Any:
        if df <= 0:
            raise ValueError("chisquare() needs df > 0")
        return 2.0 * gammas.gamma(self, real(df) / 2)

    @sized(np.float64)
    def standard_t(self, df: Numbers, size: Size = None) -> Any:
        if df <= 0:
            raise ValueError("standard_t() needs df > 0")
        return gammas.student(self, real(df))

    @sized(np.int64)
    def binomial(self, n: Numbers, p: Numbers, size: Size = None) -> Any:
        """The successes in `n` tries, each with chance `p`."""
        if not (0 <= n <= LARGEST and n == int(n) >= 0):
            raise ValueError("binomial() needs a whole number n, from 0 to 2**63 - 1")
        if not 0 <= p <= 1:
            raise ValueError("binomial() needs 0 <= p <= 1")
        tries, chance = whole(int(n)), real(p)
        rarer = counts.binomial(self, tries, 1.0 - chance if chance > 0.5 else chance)
        return tries - rarer if chance > 0.5 else rarer

    @sized(np.int64)
    def poisson(self, lam: Numbers = 1.0, size: Size = None) -> Any:
        """Poisson with mean `lam`."""
        if not 0 <= lam <= LARGEST_MEAN:
            raise ValueError("poisson() needs 0 <= lam <= 9.2e18")
        return counts.poisson(self, real(lam))

    @sized(np.int64)
    def geometric(self, p: Numbers, size: Size = None) -> Any:
        """The tries that the first success takes, from 1. It stops at 2**63 - 1."""
        if not 0 < p <= 1:
            raise ValueError("geometric() needs 0 < p <= 1")
        failures = self.exponential() / (real(p) - log1p_excess(-real(p)))
        return int(failures) + 1 if failures < 2.0**63 else LARGEST

    def choice(self, items: Any, size: Size = None, replace: bool = True, p: Any = None) -> Any:
        """One of `items`, or for a number, of 0 to `items - 1`. `p` gives each one's chance."""
        count = picking.count_of(items)
        if size is None:
            return picking.item_at(items, picking.place(self, count, p))
        return picking.items_at(items, picking.places(self, count, size, replace, p))

    def permutation(self, x: Any) -> Any:
        """An array of the items or rows of `x` in random order, or for a number, of 0 to x - 1."""
        places = np.arange(picking.count_of(x))
        picking.permute(self, places)
        return picking.items_at(x, places)

    def shuffle(self, items: MutableSequence[Any] | NDArray[Any]) -> None:
        """Put a list or a one-dimensional array in random order, in place."""
        if isinstance(items, np.ndarray) and items.ndim != 1:
            raise ValueError("shuffle() takes a list or a one-dimensional array")
        picking.permute(self, items)

    def note(self, template: str, *values: object) -> None:
        """Say what just happened, as `template.format(*values)`. Only `replay` listens."""

    def _below(self, bound: int) -> int:
        """Exactly uniform: draws that would favour some values are thrown away."""
        bound = whole(bound)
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

    def _next16(self) -> int:
        if not self._unused:
            self._unused = block_draws(self._key, self._round, self._block)[::-1]
            self._block += 1
        return self._unused.pop()

    def _next63(self) -> int:
        draw = self._next16
        return (draw() | draw() << 16 | draw() << 32 | draw() << 48) >> 1


DRAWS = tuple(name for name in vars(Stream) if not name.startswith("_") and name != "note")


def real(number: float) -> float:
    """Widen NumPy's small floats, whose products would be rounded. A text is refused."""
    return math.ldexp(number, 0)


def whole(bound: int) -> int:
    """Widen NumPy's small integers, whose products would overflow."""
    if not isinstance(bound, (int, np.integer)):
        raise TypeError("the range of a draw must be a whole number")
    if bound > LARGEST:
        raise ValueError("the range of a draw must be below 2**63")
    return int(bound)
