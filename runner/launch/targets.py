"""The run and cells that a `RunSpec` describes, alone or on top of a stored run."""

import secrets
from collections.abc import Sequence
from dataclasses import dataclass, replace

from rollbook.code import provenance
from rollbook.code.loading import Loaded
from rollbook.db.records import CellRecord, Identity, Policy, RunRecord
from rollbook.define.calling import METHOD, asked_by, check_function
from rollbook.define.experiment import Experiment
from rollbook.define.goals import Solve, goal_of
from rollbook.define.grid import Grid, check_file_names, names_in
from rollbook.define.inputs import Inputs
from rollbook.define.spec import RunSpec, analysis_change
from rollbook.errors import InputError, counted
from rollbook.launch import advice, aiming, extending, redoing
from rollbook.launch.same_study import check_fixed_values, check_same_inputs, check_same_study
from rollbook.launch.shards import with_shares
from rollbook.launch.stored import Stored
from rollbook.limits import MAX_CELLS, MAX_SEEDED_ROUNDS
from rollbook.rounds.columns import Params, check_column_names, find_column
from rollbook.rounds.widening import columns_in_use
from rollbook.streams.keys import identity

DEFAULT_ROUNDS = 10_000
SOBOL_ROUNDS = 1 << 14  # the points are most even at a power of two


@dataclass(frozen=True)
class Target:
    run: RunRecord
    cells: Sequence[CellRecord]  # the stored ones first; a new one has no id
    redone: Sequence[CellRecord] = ()  # their rounds are to go, so `cells` counts none for them
    notes: Sequence[str] = ()
    resting: frozenset[int] = frozenset()  # the ids of cells that this launch leaves as they are

    @property
    def growing(self) -> list[CellRecord]:
        """The cells that this launch may add to."""
        return [c for c in self.cells if not c.is_finished and c.id not in self.resting]

    @property
    def kept(self) -> list[CellRecord]:
        """The cells with rounds that stay."""
        return [cell for cell in self.cells if cell.done]


def configured(loaded: Loaded, spec: RunSpec, found: RunRecord | None) -> Loaded:
    """The code as this run calls it."""
    seeding, streamed = spec.seeding, bool(spec.compile or spec.stream)
    if found:
        provenance.check_playable(found, "resumed")
        if loaded.name != found.experiment:
            raise InputError(
                f"{found.name!r} is a run of {found.experiment}, not {loaded.name}. "
                "Pick another --name."
            )
        streamed |= found.identity.streamed
        if found.identity.seeding != "generator" or found.columns:
            seeding = seeding or found.identity.seeding
    provenance.check_methods_are_there(loaded, found)
    if named := spec.named_values:
        simple = {name: own for name, own in named.items() if isinstance(own, dict)}
        loaded = provenance.with_values_named(loaded.configured(seeding), named, simple, spec.name)
    given = {*(spec.params or ()), *(spec.sweep or ()), *names_in(spec.cells)}
    if spec.for_:
        given.add(spec.for_.partition("=")[0])
    inputs = _inputs(loaded.experiment, spec, found, given)
    seeding = seeding or loaded.experiment.seeding_for(given, inputs.laws)
    streamed = streamed and not loaded.experiment.compile
    loaded = loaded.configured(seeding, spec.sweep, streamed, inputs)
    experiment = loaded.experiment
    if experiment.declared.kernel and seeding != "generator":
        raise InputError(f"{loaded.name} draws from its Stream. Drop --seeding.")
    if experiment.declared.kernel and inputs:
        raise InputError(f"{loaded.name} has a kernel, which takes no inputs. Sweep instead.")
    if experiment.is_twinned and (experiment.batch or experiment.methods):
        raise InputError(
            f"{experiment.name} has {'batch=' if experiment.batch else 'methods'}, and only a "
            "function that plays one round by itself can be compiled. Drop --compile."
        )
    check_function(
        experiment.name, experiment.function, experiment.seeding, experiment.size, inputs.laws
    )
    for name, method in experiment.methods.items():
        asked_by(method, [*experiment.parameters, *inputs.laws, *experiment.method_values[name]])
    return loaded


