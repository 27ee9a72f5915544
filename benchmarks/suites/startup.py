"""Small jobs, beside importing pandas and SQLAlchemy; and the classroom program."""

import sys

import rollbook

import harness


def main() -> None:
    with harness.scratch() as folder:
        harness.rollbook("run craps --rounds 1e8", folder)
        many = rollbook.Lab(folder / "many.sqlite")
        for _ in range(1000):
            many.run("craps", rounds=100)

        def seconds(line: str):
            return lambda: harness.rollbook(line, folder).seconds

        times = harness.measure(
            repeats=3 * harness.REPEATS,
            imports=lambda: (
                harness.timed(sys.executable, "-c", "import pandas, sqlalchemy").seconds
            ),
            help=seconds("--help"),
            runs=seconds("runs"),
            query=seconds("query"),
            run=lambda: harness.fresh_run("craps --rounds 10000").seconds,
            many=seconds("runs --db many.sqlite"),
        )
    for name, words, target in (
        ("help", "`--help`", 0.5),
        ("runs", "`runs`", 1.5),
        ("query", "`query`", 1.5),
        ("run", "`run craps --rounds 10000`, new file", 2.5),
    ):
        harness.print_ratio(
            f"{words}, beside the imports", times[name], times["imports"], "s", at_most=target
        )
    harness.print_ratio(
        "`runs`, 1,000 runs beside one", times["many"], times["runs"], "s", at_most=2
    )
    times = harness.measure(
        repeats=1,
        ours=lambda: (
            harness.timed(harness.BIN / "rollbook-craps", input="y\n1\n10000000\n").seconds
        ),
        loop=lambda: harness.baseline("games.py", "craps_loop", 10**7).seconds,
    )
    harness.print_ratio(
        "`rollbook-craps`, 1e7 rounds, beside the plain loop", *times.values(), "s", at_most=1
    )
