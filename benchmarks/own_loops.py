"""Rounds that cannot be compiled. As a script, it plays one in a joblib loop that stores nothing.

Its arguments are NAME ROUNDS JOBS, and it prints the mean of the first outcome.
"""

import random
import sys

import numpy as np


def queue(rng, customers=75):
    """The chance that the last customer waits. A round takes about 100 µs."""
    wait = 0.0
    for _ in range(customers):
        wait = max(wait + rng.exponential(0.5) - rng.exponential(1.0), 0.0)
    return wait > 0


def coverage(rng, n=10):
    x = rng.exponential(size=n)
    half = 1.96 * x.std(ddof=1) / n**0.5
    return {"covered": abs(x.mean() - 1) < half, "width": 2 * half}


def coin(rng):
    return rng.random() < 0.3


def boxcars(throws=24):
    return any(random.randint(1, 6) + random.randint(1, 6) == 12 for _ in range(throws))


def batch(rng, size, n=10):
    x = rng.exponential(size=(size, n))
    half = 1.96 * x.std(axis=1, ddof=1) / n**0.5
    return {"covered": abs(x.mean(axis=1) - 1) < half, "width": 2 * half}


def count(play, rounds, seed):
    name, rng = play.__name__, np.random.default_rng(seed)
    if name == "batch":
        bytes(30 << 20)  # glibc then keeps freed arrays, as it does in rollbook's workers
        return sum(np.count_nonzero(play(rng, 4096)["covered"]) for _ in range(rounds // 4096))
    if name == "coverage":
        return sum([play(rng)["covered"] for _ in range(rounds)])
    if name == "boxcars":
        return sum([play() for _ in range(rounds)])
    return sum([play(rng) for _ in range(rounds)])


if __name__ == "__main__":
    import joblib

    play, rounds, jobs = globals()[sys.argv[1]], int(sys.argv[2]), int(sys.argv[3])
    tasks = (joblib.delayed(count)(play, rounds // jobs, seed) for seed in range(jobs))
    print(sum(joblib.Parallel(jobs)(tasks)) / rounds)
else:
    import rollbook

    batch = rollbook.experiment(batch=4096)(batch)
