"""Ziggurat layers (Marsaglia and Tsang, 2000) for normal and exponential draws.

C libraries round `log` and `exp` differently, which would give other rounds on other machines.
Everything here uses only arithmetic that IEEE 754 defines to the bit.
"""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

LAYERS = 256
LOG_2 = 0.6931471805599453
ROOT_HALF = 0.7071067811865476


def portable_log(x: float) -> float:
    mantissa, exponent = math.frexp(x)
    if mantissa < ROOT_HALF:
        mantissa, exponent = 2.0 * mantissa, exponent - 1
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
