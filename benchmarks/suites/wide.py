"""Rounds that hold much: 1,000 columns on a busy machine, and paths of 250 steps."""

import contextlib
import math
import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from statistics import median

import harness

OWN = harness.HERE / "own_experiments.py"
CHUNK_SIZES = (100, 500, 1000)


@contextlib.contextmanager
def busy_machine() -> Iterator[None]:
    spin = [sys.executable, "-c", "while True: pass"]
    others = [subprocess.Popen(spin) for _ in range(os.cpu_count() or 1)]
    try:
        yield
    finally:
        for other in others:
            other.kill()
            other.wait()


def many_columns() -> None:
    rounds = harness.sized(2000)

    def seconds(flags: str = "") -> Callable[[], float]:
        return lambda: (
            harness.fresh_run(f"{OWN}:thousand_columns --rounds {rounds} {flags}").seconds
        )

    with busy_machine():
        fixed = {str(size): seconds(f"--chunk-size {size}") for size in CHUNK_SIZES}
        times = harness.measure(adaptive=seconds(), **fixed)
    best = min(fixed, key=lambda size: median(times[size]))
    title = f"1,000 columns on a busy machine, adaptive chunks beside the best fixed size ({best})"
    harness.print_ratio(title, times["adaptive"], times[best], "s", at_most=1.5)


def paths() -> None:
    rounds = harness.sized(10**6)
    lines = {
        "run": f"run {OWN}:walk --rounds {rounds} --seed 1",
        "curve": "query 1 curve --format json",
        "paths": "plot 1 paths --out paths.png",
    }
    with harness.scratch() as folder:
        timings = {name: harness.rollbook(line, folder) for name, line in lines.items()}
    last = timings["curve"].json[-1]
    harness.check_near(last["mean"], 0, math.sqrt(250 / rounds))
    harness.check_near(last["se"] ** 2 * rounds, 250, 250 * math.sqrt(2 / rounds))
    for name, timing in timings.items():
        title = f"{rounds:,} paths of 250 steps: `{name}` ({timing.seconds:.1f} s), largest process"
        harness.print_value(title, timing.megabytes, "MB", at_most=500)


def main() -> None:
    many_columns()
    paths()
