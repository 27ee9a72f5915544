from itertools import accumulate
from typing import Annotated

import rollbook
from rollbook.experiments.chances import Rows
from rollbook.experiments.d20.rules import d20

Cap = Annotated[int, rollbook.Between(1, 100_000)]

CAP = 50

d20.headline("n_rolls", plot="cumulative")
d20.wide("n_rolls", across="advantage", headers={False: "one_d20", True: "two_d20"}, cap=CAP)
d20.possible(n_rolls=rollbook.Between(1))


def chance_of_twenty(advantage: bool) -> float:
    return 39 / 400 if advantage else 1 / 20


@d20.exact
def exact_means(advantage: bool) -> dict[str, float]:
    return {"n_rolls": 1 / chance_of_twenty(advantage)}


def row_labels(cap: int) -> list[int | str]:
    return [*range(1, cap + 1), f">{cap}"]


def usual_cap(cells: list[rollbook.Cell]) -> int:
    """Lower where the rounds were recorded with a lower cap of their own."""
    bounds = [int(bound) for cell in cells for bound in cell["n_rolls"].above]
    return min([CAP, *bounds])


def capped_counts(cell: rollbook.Cell, cap: int) -> list[int]:
    rolls = cell["n_rolls"]
    counts = [rolls.counts[number] for number in range(1, cap + 1)]
    return [*counts, rolls.n - sum(counts)]


@d20.table(
    "cumulative",
    columns=("n_rolls", "prob_one_d20", "prob_two_d20", "cumul_prob_one_d20", "cumul_prob_two_d20"),
    across="advantage",
)
def cumulative(cells: list[rollbook.Cell], cap: Cap | None = None) -> Rows:
    """cap: The last row, after which larger values are lumped."""
    cap = cap or usual_cap(cells)
    each: list[list[float | None]] = [[None] * (cap + 1)] * 2
    so_far = list(each)
    for cell in cells:
        counts, side = capped_counts(cell, cap), int(cell.params["advantage"])
        total = sum(counts)
        each[side] = [count / total for count in counts]
        so_far[side] = [count / total for count in accumulate(counts)]
    yield from zip(row_labels(cap), *each, *so_far, strict=True)


@d20.table(
    "counts",
    columns=("advantage", "n_rolls", "attempts", "prob", "exact"),
    shows=["advantage"],
    exact=True,
)
def counts(cell: rollbook.Cell, cap: Cap | None = None) -> Rows:
    cap = cap or usual_cap([cell])
    advantage, found = cell.params["advantage"], capped_counts(cell, cap)
    hit, total = chance_of_twenty(advantage), sum(found)
    exact = [(1 - hit) ** misses * hit for misses in range(cap)] + [(1 - hit) ** cap]
    for label, count, chance in zip(row_labels(cap), found, exact, strict=True):
        yield advantage, label, count, count / total, chance
