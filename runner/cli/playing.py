"""The commands that play rounds."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from rollbook.api.notices import announced
from rollbook.cli.options import Code, Db, OneRun, open_run, printing_lab, with_flags
from rollbook.cli.output import Across, As, Digits, Format, print_frame, print_played
from rollbook.define import spec
from rollbook.errors import InputError, brief

Assignments = Annotated[
    list[str] | None,
    Argument(metavar="[NAME=VALUE]...", help="Parameters. Sweeps: n=5,10,30 or hit=14..18."),
]


def flags_of(command: str) -> dict[str, Any]:
    """From `RunSpec`'s options."""
    options = spec.options_of(command).items()
    return {name: _flag(name, option) for name, option in options if option.help}


def _flag(name: str, option: spec.Option) -> Any:
    kind = list[str] if option.repeats else str if option.value else bool
    spelled = spec.flag_of(name) + f"/{spec.flag_of(f'no_{name}')}" * option.has_opposite
    return Annotated[kind | None, Option(spelled, metavar=option.value or None, help=option.help)]


def typed(words: list[str] | None) -> dict[str, Any]:
    from rollbook.define.sweeps import Typed, split_assignments

    return {key: Typed(text) for key, text in split_assignments(words or ()).items()}


def options_from(flags: dict[str, Any]) -> dict[str, Any]:
    given = {name: typed(v) if isinstance(v, list) else v for name, v in flags.items()}
    return given | {"progress": True}


@with_flags(flags_of("run"))
def run(
    experiment: Annotated[
        str,
        Argument(
            metavar="EXPERIMENT",
            help="A name, file.py:function, module:function, or one or more study.toml.",
        ),
    ],
    assignments: Assignments = None,
    *,
    db: Db = None,
    form: As = Format.table,
    across: Across = None,
    digits: Digits = None,
    **flags: Any,
) -> None:
    """Run an experiment, then print its default table, or a study's performance."""
    words = assignments or []
    more = [word for word in words if word.lower().endswith(".toml") and "=" not in word]
    params = typed([word for word in words if word not in more])
    if more:
        _check_studies([experiment, *more], flags["name"])
    for given in (experiment, *more):
        finished = printing_lab(db, across).run(given, params=params, **options_from(flags))
        print_played(finished, form, across, digits)


def _check_studies(files: list[str], name: str | None) -> None:
    """So that a slip in the last is not found after the first has played all night."""
    from rollbook.code.loading import load
    from rollbook.define.study import read_study

    if not files[0].lower().endswith(".toml"):
        raise InputError(f"only study files can be run together, which {brief(files[0])} is not.")
    names = []
    for file in (Path(file).expanduser().absolute() for file in files):
        study = read_study(file)
        load(study.experiment, file.parent)
        names.append(name or study.name)
    if len(set(names)) < len(names):
        raise InputError(
            "each study file needs a name of its own. Drop --name, or rename one of them."
        )


@with_flags(flags_of("resume"))
def resume(
    run: Annotated[
        str | None, Argument(metavar="[RUN]", help="A name or id. Default: the latest unfinished.")
    ] = None,
    *,
    code: Code = None,
    db: Db = None,
    form: As = Format.table,
    across: Across = None,
    digits: Digits = None,
    **flags: Any,
) -> None:
    """Finish a run, or extend it to a new total."""
    finished = printing_lab(db, across).resume(run, code=code, **options_from(flags))
    print_played(finished, form, across, digits)


def replay(
    run: OneRun,
    round: Annotated[str, Argument(metavar="ROUND", help="Rounds are numbered from 0.")],
    cell: Annotated[
        list[str] | None, Argument(metavar="[NAME=VALUE]...", help="Which cell of a sweep.")
    ] = None,
    pdb: Annotated[
        bool, Option("--pdb", help="Stop in the debugger, where it raises or else at its start.")
    ] = False,
    code: Code = None,
    db: Db = None,
    form: As = Format.table,
) -> None:
    """Play one round again, draw by draw, and check it against the stored one."""
    from rollbook.define.sweeps import split_assignments, unescape
    from rollbook.upkeep.replay import ReplayError

    params = {name: unescape(text) for name, text in split_assignments(cell or ()).items()}
    try:
        steps = open_run(db, run, code).replay(round, params, pdb=pdb, progress=True)
    except ReplayError as error:
        print_frame(announced(error.steps), form)
        raise
    print_frame(announced(steps), form)
