"""How often does the usual 95% interval cover the mean of skewed data?

    rollbook run examples/coverage_study.py:coverage n=10,30,100 --rounds 1e5

The same study is here in all three forms. With n=10 it covers about 87% of the time.
"""

from typing import Any, NamedTuple

import numpy as np

import rollbook


class Interval(NamedTuple):
    covered: bool
    width: float


@rollbook.experiment
def coverage(rng: np.random.Generator, n: int = 10) -> Interval:
    x = rng.exponential(size=n)
    half = 1.96 * x.std(ddof=1) / n**0.5
    return Interval(abs(x.mean() - 1) < half, 2 * half)


@rollbook.experiment(batch=4096)
def coverage_batch(rng: np.random.Generator, size: int, n: int = 10) -> dict[str, Any]:
    x = rng.exponential(size=(size, n))
    half = 1.96 * x.std(axis=1, ddof=1) / n**0.5
    return {"covered": abs(x.mean(axis=1) - 1) < half, "width": 2 * half}


@rollbook.experiment(compile=True)
def coverage_compiled(stream: rollbook.Stream, n: int = 10) -> Interval:
    total = squares = 0.0
    for _ in range(n):
        error = stream.exponential() - 1
        total += error
        squares += error * error
    half = 1.96 * np.sqrt((squares - total * total / n) / (n - 1) / n)
    return Interval(abs(total / n) < half, 2 * half)
