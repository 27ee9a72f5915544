"""The commands that play rounds."""

from typing import Annotated, Any

from typer import Argument, Option

from rollbook.cli.options import As, Code, Db, Format, open_lab, open_run
from rollbook.cli.output import print_frame

Assignments = Annotated[
    list[str] | None,
    Argument(metavar="[NAME=VALUE]...", help="Parameters. Sweeps: n=5,10,30 or hit=14..18."),
]
Jobs = Annotated[str | None, Option(metavar="N", help="Most workers. Default: all usable cores.")]
Scheduler = Annotated[
    str | None, Option(metavar="ADDRESS", help="Play on this Dask cluster, as in tcp://HOST:8786.")
]
ChunkSize = Annotated[
    str | None, Option(metavar="N", help="Most rounds in a commit. Default: adapts to their speed.")
]
MaxTime = Annotated[str | None, Option(metavar="TIME", help="Stop, resumably, after such as 10m.")]
RoundTimeout = Annotated[
    str | None, Option(metavar="TIME", help="Fail the run if one round takes longer.")
]
OnError = Annotated[
    str | None, Option(metavar="stop|record", help="What a round's exception does. Default: stop.")
]
Compile = Annotated[
    bool | None,
    Option("--compile/--no-compile", help="Whether a compile=True experiment goes through numba."),
]
AcceptChange = Annotated[
    bool, Option("--accept-change", help="Go on with changed code, if stored rounds still replay.")
]


def run(
    experiment: Annotated[
        str,
        Argument(
            metavar="EXPERIMENT", help="A name, file.py:function, module:function or study.toml."
        ),
    ],
    assignments: Assignments = None,
    rounds: Annotated[
        str | None, Option(metavar="N", help="Rounds in each cell, such as 1e6. Default: 10,000.")
    ] = None,
    seed: Annotated[str | None, Option(metavar="S", help="Any integer. Default: drawn.")] = None,
    name: Annotated[
        str | None, Option(metavar="TEXT", help="The run's name. An existing run is continued.")
    ] = None,
    paired: Annotated[
        bool, Option("--paired", help="Give every cell the same random numbers.")
    ] = False,
    until_se: Annotated[
        list[str] | None,
        Option(
            metavar="COLUMN=SE", help="Stop each cell at this standard error; --rounds caps it."
        ),
    ] = None,
    unrepeatable: Annotated[
        bool,
        Option("--unrepeatable", help="Allow a function that does not repeat, as for timings."),
    ] = False,
    shard: Annotated[
        str | None, Option(metavar="K/N", help="Play only this share of each cell, for merge.")
    ] = None,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    chunk_size: ChunkSize = None,
    max_time: MaxTime = None,
    round_timeout: RoundTimeout = None,
    on_error: OnError = None,
    compile: Compile = None,
    accept_change: AcceptChange = False,
    db: Db = None,
    form: As = Format.table,
) -> None:
    """Run an experiment, then print its default table."""
    from rollbook.define.sweeps import Typed, split_assignments

    typed = {key: Typed(text) for key, text in split_assignments(assignments or ()).items()}
    goals = split_assignments(until_se) if until_se else None
    finished = open_lab(db).run(
        experiment,
        params=typed,
        rounds=rounds,
        seed=seed,
        name=name,
        paired=paired or None,
        until_se=goals,
        unrepeatable=unrepeatable or None,
        shard=shard,
        **_options(locals()),
    )
    print_frame(finished.table(), form)


def resume(
    run: Annotated[
        str | None, Argument(metavar="[RUN]", help="A name or id. Default: the latest unfinished.")
    ] = None,
    rounds: Annotated[str | None, Option(metavar="N", help="A new total for each cell.")] = None,
    code: Code = None,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    chunk_size: ChunkSize = None,
    max_time: MaxTime = None,
    round_timeout: RoundTimeout = None,
    on_error: OnError = None,
    compile: Compile = None,
    accept_change: AcceptChange = False,
    db: Db = None,
    form: As = Format.table,
) -> None:
    """Finish a run, or extend it to a new total."""
    finished = open_lab(db).resume(run, rounds=rounds, code=code, **_options(locals()))
    print_frame(finished.table(), form)


def _options(arguments: dict[str, Any]) -> dict[str, Any]:
    """Those of a command's arguments that `run` and `resume` share."""
    from rollbook.define.spec import Options

    shared = {name: arguments[name] for name in Options.__annotations__ if name in arguments}
    return shared | {"progress": True}


def replay(
    run: Annotated[str, Argument(metavar="RUN", help="A run's name or id.")],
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
    from rollbook.api.notices import announced
    from rollbook.define.sweeps import split_assignments, unescape
    from rollbook.play.narration import ReplayError

    params = {name: unescape(text) for name, text in split_assignments(cell or ()).items()}
    try:
        steps = open_run(db, run, code).replay(round, params, pdb=pdb, progress=True)
    except ReplayError as error:
        print_frame(announced(error.steps), form)
        raise
    print_frame(announced(steps), form)
