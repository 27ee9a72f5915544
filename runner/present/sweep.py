"""An estimate against a swept parameter, with error bars."""

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from rollbook.errors import InputError, brief, counted, suggest
from rollbook.present.measure import Measure, note_gaps
from rollbook.present.numbers import percent_axis
from rollbook.query.results import Results
from rollbook.text import spelled

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_ROWS = 30
_MARKERS = "osD^vPX*"


def sweep(
    ax: "Axes",
    results: Results,
    column: str | None = None,
    value: str | None = None,
    by: str | None = None,
) -> None:
    """Numbers run along the bottom. Other values get a row each, where their names have room."""
    measure = Measure.pick(results, column, value)
    values = {n: list(dict.fromkeys(c.swept[n] for c in results.cells)) for n in results.swept}
    if by is None:
        by = max(values, key=lambda name: len(values[name]))
    elif by not in values:
        raise InputError(f"{results.name!r} does not sweep {brief(by)}. {suggest(by, values)}")
    series = results.series(by)
    is_numeric = all(type(v) in (int, float) and abs(v) < 1e300 for v in values[by])  # type: ignore[arg-type]
    places = _along(ax, values[by]) if is_numeric else _rows(ax, results, values[by], len(series))

    def mark(at: Any, heights: Any, **style: Any) -> None:
        ax.plot(*((at, heights) if is_numeric else (heights, at)), **style)

    drawn, exact_at, exacts = [], [], []
    for number, (label, group) in enumerate(series.items()):
        cells = sorted(
            (c for c in group if c.swept[by] in places), key=lambda c: places[c.swept[by]]
        )
        shift = 0 if is_numeric else 0.6 * ((number + 0.5) / len(series) - 0.5)
        at = [places[cell.swept[by]] + shift for cell in cells]
        found = [(of.mean, *of.interval) for of in map(measure.of, cells)]
        mean, low, high = np.array(found).reshape(-1, 3).T
        size, colour = 5.0 if len(cells) <= 40 else 2.0, f"C{number}"
        errors = np.abs([mean - low, high - mean])
        x, y, yerr, xerr = (at, mean, errors, None) if is_numeric else (mean, at, None, errors)
        ax.errorbar(
            x,
            y,
            yerr,
            xerr,
            fmt=_MARKERS[number] + "-" * is_numeric,
            color=colour,
            markersize=size,
            capsize=size - 2,
            lw=1.2,
            label=label or "Estimate, with its 95% interval",
        )
        drawn += cells
        exact_at += at
        exacts += [math.nan if (known := measure.exact(c)) is None else known for c in cells]
    if not np.isnan(exacts).all():
        mark(exact_at, exacts, ls="", marker="x", color="black", label="Exact", zorder=3)

    note_gaps(results, drawn, measure.column)
    if lost := sum(not math.isfinite(measure.of(cell).mean) for cell in drawn):
        results.note(f"Not drawn: {counted(lost, 'cell')} with no finite estimate.")
    across, upward = (ax.xaxis, ax.yaxis) if is_numeric else (ax.yaxis, ax.xaxis)
    across.set_label_text(by)
    upward.set_label_text(measure.axis_label + ", with 95% intervals" * (len(series) > 1))
    if measure.is_share:
        percent_axis(upward)
    ax.set_title(f"The {measure.words}, by {by}")


def _along(ax: "Axes", values: list[Any]) -> dict[Any, float]:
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


def _rows(ax: "Axes", results: Results, values: list[Any], series: int) -> dict[Any, float]:
    if len(values) > MOST_ROWS:
        results.note(
            f"Only the first {MOST_ROWS} of {len(values):,} values are drawn. "
            "Pick others with --only."
        )
    values = values[:MOST_ROWS]
    ax.set_yticks(range(len(values)), [v if isinstance(v, str) else spelled(v) for v in values])
    ax.set_ylim(len(values) - 0.5, -0.5)
    ax.figure.set_figheight(max(2.4, 0.8 + len(values) * (0.16 + 0.1 * series)))  # type: ignore[union-attr]
    return {value: place for place, value in enumerate(values)}
