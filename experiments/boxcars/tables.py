import math

import rollbook
from rollbook.experiments.boxcars.rules import boxcars
from rollbook.experiments.chances import Rows

boxcars.headline("at_least_one", let="boxcars > 0", plot="chance")


def exact_chance(throws: int) -> float:
    """Of at least one."""
    return 1 - (35 / 36) ** throws


def count_chance(throws: int, count: int) -> float:
    if not 0 <= count <= throws:
        return 0.0
    ways = math.lgamma(throws + 1) - math.lgamma(count + 1) - math.lgamma(throws - count + 1)
    return math.exp(ways + count * math.log(1 / 36) + (throws - count) * math.log(35 / 36))


@boxcars.exact
def exact_means(throws: int) -> dict[str, float]:
    return {"boxcars": throws / 36}


@boxcars.table(
    "chance",
    columns=("throws", "rounds", "hits", "prob", "se", "exact"),
    shows=["throws"],
    exact=True,
)
def chance(cell: rollbook.Cell) -> Rows:
    throws, found = cell.params["throws"], cell["boxcars"]
    hits = found.n - found.counts[0]
    yield throws, found.n, hits, hits / found.n, found.share(0)[1], exact_chance(throws)


@boxcars.table(
    "counts", columns=("throws", "boxcars", "count", "prop", "exact"), shows=["throws"], exact=True
)
def counts(cell: rollbook.Cell) -> Rows:
    throws, found = cell.params["throws"], cell["boxcars"]
    for value, count in found.counts.items():
        yield throws, value, count, count / found.n, count_chance(throws, value)
