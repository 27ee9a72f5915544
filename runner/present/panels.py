"""Several small plots on one figure, one for each combination of some parameters."""

import math
import re
import textwrap
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

from rollbook.errors import InputError, brief, suggest
from rollbook.present.labels import shortened
from rollbook.query.rows.cells import Cell, swept_values
from rollbook.query.tables.results import Results, cell_label, first_few
from rollbook.text import spelled

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_PANELS = 24
MOST_ROWS = 30
MANY_CELLS = 5_000  # far more than a picture has columns of pixels
_MOST_ACROSS = 4
_LEAST_INCHES = 1.5  # of the figure's width, for each panel


def values_of(cells: Sequence[Cell], parameter: str) -> list[Any]:
    """Numbers in order, and anything else as it was given."""
    values: list[Any] = list(dict.fromkeys(swept_values(cells, parameter)))
    return sorted(values) if are_numbers(values) else values


def are_numbers(values: Iterable[Any]) -> bool:
    return all(type(value) in (int, float) and abs(value) < 1e300 for value in values)


def value_label(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.10g}"
    return value if isinstance(value, str) else spelled(value)


def varying(results: Results, *but: str | None, numeric: bool = False) -> list[str]:
    """The parameters that differ between the cells."""
    values = {name: values_of(results.cells, name) for name in results.swept if name not in but}
    return [n for n, own in values.items() if len(own) > 1 and (are_numbers(own) or not numeric)]


def swept_parameter(results: Results, name: str) -> str:
    if name not in results.swept:
        hint = suggest(name, results.swept)
        raise InputError(f"{results.name!r} does not sweep {brief(name)}. {hint}")
    return name


def first_values(results: Results, parameter: str, most: int = MOST_ROWS) -> list[Any]:
    """Cells with any later value leave `results`, with a note."""
    values = first_few(results, values_of(results.cells, parameter), most, f"values of {parameter}")
    each = zip(results.cells, swept_values(results.cells, parameter), strict=True)
    results.cells = [cell for cell, value in each if value in values]
    return values


def pick_methods(results: Results, across: str | None, *, guess: bool = True) -> str | None:
    """The parameter whose values are set side by side: `method`, or else the first of text."""
    if across is not None:
        return swept_parameter(results, across)
    words = [n for n in varying(results) if guess and not are_numbers(values_of(results.cells, n))]
    return "method" if "method" in results.swept else next(iter(words), None)


def in_order(cells: list[Cell], names: Sequence[str]) -> list[Cell]:
    """As nested loops over these parameters would visit them."""
    ranks = []
    for name in names:
        rank_of = {value: rank for rank, value in enumerate(values_of(cells, name))}
        ranks.append(map(rank_of.get, swept_values(cells, name)))
    return [cells[at] for *_, at in sorted(zip(*ranks, range(len(cells)), strict=True))]


def panels(
    ax: "Axes",
    results: Results,
    names: Sequence[str],
    *,
    title: str,
    height: float,
    xlabel: str,
    ylabel: str = "",
    most_across: int = _MOST_ACROSS,
    same_x: bool = True,
) -> list[tuple["Axes", list[Cell]]]:
    """Each panel with its cells. `height` is that of one, in inches.

    They share their scales. Without `same_x`, each row has its own along the bottom.
    """
    groups: dict[tuple[Any, ...], list[Cell]] = {}
    for cell in in_order(results.cells, names):
        groups.setdefault(tuple(cell.swept[name] for name in names), []).append(cell)
    drawn = first_few(results, list(groups.values()), MOST_PANELS, "panels")
    # Where it fits, the last parameter runs across the page and the others down it.
    across = len(values_of(results.cells, names[-1])) if names else 1
    figure: Any = ax.figure
    most_across = min(most_across, int(figure.get_figwidth() / _LEAST_INCHES))
    if across > most_across or (len(names) == 1 and across == 4):
        across = min(2 if across == 4 else 3, most_across)
    down = math.ceil(len(drawn) / across)

    ax.remove()
    figure.set_label(title)
    width = max(figure.get_figwidth(), 0.8 + 1.7 * across)
    figure.set_size_inches(width, 0.6 + down * (height + 0.3 * bool(names)))
    grid = figure.subplots(down, across, sharex=same_x or "row", sharey=True, squeeze=False).ravel()
    for spare in grid[len(drawn) :]:
        spare.remove()
    room = int(11 * (figure.get_figwidth() - 1.1) / across)
    for place, (panel, cells) in enumerate(zip(grid, drawn, strict=False)):
        label = re.sub(r"(^|, )method=", r"\1", cell_label(cells[0], names))
        panel.set_title(_wrapped(label, room), size=9)
        panel.tick_params(labelsize=9)
        panel.locator_params("x", nbins=6 // across + 3)
        if place + across >= len(drawn):
            panel.tick_params(labelbottom=True)
            panel.set_xlabel(_wrapped(xlabel, room))
        if place % across == 0:
            panel.set_ylabel(_wrapped(ylabel, int(12 * height)))
    return list(zip(grid, drawn, strict=False))


def _wrapped(text: str, room: int) -> str:
    return textwrap.fill(shortened(text, 3 * room), room)
