"""Poisson and binomial draws.

A small mean is drawn by adding up the chances of 0, 1, 2... A larger one uses Hörmann's transformed
rejection (PTRS and BTRS, 1993), whose constants these are. The chance of a count is worked out from
its distance to the mean (Loader, 2000), which keeps its digits for a mean of any size.
"""

import math
from typing import TYPE_CHECKING

from rollbook.streams.portable import exp, log, log1p_excess, log_factorial_excess

if TYPE_CHECKING:
    from rollbook.streams.stream import Stream

SMALL_MEAN = 30.0  # below it, adding up is faster
FARTHEST = 1e11  # from the mean. That is over 30 standard deviations, whatever the mean


def poisson(stream: "Stream", mean: float) -> int:
    if mean < SMALL_MEAN:
        return add_up(stream, exp(-mean), mean, 0.0)
    b = 0.931 + 2.53 * math.sqrt(mean)
    a = -0.059 + 0.02483 * b
    whole = int(mean)
    while True:
        step, level, is_sure = propose(stream, a, b, mean - whole + 0.43, 0.9277 - 3.6224 / (b - 2))
        if is_sure:
            return whole + step
        if step >= -whole and level > 0:
            height = log_poisson(whole + step, mean, step - (mean - whole))
            if log(level * (1.1239 + 1.1328 / (b - 3.4))) <= height:
                return whole + step


def binomial(stream: "Stream", n: int, p: float) -> int:
    """For p up to a half."""
    mean, q = n * p, 1.0 - p
    if mean < SMALL_MEAN:
        return add_up(stream, exp(n * (log1p_excess(-p) - p)), float(n), p / q)
    spread = math.sqrt(mean * q)
    b = 1.15 + 2.53 * spread
    a = -0.0873 + 0.0248 * b + 0.01 * p
    whole = int(mean)
    fraction = mean - whole
    while True:
        step, level, is_sure = propose(stream, a, b, fraction + 0.5, 0.92 - 4.2 / b)
        if is_sure:
            return whole + step
        if -whole <= step <= n - whole and level > 0:
            # A binomial's chances are in proportion to the product of two Poissons'.
            mode = int(fraction + p)
            height = log_poisson(whole + step, mean, step - fraction)
            height += log_poisson(n - whole - step, n * q, fraction - step)
            height -= log_poisson(whole + mode, mean, mode - fraction)
            height -= log_poisson(n - whole - mode, n * q, fraction - mode)
            if log(level * (2.83 + 5.1 / b) * spread) <= height:
                return whole + step


def add_up(stream: "Stream", chance_of_0: float, size: float, odds: float) -> int:
    """A binomial of `size` tries at these odds. With odds of 0, a Poisson of mean `size`."""
    while True:
        left, chance, count = stream.random(), chance_of_0, 0
        while left >= chance > 0:
            left -= chance
            chance *= ((size - count) * odds if odds else size) / (count + 1)
            count += 1
        if chance > 0:  # or else rounding left a sliver past the last count
            return count


def propose(
    stream: "Stream", a: float, b: float, centre: float, sure_below: float
) -> tuple[int, float, bool]:
    """A step from the mean's whole part, a level under the hat, and whether it needs no test."""
    while True:
        u, v = stream.random() - 0.5, stream.random()
        margin = 0.5 - abs(u)
        if margin > 0:
            step = (2 * a / margin + b) * u + centre
            if margin >= 0.07 and v <= sure_below:
                return math.floor(step), 0.0, True
            if abs(step) < FARTHEST:
                return math.floor(step), v / (a / (margin * margin) + b), False


def log_poisson(count: int, mean: float, distance: float) -> float:
    """The log of a count's chance. `distance` is `count - mean`, before either was rounded."""
    if count == 0:
        return -mean
    relative = distance / mean
    return -(count * log1p_excess(relative) + distance * relative) - log_factorial_excess(count)
