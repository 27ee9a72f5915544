"""1e11 rounds of craps with only summaries kept. It takes about a quarter of an hour on a core."""

import math

import rollbook
from rollbook.experiments.craps import law

import harness


def main() -> None:
    rounds = harness.sized(10**11)
    harness.fresh_run("craps --rounds 1e7 --keep summaries")  # compiles
    short = harness.fresh_run(f"craps --rounds {rounds // 100} --keep summaries")
    with harness.scratch() as folder:
        long = harness.rollbook(f"run craps --rounds {rounds} --keep summaries --seed 1", folder)
        megabytes = (folder / "rollbook.sqlite").stat().st_size / 1e6
        lab = rollbook.Lab(folder / "rollbook.sqlite")
        counts = lab[1].table("tally").set_index(["column", "value"])["count"]
    shares = {("won", True): law.WIN} | {("rolls", n): law.length_chance(n) for n in range(1, 31)}
    for outcome, exact in shares.items():
        harness.check_near(counts[outcome] / rounds, exact, math.sqrt(exact * (1 - exact) / rounds))
    title = f"{rounds:.0e} rounds of craps, summaries"
    harness.print_value(f"{title}: time", long.seconds, "s")
    harness.print_value(f"{title}: the file", megabytes, "MB", at_most=20)
    title += ": memory, beside a hundredth as many"
    harness.print_ratio(title, [long.megabytes], [short.megabytes], "MB", at_most=1.1)
