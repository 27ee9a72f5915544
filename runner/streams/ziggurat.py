"""Ziggurat layers (Marsaglia and Tsang, 2000) for normal and exponential draws."""

import math
from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from rollbook.streams.portable import LOG_2, split

if TYPE_CHECKING:
    from rollbook.streams.stream import Stream

LAYERS = 256


def portable_log(x: float) -> float:
    """Slower than `portable.log`, but stored rounds depend on its last bit."""
    mantissa, exponent = split(x)
    ratio = (mantissa - 1.0) / (mantissa + 1.0)
    series = 0.0
    for odd in range(21, 0, -2):  # log(m) = 2 atanh(ratio)
        series = series * ratio * ratio + 1.0 / odd
    return exponent * LOG_2 + 2.0 * ratio * series


def _layers(
    tail_start: float, tail_height: float, area: float, inverse_density: Callable[[float], float]
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Right edges and floor heights of equal-area layers. Layer 0 includes the tail."""
    edges, heights = [area / tail_height, tail_start], [0.0, tail_height]
    while len(edges) < LAYERS:
        heights.append(heights[-1] + area / edges[-1])
        edges.append(inverse_density(heights[-1]))
    return np.array([*edges, 0.0]), np.array([*heights, 1.0])


NORMAL_EDGES, NORMAL_HEIGHTS = _layers(
    3.654152885361009,
    0.0012602859304985975,
    0.004928673233974655,
    lambda height: math.sqrt(-2.0 * portable_log(height)),
)
EXPONENTIAL_EDGES, EXPONENTIAL_HEIGHTS = _layers(
    7.69711747013105,
    0.00045413435384149677,
    0.003949659822581557,
    lambda height: -portable_log(height),
)


def normal_edge(stream: "Stream", layer: int, x: float) -> float:
    """Settle a point outside its layer's core. Negative means "draw again"."""
    if layer == 0:
        start = NORMAL_EDGES[1]
        while True:
            beyond = -portable_log(1.0 - stream.random()) / start
            if -2.0 * portable_log(1.0 - stream.random()) > beyond * beyond:
                return float(start + beyond)
    low, high = NORMAL_HEIGHTS[layer], NORMAL_HEIGHTS[layer + 1]
    return x if portable_log(low + stream.random() * (high - low)) < -0.5 * x * x else -1.0


def exponential_edge(stream: "Stream", layer: int, x: float) -> float:
    if layer == 0:
        return float(EXPONENTIAL_EDGES[1] - portable_log(1.0 - stream.random()))
    low, high = EXPONENTIAL_HEIGHTS[layer], EXPONENTIAL_HEIGHTS[layer + 1]
    return x if portable_log(low + stream.random() * (high - low)) < -x else -1.0
