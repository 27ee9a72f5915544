"""The summary of a column of arrays: a count, a mean and a variance at each index."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rollbook.rounds.values import Values


@dataclass(frozen=True, eq=False)
class Curve:
    """NaN is left out, index by index."""

    shortest: int
    n: NDArray[np.int64]
    total: NDArray[np.float64]
    spread: NDArray[np.float64]  # the sum of squared deviations from the mean

    @property
    def longest(self) -> int:
        return len(self.n)

    @property
    def mean(self) -> NDArray[np.float64]:
        with np.errstate(all="ignore"):
            return self.total / self.n

    @property
    def variance(self) -> NDArray[np.float64]:
        return np.where(self.n > 1, self.spread / np.maximum(self.n - 1, 1), np.nan)

    def __add__(self, other: "Curve") -> "Curve":
        long, short = sorted((self, other), key=lambda curve: -curve.longest)
        n, total, spread = long.n.copy(), long.total.copy(), long.spread.copy()
        both = slice(short.longest)
        with np.errstate(all="ignore"):
            weight = n[both] * (short.n / (n[both] + short.n))
            between = np.where(weight > 0, weight * (long.mean[both] - short.mean) ** 2, 0)
            spread[both] += short.spread + between
            total[both] += short.total
        n[both] += short.n
        return Curve(min(self.shortest, other.shortest), n, total, spread)

    def is_close(self, other: "Curve") -> bool:
        """The order of adding changes the last digits."""
        if self.shortest != other.shortest or not np.array_equal(self.n, other.n):
            return False
        with np.errstate(all="ignore"):
            sds = [np.sqrt(curve.spread / curve.n) for curve in (self, other)]
            slack = np.nan_to_num(1e-11 * (np.abs(other.mean) + sds[1]))
            pairs = ((self.mean, other.mean), sds)
            return all(np.isclose(a, b, 0, slack, equal_nan=True).all() for a, b in pairs)


def curve_of(values: Values) -> Curve | None:
    """None if no round has an array."""
    assert values.offsets is not None
    lengths = np.diff(values.offsets)
    present = lengths if values.missing is None else lengths[~values.missing]
    if not len(present):
        return None
    shortest, longest = int(present.min()), int(present.max())
    data, is_number = values.data, ~np.isnan(values.data)
    with np.errstate(all="ignore"):
        if shortest == longest and is_number.all():
            table = data.reshape(len(present), longest)
            n, total = np.full(longest, len(present)), table.sum(0)
            deviations = table - total / n
            return Curve(shortest, n, total, np.einsum("ij,ij->j", deviations, deviations))
        index = (np.arange(len(data)) - np.repeat(values.offsets[:-1], lengths))[is_number]
        data = data[is_number]
        n, total = np.bincount(index, None, longest), _sum_by(index, data, longest)
        spread = _sum_by(index, (data - (total / n)[index]) ** 2, longest)
    return Curve(shortest, n, total, spread)


def _sum_by(index: NDArray[Any], data: NDArray[Any], size: int) -> NDArray[np.float64]:
    return np.bincount(index, data, size).astype(np.float64)
