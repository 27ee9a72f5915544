"""Noticing draws from the generators that a whole process shares."""

import random
from typing import TypeAlias

import numpy as np

ADVICE = (
    "Draw everything from the function's first argument (for SciPy, pass it as random_state= or "
    "rng=). To run it as it is, as for timings, add --unrepeatable."
)

State: TypeAlias = dict[str, object]


def snapshot() -> State:
    numpy_state = np.random.get_state(legacy=False)
    position = [np.asarray(part).tobytes() for part in numpy_state["state"].values()]
    return {
        "Python's random module": random.getstate(),
        "NumPy's global generator (np.random.*)": (position, numpy_state["has_gauss"]),
    }


def advanced(before: State, once: State, twice: State) -> str | None:
    """The generator that two equal plays both moved on. One that is seeded ends the same twice."""
    return next((name for name in before if before[name] != once[name] != twice[name]), None)
