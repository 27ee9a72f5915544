"""`Run.replay`: find the cell and the code, play the round, and tell it as a table."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from rollbook.code import provenance
from rollbook.code.loading import Loaded
from rollbook.db import run_store
from rollbook.db.records import CellRecord
from rollbook.define.experiment import Experiment
from rollbook.errors import InputError, counted
from rollbook.launch import advice
from rollbook.play import narration as replays
from rollbook.query.frames import frame
from rollbook.query.snapshot import Snapshot
from rollbook.reporting import Reporter
from rollbook.text import assignments, shown, spelled

if TYPE_CHECKING:
    import pandas as pd


def replay(
    snapshot: Snapshot,
    loaded: Loaded | None,
    number: int,
    params: Mapping[str, object],
    *,
    pdb: bool,
    progress: bool,
) -> "pd.DataFrame":
    run, database = snapshot.run, snapshot.database
    provenance.check_playable(run, "replayed")
    if number >= run.rounds:
        raise InputError(f"{run.name!r} has rounds 0 to {run.rounds - 1}, and no round {number}.")
    if loaded is None:
        with database.reading() as connection:
            launch = run_store.last_launch(connection, run)
        loaded = provenance.find_code(run, launch, database.path, None, Reporter(enabled=progress))
    experiment = loaded.experiment
    cell = _pick_cell(snapshot, experiment, params)
    stored = next(snapshot.rounds(cell, number, number + 1), None)

    def play() -> replays.Replayed:
        return replays.replay_round(experiment, run, cell, number)

    replayed = play()
    if pdb:
        replays.debug(replayed, play, experiment.function)
    is_fine, verdict = replays.verdict(replayed, run, stored)
    steps = list(replayed.steps)
    if replayed.outcome is not None:
        words = (
            f"{k} = {spelled(v) if isinstance(v, bool) else v}" for k, v in replayed.outcome.items()
        )
        steps.append(("", f"Outcome: {', '.join(words)}"))
    notes = [f"Not listed: {counted(replayed.unlisted, 'later draw')}."] * bool(replayed.unlisted)
    if experiment.batch:
        notes.append(
            f"These are the draws of its whole batch, where it is row {number % experiment.batch}."
        )
    rows = [(step, *told) for step, told in enumerate(steps, start=1)]
    table = frame(rows, ("step", "draws", "what"), [*notes, *[verdict] * is_fine])
    table.attrs |= {"outcome": replayed.outcome, "stored": stored is not None}
    if not is_fine:
        raise replays.ReplayError(verdict, table) from replayed.error
    return table


def _pick_cell(
    snapshot: Snapshot, experiment: Experiment, params: Mapping[str, object]
) -> CellRecord:
    run, cells = snapshot.run, snapshot.cells
    for name, given in params.items():
        parameter = experiment.parameter(name)
        # A stored file goes by its name, and need not exist any more.
        label = Path(str(given)).name if parameter.parsed and parameter.parsed.read else given
        named = [c for c in cells if isinstance(label, str) and shown(c.params.get(name)) == label]
        cells = named or [c for c in cells if c.params.get(name) == parameter.stored(given)]
    if len(cells) == 1:
        return cells[0]
    example = " ".join(advice.cell_words(run, (cells or snapshot.cells)[0]))
    if cells:
        raise InputError(f"{run.name!r} has several cells. Say which, as in: {example}")
    asked = " ".join(f"{name}={value}" for name, value in params.items())
    first = example or " ".join(assignments(snapshot.cells[0].params))
    raise InputError(f"{run.name!r} has no cell with {asked}. Its first is: {first}")
