"""One float a round, which no tally can count."""

import numpy as np

import rollbook


@rollbook.experiment(batch=65_536)
def floats(rng: np.random.Generator, size: int) -> dict[str, np.ndarray]:
    return {"x": rng.exponential(size=size)}
