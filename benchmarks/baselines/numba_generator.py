"""The mean of many draws, by numba calling a NumPy Generator. Nothing is stored."""

import sys

import numba
import numpy as np


@numba.njit(cache=True)
def mean(rng, law, count):
    total = 0.0
    for _ in range(count):
        if law == 0:
            total += rng.gamma(2.5, 2.0)
        elif law == 1:
            total += rng.poisson(5.0)
        else:
            total += rng.binomial(20, 0.25)
    return total / count


law = ("gamma", "poisson", "binomial").index(sys.argv[1])
print(mean(np.random.default_rng(1), law, int(sys.argv[2])))
