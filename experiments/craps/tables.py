import rollbook
from rollbook.experiments.chances import Rows
from rollbook.experiments.craps import law
from rollbook.experiments.craps.rules import craps

craps.headline("won")


@craps.exact
def exact_means() -> dict[str, float]:
    point = sum(point * ways for point, ways in law.WAYS.items()) / 36
    return {"won": law.WIN, "rolls": law.MEAN_ROLLS, "point": point}


@craps.table(
    "wins",
    columns=("rounds", "wins", "losses", "win_prop", "se", "exact", "house_edge"),
    exact=True,
)
def wins(cell: rollbook.Cell) -> Rows:
    won = cell["won"]
    yield won.n, won.total, won.n - won.total, won.mean, won.se, law.WIN, 1 - 2 * won.mean


@craps.table("max-rolls", columns=("rounds", "max_rolls", "round"))
def max_rolls(cell: rollbook.Cell) -> Rows:
    rolls = cell["rolls"]
    yield rolls.n, rolls.max, rolls.max_round


@craps.table("lengths", columns=("rolls", "count", "prop", "exact"), exact=True)
def lengths(cell: rollbook.Cell) -> Rows:
    rolls = cell["rolls"]
    # Lengths that never came get a row too, but no endless run of them.
    for length in sorted({*range(1, min(int(rolls.max or 0), 200)), *rolls.counts}):
        count = rolls.counts[length]
        yield length, count, count / rolls.n, law.length_chance(length)
