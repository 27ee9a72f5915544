"""An estimate against a swept parameter, with error bars."""

from typing import TYPE_CHECKING, Any

import numpy as np

from rollbook.errors import InputError
from rollbook.present.estimates import (
    EXACT,
    Estimates,
    declared_study,
    estimates,
    with_performance_options,
)
from rollbook.present.labels import percent_axis
from rollbook.present.panels import (
    MANY_CELLS,
    are_numbers,
    first_values,
    panels,
    swept_parameter,
    value_label,
    values_of,
    varying,
)
from rollbook.query.rows.cells import Cell, swept_values
from rollbook.query.tables.results import MOST_SERIES, Results

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MARKERS = "osD^vPX*"
_PIXELS = 1500  # more than a plot is wide


@with_performance_options
def sweep(
    ax: "Axes",
    results: Results,
    column: str | None = None,
    value: str | None = None,
    by: str | None = None,
    measure: str | None = None,
    target: float | None = None,
    **study: Any,
) -> None:
    """An estimate against a swept parameter, with a series for each of the others.

    column: The outcome.
    value: Of a text column: the value whose share to draw.
    target: A value to mark with a line, such as a power of 0.8.
    """
    if not results.swept:
        raise InputError(f"{results.name!r} has one cell. Sweep a parameter, or give --by COLUMN.")
    is_measured = measure or study != declared_study(results)
    found = estimates(
        results, measure, column, value, study if is_measured else None, may_be_empty=True
    )
    if not found.of:
        ax.set_title(f"The {found.words}")
        return
    by = swept_parameter(results, by) if by else axis_of(results, is_measured=bool(is_measured))
    # Numbers run along the bottom. Other values get a row each, where their names have room.
    is_numeric = are_numbers(values_of(results.cells, by))
    shown = values_of(results.cells, by) if is_numeric else first_values(results, by)
    title, others = f"The {found.words}, by {by}", varying(results, by)
    label = found.axis_label + ", with 95% intervals" * bool(others)
    if is_numeric and len(others) > 1 and len(results.groups(by)) > MOST_SERIES:
        inner = "method" if "method" in others else others[-1]
        kinds, others = first_values(results, inner, MOST_SERIES), varying(results, by, inner)
        labels = [f"{inner}={value_label(kind)}" for kind in kinds]
        sizes: dict[str, Any] = {"height": 1.9, "xlabel": by, "ylabel": found.axis_label}
        for panel, cells in panels(ax, results, others, title=title, **sizes):
            groups = ([cell for cell in cells if cell.swept[inner] == kind] for kind in kinds)
            series = dict(zip(labels, groups, strict=True))
            _draw(panel, found, series, by, along(panel, shown), target)
        results.note("The bars are 95% intervals.")
        return
    series = results.series(by)
    _draw(
        ax,
        found,
        series,
        by,
        along(ax, shown) if is_numeric else _rows(ax, shown, len(series)),
        target,
    )
    across, upward = (ax.xaxis, ax.yaxis) if is_numeric else (ax.yaxis, ax.xaxis)
    across.set_label_text(by)
    upward.set_label_text(label)
    ax.set_title(title)


def axis_of(results: Results, *, is_measured: bool = False) -> str:
    """The parameter with the most values. For a measure, one of numbers comes first."""
    names = (varying(results, numeric=True) if is_measured else []) or results.swept
    return max(names, key=lambda name: len(values_of(results.cells, name)))


