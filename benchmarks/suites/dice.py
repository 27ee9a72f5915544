"""`dice` on one job, with every round stored, beside the d20 package, which stores none."""

import math
import os
from unittest import mock

import harness

EXPR, MEAN, SD = "4d6kh3", 15869 / 1296, 2.8468
ROUNDS, THEIR_ROLLS = 2_000_000_000, 200_000


def main() -> None:
    peaks = []

    def ours() -> float:
        timing = harness.fresh_run(f"dice expr={EXPR} --rounds {ROUNDS} --jobs 1")
        mean = sum(row["total"] * row["count"] for row in timing.json) / ROUNDS
        harness.check_near(mean, MEAN, SD / math.sqrt(ROUNDS))
        peaks.append(timing.megabytes)
        return ROUNDS / timing.seconds

    def theirs() -> float:
        found = harness.baseline("d20_package.py", EXPR, THEIR_ROLLS, peers=True).json
        harness.check_near(found["mean"], MEAN, SD / math.sqrt(THEIR_ROLLS))
        return THEIR_ROLLS / found["seconds"]  # its loop alone; our side pays for starting up

    with harness.scratch() as cache, mock.patch.dict(os.environ, ROLLBOOK_CACHE=str(cache)):
        first = harness.fresh_run(f"dice expr={EXPR} --rounds 1000 --jobs 1")
        rates = harness.measure(ours=ours, theirs=theirs)
    title = f"dice {EXPR}, one job, beside the d20 package"
    harness.print_ratio(title, rates["ours"], rates["theirs"], "rolls/s", at_least=300)
    harness.print_value("dice, a first run, which compiles", first.seconds, "s")
    peak = max(first.megabytes, *peaks)
    harness.print_value("dice, largest process, compiling included", peak, "MB", at_most=400)
