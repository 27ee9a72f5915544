"""An estimate against a parameter, with a point for every cell."""

from typing import TYPE_CHECKING

import numpy as np

from rollbook.errors import InputError
from rollbook.present.estimates import Estimates, of_estimates
from rollbook.present.labels import percent_axis
from rollbook.present.panels import (
    MANY_CELLS,
    are_numbers,
    first_values,
    pick_methods,
    swept_parameter,
    value_label,
    values_of,
)
from rollbook.present.sweep import MARKERS, along, thinned
from rollbook.query.tables.results import MOST_SERIES, Results

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@of_estimates
def scatter(
    ax: "Axes", results: Results, found: Estimates, by: str | None = None, across: str | None = None
) -> None:
    """An estimate against one parameter, over any number of cells."""
    values = {name: values_of(results.cells, name) for name in results.swept}
    numeric = [name for name in values if are_numbers(values[name])]
    longest = max(numeric, key=lambda name: len(values[name]), default="")
    by = swept_parameter(results, by) if by else longest
    if by not in numeric:
        raise InputError("scatter needs a swept parameter whose values are numbers. Plot sweep.")
    across = pick_methods(results, across)
    if across != "method" and across and len(values[across]) > MOST_SERIES:
        across = None  # too many for colours, and every cell is to be drawn
    methods = first_values(results, across, MOST_SERIES) if across else [None]
    along(ax, values[by])

    size = 5 if len(results.cells) <= 60 else 3.5 if len(results.cells) <= 1000 else 2
    for number, method in enumerate(methods):
        cells = [cell for cell in results.cells if not across or cell.swept[across] == method]
        at, colour = np.array([cell.swept[by] for cell in cells], float), f"C{number}"
        middle, low, high = np.array([found.of[cell][:3] for cell in cells]).T
        label = f"{across}={value_label(method)}".removeprefix("method=") if across else "A cell"
        bars = thinned(ax, at, low, high) if len(found.of) > MANY_CELLS else (at, low, high)
        ax.vlines(*bars, color=colour, alpha=0.3, lw=0.8)
        ax.plot(at, middle, MARKERS[number], color=colour, ms=size, mew=0, alpha=0.85, label=label)
    ax.plot([], [], "|", color="grey", markersize=10, label="95% Monte Carlo interval")
    known = [(c.swept[by], t) for c in results.cells if (t := found.of[c].target) is not None]
    if found.target is not None:
        ax.axhline(found.target, color="black", ls="--", lw=1, label=found.target_label)
    elif known:
        ax.plot(*zip(*known, strict=True), "kx", ms=size, mew=0.7, label=found.target_label)
    ax.set(title=f"The {found.words}, against {by}", xlabel=by, ylabel=found.axis_label)
    if found.is_share:
        percent_axis(ax.yaxis)
