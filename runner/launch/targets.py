"""The run and cells that a request describes, alone or on top of a stored run."""

import secrets
from collections.abc import Sequence
from dataclasses import replace

from rollbook.code.loading import Loaded
from rollbook.db.records import CellRecord, ChunkRef, RunRecord, Settings
from rollbook.define.grid import Grid, build_grid, check_file_names
from rollbook.define.quantities import Shard
from rollbook.define.spec import RunSpec
from rollbook.errors import InputError
from rollbook.launch.sharding import with_shares
from rollbook.limits import MAX_CELLS
from rollbook.rounds.columns import Params
from rollbook.streams.keys import cell_key, identity
from rollbook.text import spelled

DEFAULT_ROUNDS = 10_000


def experiment_name(loaded: Loaded) -> str:
    return loaded.origin.place if loaded.origin.kind == "installed" else loaded.experiment.name


def new_run(loaded: Loaded, request: RunSpec) -> tuple[RunRecord, list[CellRecord]]:
    experiment = loaded.experiment
    grid = build_grid(experiment, request.params, request.sweep, request.cells)
    shard, shards = request.shard or (0, 0)
    run = RunRecord(
        name=request.name or "",
        experiment=experiment_name(loaded),
        seed=secrets.randbits(48) if request.seed is None else request.seed,
        rounds=request.rounds or DEFAULT_ROUNDS,
        columns=(),
        swept=grid.swept,
        defaults=experiment.defaults,
        settings=Settings(
            paired=bool(request.paired), until_se=request.until_se or {}, shard=shard, shards=shards
        ),
    )
    run = _with_code(run, loaded, request, has_rounds=False)
    return with_shares(run, [_new_cell(run, params) for params in grid.cells])


def continued_run(
    run: RunRecord,
    cells: Sequence[CellRecord],
    chunks: Sequence[ChunkRef],
    loaded: Loaded,
    request: RunSpec,
) -> tuple[RunRecord, list[CellRecord]]:
    _check_same_study(run, request)
    reached = max((chunk.stop for chunk in chunks), default=0)
    rounds = request.rounds or run.rounds
    if rounds < reached:
        raise InputError(
            f"{run.name!r} already holds rounds up to {reached:,}, so --rounds cannot go down to "
            f"{rounds:,}. Ask for more, or start a run with another --name."
        )
    goals = request.until_se or run.settings.until_se
    if (rounds, goals) != (run.rounds, run.settings.until_se):
        cells = [replace(cell, target=rounds) for cell in cells]
    experiment = loaded.experiment
    # The keys were made with the old defaults, so those stay.
    known = cells[0].params.keys()
    defaults = {k: v for k, v in experiment.defaults.items() if k not in known} | run.defaults
    run = replace(run, rounds=rounds, defaults=defaults, failure=None)
    run = replace(run, settings=replace(run.settings, until_se=goals))
    run = _with_code(run, loaded, request, has_rounds=reached > 0)
    for name in known - experiment.parameters.keys():
        raise InputError(
            f"{run.name!r} sets {name}, which its function no longer takes. Put it back."
        )
    cells = [replace(cell, params=experiment.complete(cell.params)) for cell in cells]
    if request.experiment:
        grid = build_grid(experiment, request.params, request.sweep, request.cells)
        run, cells = _with_grid(run, cells, grid)
        files = [name for name in run.swept if experiment.parameter(name).parsed]
        check_file_names([cell.params for cell in cells], files)
    return with_shares(run, cells, chunks)


def _new_cell(run: RunRecord, params: Params) -> CellRecord:
    assert run.seed is not None
    key = cell_key(run.seed, params, run.defaults, paired=run.settings.paired)
    return CellRecord(params, key, run.rounds)


def _with_code(run: RunRecord, loaded: Loaded, request: RunSpec, *, has_rounds: bool) -> RunRecord:
    experiment, settings = loaded.experiment, run.settings
    if request.compile and not experiment.compile:
        raise InputError(f"to compile {experiment.name}, give its decorator compile=True.")
    compiles = request.compile
    if compiles is None:
        compiles = settings.compiled or not has_rounds
    settings = replace(
        settings,
        compiled=experiment.compile and compiles,
        installed=loaded.origin.kind == "installed",
        on_error=request.on_error or settings.on_error,
        unrepeatable=bool(request.unrepeatable or settings.unrepeatable),
    )
    if has_rounds:
        if experiment.columns not in (None, run.columns):
            stored = ", ".join(f"{column.name} ({column.kind})" for column in run.columns)
            raise InputError(
                f"{run.name!r} stores {stored}, and its function now returns other columns. "
                "Put them back, or start a run with another --name."
            )
        return replace(run, settings=replace(settings, inferred=experiment.columns is None))
    settings = replace(
        settings, inferred=experiment.columns is None, covariances=experiment.covariances
    )
    return replace(run, columns=experiment.columns or (), settings=settings)


def check_same_experiment(run: RunRecord, loaded: Loaded) -> None:
    if experiment_name(loaded) != run.experiment:
        raise InputError(
            f"{run.name!r} is a run of {run.experiment}, not {experiment_name(loaded)}. "
            "Pick another --name."
        )


def _check_same_study(run: RunRecord, request: RunSpec) -> None:
    def refuse(was: str, fix: str) -> InputError:
        return InputError(
            f"{run.name!r} was started {was}. {fix} to continue it, or pick another --name."
        )

    if request.seed not in (None, run.seed):
        raise refuse(f"with seed {run.seed}, not {request.seed}", "Drop --seed")
    if request.paired not in (None, run.settings.paired):
        raise refuse(
            *(("without --paired", "Drop it") if request.paired else ("with --paired", "Add it"))
        )
    shard = Shard(run.settings.shard, run.settings.shards)
    if request.shard not in (None, shard):
        was = f"shard {shard}" if shard.number else "a whole run"
        raise InputError(
            f"{run.name!r} is {was} in this file, not shard {request.shard}. "
            "Give each shard a --db of its own."
        )
    before = run.settings.until_se
    if request.until_se and not before:
        raise refuse("without --until-se", "Drop it")
    # A looser goal would have stopped sooner, so the rounds would depend on when it was given.
    if request.until_se and any(request.until_se.get(n, 2 * se) > se for n, se in before.items()):
        goals = " ".join(f"{name}={se:g}" for name, se in before.items())
        raise refuse(f"with --until-se {goals}", "Give that or a smaller error")


def _with_grid(
    run: RunRecord, cells: list[CellRecord], grid: Grid
) -> tuple[RunRecord, list[CellRecord]]:
    for name, stored in cells[0].params.items():
        values = list(dict.fromkeys(params[name] for params in grid.cells))
        if name not in run.swept and stored not in values:
            asked = ",".join(map(spelled, values[:5]))
            what = "another file as " + name if asked == spelled(stored) else f"{name}={asked}"
            raise InputError(
                f"{run.name!r} was started with {name}={spelled(stored)}, not {what}. "
                "Give the same value to continue it, or pick another --name."
            )
    run = replace(run, swept=tuple(dict.fromkeys((*run.swept, *grid.swept))))
    known = {identity(cell.params, run.defaults) for cell in cells}
    added = [params for params in grid.cells if identity(params, run.defaults) not in known]
    if len(cells) + len(added) > MAX_CELLS:
        raise InputError(
            f"{run.name!r} would pass the limit of {MAX_CELLS:,} cells. Start a new run."
        )
    return run, cells + [_new_cell(run, params) for params in added]
