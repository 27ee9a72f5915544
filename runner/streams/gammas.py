"""Gamma draws (Marsaglia and Tsang, 2000), and the laws that are made of them.

A gamma of shape below 1 is one of `shape + 1`, times `exp(-exponential / shape)`. That factor can
be too small for a float, so ratios of gammas join their exponents before they take it.
"""

import math
from typing import TYPE_CHECKING

from rollbook.streams.portable import exp, log, log1p_excess

if TYPE_CHECKING:
    from rollbook.streams.stream import Stream


def gamma(stream: "Stream", shape: float) -> float:
    body, decay = gamma_parts(stream, shape)
    if shape < 1.0:
        return body * exp(-decay / shape) if shape > 0 else 0.0
    return body


def beta(stream: "Stream", a: float, b: float) -> float:
    first, first_decay = gamma_parts(stream, a)
    second, second_decay = gamma_parts(stream, b)
    odds, least = second / first, a if a < b else b
    if least < 1.0:
        odds *= exp((first_decay * (least / a) - second_decay * (least / b)) / least)
    return 1.0 / (1.0 + odds) if odds > 1.0 else 1.0 - odds / (1.0 + odds)


def student(stream: "Stream", df: float) -> float:
    normal: float = stream.normal()
    if df == math.inf:
        return normal
    body, decay = gamma_parts(stream, df / 2)
    return normal * math.sqrt(df / body) * math.sqrt(0.5) * exp(decay / df)


def gamma_parts(stream: "Stream", shape: float) -> tuple[float, float]:
    """`body` and `decay`, where the draw is `body * exp(-decay / shape)`."""
    decay: float = stream.exponential() if shape < 1.0 else 0.0
    d = (shape + 1.0 if shape < 1.0 else shape) - 1 / 3
    c = (1 / 3) / math.sqrt(d)
    while True:
        x = stream.normal()
        t, x2 = c * x, x * x
        if t <= -1.0:
            continue
        u = 1.0 - stream.random()
        if u < 1.0 - 0.0331 * x2 * x2 or log(u) < 0.5 * x2 + d * log_height(t):
            return d * ((1.0 + t) * (1.0 + t) * (1.0 + t)), decay


def log_height(t: float) -> float:
    """Their `1 - v + log(v)` for v = (1 + t)**3, in a form that keeps its digits for a tiny t."""
    return 3.0 * log1p_excess(t) - t * t * (3.0 + t)
