"""`Lab.verify` and `Lab.delete`."""

import contextlib
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rollbook.code import provenance
from rollbook.code.loading import ExperimentLike
from rollbook.db import chunk_store, run_store, tally_store
from rollbook.db.database import Database
from rollbook.define.quantities import read_decimal
from rollbook.errors import DamageError, InputError, brief
from rollbook.launch import advice
from rollbook.launch.run_lock import hold
from rollbook.query.frames import frame
from rollbook.reporting import Reporter
from rollbook.upkeep.audit import Audit, audit_run, file_problems

if TYPE_CHECKING:
    import pandas as pd

_MOST_PROBLEMS = 5


@dataclass(frozen=True)
class Checks:
    replay: float | str | None
    repair: bool
    code: ExperimentLike | None
    reporter: Reporter

    @property
    def fraction(self) -> float:
        share = read_decimal(str(self.replay or 0))
        if share is None or not 0 <= share <= 1:
            raise InputError(f"--replay takes a fraction from 0 to 1, not {brief(self.replay)}.")
        return float(share)


def verify(path: Path, run: str | int | None, checks: Checks) -> "pd.DataFrame":
    fraction = checks.fraction
    if checks.code is not None and not (fraction and run is not None):
        raise InputError("--code goes with --replay and the name of one run.")
    rows: list[tuple[Any, ...]] = []
    notes: list[str] = []
    with Database(path) as database:
        with database.reading() as connection:
            named = None if run is None else run_store.find_run(connection, run)
            runs = [named] if named else run_store.list_runs(connection)
        broken = file_problems(database)
        for listed in runs:
            try:
                audit = audit_run(database, listed.id)
            except DamageError as error:
                rows.append((listed.name, False, 0, None, _summary([*broken, str(error)])))
                continue
            mended = []
            # Writing to a file whose own structure is damaged could lose more.
            if checks.repair and audit.repairable and not broken:
                audit = _repair(path, listed.id)
                mended, audit.repairable = [f"repaired: {p}" for p in audit.repairable], []
            problems = [*broken, *audit.lasting, *audit.repairable]
            if fraction:
                problems += _replay(database, audit, checks, notes)
            notes += _next_steps(path, audit, is_broken=bool(broken))
            digest = None if problems else audit.digest
            rows.append(
                (listed.name, not problems, audit.rounds, digest, _summary(problems + mended))
            )
    if broken and not rows:
        raise DamageError(f"{path} is damaged: {_summary(broken)}")
    return frame(rows, ("name", "ok", "rounds", "digest", "problems"), notes)


def _summary(problems: list[str]) -> str:
    more = len(problems) - _MOST_PROBLEMS
    return "; ".join(problems[:_MOST_PROBLEMS] + [f"and {more:,} more"] * (more > 0))


def _next_steps(path: Path, audit: Audit, *, is_broken: bool) -> list[str]:
    run = audit.run
    if is_broken or audit.lasting:
        return [f"The damage to {run.name!r} cannot be repaired. Restore the file from a backup."]
    if audit.repairable:
        return [f"To repair it: {advice.command_for('verify', run, path, '--repair')}"]
    if audit.rounds < audit.target:
        return [
            f"{run.name!r} is partial, so its digest covers {audit.rounds:,} of {audit.target:,} "
            f"rounds. To finish it: {advice.command_for('resume', run, path)}"
        ]
    return []


def _repair(path: Path, run_id: int) -> Audit:
    with Database(path, write=True) as database, contextlib.ExitStack() as held:
        with database.writing() as connection:
            held.enter_context(hold(path, connection, run_store.find_run(connection, run_id)))
        audit = audit_run(database, run_id)  # again, now that nothing else can change it
        with database.writing() as connection:
            if not audit.run.settings.recorded:
                chunk_store.drop_chunks(connection, audit.bad)
            for cell_id, (rounds, tallies) in audit.stale.items():
                tally_store.replace_tallies(connection, cell_id, rounds, tallies)
    return audit


def _replay(database: Database, audit: Audit, checks: Checks, notes: list[str]) -> list[str]:
    from rollbook.upkeep.recheck import replay_share

    run = audit.run
    if run.settings.recorded or run.settings.unrepeatable:
        kind = "recorded" if run.settings.recorded else "marked unrepeatable"
        notes.append(f"{run.name!r} is {kind}, so it was not played again.")
        return []
    with database.reading() as connection:
        launch = run_store.last_launch(connection, run)
    loaded = provenance.find_code(run, launch, database.path, checks.code, checks.reporter)
    return replay_share(database, run, loaded, audit.sound, checks.fraction)


def delete(path: Path, run_id: int) -> None:
    with Database(path, write=True) as database:
        with contextlib.ExitStack() as held, database.writing() as connection:
            run = run_store.find_run(connection, run_id)
            held.enter_context(hold(path, connection, run))
            run_store.delete_run(connection, run)
        database.shrink()
