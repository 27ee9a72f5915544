"""Compiled draws, every one stored, beside numba calling a NumPy Generator and storing nothing."""

import functools
import math

import harness

VARIANCES = {"gamma": 10.0, "poisson": 5.0, "binomial": 3.75}


def ours(law: str, rounds: int) -> float:
    timing = harness.fresh_run(f"{harness.HERE / 'own_draws.py'}:{law} --rounds {rounds} --jobs 1")
    harness.check_near(timing.json[0]["mean"], 5, math.sqrt(VARIANCES[law] / rounds))
    return rounds / timing.seconds


def theirs(law: str, rounds: int) -> float:
    timing = harness.baseline("numba_generator.py", law, rounds)
    harness.check_near(timing.json, 5, math.sqrt(VARIANCES[law] / rounds))
    return rounds / timing.seconds


def main(rounds: int = 10**8) -> None:
    for law in VARIANCES:
        sides = {side.__name__: functools.partial(side, law) for side in (ours, theirs)}
        for side in sides.values():
            side(1000)  # fills the compile caches
        found = harness.measure(**{k: functools.partial(side, rounds) for k, side in sides.items()})
        title = f"compiled {law}, one job, stored, beside numba with a Generator"
        harness.print_ratio(title, found["ours"], found["theirs"], "draws/s", at_least=0.7)
