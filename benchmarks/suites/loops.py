"""Code that cannot be compiled, beside the joblib loop that it replaces."""

import math
import sys

import harness

LOOPS = harness.HERE / "own_loops.py"
JOBS = 2
STEP = 4096 * JOBS  # so that each job of the loop plays whole batches

# Each side plays for about fifteen seconds. The chance is known to within 0.0002.
WORK = (
    ("A round of 100 µs", "queue", "", 4 * 10**5, 0.5, 0.98),
    ("The coverage study", "coverage", "", 16 * 10**5, 0.8694, 0.95),
    ("`return rng.random() < 0.3`", "coin", "", 4 * 10**7, 0.3, 0.6),
    ("Global seeding, on boxcars", "boxcars", "--seeding global", 16 * 10**5, 0.4914, 0.75),
    ("The batch form", "batch", "", 16 * 10**7, 0.8694, 0.85),
)


def compare(title: str, name: str, flags: str, rounds: int, chance: float, target: float) -> None:
    def checked(timing: harness.Timing, share: float, rounds: int) -> float:
        harness.check_near(share, chance, math.hypot(0.5 / math.sqrt(rounds), 0.0001))
        return timing.seconds

    def ours(rounds: int) -> float:
        timing = harness.fresh_run(f"{LOOPS}:{name} {flags} --rounds {rounds} --jobs {JOBS}")
        return checked(timing, timing.json[0]["mean"], rounds)

    def theirs(rounds: int) -> float:
        timing = harness.timed(sys.executable, LOOPS, name, rounds, JOBS)
        return checked(timing, float(timing.stdout), rounds)

    few, many = (-(harness.sized(n) // -STEP) * STEP for n in (rounds // 10, rounds))
    found = harness.measure(
        ours=lambda: ours(many),
        theirs=lambda: theirs(many),
        our_start=lambda: ours(few),
        their_start=lambda: theirs(few),
    )
    wholes, starts = [*found.values()][:2], [*found.values()][2:]
    rates = ([many / seconds for seconds in side] for side in wholes)
    harness.print_ratio(f"{title}, whole commands", *rates, "rounds/s")
    rates = (
        [(many - few) / (whole - start) for whole, start in zip(*side, strict=True)]
        for side in zip(wholes, starts, strict=True)
    )
    harness.print_ratio(f"{title}, start-up aside", *rates, "rounds/s", at_least=target)


def main() -> None:
    for work in WORK:
        compare(*work)
