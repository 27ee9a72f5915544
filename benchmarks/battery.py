"""Tests of randomness, through the whole pipeline. The test suite runs them small."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from scipy import stats

import rollbook

SUSPICIOUS = 1e-5  # a p-value below this fails; there are sixteen of them
CARDS = 8
TAIL_STEP = 0.25


class Sample(NamedTuple):
    die: int
    pair: int  # of successive dice
    far_pair: int  # of dice in different Philox blocks
    d20: int
    d100: int
    placing: int  # a card, and where a shuffle put it
    uniform: int
    normal: int
    exponential: int


@rollbook.experiment(compile=True)
def sample(stream: rollbook.Stream, cell: int = 0, bias: float = 0.0) -> Sample:
    first, second = stream.integers(6), stream.integers(6)
    d20, d100 = stream.integers(20), stream.integers(100)
    cards = np.arange(CARDS)
    stream.shuffle(cards)
    place, far = stream.integers(CARDS), stream.integers(6)
    if stream.random() < bias:  # a loaded die, to show that the battery can fail
        first = 5
    return Sample(
        first,
        6 * first + second,
        6 * first + far,
        d20,
        d100,
        CARDS * place + cards[place],
        int(stream.random() * 256),
        math.floor(stream.normal() / TAIL_STEP),
        math.floor(stream.exponential() / TAIL_STEP),
    )


def fit(counts: Any, chances: Any) -> float:
    """The p-value of a chi-squared test. Bins too rare for it are pooled."""
    counts, expected = np.asarray(counts), np.asarray(chances) * np.sum(counts)
    rare = expected < 10
    if rare.any():
        counts = np.append(counts[~rare], counts[rare].sum())
        expected = np.append(expected[~rare], expected[rare].sum())
    return float(stats.chi2.sf(((counts - expected) ** 2 / expected).sum(), len(counts) - 1))


def p_values(lab: rollbook.Lab, rounds: int, bias: float = 0.0) -> Iterator[tuple[str, float]]:
    run = lab.run(sample, params={"bias": bias}, rounds=rounds, seed=1)
    tally = run.table("tally").set_index(["column", "value"])["count"]
    sizes = {"die": 6, "pair": 36, "far_pair": 36, "d20": 20, "d100": 100, "uniform": 256}
    for name, size in (sizes | {"placing": CARDS * CARDS}).items():
        yield name, fit(tally[name].reindex(range(size), fill_value=0), np.full(size, 1 / size))
    for name, law, bins in (
        ("normal", stats.norm, np.arange(-32, 32)),
        ("exponential", stats.expon, np.arange(160)),
    ):
        counts = tally[name].reindex(bins, fill_value=0).to_numpy()
        chances = law.cdf((bins + 1) * TAIL_STEP) - law.cdf(bins * TAIL_STEP)
        yield name, fit(counts, chances)
        # On its own, where the ziggurat changes its method, or the middle would drown it.
        tail = abs((bins + 0.5) * TAIL_STEP) > (3.5 if name == "normal" else 7.5)
        yield (
            f"{name} tail size",
            stats.binomtest(int(counts[tail].sum()), rounds, chances[tail].sum()).pvalue,
        )
        yield f"{name} tail shape", fit(counts[tail], chances[tail] / chances[tail].sum())

    def dice(seed: int, cell: int) -> Any:
        params = {"cell": cell, "bias": bias}
        other = lab.run(sample, params=params, rounds=min(rounds, 10**7), seed=seed)
        return np.concatenate([batch["die"].to_numpy() for batch in other.batches()])

    base = dice(1, 0)
    for name, one, other in (
        ("neighbouring rounds", base[:-1:2], base[1::2]),
        ("neighbouring cells", base, dice(1, 1)),
        ("neighbouring seeds", base, dice(2, 0)),
    ):
        yield name, fit(np.bincount(6 * one + other, minlength=36), np.full(36, 1 / 36))
