"""Every scenario on one axis, in the order of nested loops: Rücker and Schwarzer's plot."""

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from rollbook.errors import InputError
from rollbook.present.estimates import Estimates, of_estimates
from rollbook.present.labels import percent_axis, shortened
from rollbook.present.panels import (
    MANY_CELLS,
    first_values,
    in_order,
    pick_methods,
    value_label,
    values_of,
    varying,
)
from rollbook.query.rows.cells import swept_values
from rollbook.query.tables.results import MOST_SERIES, Results

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@of_estimates
def nested_loop(ax: "Axes", results: Results, found: Estimates, across: str | None = None) -> None:
    """A line for each method over all scenarios, above steps that show each parameter's value."""
    across = pick_methods(results, across, guess=len(varying(results)) > 1)
    methods = first_values(results, across, MOST_SERIES) if across else [None]
    names = varying(results, across)
    if not names:
        raise InputError("nested-loop needs a swept parameter beside the method. Plot lollipop.")
    ordered = in_order(results.cells, names)
    own = list(zip(*(swept_values(ordered, name) for name in names), strict=True))
    scenarios = list(dict.fromkeys(own))
    places = {scenario: place for place, scenario in enumerate(scenarios)}
    whose = swept_values(ordered, across) if across else [None] * len(ordered)
    # A step has one scenario, or as many as share a column of pixels.
    starts = np.arange(0, len(scenarios), max(2 * len(scenarios) // MANY_CELLS, 1))
    at = np.repeat(np.append(starts, len(scenarios)) + 0.5, 2)[1:-1]

    def steps(values: Any, ends: Any = (np.fmin, np.fmax)) -> Any:
        return np.ravel([end.reduceat(values, starts) for end in ends], order="F")

    figure: Any = ax.figure
    ax.remove()
    figure.set_label(f"The {found.words}, in each of {len(scenarios):,} scenarios")
    figure.set_size_inches(7.2, 3.3 + 0.5 * len(names))
    top, key = figure.subplots(2, sharex=True, height_ratios=[2.8, 0.5 * len(names)])

    targets = np.full(len(scenarios), math.nan)
    for number, method in enumerate(methods):
        figures = np.full((3, len(scenarios)), math.nan)
        for cell, scenario, its_method in zip(ordered, own, whose, strict=True):
            if its_method == method:
                place, estimate = places[scenario], found.of[cell]
                figures[:, place] = estimate[:3]
                targets[place] = math.nan if estimate.target is None else estimate.target
        label = f"{across}={value_label(method)}" if across else "Estimate"
        low, high = steps(figures[1], [np.fmin] * 2), steps(figures[2], [np.fmax] * 2)
        colour = f"C{number}"
        # Each is thinner than the last, as methods often share an estimate and so a line.
        width = 1.2 + min(0.9, 2.4 / len(methods)) * (len(methods) - 1 - number)
        top.plot(at, steps(figures[0]), color=colour, lw=width, label=label.removeprefix("method="))
        top.fill_between(at, low, high, color=colour, alpha=0.15, lw=0)
    if not np.isnan(targets).all():
        top.plot(at, steps(targets), "k--", lw=1, label=found.target_label)
    top.fill_between([], [], color="grey", alpha=0.25, lw=0, label="95% Monte Carlo interval")
    top.set(ylabel=found.axis_label)
    top.tick_params(bottom=False)
    top.grid(False, axis="x")
    if found.is_share:
        percent_axis(top.yaxis)

    for row, name in enumerate(names):
        values = values_of(ordered, name)
        level_of = {value: level for level, value in enumerate(values)}
        levels = np.array([level_of[scenario[row]] for scenario in scenarios])
        heights = 0.38 * levels / max(len(values) - 1, 1) - row
        key.plot(at, steps(heights), color="#666666", lw=1)
        words = shortened(f"{name}: {', '.join(map(value_label, values))}", 90)
        key.annotate(words, (0.005, 0.5 - row), xycoords=("axes fraction", "data"), size=8.5)
    sizes = [len(values_of(ordered, name)) for name in names]
    is_grid = len(names) > 1 and math.prod(sizes) == len(scenarios)
    design = " \N{MULTIPLICATION SIGN} ".join(map(str, sizes))
    key.set_xlabel(f"Scenario, of {design} in order" if is_grid else "Scenario")
    key.set(xlim=at[[0, -1]], ylim=(0.85 - len(names), 0.9), yticks=[])
    key.locator_params("x", integer=True)
    key.spines["left"].set_visible(False)
    key.grid(False)
