"""How a run's start and end are told, with the commands that come next."""

import shlex
from collections.abc import Collection, Sequence
from pathlib import Path

from rollbook.db.records import CellRecord, RunRecord
from rollbook.db.store import default_path
from rollbook.define.annotations import slots_of
from rollbook.define.calling import METHOD, SEED_NAMES, seed_name
from rollbook.define.experiment import Experiment
from rollbook.define.goals import Solve, goal_of
from rollbook.define.parameters import spells_a_value
from rollbook.errors import InputError, counted
from rollbook.play.tasks import Failure
from rollbook.text import assignments, command_line


def command_for(verb: str, run: RunRecord, path: Path, *words: object) -> str:
    elsewhere = [] if path.resolve() == default_path().resolve() else ["--db", path]
    name = run.id if run.name.startswith("-") or not run.name.isprintable() else run.name
    return command_line(verb, name, *words, *elsewhere)


def not_continued(run: RunRecord, was: str, fix: str = "Keep to that") -> InputError:
    return InputError(
        f"{run.name!r} was started {was}. {fix} to continue it, or pick another --name."
    )


def cell_words(run: RunRecord, cell: CellRecord) -> list[str]:
    values = {name: cell.params[name] for name in run.swept}
    texts = {name: value for name, value in values.items() if isinstance(value, str)}
    return assignments(values | {n: f'"{v}"' for n, v in texts.items() if spells_a_value(v)})


def cell_name(run: RunRecord, cell: CellRecord) -> str:
    """Empty in a run that sweeps nothing."""
    return " ".join(cell_words(run, cell))


def round_name(run: RunRecord, cell: CellRecord, number: int) -> str:
    words = cell_name(run, cell)
    return f"round {number} of the cell {words}" if words else f"round {number}"


def opening(run: RunRecord, cells: Sequence[CellRecord], *, is_new: bool) -> str:
    where = f" in each of {len(cells):,} cells" if len(cells) > 1 else ""
    if isinstance(goal := goal_of(run.policy.goal), Solve):
        where = f" in each search for {goal.unknown}"
    least = min(cell.asked for cell in cells)
    span = f"{least:,} to " * (least < run.rounds)
    if shard := run.identity.shard:
        share = "its share" if span else f"{cells[0].target:,}"
        where += f", of which shard {shard}/{run.identity.shards} plays {share}"
    return (
        f"{'Starting' if is_new else 'Continuing'} {run.name!r}: {run.experiment}, "
        f"seed {run.seed}, {'up to ' * bool(run.policy.goal)}"
        f"{span}{counted(run.rounds, 'round')}{where}."
    )


def redo_advice(scopes: Collection[str]) -> str:
    """For edited methods or named values. The scope "" is code that all cells share."""
    if "" in scopes:
        return ""
    names, _, values = zip(*(scope.partition("=") for scope in scopes), strict=True)
    if len(set(names)) > 1:  # --redo picks only the cells that match all that it is given
        return "To play those cells again, drop them with 'rollbook delete RUN NAME=VALUE' first. "
    listed = ",".join(value.replace(",", "\\,") for value in values)
    return f"To play those cells again, add --redo {shlex.quote(f'{names[0]}={listed}')}. "


def not_repeating(run: RunRecord) -> str:
    return (
        f"{run.name!r} does not repeat, so its rounds cannot be trusted: "
        f"{run.evidence.does_not_repeat.rstrip('.')}. {_mending_advice(run)}"
        f"{'Otherwise fix it' if run.evidence.caught_in else 'Fix that'}, and start a run with "
        "another --name. To go on as it is, run it again with --unrepeatable."
    )


def _mending_advice(run: RunRecord) -> str:
    method = run.evidence.caught_in
    text = f"If only that method is at fault, fix it, and resume with --redo {METHOD}={method}. "
    return text * bool(method)


def failure_text(
    run: RunRecord,
    cell: CellRecord,
    failure: Failure,
    path: Path,
    experiment: Experiment,
    pending: Sequence[str],
) -> str:
    """`pending` are the flags that this launch failed too early to act on."""
    replay = command_for("replay", run, path, failure.round, *cell_words(run, cell))
    again = f"Nothing stored was changed, so give {shlex.join(pending)} again too."
    lines = [
        f"{run.name!r} failed: {round_name(run, cell, failure.round)} {failure.summary}",
        failure.frames,
        f"Finished rounds are kept. To play that round again (--pdb debugs it): {replay}"
        if failure.repeats
        else "Its tables will say that it does not repeat.",
        _seeding_advice(experiment, failure) or failure.advice,
        again if pending else "" if failure.repeats else _mending_advice(run).strip(),
    ]
    return "\n".join(filter(None, lines))


def _seeding_advice(experiment: Experiment, failure: Failure) -> str:
    """For a function that was not written to take a Generator first."""
    if experiment.seeding != "generator" or experiment.compile or not failure.frames:
        return ""
    first = slots_of(experiment.function)[0]
    is_meant = first.name.lower() in ("rng", "gen", "generator")
    is_unmeant = first.default is not first.empty or first.name in SEED_NAMES
    if is_meant or not (is_unmeant or failure.error == TypeError.__name__):
        return ""
    flags = (
        f"--seeding argument, which passes a whole number as {name}"
        if (name := seed_name(experiment.function))
        else "--seeding global, which seeds random and np.random for each round"
    )
    return (
        f"Its first parameter, {first.name}, was given a NumPy Generator. If it takes none, run "
        f"it with {flags}."
    )
