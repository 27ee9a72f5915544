"""The table, plots and finding of any experiment that returns a `Visit`."""

import math
from typing import Any

import numpy as np

import rollbook
from rollbook.experiments.chances import Rows, stated, swept_words, with_bars

MOST_CURVES = 8
MOST_LABELS = 30
LARGEST_SHARE = 0.1  # of a variance, for one visit


def add_tables(experiment: rollbook.Experiment) -> rollbook.Experiment:
    """Declare the `edge` table, the plots and the finding."""
    if not {("net", "wagered"), ("wagered", "net")} & set(experiment.covariances):
        raise rollbook.InputError(f'give {experiment.name} covariances=[("net", "wagered")].')
    columns = ("rounds", "house_edge", "se", "mean_net", "p_ahead", "p_broke")
    experiment.table("edge", columns=columns)(edge)
    experiment.headline("house_edge", ratio="-net/wagered", plot="edge")
    experiment.plot("net")(plot_net)
    experiment.plot("edge")(plot_edge)
    experiment.finding(finding)
    return experiment


def house_edge(cell: rollbook.Cell) -> rollbook.Estimate:
    """All money lost over all money wagered."""
    ratio = cell.ratio("net", "wagered")
    return ratio.at(-ratio.value, -1)


def is_unsettled(cell: rollbook.Cell) -> bool:
    """Whether a few visits rule the spread, as under a martingale before its rare losses come."""
    return any(
        max(of.max - of.mean, of.mean - of.min) ** 2 > LARGEST_SHARE * of.variance * (of.n - 1)
        for of in (cell["net"], cell["wagered"])
        if of.min is not None and of.max is not None
    )


def edge(cell: rollbook.Cell) -> Rows:
    net, found = cell["net"], house_edge(cell)
    yield net.n, found.value, found.se, net.mean, cell["ahead"].mean, cell["broke"].mean
    if is_unsettled(cell):
        yield rollbook.Note(too_few(cell))


def too_few(cell: rollbook.Cell) -> str:
    return (
        f"There are too few visits{f' with {label(cell)}' * bool(cell.swept)} to trust the house "
        "edge or its se: one visit makes up over a tenth of the variance. Play more rounds."
    )


def label(cell: rollbook.Cell) -> str:
    return " ".join(swept_words(cell))


def plot_net(ax: Any, results: rollbook.Results) -> None:
    cells = [cell for cell in results.cells if cell.rounds]
    for index, cell in enumerate(cells[:MOST_CURVES]):
        counts = cell["net"].counts
        at_least = np.cumsum(list(counts.values())[::-1])[::-1] / cell["net"].n
        nets = [*counts, max(counts)]  # the curve ends by dropping to 0
        ax.step(nets, [*at_least, 0], where="pre", color=f"C{index}", label=label(cell))
    ax.axvline(0, color="grey", linewidth=0.8)
    shown = f" (the first {MOST_CURVES} of {len(cells):,} cells)" * (len(cells) > MOST_CURVES)
    ax.set(
        title=f"How visits end{shown}",
        xlabel="Net result of a visit",
        ylabel="Chance of this much or more",
        ylim=(0, 1.02),
    )
    if results.swept and cells:
        for text in ax.legend().get_texts():
            text.set_parse_math(False)


def plot_edge(ax: Any, results: rollbook.Results) -> None:
    cells = results.cells
    edges, bars = with_bars(map(house_edge, cells), 100)
    unsettled = [is_unsettled(cell) for cell in cells]
    bars[:, unsettled] = math.nan
    rows = range(len(cells))
    ax.errorbar(edges, rows, xerr=bars, fmt="o", color="C0", capsize=3)
    ax.axvline(0, color="grey", linewidth=0.8)
    named = rows[:: 1 + len(cells) // MOST_LABELS]
    ax.set_yticks(named, [label(cells[row]) or results.name for row in named], parse_math=False)
    ax.set(
        title="House edge, with 95% intervals" + "\nNone where visits are too few" * any(unsettled),
        xlabel="Loss, in % of all money wagered",
        ylim=(len(cells) - 0.5, -0.5),
    )


def finding(results: rollbook.Results) -> str:
    if unsettled := next(filter(is_unsettled, results.cells), None):
        return too_few(unsettled)
    edges = [(house_edge(cell), cell) for cell in results.cells]
    edges = sorted((row for row in edges if not math.isnan(row[0].se)), key=lambda r: r[0].value)
    if not edges:
        return "Too few visits made a bet to estimate the house edge."
    (lowest, cell), *others = edges
    outlook = (
        f"{stated(lowest, 2)} of all money wagered. A visit nets "
        f"{cell['net'].mean:+,.2f} on average; {cell['ahead'].mean:.1%} end ahead and "
        f"{cell['broke'].mean:.1%} broke."
    )
    if not others:
        where = f"With {label(cell)}, the" if results.swept else "The"
        return f"{where} house keeps {outlook}"
    text = f"The house keeps least with {label(cell)}: {outlook}"
    for other, rival in others:
        # Intervals that lie apart tell cells apart, however paired cells are correlated.
        if not lowest.interval[1] < other.interval[0]:
            return f"{text} Its interval overlaps that of {label(rival)}."
    return text
