"""An epidemic in a town, day by day. Each round stores its whole curve.

    rollbook run examples/epidemic.py r0=1.5,2.5 --rounds 2000 --name town
    rollbook query town curve
    rollbook plot town paths --out epidemic.png

Each day, every ill person meets others at random, and recovers with a fixed chance. With r0=2.5, an
outbreak that takes off reaches about 89% of the town.
"""

import math

import numpy as np

import rollbook


@rollbook.experiment
def epidemic(
    rng: np.random.Generator,
    r0: float = 2.5,
    people: int = 1000,
    first_cases: int = 5,
    days_ill: float = 5.0,
    days: int = 150,
) -> dict[str, object]:
    healthy, ill, curve = people - first_cases, first_cases, []
    for _ in range(days):
        curve.append(ill)
        caught = rng.binomial(healthy, 1 - math.exp(-r0 / days_ill * ill / people))
        healthy, ill = healthy - caught, ill + caught - rng.binomial(ill, 1 / days_ill)
    return {"ill": curve, "peak": max(curve), "share_infected": 1 - healthy / people}
