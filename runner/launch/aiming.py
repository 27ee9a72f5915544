"""Giving a run its goal: the options that go with it, and where its cells begin."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

from rollbook.db.records import OPEN, CellRecord, ChunkRef, RunRecord
from rollbook.define.experiment import Experiment
from rollbook.define.goals import Best, Goal, Precision, Solve, goal_of
from rollbook.define.spec import RunSpec, flag_of
from rollbook.define.spec_text import goal_words
from rollbook.drivers.solving import SCANNED, first_values
from rollbook.errors import InputError, brief, suggest
from rollbook.launch.advice import not_continued
from rollbook.query.stats.crossing import Axis

_USUAL_CAP, _QUICK_CAP = 10**6, 10**8  # the second is for batches and machine code
_OPENING = 50  # rounds, after which the columns are known and a driver can take over


def aimed(spec: RunSpec, experiment: Experiment, found: RunRecord | None) -> RunSpec:
    """With the run's whole goal, the sweep that a search starts from, and a new run's cap."""
    options = _joined(found, spec.goal) if found else spec.goal
    goal = goal_of(options)
    _check_options(goal, spec)
    if goal is None:
        return spec
    if isinstance(goal, Solve):
        options, spec = _with_first_points(goal, options, spec, experiment)
    is_quick = experiment.batch or (experiment.compile if spec.compile is None else spec.compile)
    cap = None if found else _QUICK_CAP if is_quick else _USUAL_CAP
    paired = True if isinstance(goal, Best) else spec.paired
    return replace(spec, **options, rounds=spec.rounds or cap, paired=paired)


def _joined(run: RunRecord, given: Mapping[str, Any]) -> dict[str, Any]:
    stored = run.policy.goal
    replaced = {"max", "min"} if given.keys() & {"max", "min"} else set()
    options = {name: v for name, v in stored.items() if name not in replaced} | dict(given)
    before = goal_of(stored)
    kinds = {"until_se": Precision, "for_": Solve, "max": Best, "min": Best}
    was = f"with {' '.join(goal_words(stored))}" if before else "as a plain run"
    for name in given.keys() & kinds.keys():
        if not isinstance(before, kinds[name]):
            was = was if before or name != "until_se" else "without --until-se"
            raise not_continued(run, was)
    now = goal_of(options)
    if isinstance(before, Solve) and isinstance(now, Solve) and before.unknown != now.unknown:
        raise not_continued(run, was, f"Solve for {before.unknown}")
    # A looser goal would have stopped sooner, so the rounds would depend on when it was given.
    errors = options.get("until_se", {})
    if any(errors.get(name, 2 * se) > se for name, se in stored.get("until_se", {}).items()):
        raise not_continued(run, was, "Give that or a smaller error")
    return options


def _check_options(goal: Goal | None, spec: RunSpec) -> None:
    for name in spec.goal.keys() - (goal.options if goal else ()):
        what = goal.flag if goal else "a plain run"
        raise InputError(f"{flag_of(name)} does not go with {what}. Drop it.")
    if goal and spec.shard:
        raise InputError(
            f"--shard does not go with {goal.flag}, as no shard sees all the rounds. Drop one."
        )
    if isinstance(goal, Solve | Best) and spec.only:
        raise InputError(f"{goal.command} picks the cells to play for itself. Drop --only.")
    if isinstance(goal, Solve | Best) and spec.paired is isinstance(goal, Solve):
        how = "independent cells" if spec.paired else "every cell the same random numbers"
        raise InputError(f"{goal.command} needs {how}. Drop paired.")


def _with_first_points(
    goal: Solve, options: dict[str, Any], spec: RunSpec, experiment: Experiment
) -> tuple[dict[str, Any], RunSpec]:
    name, parameter = goal.unknown, experiment.parameter(goal.unknown)
    if parameter.kind not in ("int", "float", None) or parameter.choices:
        raise InputError(f"--for needs a number that may vary, but {name} is {parameter.accepts}.")
    ends = goal.low, goal.high
    low, high = map(parameter.given, ends if goal.is_whole else map(float, ends))
    goal = replace(goal, low=low, high=high)  # type: ignore[arg-type]
    if spec.rounds and spec.rounds < _OPENING:
        raise InputError(
            f"--rounds caps a whole search, which needs at least {_OPENING}. Raise it."
        )
    if name in {*(spec.params or ()), *(spec.sweep or ())}:
        raise InputError(f"{name} is the unknown of --for, so it takes no value. Drop {name}=.")
    if spec.experiment is not None:
        values = first_values(Axis(goal.low, goal.high, goal.is_whole))
        spec = replace(spec, sweep={**(spec.sweep or {}), name: values})
    return options | {"for_": f"{name}={low}..{high}"}, spec


def check_contests(run: RunRecord, cells: Sequence[CellRecord]) -> None:
    goal = goal_of(run.policy.goal)
    if not isinstance(goal, Best):
        return
    for name in (name for name in goal.among if name not in run.swept):
        raise InputError(f"--among: {brief(name)} is not swept. {suggest(name, run.swept)}")
    if len({goal.group_of(cell.params) for cell in cells}) == len(cells):
        raise InputError(
            "best needs cells to choose from. Sweep a parameter, as in order=40..60:5."
        )


def for_whole_searches(
    run: RunRecord, cells: Sequence[CellRecord], asked: dict[int, int]
) -> dict[int, int]:
    """A cap that is given for some points of a search holds for those that its driver added."""
    goal = goal_of(run.policy.goal)
    if not isinstance(goal, Solve):
        return asked
    caps = {goal.group_of(cell.params): asked[cell.id] for cell in cells if cell.id in asked}
    return {c.id: caps[key] for c in cells if (key := goal.group_of(c.params)) in caps}


def opened(
    run: RunRecord,
    cells: Sequence[CellRecord],
    before: Mapping[int, CellRecord],
    chunks: Mapping[int, Sequence[ChunkRef]],
    changed: Collection[int],
) -> list[CellRecord]:
    """The cells of a run that has a goal, with the targets that they start this launch from.

    A verdict no longer stands on a cell that is `changed` or has a new cap, nor on its rivals.
    """
    goal = goal_of(run.policy.goal)
    if goal is None:
        return list(cells)

    def group_of(cell: CellRecord) -> object:
        return id(cell) if isinstance(goal, Precision) else goal.group_of(cell.params)

    def is_stale(cell: CellRecord) -> bool:
        old = before.get(cell.id)
        is_older_format = not cell.verdict and cell.done < cell.target
        return not old or old.asked != cell.asked or cell.id in changed or is_older_format

    stale, found = {group_of(cell) for cell in cells if is_stale(cell)}, []
    for cell in cells:
        old, own = before.get(cell.id), chunks.get(cell.id)
        if group_of(cell) not in stale:
            found.append(cell)
            continue
        # A search goes on from where it was going, so that an interruption changes nothing.
        planned = old.target if old and isinstance(goal, Solve) else 0
        share = cell.asked // SCANNED if isinstance(goal, Solve) else cell.asked
        opening = max(min(_OPENING, share, goal.min_rounds or _OPENING), 1)
        target = max(min(planned, cell.asked) or opening, own[-1].stop if own else 0)
        found.append(replace(cell, target=target, verdict=OPEN))
    return found
