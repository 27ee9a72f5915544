"""The house edge: as a table, a plot and a sentence."""

from collections.abc import Mapping
from typing import Any

import rollbook
from rollbook.experiments.casino_blackjack.rules import casino_blackjack
from rollbook.experiments.chances import Rows, refuse_groups, stated, with_bars

FEW_ROUNDS = 30  # with fewer, the standard error is itself too rough to call a side ahead
MOST_LABELS = 12


def house_edge(cell: rollbook.Cell) -> rollbook.Estimate:
    """The loss over the first bets, with its error from shoe to shoe."""
    ratio = cell.ratio("net", "first_bets")
    return ratio.at(-ratio.value, -1)


casino_blackjack.headline("house_edge", ratio="-net/first_bets", plot="edge")


@casino_blackjack.table("edge", columns=("rounds", "hands", "house_edge", "se"))
def edge_table(cell: rollbook.Cell) -> Rows:
    edge = house_edge(cell)
    yield cell.rounds, cell["hands"].total, edge.value, edge.se


def _spelled(value: object) -> str:
    return ("yes" if value else "no") if isinstance(value, bool) else str(value)


def _described(swept: Mapping[str, object], without: str = "") -> str:
    return ", ".join(f"{name}={_spelled(swept[name])}" for name in swept if name != without)


@casino_blackjack.plot("edge")
def edge_plot(ax: Any, results: rollbook.Results) -> None:
    """The parameter with the most values runs along the axis, and the others make the series."""
    values = {
        name: list(dict.fromkeys(cell.swept[name] for cell in results.cells))
        for name in results.swept
    }
    across = max(values, key=lambda name: len(values[name]), default="strategy")
    refuse_groups(results, across)
    is_number = across in ("decks", "natural_pays", "penetration", "spread")

    def place(cell: rollbook.Cell) -> Any:
        return cell.params[across] if is_number else _spelled(cell.params[across]).split("\n")[0]

    groups = results.groups(across)
    for number, group in enumerate(groups):
        cells = sorted(group, key=place) if is_number else group
        ax.errorbar(
            [place(cell) for cell in cells],
            *with_bars(map(house_edge, cells), 100),
            fmt="o-" if is_number else "o",
            capsize=3,
            color=f"C{number}",
            label=_described(cells[0].swept, without=across),
        )
    ax.axhline(0, color="0.5", linewidth=0.8)
    ax.set(title="House edge, with 95% intervals", xlabel=across, ylabel="Loss, in % of first bets")
    if not is_number:
        ax.margins(x=0.25)
    elif len(values[across]) <= MOST_LABELS:
        ax.set_xticks(values[across])
    legend = ax.legend().get_texts() if 1 < len(groups) <= MOST_LABELS else []
    for text in (*legend, *ax.get_xticklabels()):
        text.set_parse_math(False)  # a chart's name is the user's text


@casino_blackjack.finding
def edge_finding(results: rollbook.Results) -> str:
    edges = {cell: house_edge(cell) for cell in results.cells if cell.rounds}
    if not edges:
        return "No shoe has been played yet."
    cells = sorted(edges, key=lambda cell: edges[cell].value)
    best, worst = cells[0], cells[-1]
    low, high = edges[best], edges[worst]
    is_enough = min(best.rounds, worst.rounds) >= FEW_ROUNDS
    if best is worst:
        verdict = "That is too few rounds to say who has the advantage."
        if is_enough and (low.interval[0] > 0 or low.interval[1] < 0):
            verdict = f"The {'house' if low.value > 0 else 'player'} has the advantage."
        return f"The house edge is {stated(low, 3)} of the first bets. {verdict}"
    is_clear = is_enough and low.interval[1] < high.interval[0]
    return (
        f"The house edge runs from {stated(low, 3)} of the first bets with "
        f"{_described(best.swept)} to {stated(high, 3)} with {_described(worst.swept)}."
        f"{'' if is_clear else ' These intervals do not tell the two apart.'}"
    )
