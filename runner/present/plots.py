"""A run's plots: which there are, which cells they show, and their drawing."""

import contextlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rollbook.define.parameters import Parameter
from rollbook.define.sweeps import Typed, sweep_values
from rollbook.errors import InputError, RollbookError, brief, counted, suggest
from rollbook.output_files import whole_file
from rollbook.present.convergence import convergence
from rollbook.present.histogram import histogram
from rollbook.present.measure import note_gaps
from rollbook.present.sweep import sweep
from rollbook.query.cells import Cell
from rollbook.query.results import Results, cell_label, checked_options, options_of
from rollbook.text import spelled

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FORMATS = ("png", "svg", "pdf")


def plots_of(results: Results) -> dict[str, Callable[..., Any]]:
    own = results._experiment.declared.plots if results._experiment else {}
    general: dict[str, Callable[..., Any]] = {"histogram": histogram, "convergence": convergence}
    if results.swept:
        has_many = len(results._snapshot.cells) > 1
        general = {"sweep": sweep} | general if has_many else general | {"sweep": sweep}
    return own | {name: function for name, function in general.items() if name not in own}


def plot(
    results: Results,
    name: str | None,
    options: Mapping[str, object],
    only: Mapping[str, object],
    out: Path | None,
    *,
    force: bool,
) -> tuple["Figure", list[str]]:
    """The figure, and the notes that it carries."""
    name = _pick(results, name, options)
    if out is None:
        return draw(results, name, options, only)
    form = out.suffix.lower()[1:]
    if form not in FORMATS:
        raise InputError(f"cannot tell the format of {out}. End its name in .png, .svg or .pdf.")
    with whole_file(out, force=force, database=results._snapshot.database.path) as scratch:
        from rollbook.present.canvas import render

        figure, notes = draw(results, name, options, only, viewer_has_fonts=form == "svg")
        with explaining(f"save the plot {name}"):
            picture = render(figure, form)
        scratch.write_bytes(picture)
    return figure, notes


def draw(
    results: Results,
    name: str,
    options: Mapping[str, object],
    only: Mapping[str, object],
    *,
    viewer_has_fonts: bool = False,
) -> tuple["Figure", list[str]]:
    from rollbook.present import canvas

    function, view = plots_of(results)[name], view_of(results, only)
    arguments = checked_options(f"the plot {name}", options_of(function, 2), options)
    with explaining(f"draw the plot {name}"), canvas.house_style():
        figure, ax = canvas.blank()
        if view.cells:
            function(ax, view, **arguments)
            if results._experiment and name in results._experiment.declared.plots:
                note_gaps_in_use(view)
        else:
            canvas.say(ax, "There are no rounds to draw.")
        # The run's own notes come first, so that none of them is ever cut.
        notes = list(dict.fromkeys([*results._snapshot.notes(), *view._notes]))
        canvas.finish(figure, _source(view), notes, viewer_has_fonts=viewer_has_fonts)
    return figure, notes


def view_of(results: Results, only: Mapping[str, object]) -> Results:
    """For one plot or finding: the chosen cells that have outcomes, and no notes so far."""
    view = Results(results._snapshot, results._experiment)
    view.cells = [cell for cell in view.cells if cell.rounds]
    for name, given in only.items():
        view.cells = _matching(view, name, given)
    return view


def note_gaps_in_use(view: Results) -> None:
    """An experiment's own function need not own up to the missing values of what it looked at."""
    for column in (view._experiment and view._experiment.columns) or ():
        note_gaps(view, [cell for cell in view.cells if column.name in cell._summaries], column)


@contextlib.contextmanager
def explaining(task: str) -> Iterator[None]:
    try:
        yield
    except (RollbookError, MemoryError):
        raise
    except Exception as error:
        raise RollbookError(f"cannot {task}: {type(error).__name__}: {error}") from error


def _pick(results: Results, name: str | None, options: Mapping[str, object]) -> str:
    plots = plots_of(results)
    if name is None:
        fitting = (n for n, f in plots.items() if options.keys() <= options_of(f, 2).keys())
        return next(fitting, next(iter(plots)))
    if name in plots:
        return name
    hint = "Sweep a parameter to get it." if name == "sweep" else suggest(name, plots)
    own = "" if results._experiment else " Plots declared in your own code need --code."
    raise InputError(f"{results.name!r} has no plot {brief(name)}. {hint}{own}")


def _matching(results: Results, name: str, given: object) -> list[Cell]:
    if name not in results.swept:
        hint = suggest(name, results.swept) if results.swept else "It has one cell."
        raise InputError(f"{results.name!r} does not sweep {brief(name)}. {hint}")
    # The experiment's code may not be loaded, so the stored values tell the parameter's type.
    stored = list(dict.fromkeys(cell.swept[name] for cell in results.cells))
    kinds: set[Any] = {type(value).__name__ for value in stored if value is not None}
    kind = kinds.pop() if len(kinds) == 1 else None
    parameter = Parameter(name, kind, optional=None in stored)
    is_many = isinstance(given, Typed) or (isinstance(given, Iterable) and type(given) is not str)
    wanted = set(map(parameter.stored, sweep_values(parameter, given) if is_many else [given]))
    for absent in wanted - set(stored):
        raise InputError(
            f"none of the cells to draw has {name}={spelled(absent)}. "
            + suggest("", map(spelled, stored))
        )
    return [cell for cell in results.cells if cell.swept[name] in wanted]


def _source(view: Results) -> str:
    run, cells = view._snapshot.run, view.cells
    rounds = counted(sum(cell.rounds for cell in cells), "round")
    shared = [name for name in view.swept if len({cell.swept[name] for cell in cells}) == 1]
    parts = [
        run.name,
        cell_label(cells[0], shared) if cells else "",
        f"{rounds} in {len(cells):,} cells" if len(cells) > 1 else rounds,
        "recorded" if run.settings.recorded else f"seed {brief(run.seed, 42)}",
    ]
    return " · ".join(filter(None, parts))
