"""Drawing a plot, for a file or for a page."""

import base64
import contextlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from rollbook.errors import InputError, brief, counted
from rollbook.output_files import whole_file
from rollbook.present.catalogue import own_plots, pick_plot
from rollbook.present.measure import note_gaps
from rollbook.present.panels import MANY_CELLS
from rollbook.query.rows.cells import swept_values
from rollbook.query.tables.building import explaining
from rollbook.query.tables.results import Results, cell_label

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FORMATS = {"png": "image/png", "svg": "image/svg+xml", "pdf": "application/pdf"}
_MOST_SVG_BYTES = 500_000


@dataclass(frozen=True)
class Drawing:
    name: str
    figure: "Figure"
    notes: list[str]

    def saved(self, form: str) -> bytes:
        from rollbook.present.canvas import render

        with explaining(f"save the plot {self.name}"):
            return render(self.figure, form)


@dataclass(frozen=True)
class ShownPicture:
    address: str  # which holds the picture itself
    words: str  # for a reader who cannot see it
    width: int
    height: int
    notes: list[str]  # those that are not in it


def plot(
    results: Results,
    name: str | None,
    options: Mapping[str, object],
    out: Path | None,
    *,
    force: bool,
) -> Drawing:
    if out is None:
        from rollbook.present.canvas import settle

        drawing = draw(results, name, options)
        with explaining(f"draw the plot {drawing.name}"):
            settle(drawing.figure)
        return drawing
    form = out.suffix.lower()[1:]
    if form not in FORMATS:
        raise InputError(f"cannot tell the format of {out}. End its name in .png, .svg or .pdf.")
    with whole_file(out, force=force, database=results.snapshot.store.path) as scratch:
        drawing = draw(results, name, options, form)
        scratch.write_bytes(drawing.saved(form))
    return drawing


def picture(
    results: Results,
    name: str,
    options: Mapping[str, object],
    *,
    inches: float | None = None,
    noted: bool = True,
) -> ShownPicture:
    """`inches` is the width to aim for. Unless it is `noted`, its notes are left to the page."""
    for form in ["png"] if len(results._selection.cells) > MANY_CELLS else ["svg", "png"]:
        drawing = draw(results, name, options, form, inches=inches, noted=noted)
        if len(data := drawing.saved(form)) <= _MOST_SVG_BYTES:
            break
    title = " ".join(str(drawing.figure.get_label()).split())
    width, height = drawing.figure.get_size_inches() * 100
    return ShownPicture(
        f"data:{FORMATS[form]};base64,{base64.b64encode(data).decode()}",
        " ".join([f"The plot {name}.", title and f"{title}.", *drawing.notes * noted]),
        round(width),
        round(height),
        [] if noted else drawing.notes,
    )


def draw(
    results: Results,
    name: str | None,
    options: Mapping[str, object],
    form: str = "png",
    *,
    inches: float | None = None,
    noted: bool = True,
) -> Drawing:
    from rollbook.present import canvas

    name, function = pick_plot(results, name, options)
    is_own = name in own_plots(results)
    view, arguments = results.narrowed_for(function, options, 2, f"the plot {name}")
    if arguments.get("by") and not is_own and arguments["by"] not in view.swept:
        # It names the axis, and a column becomes one by grouping the rounds.
        names = [word.strip() for word in arguments["by"].split(",")]
        view, arguments["by"] = view.narrow(by=[n for n in names if n in view.columns]), names[0]
    with fresh_view(view) as view, explaining(f"draw the plot {name}"), canvas.house_style():
        figure, ax = canvas.blank(inches)
        if view.cells:
            function(ax, view, **arguments)
            if is_own:
                note_gaps_in_use(view)
        else:
            canvas.say(ax, "There are no rounds to draw.")
        notes = view.notes  # the run's come first, so none of them is cut
        canvas.finish(figure, _source(view), notes * noted, viewer_has_fonts=form == "svg")
    return Drawing(name, figure, notes)


def view_of(results: Results) -> Results:
    """For one plot or finding: the cells that have outcomes, and no notes but the run's."""
    view = results.narrow()
    view.cells = [cell for cell in view.cells if cell.rounds]
    return view


@contextlib.contextmanager
def fresh_view(results: Results) -> Iterator[Results]:
    """`view_of`, whose cells are let go at the end. They point back to it, so would linger."""
    view = view_of(results)
    try:
        yield view
    finally:
        del view.cells


def note_gaps_in_use(view: Results) -> None:
    """An experiment's own function need not own up to the missing values of what it looked at."""
    for column in view.columns:
        note_gaps(view, [cell for cell in view.cells if column in cell.used], column)


def _source(view: Results) -> str:
    run, cells = view.snapshot.run, view.cells
    sizes = {(c._record.id, c._group): c.rounds for c in cells}  # estimands share their rounds
    rounds = counted(sum(sizes.values()), "round")
    shared = [name for name in view.swept if len(set(swept_values(cells, name))) == 1]
    parts = [
        run.name,
        cell_label(cells[0], shared) if cells else "",
        view.narrowing,
        f"{rounds} in {len(sizes):,} cells" if len(sizes) > 1 else rounds,
        "recorded" if run.identity.recorded else f"seed {brief(run.seed, 42)}",
    ]
    return " · ".join(filter(None, parts))
