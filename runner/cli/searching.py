"""The commands that play for an answer."""

from collections.abc import Callable
from typing import Annotated, Any

from typer import Argument

from rollbook.cli.options import Db, printing_lab, with_flags
from rollbook.cli.output import Across, As, Digits, Format, print_stored
from rollbook.cli.playing import Assignments, flags_of, options_from, typed

Experiment = Annotated[
    str,
    Argument(metavar="EXPERIMENT", help="A name, file.py:function, module:function or study.toml."),
]


def _command(name: str, help: str) -> Callable[..., None]:
    @with_flags(flags_of(name))
    def search(
        experiment: Experiment,
        assignments: Assignments = None,
        *,
        db: Db = None,
        form: As = Format.table,
        across: Across = None,
        digits: Digits = None,
        **flags: Any,
    ) -> None:
        play = getattr(printing_lab(db, across), name)
        finished = play(experiment, params=typed(assignments), **options_from(flags))
        print_stored(finished.table(), form, across, digits)

    search.__doc__ = help
    return search


solve = _command("solve", "Find the value of a parameter at which a mean crosses a target.")
best = _command("best", "Pick the cell with the highest or the lowest mean.")
