"""`Lab.merge`: the runs of other files, joined by name in one transaction."""

import contextlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sqlalchemy import Connection

from rollbook.db import run_store
from rollbook.db.bulk import bulk_writing
from rollbook.db.database import Database, NoDatabase
from rollbook.db.records import RunRecord
from rollbook.errors import DamageError, InputError, RollbookError, brief, suggest
from rollbook.launch import advice
from rollbook.launch.run_lock import hold
from rollbook.query.frames import frame
from rollbook.query.shard_notes import shard_notes
from rollbook.query.snapshot import Snapshot
from rollbook.streams.keys import identity
from rollbook.upkeep.merge import plan
from rollbook.upkeep.merge.chunks import ChunkMerger, TargetDamaged
from rollbook.upkeep.merge.plan import Part

if TYPE_CHECKING:
    import pandas as pd

_COLUMNS = ("name", "status", "rounds_added", "rounds_done", "rounds_target", "missing_shards")


def merge(path: Path, files: Sequence[Path], only: str | None, name: str | None) -> "pd.DataFrame":
    notes: list[str] = []
    studies = _chosen(_read_sources(path, files, notes), only, name)
    for title, parts in studies.items():
        plan.joined(title, parts)  # so that a refusal comes before any copying
    with contextlib.ExitStack() as held, bulk_writing(path) as connection:
        runs = {
            title: _describe(connection, path, title, parts, held)
            for title, parts in studies.items()
        }
        added = {
            title: _copy(connection, path, runs[title], parts) for title, parts in studies.items()
        }
    with Database(path) as database:
        rows = [_outcome(database, runs[title], added[title], notes) for title in runs]
    return frame(rows, _COLUMNS, notes, partial=any(row[3] < row[4] for row in rows))


def _read_sources(path: Path, files: Sequence[Path], notes: list[str]) -> dict[str, list[Part]]:
    """By run name. One file is open at a time, as there may be thousands."""
    studies: dict[str, list[Part]] = defaultdict(list)
    for file in files:
        if not file.is_file():
            raise InputError(f"there is no file {file}, so nothing was merged. Check its name.")
        if path.exists() and file.samefile(path):  # as in: merge *.sqlite --db all.sqlite
            continue
        runs = []
        with (
            _blaming(file, path),
            contextlib.suppress(NoDatabase),
            Database(file) as source,
            source.reading() as connection,
        ):
            runs = [run_store.find_run(connection, r.id) for r in run_store.list_runs(connection)]
            for run in runs:
                part, others = plan.read_part(connection, file, run), studies[run.name]
                if others and others[-1].cells == part.cells:  # shards share one copy in memory
                    part = replace(part, cells=others[-1].cells)
                others.append(part)
        if not runs:
            notes.append(f"{file} holds no runs.")
    if not studies:
        raise InputError(
            f"there are no runs to merge. Name files other than {path} that hold some."
        )
    return studies


def _chosen(
    studies: dict[str, list[Part]], only: str | None, name: str | None
) -> dict[str, list[Part]]:
    if only is not None:
        if only not in studies:
            raise InputError(f"no file holds a run {brief(only)}. {suggest(str(only), studies)}")
        studies = {only: studies[only]}
    if name is None:
        return studies
    run_store.check_run_name(name)
    if len(studies) > 1:
        raise InputError(f"--name is for one run, so add --run. {suggest('', studies)}")
    return dict.fromkeys([name], *studies.values())


@contextlib.contextmanager
def _blaming(file: Path, target: Path) -> Iterator[None]:
    try:
        yield
    except TargetDamaged as error:
        raise DamageError(f"nothing was merged: in {target}, {error}") from None
    except RollbookError as error:
        text = str(error).replace("Check --db.", "Leave it out.")
        where = "" if str(file) in text or str(target) in text else f"in {file}, "
        error.args = (f"nothing was merged: {where}{text}",)
        raise


def _describe(
    connection: Connection, path: Path, name: str, parts: list[Part], held: contextlib.ExitStack
) -> RunRecord:
    """Write down the joined run, its cells and its launches. What is the same is not rewritten."""
    found = run_store.run_named(connection, name)
    if found:
        held.enter_context(hold(path, connection, found))
        parts = [plan.read_part(connection, path, found), *parts]
    run, cells = plan.joined(name, parts)
    if found:
        run = replace(run, id=found.id, failure=found.failure)
        if run != found:
            run_store.update_run(connection, run)
    else:
        run = run_store.add_run(connection, replace(run, failure=None))
    for stored in run_store.read_cells(connection, run) if found else ():
        cell = cells.pop(identity(stored.params, run.defaults))
        if (cell := replace(cell, id=stored.id, done=stored.done)) != stored:
            run_store.save_cells(connection, run, [cell])
    run_store.save_cells(connection, run, cells.values())
    before = parts[0].launches if found else []
    if (launches := plan.joined_launches(name, parts, before)) != before:
        run_store.forget_launches(connection, run)
        for launch in launches:
            run_store.add_launch(connection, run, launch)
    return run


def _copy(connection: Connection, path: Path, run: RunRecord, parts: list[Part]) -> int:
    merger = ChunkMerger(connection, run)
    for part in parts:
        with _blaming(part.file, path), Database(part.file) as source:
            merger.take(source, part.run.id)
    merger.finish()
    failures = [run.failure, *sorted(filter(None, (part.run.failure for part in parts)))]
    is_whole = all(cell.done >= cell.target for cell in run_store.read_cells(connection, run))
    if (failure := None if is_whole else next(filter(None, failures), None)) != run.failure:
        run_store.update_run(connection, replace(run, failure=failure))
    return merger.added


def _outcome(database: Database, run: RunRecord, added: int, notes: list[str]) -> tuple[Any, ...]:
    snapshot = Snapshot(database, run.id)
    said, missing = shard_notes(database, snapshot.run, snapshot.cells)
    notes += said
    if snapshot.partial:
        resume = advice.command_for("resume", run, database.path)
        notes.append(f"{run.name!r} is partial. Merge the rest, or play just the rest: {resume}")
    if mixed := _mixed_versions(database, run):
        check = advice.command_for("verify", run, database.path, "--replay", 0.1)
        notes.append(f"{run.name!r} was played with {mixed}. To check that they agree: {check}")
    return run.name, snapshot.status, added, snapshot.done, snapshot.target, missing


def _mixed_versions(database: Database, run: RunRecord) -> str:
    versions: dict[str, set[str]] = defaultdict(set)
    with database.reading() as connection:
        for launch in () if run.settings.recorded else run_store.read_launches(connection, run):
            for library, version in launch.versions.items():
                versions[library].add(version)
    return ", ".join(
        f"{library} {' and '.join(sorted(seen))}"
        for library, seen in versions.items()
        if len(seen) > 1
    )
