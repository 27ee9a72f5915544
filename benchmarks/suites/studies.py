"""A user's own function in each form, beside other ways to run it."""

import math
import os
from collections.abc import Callable

import harness

COVERAGE = harness.HERE.parent / "examples" / "coverage_study.py"
OWN = harness.HERE / "own_experiments.py"
COVERED = 0.8694  # by simulation, to within 0.0002
JOBS = 2


def check_coverage(share: float, rounds: int) -> None:
    harness.check_near(share, COVERED, math.hypot(0.337 / math.sqrt(rounds), 0.0001))


def ours(function: str, rounds: int) -> Callable[[], float]:
    rounds = harness.sized(rounds)

    def rate() -> float:
        timing = harness.fresh_run(f"{COVERAGE}:{function} --rounds {rounds} --jobs {JOBS}")
        check_coverage(timing.json[0]["mean"], rounds)
        return rounds / timing.seconds

    return rate


def theirs(method: str, rounds: int) -> Callable[[], float]:
    rounds = harness.sized(rounds)

    def rate() -> float:
        timing = harness.baseline("coverage_peers.py", method, rounds, JOBS, peers=True)
        check_coverage(float(timing.stdout), rounds)
        return rounds / timing.seconds

    return rate


def seconds(line: str) -> Callable[[], float]:
    return lambda: harness.fresh_run(f"{OWN}:{line} --jobs {JOBS}").seconds


def coverage_study() -> None:
    ours("coverage_compiled", 1000)()
    rates = harness.measure(
        plain=ours("coverage", 15 * 10**5),
        batch=ours("coverage_batch", 15 * 10**7),
        compiled=ours("coverage_compiled", 25 * 10**7),
        **{name: theirs(name, 10**6) for name in ("sinter", "psweep")},
    )
    peer = max("sinter", "psweep", key=lambda name: sum(rates[name]))
    for form, other, words, target in (
        ("plain", "sinter", "sinter", 1),
        ("plain", "psweep", "psweep", 1),
        ("batch", peer, f"{peer} (plain)", 200),
        ("compiled", peer, f"{peer} (plain)", 200),
    ):
        title = f"coverage, {form} form, beside {words}"
        harness.print_ratio(title, rates[form], rates[other], "rounds/s", at_least=target)


def until_top() -> None:
    def compiled(rounds: int = 5 * 10**8) -> float:
        timing = harness.fresh_run(f"{OWN}:until_top --rounds {rounds} --jobs 1")
        harness.check_near(timing.json[0]["mean"], 6, 5.5 / math.sqrt(rounds))
        return rounds / timing.seconds

    def loop(rounds: int = 10**6) -> float:
        timing = harness.baseline("games.py", "until_top_loop", rounds)
        harness.check_near(float(timing.stdout), 6, 5.5 / math.sqrt(rounds))
        return rounds / timing.seconds

    compiled(1000)
    rates = harness.measure(compiled=compiled, loop=loop)
    harness.print_ratio(
        "until_top, one job, beside a randint loop", *rates.values(), "rounds/s", at_least=40
    )


def main() -> None:
    coverage_study()
    until_top()
    times = harness.measure(
        repeats=1,
        many=seconds("coverage_in_cells cell=1..10000 --rounds 100"),
        one=seconds("coverage_in_cells --rounds 1e6"),
    )
    harness.print_ratio("10,000 cells of 100, beside one of 1e6", *times.values(), "s", at_most=3)
    before = os.times()
    wall = seconds("two_seconds --rounds 20")()
    busy = os.times().children_user + os.times().children_system - sum(before[2:4])
    harness.print_value("20 rounds of 2 s: cores busy", 100 * busy / wall / JOBS, "%")
    harness.print_value("20 rounds of 2 s: whole command (20 s is ideal)", wall, "s")
