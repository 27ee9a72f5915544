"""Runs of very many cells: CPU seconds, workers included, and the peak of the largest process.

With BEFORE=path/to/another/rollbook, it sets each command beside that one's, on fewer cells.
"""

import os
import resource
import shlex
import time
from functools import partial
from pathlib import Path

import rollbook

import harness

CODE = """
def flag(rng, n=1):
    return rng.random() < 0.3

def mixed(rng, a=1, b=1, c="x"):
    return {"y": rng.normal(a, b), "k": rng.integers(6), "up": rng.random() < 0.5}
"""
TARGETS = {"run": 50, "query": 6.75, "report": 31}  # CPU seconds, at 100,000 cells
SQL = "SELECT count(*), avg(y) FROM rounds"


def shapes(cells: int) -> dict[str, str]:
    return {
        "a flag": f"outcomes.py:flag n=1..{cells} --rounds 10",
        "three columns, on a grid of three": (
            f"outcomes.py:mixed a=1..{max(cells // 200, 1)} b=1..50 c=w,x,y,z --rounds 10"
        ),
    }


def cpu(line: str, folder: Path, command: object = harness.BIN / "rollbook") -> tuple[float, float]:
    """Its seconds, and its megabytes."""

    def spent() -> float:
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    began = spent()
    megabytes = harness.timed(command, *shlex.split(line), cwd=folder).megabytes
    return spent() - began, megabytes


def lines(shape: str, db: str) -> dict[str, str]:
    return {
        "run": f"run {shape} --seed 1 --db {db}",
        "query": f"query --db {db}",
        "report": f"report --out report.html --force --db {db}",
    }


def at_the_limit(folder: Path) -> None:
    cells = harness.sized(100_000)
    for number, (words, shape) in enumerate(shapes(cells).items()):
        for name, line in lines(shape, f"{number}.db").items():
            seconds, megabytes = cpu(line, folder)
            title = f"`{name}`, {cells:,} cells, {words}"
            harness.print_value(title, seconds, "CPU s", at_most=TARGETS[name])
            harness.print_value("its memory", megabytes, "MB", at_most=500)


def sql(folder: Path) -> None:
    cells = harness.sized(20_000)
    lab = rollbook.Lab(folder / "sql.db")
    for each in (10, 100):
        made = {"many": f"a=1..{cells} --rounds {each}", "one": f"--rounds {cells * each}"}
        for name, words in made.items():
            cpu(f"run outcomes.py:mixed {words} --seed 1 --name {name}{each} --db sql.db", folder)

        def by_command(name: str) -> float:
            return cpu(f"sql '{SQL}' --run {name} --db sql.db", folder)[0]

        def in_python(name: str) -> float:
            began = time.process_time()
            lab.open(name).sql(SQL)
            return time.process_time() - began

        in_python(f"one{each}")  # which makes the imports
        for words, side in (("`sql`", by_command), ("`Run.sql`", in_python)):
            times = harness.measure(**{n: partial(side, f"{n}{each}") for n in made})
            title = f"{words}, {cells:,} cells of {each} rounds, beside one cell"
            harness.print_ratio(title, times["many"], times["one"], "CPU s", at_most=10)


def beside_before(folder: Path) -> None:
    cells = harness.sized(10_000)
    for number, (words, shape) in enumerate(shapes(cells).items()):
        ours, theirs = lines(shape, f"{number}.db"), lines(shape, f"before{number}.db")
        for name in ours:
            now, then = cpu(ours[name], folder), cpu(theirs[name], folder, os.environ["BEFORE"])
            title = f"`{name}`, {cells:,} cells, {words}, beside before"
            harness.print_ratio(title, [now[0]], [then[0]], "CPU s")
            harness.print_ratio("its memory", [now[1]], [then[1]], "MB")


def main() -> None:
    """`sql` comes last: a child's peak memory starts from that of this process."""
    with harness.scratch() as folder:
        (folder / "outcomes.py").write_text(CODE)
        for part in [beside_before] if "BEFORE" in os.environ else (at_the_limit, sql):
            part(folder)
