"""Which plots there are, and which of them suit a run."""

import math
from collections.abc import Callable, Mapping
from typing import Any

from rollbook.errors import InputError, brief, suggest
from rollbook.present.answers import ranking, solution
from rollbook.present.convergence import convergence
from rollbook.present.heat import heat
from rollbook.present.histogram import histogram
from rollbook.present.lollipop import lollipop
from rollbook.present.measure import outcomes, single_columns
from rollbook.present.nested_loop import nested_loop
from rollbook.present.panels import values_of, varying
from rollbook.present.paths import paths
from rollbook.present.scatter import scatter
from rollbook.present.sweep import sweep
from rollbook.present.tornado import tornado
from rollbook.present.zip_plot import zip_plot
from rollbook.query.rows.narrowing import NARROWING
from rollbook.query.tables.estimands import is_study
from rollbook.query.tables.options import options_of
from rollbook.query.tables.results import MOST_SERIES, Results

Plots = dict[str, Callable[..., Any]]

ANSWER_PLOTS: Plots = {"solution": solution, "ranking": ranking}
GENERAL_PLOTS: Plots = {
    "sweep": sweep,
    "histogram": histogram,
    "convergence": convergence,
    "paths": paths,
    "lollipop": lollipop,
    "zip": zip_plot,
    "nested-loop": nested_loop,
    "heat": heat,
    "scatter": scatter,
    "tornado": tornado,
    **ANSWER_PLOTS,
}


def own_plots(results: Results) -> Plots:
    return results.experiment.declared.plots if results.experiment else {}


def plots_of(results: Results) -> Plots:
    """Those that suit the run. The first is its default."""
    kinds, singles = list(results.kinds.values()), bool(single_columns(results))
    differing, numeric = varying(results), varying(results, numeric=True)
    floats = sum(results.kinds[name] == "float" for name in outcomes(results))
    is_swept = singles and bool(results.swept)
    suits = [
        ("scatter", singles and is_scattered(results)),
        ("sweep", is_swept and len(results.snapshot.cells) > 1),
        ("paths", "array" in kinds and not singles),
        ("histogram", singles or not kinds),
        ("tornado", results.inputs),
        ("convergence", singles or not kinds),
        ("sweep", is_swept),
        ("paths", "array" in kinds),
        ("lollipop", is_swept),
        ("zip", floats > 1 or is_study(results.analysis)),
        ("nested-loop", is_swept and len(differing) > 1),
        ("heat", is_swept and len(differing) > 1),
        ("scatter", is_swept and numeric),
    ]
    own, search = own_plots(results), results.search
    own = {search.table: ANSWER_PLOTS[search.table]} | own if search else own
    return own | {name: GENERAL_PLOTS[name] for name, fits in suits if fits and name not in own}


def is_scattered(results: Results) -> bool:
    """Listed cells, which `sweep` would draw only some of."""
    series = min((len(results.groups(name)) for name in varying(results, numeric=True)), default=0)
    grid = math.prod(len(values_of(results.cells, name)) for name in results.swept)
    return series > MOST_SERIES and grid > 2 * len(results.cells)


def pick_plot(
    results: Results, name: str | None, options: Mapping[str, object]
) -> tuple[str, Callable[..., Any]]:
    """With no name, the first that takes the options."""
    if name and name in GENERAL_PLOTS.keys() - own_plots(results).keys():
        return name, GENERAL_PLOTS[name]  # with many cells, finding those that suit takes long
    plots = plots_of(results)
    every = plots | {key: plot for key, plot in GENERAL_PLOTS.items() if key not in plots}
    own = own_plots(results)

    def takes_options(key: str) -> bool:
        """An experiment's own plot is usually of all its rounds."""
        free = ["only"] if key in own | ANSWER_PLOTS else NARROWING
        return options.keys() <= {*options_of(every[key], 2), *free}

    if name is None:
        order = list(every)
        if "by" in options and "sweep" not in plots and single_columns(results):
            order.insert(len(own), "sweep")
        if results.kinds.get(str(options.get("column"))) == "array":
            order.insert(0, "paths")
        name = next((key for key in order if takes_options(key)), order[0])
    if name not in every:
        hint = suggest(name, every)
        hint += "" if results.experiment else " Plots declared in your own code need --code."
        raise InputError(f"{results.name!r} has no plot {brief(name)}. {hint}")
    return name, every[name]
