"""Several methods, beside a bare joblib loop."""

import math
import sys

import harness

MODELS = harness.HERE / "own_models.py"
JOBS = 2


def beside_joblib(title, name, rounds, exact, spread, target):
    rounds = max(harness.sized(rounds) // 40, 1) * 40

    def rate(timing: harness.Timing, mean: float) -> float:
        harness.check_near(mean, exact, spread / math.sqrt(rounds))
        return rounds / timing.seconds

    def ours() -> float:
        timing = harness.fresh_run(f"{MODELS}:{name} --rounds {rounds} --jobs {JOBS}")
        return rate(timing, timing.json[0]["mean"])

    def theirs() -> float:
        timing = harness.timed(sys.executable, MODELS, name, rounds, JOBS)
        return rate(timing, float(timing.stdout))

    rates = harness.measure(ours=ours, theirs=theirs)
    harness.print_ratio(title, *rates.values(), "rounds/s", at_least=target)


def main() -> None:
    title = "four methods, beside a joblib loop that makes the data once"
    beside_joblib(title, "costly", 12_000, 0, 0.4, 0.85)
