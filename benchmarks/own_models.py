"""Code as other people write it. As a script, it plays one of them in a bare joblib loop."""

import sys

import joblib
import numpy as np

import rollbook


@rollbook.experiment
def costly(rng):
    """The 200 eigenvalues of a random matrix, whose mean is 0."""
    noise = rng.standard_normal((200, 200))
    return np.linalg.eigvalsh(noise + noise.T)


@costly.method
def mean(data):
    return data.mean()


@costly.method
def median(data):
    return np.median(data)


@costly.method
def trimmed(data):
    return data[20:-20].mean()


@costly.method
def midrange(data):
    return (data.min() + data.max()) / 2


def some_costly(rounds, seed):
    rng = np.random.default_rng(seed)
    samples = (costly(rng) for _ in range(rounds))
    return [[method(data) for method in (mean, median, trimmed, midrange)] for data in samples]


if __name__ == "__main__":
    play, rounds, jobs = globals()[f"some_{sys.argv[1]}"], int(sys.argv[2]), int(sys.argv[3])
    parts = joblib.Parallel(jobs)(joblib.delayed(play)(rounds // 40, seed) for seed in range(40))
    print(np.concatenate(parts).mean())


def t_test(rng, n=20, effect=0.5):
    from scipy.special import stdtr

    control, treated = rng.standard_normal(n), rng.normal(effect, 1, n)
    se = ((control.var(ddof=1) + treated.var(ddof=1)) / n) ** 0.5
    return {"reject": stdtr(2 * n - 2, -abs(treated.mean() - control.mean()) / se) < 0.025}