def _draw(
    ax: "Axes",
    found: Estimates,
    series: dict[str, list[Cell]],
    by: str,
    places: dict[Any, float],
    target: float | None,
) -> None:
    is_numeric, marked, targets = are_numbers(places), [], []
    for number, (label, group) in enumerate(series.items()):
        cells = sorted(group, key=lambda cell: places[cell.swept[by]])
        shift = 0 if is_numeric else 0.6 * ((number + 0.5) / len(series) - 0.5)
        at = [places[value] + shift for value in swept_values(cells, by)]
        mean, low, high = np.array([found.of[cell][:3] for cell in cells]).reshape(-1, 3).T
        size, colour = 5.0 if len(cells) <= 40 else 2.0, f"C{number}"
        if is_crowded := is_numeric and len(found.of) > MANY_CELLS:
            ax.vlines(*thinned(ax, at, low, high), color=colour, lw=1.2, alpha=0.35)
        errors = np.abs([mean - low, high - mean])
        x, y, yerr, xerr = (at, mean, errors, None) if is_numeric else (mean, at, None, errors)
        ax.errorbar(
            x,
            y,
            yerr,
            xerr,
            fmt=MARKERS[number] + "-" * (is_numeric and not is_crowded),
            errorevery=len(cells) + 1 if is_crowded else 1,
            color=colour,
            markersize=size,
            capsize=size - 2,
            lw=1.2,
            label=label or "Estimate, with its 95% interval",
        )
        marked += at
        targets += [found.of[cell].target for cell in cells]
    line = ax.axhline if is_numeric else ax.axvline
    if found.target is not None and found.target_label != EXACT:
        line(found.target, color="black", ls="--", lw=1, label=found.target_label)
    elif any(known is not None for known in targets):
        values = np.array(targets, float)
        x, y = (marked, values) if is_numeric else (values, marked)
        ax.plot(x, y, ls="", marker="x", color="black", label=found.target_label, zorder=3)
    if target is not None:
        words = f"{100 * target:.6g}%" if found.is_share else f"{target:.6g}"
        line(target, color="black", ls=":", lw=1.2, label=f"Target, {words}")
    if found.is_share:
        percent_axis(ax.yaxis if is_numeric else ax.xaxis)


def thinned(ax: "Axes", at: Any, low: Any, high: Any) -> Any:
    """Upright bars, with those that overlap in one column of pixels made one."""
    at, low, high = np.array([at, low, high], float)[:, low <= high]
    spots = ax.xaxis.get_transform().transform(at)
    columns = np.digitize(spots, np.linspace(min(spots, default=0), max(spots, default=0), _PIXELS))
    ordered = np.column_stack([columns, at, low, high])[np.lexsort([low, columns])]
    bars: list[list[float]] = []
    for bar in ordered.tolist():
        if bars and bar[0] == bars[-1][0] and bar[2] <= bars[-1][3]:
            bars[-1][3] = max(bars[-1][3], bar[3])
        else:
            bars.append(bar)
    return np.reshape(bars, (-1, 4)).T[1:]


def along(ax: "Axes", values: list[Any]) -> dict[Any, float]:
    ordered = sorted(values)
    low, middle, high = ordered[0], ordered[(len(ordered) - 1) // 2], ordered[-1]
    spread = np.array(ordered, float)
    if len(values) > 2 and low > 0 and high >= 20 * low and middle - low < (high - low) / 4:
        ax.set_xscale("log")
        spread = np.log(spread)
    labels = [f"{value:,}" if isinstance(value, int) else f"{value:.10g}" for value in ordered]
    if (np.diff(spread) >= np.ptp(spread) * (max(map(len, labels)) + 1) / 60).all():
        ax.set_xticks(ordered, labels)
        ax.minorticks_off()
    elif ax.get_xscale() == "linear" and all(isinstance(value, int) for value in values):
        ax.locator_params("x", integer=True)
    return {value: value for value in values}


def _rows(ax: "Axes", values: list[Any], series: int) -> dict[Any, float]:
    ax.set_yticks(range(len(values)), map(value_label, values))
    ax.set_ylim(len(values) - 0.5, -0.5)
    ax.figure.set_figheight(max(2.4, 0.8 + len(values) * (0.16 + 0.1 * series)))  # type: ignore[union-attr]
    return {value: place for place, value in enumerate(values)}
