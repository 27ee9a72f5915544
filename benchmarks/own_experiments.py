"""Users' experiments, for the benchmarks."""

import functools
import os
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np

import rollbook


class Streak(NamedTuple):
    rolls: int


@rollbook.experiment(compile=True)
def until_top(dice: rollbook.Stream, sides: int = 6) -> Streak:
    rolls = 1
    while dice.die(sides) != sides:
        rolls += 1
    return Streak(rolls)


@rollbook.experiment
def two_seconds(rng: np.random.Generator) -> float:
    done = time.process_time() + 2
    while time.process_time() < done:
        sum(range(10**6))
    return rng.random()


@functools.cache
def sign_in(folder: str) -> None:
    Path(folder, f"{os.getpid()} {time.time()}").touch()


@rollbook.experiment
def nap(rng: np.random.Generator, folder: str) -> float:
    """It needs no core, so many workers fit on a small machine. Each notes when it began."""
    sign_in(folder)
    time.sleep(0.01)
    return rng.random()


@rollbook.experiment(batch=10_000)
def three_floats(rng: np.random.Generator, size: int) -> dict[str, np.ndarray]:
    """It stores what an ordinary study would, at a rate that a small machine could not reach."""
    return dict(zip(("estimate", "low", "high"), rng.random((3, size)), strict=True))


@rollbook.experiment
def coverage_in_cells(rng: np.random.Generator, cell: int = 0, n: int = 10) -> dict[str, object]:
    x = rng.exponential(size=n)
    half = 1.96 * x.std(ddof=1) / n**0.5
    return {"covered": abs(x.mean() - 1) < half, "width": 2 * half}


@rollbook.experiment
def thousand_columns(rng: np.random.Generator) -> dict[str, float]:
    return {f"x{n}": value for n, value in enumerate(rng.random(1000).tolist())}


@rollbook.experiment
def walk(rng: np.random.Generator, steps: int = 250) -> np.ndarray:
    return rng.standard_normal(steps).cumsum()