def _inputs(
    experiment: Experiment, spec: RunSpec, found: RunRecord | None, given: set[str]
) -> Inputs:
    """A value that is given to a parameter takes the place of the law that the code declares."""
    inputs, order = experiment.inputs.without(given), experiment.slot_names
    if found:
        stored = Inputs.stored_in(found.identity)
        declared = inputs.stored if spec.experiment is not None else Inputs().stored
        for name in stored.laws.keys() - {*order}:
            raise InputError(
                f"{found.name!r} draws {name}, which its function no longer takes. Put it back."
            )
        inputs = stored.with_given(order, declared["laws"], declared["correlations"])
    inputs = inputs.with_given(order, spec.inputs, spec.correlate, spec.sampling, spec.sensitivity)
    if found:
        check_same_inputs(found, inputs)
    return inputs


def new_run(loaded: Loaded, spec: RunSpec, grid: Grid | None) -> Target:
    assert grid
    shard, shards = spec.shard or (0, 0)
    usual = SOBOL_ROUNDS if loaded.experiment.inputs.sampling == "sobol" else DEFAULT_ROUNDS
    asked = [own or spec.rounds or usual for own in grid.rounds]
    run = RunRecord(
        name=spec.name or "",
        experiment=loaded.name,
        seed=secrets.randbits(48) if spec.seed is None else spec.seed,
        rounds=max(asked),
        columns=(),
        swept=grid.swept,
        defaults=loaded.experiment.defaults if spec.defaults is None else dict(spec.defaults),
        identity=Identity(paired=bool(spec.paired), shard=shard, shards=shards),
        policy=Policy(goal=spec.goal),
    )
    run = _with_code(run, loaded, spec, has_rounds=False)
    check_columns(run)
    cells = [_new_cell(run, *cell) for cell in zip(grid.cells, asked, strict=True)]
    aiming.check_contests(run, cells)
    return Target(*with_shares(run, aiming.opened(run, cells, {}, {}, ())))


def continued_run(stored: Stored, loaded: Loaded, spec: RunSpec, grid: Grid | None) -> Target:
    run, experiment = stored.run, loaded.experiment
    check_same_study(run, spec)
    if stored.chunks and experiment.seeding != run.identity.seeding:
        raise advice.not_continued(run, f"with --seeding {run.identity.seeding}")
    if stored.chunks and experiment.streamed != run.identity.streamed:
        was = "without --compile, under which the same seed gives other rounds"
        raise advice.not_continued(run, was, "Drop --compile")
    known = stored.cells[0].params.keys()
    for name in known - experiment.parameters.keys():
        is_in_no_key = all(c.params[name] == run.defaults.get(name, ...) for c in stored.cells)
        if is_in_no_key and not (stored.chunks or name in run.swept):
            continue
        raise InputError(
            f"{run.name!r} sets {name}, which its function no longer takes. Put it back."
        )
    if experiment.methods and not run.identity.paired_by:
        raise InputError(f"{run.name!r} was started without methods. Pick another --name.")
    cells = [replace(cell, params=experiment.complete(cell.params)) for cell in stored.cells]
    chosen = redoing.picked(cells, experiment, spec.only or {}, "--only")
    resting = frozenset({cell.id for cell in cells} - {cell.id for cell in chosen})
    redone = redoing.picked(chosen, experiment, spec.redo, "--redo") if spec.redo else []
    gone = {cell.id for cell in redone}
    chunks = {cell: own for cell, own in stored.chunks.items() if cell not in gone}
    cells = [replace(c, done=0, target=c.asked) if c.id in gone else c for c in cells]
    # The keys were made with the old defaults, so those stay.
    defaults = {k: v for k, v in experiment.defaults.items() if k not in known} | run.defaults
    run = replace(run, defaults=defaults, failure=None)
    asked = {cell.id: spec.rounds for cell in chosen if spec.rounds}
    notes: list[str] = []
    added: list[CellRecord] = []
    if grid:
        notes = _unlisted(run, cells, grid)
        run, asked, added = _with_grid(run, cells, grid, spec.rounds)
        asked = aiming.for_whole_searches(run, cells, asked)
    for at, cell in enumerate(cells):
        if cell.id in asked:
            cells[at] = extending.asked_for(cell, asked[cell.id], chunks.get(cell.id, ()))
    notes += extending.fewer_note(run, cells, asked)
    cells += added
    run = replace(run, rounds=max(cell.asked for cell in cells))
    run = _with_code(run.with_policy(goal=spec.goal), loaded, spec, has_rounds=bool(chunks))
    is_new_goal = _aim_of(run) != _aim_of(stored.run)
    retried = (c for c in chosen if spec.retry_failed and redoing.has_failed(stored, c))
    changed = {cell.id for cell in (cells if is_new_goal else [*redone, *retried])}
    aiming.check_contests(run, cells)
    cells = aiming.opened(run, cells, {cell.id: cell for cell in stored.cells}, chunks, changed)
    # With no rounds, it goes on if its code has changed, which only the workers' checks can tell.
    if chunks and run.evidence.does_not_repeat and not run.policy.unrepeatable:
        method = run.evidence.caught_in
        if not method or any(cell.done and cell.params[METHOD] == method for cell in cells):
            raise InputError(advice.not_repeating(run))
    if redone and chunks and run.identity.paired_by:  # the trial will find theirs again
        kept = (stored.tallies.get(cell.id) for cell in cells if cell.done)
        run = replace(run, columns=tuple(columns_in_use(run.columns, kept)))
    notes = [*notes, *analysis_change(stored.run.policy.analysis, run.policy.analysis)]
    if grid:
        files = [name for name in run.swept if experiment.parameter(name).parsed]
        check_file_names([cell.params for cell in cells], files)
    if not redone:
        check_columns(run)
    run, cells = with_shares(run, cells, chunks)
    to_fill = {cell.id for cell, _ in stored.unkept() if run.policy.keep == "rounds"}
    target = Target(run, cells, redone, notes, resting)
    wanted = [*target.growing, *(cell for cell in cells if cell.id in to_fill)]
    for cell in (cell for cell in wanted if not is_playable(cell, experiment)):
        words = advice.cell_name(run, cell)
        raise InputError(
            f"{run.name!r} has rounds to play for {words}, which its code no longer "
            "has. Put that back (in a notebook, run the cells of all its methods again; if it came "
            "from sweep=, call Lab.run again with this name), or drop those cells with "
            "'rollbook delete RUN NAME=VALUE'."
        )
    return target


