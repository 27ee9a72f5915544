"""Arguments and options that several commands share."""

import inspect
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from rollbook.errors import InputError, NoSuchRun, brief, suggest
from rollbook.reporting import say

if TYPE_CHECKING:
    from rollbook.api.lab import Lab
    from rollbook.api.run import Run
    from rollbook.db.records import RunRecord
    from rollbook.define.experiment import Experiment

Command = Callable[..., None]
Db = Annotated[
    Path | None,
    Option(
        "--db", metavar="PATH", help="The database. Default: $ROLLBOOK_DB, then rollbook.sqlite."
    ),
]
OneRun = Annotated[str, Argument(metavar="RUN", help="A run's name or id.")]
RunName = Annotated[
    str | None, Argument(metavar="[RUN]", help="A run's name or id. Default: the latest.")
]
Code = Annotated[
    str | None,
    Option(metavar="FILE.py:FUNCTION", help="Load your experiment from here. This runs that file."),
]
Out = Annotated[Path, Option("--out", metavar="FILE", help="The file to write.")]
Force = Annotated[bool, Option("--force", help="Replace the file if it exists.")]


def with_flags(flags: dict[str, Any]) -> Callable[[Command], Command]:
    """Typer reads a command's signature, so these annotations take the place of `**flags`."""

    def declare(command: Command) -> Command:
        signature = inspect.signature(command)
        *own, rest = signature.parameters.values()
        added = [
            inspect.Parameter(name, rest.KEYWORD_ONLY, default=None, annotation=annotation)
            for name, annotation in flags.items()
        ]
        slots = sorted([*added, *own], key=lambda slot: slot.kind)
        vars(command)["__signature__"] = signature.replace(parameters=slots)
        command.__annotations__ = {slot.name: slot.annotation for slot in slots}
        return command

    return declare


def open_lab(db: Path | None) -> "Lab":
    from rollbook.api.lab import Lab

    return Lab(db)


def printing_lab(db: Path | None, across: str | None, outcome: str = "") -> "Lab":
    """It refuses a misspelt --across before it stores a run, and not after a night's play."""
    from rollbook.api.lab import Lab
    from rollbook.query.tables.results import default_columns

    class PrintingLab(Lab):
        def _vet(self, run: "RunRecord", experiment: "Experiment | None") -> None:
            names = default_columns(run, experiment)
            for name in [across] if across in names else across.split(",") if across else []:
                if not {name.strip(), name.strip().removeprefix("param_")} & {*names}:
                    hint = suggest(name, names)
                    raise InputError(f"--across: there is no column {brief(name)}. {hint}{outcome}")

    return PrintingLab(db)


def open_run(db: Path | None, run: str | None, code: str | None = None) -> "Run":
    if code:
        say(f"Loading {code}")
    return open_lab(db).open(run, code=code)


def run_and_item(
    db: Path | None, run: str | None, item: str | None, code: str | None, items: str
) -> tuple["Run", str | None]:
    """For `[RUN] [ITEM]`: one word alone may be among the latest run's `items`, as "tables"."""
    try:
        return open_run(db, run, code), item
    except NoSuchRun:
        if run is None or item is not None:
            raise
        latest = open_lab(db).open(None, code=code)
        names = getattr(latest, items)
        if run in names:
            return latest, run
        hint = suggest(run, [*open_lab(db).runs()["name"][::-1], *names])
        raise InputError(f"there is no run or {items[:-1]} {run!r}. {hint}") from None
