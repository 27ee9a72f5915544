import math

import rollbook
from rollbook.experiments.chances import Rows
from rollbook.experiments.dice.limits import MAX_LISTED
from rollbook.experiments.dice.notation import Expression
from rollbook.experiments.dice.rules import dice
from rollbook.experiments.dice.span import span

MOST_DESCRIBED = 8

dice.headline("total", plot="distribution")
dice.possible(total=span)


def can_be_listed(cell: rollbook.Cell) -> bool:
    """Judged before counting, since the counts themselves could fill the memory."""
    totals = cell["total"]
    width = (totals.max or 0) - (totals.min or 0) + 1
    return min(totals.n, width, Expression(cell.params["expr"]).bounds.most_values) <= MAX_LISTED


@dice.table("distribution", columns=("total", "count", "prop", "at_least"))
def distribution(cell: rollbook.Cell) -> Rows:
    yield from map(rollbook.Note, Expression(cell.params["expr"]).remarks)
    if not can_be_listed(cell):
        yield rollbook.Note(
            f"The totals are not listed, as there may be over {MAX_LISTED:,} different ones. "
            "Query the table estimates, or group the rounds with `rollbook sql`."
        )
        return
    totals = cell["total"]
    remaining = totals.n
    for total, count in totals.counts.items():
        yield total, count, count / totals.n, remaining / totals.n
        remaining -= count


@dice.finding
def finding(results: rollbook.Results) -> str:
    sentences = [described(cell) for cell in results.cells[:MOST_DESCRIBED]]
    if len(results.cells) > MOST_DESCRIBED:
        sentences.append(f"The tables have all {len(results.cells):,} expressions.")
    return " ".join(sentences)


def described(cell: rollbook.Cell) -> str:
    expr, totals = cell.params["expr"], cell["total"]
    if totals.min == totals.max:
        return f"{expr} came to {totals.min:,} in every round."
    places = max(0, 1 - math.floor(math.log10(totals.se)))  # two digits of the error
    return (
        f"{expr} averages {totals.mean:,.{places}f} (standard error {totals.se:,.{places}f}), "
        f"and ran from {totals.min:,} to {totals.max:,}."
    )