def _aim_of(run: RunRecord) -> object:
    return goal_of(run.policy.goal), run.policy.analysis


def is_playable(cell: CellRecord, experiment: Experiment) -> bool:
    """Whether the code still has the cell's method and named values."""
    named = [*experiment.named_values, *[METHOD] * bool(experiment.methods)]
    return all(cell.params.get(name) in experiment.parameters[name].choices for name in named)


def check_columns(run: RunRecord) -> None:
    """Those that the run needs, once they are known."""
    if not run.columns:
        return
    check_column_names([column.name for column in run.columns], run.swept)
    for name in (name for pair in run.identity.covariances for name in pair):
        if find_column(run.columns, name).kind != "int":
            raise InputError(f"covariances are kept for integer columns, and {name} is not one.")


def _new_cell(run: RunRecord, params: Params, rounds: int) -> CellRecord:
    return CellRecord(params, run.key_of(params), rounds, asked=rounds)


def _with_code(run: RunRecord, loaded: Loaded, spec: RunSpec, *, has_rounds: bool) -> RunRecord:
    experiment, policy, before = loaded.experiment, run.policy, run
    is_seeded = experiment.seeding != "generator" and not experiment.is_twinned
    if is_seeded and run.rounds > MAX_SEEDED_ROUNDS:
        raise InputError(
            f"--seeding {experiment.seeding} has seeds for {MAX_SEEDED_ROUNDS:,} rounds a cell. "
            "Ask for fewer --rounds, add --compile, or let the function take a Generator."
        )
    asked = spec.analysis or {}
    if not asked and (spec.experiment is None or not experiment.analysis):  # as in resume
        asked = policy.analysis_beside(experiment.analysis)
    compiles = spec.compile
    if compiles is None:
        compiles = policy.compiled or (experiment.compile and not has_rounds)
    run = run.with_policy(
        compiled=(experiment.compile or experiment.streamed) and compiles,
        on_error=spec.on_error or policy.on_error,
        round_timeout=spec.round_timeout or policy.round_timeout,
        unrepeatable=bool(spec.unrepeatable or policy.unrepeatable),
        keep=spec.keep or policy.keep,
        analysis=experiment.analysis | asked,
        analysis_given=asked,
    ).with_identity(
        installed=loaded.is_installed,
        seeding=experiment.seeding,
        streamed=experiment.streamed,
        batch=run.identity.batch if has_rounds and run.identity.batch else experiment.batch or 0,
        paired_by=[METHOD] * bool(experiment.methods),
        inferred=experiment.columns is None,
        **experiment.inputs.stored,
    )
    if spec.redo or spec.retry_failed:
        run = run.with_evidence(witnesses={})
    if run.policy.unrepeatable and run.policy.keep == "summaries":
        raise InputError(
            "--keep summaries needs rounds that can be played again, so it does not go with "
            "--unrepeatable. Drop one."
        )
    if run.policy.unrepeatable and spec.fill_columns:
        raise InputError(
            f"{run.name!r} is marked unrepeatable, so its rounds cannot be played again to fill in "
            "columns. Start a run with another --name."
        )
    if has_rounds:
        if experiment.columns not in (None, run.columns) and not spec.fill_columns:
            stored = ", ".join(f"{column.name} ({column.kind})" for column in run.columns)
            raise InputError(
                f"{run.name!r} stores {stored}, and its function now returns other columns. "
                "Put them back, or start a run with another --name. If it only returns more "
                "columns, fill them in with --fill-columns."
            )
        return run
    run = replace(run, columns=experiment.columns or ())
    run = run.with_identity(covariances=experiment.covariances)
    run = run.with_evidence(inputs={}, witnesses={})
    return trusted(run) if _takes_the_advice(before, run) else run


