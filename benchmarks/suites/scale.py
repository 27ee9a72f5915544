"""How playing and reading craps grow, from 1e7 rounds to 1e9."""

from collections import defaultdict
from statistics import median

import harness

GROUPING = "sql 'SELECT point, count(*) AS n, avg(rolls) FROM rounds GROUP BY point' --format json"


def main() -> None:
    harness.fresh_run("craps --rounds 1000")
    found: dict[tuple[str, int], list[float]] = defaultdict(list)
    for _ in range(harness.REPEATS):
        for size in (10**7, 10**8, 10**9):
            with harness.scratch() as folder:
                run = harness.rollbook(f"run craps --rounds {size} --seed 1", folder)
                figures = {"play": run.seconds, "memory": run.megabytes}
                figures["disk"] = (folder / "rollbook.sqlite").stat().st_size
                figures["query"] = min(harness.rollbook("query", folder).seconds for _ in range(2))
                if size == 10**8:
                    grouped = harness.rollbook(GROUPING, folder)
                    assert sum(row["n"] for row in grouped.json) == size
                    figures |= {
                        "sql": size / grouped.seconds / 1e6,
                        "sql memory": grouped.megabytes,
                    }
                if size == 10**9:
                    figures["rebuild"] = harness.rollbook("query --rebuild", folder).seconds
                    figures["verify"] = harness.rollbook("verify", folder).seconds
                resumes = (
                    harness.rollbook(f"resume 1 --rounds {size + n}", folder) for n in (1, 2)
                )
                figures["resume"] = min(timing.seconds for timing in resumes)
            for name, figure in figures.items():
                found[name, size].append(figure)

    for name, words, unit, target in (
        ("play", "time to play", "s", 11),
        ("disk", "disk", "bytes", 11),
        ("memory", "memory", "MB", 1.05),
        ("query", "`query`", "s", 1.2),
        ("resume", "`resume`, one more round", "s", 1.2),
    ):
        harness.print_ratio(
            f"{words}, 1e9 beside 1e8", found[name, 10**9], found[name, 10**8], unit, at_most=target
        )
    harness.print_ratio(
        "memory, 1e9 beside 1e7", found["memory", 10**9], found["memory", 10**7], "MB"
    )
    harness.print_value("largest process, at 1e9", max(found["memory", 10**9]), "MB", at_most=400)
    harness.print_value(
        "disk for a round", median(found["disk", 10**9]) / 1e9, "bytes", at_most=0.73
    )
    for name, words, target in (("rebuild", "`query --rebuild`", 0.5), ("verify", "`verify`", 1)):
        title = f"{words} beside playing, 1e9, all cores"
        harness.print_ratio(title, found[name, 10**9], found["play", 10**9], "s", at_most=target)
    harness.print_value(
        "`sql` GROUP BY, 1e8", median(found["sql", 10**8]), "M rounds/s", at_least=50
    )
    harness.print_value(
        "`sql` GROUP BY, memory", max(found["sql memory", 10**8]), "MB", at_most=500
    )