def _takes_the_advice(before: RunRecord, now: RunRecord) -> bool:
    """Whether it has one of the flags that are offered for a round that does not repeat."""
    is_uncompiled = before.policy.compiled and not now.policy.compiled
    is_reseeded = now.identity.seeding != before.identity.seeding
    is_reseeded |= now.identity.streamed != before.identity.streamed
    return is_reseeded or is_uncompiled or now.policy.unrepeatable


def trusted(run: RunRecord) -> RunRecord:
    """Once the rounds that were caught not repeating are gone, and the cause is mended."""
    return run.with_evidence(does_not_repeat="", caught_in="")


def _unlisted(run: RunRecord, cells: Sequence[CellRecord], grid: Grid) -> list[str]:
    goal = goal_of(run.policy.goal)
    blank = {goal.unknown: None} if isinstance(goal, Solve) else {}  # its driver added cells
    listed = {identity(params | blank, run.defaults) for params in grid.cells}
    others = [cell for cell in cells if identity(cell.params | blank, run.defaults) not in listed]
    if not others:
        return []
    words = advice.cell_name(run, others[0])
    return [
        f"{run.name!r} holds {counted(len(others), 'cell')} no longer listed"
        f"{', such as' if len(others) > 1 else ':'} {words}. Stored cells stay in the run and its "
        "tables. Drop them with 'rollbook delete RUN NAME=VALUE'."
    ]


def _with_grid(
    run: RunRecord, cells: list[CellRecord], grid: Grid, rounds: int | None
) -> tuple[RunRecord, dict[int, int], list[CellRecord]]:
    """Also gives the rounds that it asks of stored cells, by id, and the cells that it adds."""
    check_fixed_values(run, cells, grid)
    run = replace(run, swept=tuple(dict.fromkeys((*run.swept, *grid.swept))))
    known = {identity(cell.params, run.defaults): cell.id for cell in cells}
    usual = extending.usual_rounds(run, cells, grid.cells)
    asked, added = {}, []
    for params, own, others in zip(grid.cells, grid.rounds, usual, strict=True):
        cell_id, wanted = known.get(identity(params, run.defaults)), own or rounds
        if cell_id is None:
            added.append(_new_cell(run, params, wanted or others))
        elif wanted:
            asked[cell_id] = wanted
    if len(cells) + len(added) > MAX_CELLS:
        raise InputError(
            f"{run.name!r} would pass the limit of {MAX_CELLS:,} cells. Start a new run."
        )
    return run, asked, added
