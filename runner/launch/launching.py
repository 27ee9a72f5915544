"""Starting, resuming and extending a run: claim it, check it, and play what is missing."""

import contextlib
import time
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from sqlalchemy import Connection

from rollbook.code import provenance, shipping
from rollbook.code.fingerprint import fingerprint
from rollbook.code.loading import Loaded
from rollbook.db import chunk_store, run_store
from rollbook.db.chunk_store import ChunkWriter
from rollbook.db.database import Database
from rollbook.db.records import CellRecord, ChunkRef, LaunchRecord, RunRecord
from rollbook.define.spec import RunSpec
from rollbook.errors import InputError, Interrupted, RollbookError, RunFailed, counted
from rollbook.launch import advice, checks, sharding, targets
from rollbook.launch.coordinator import Coordinator
from rollbook.launch.dispatcher import Dispatcher, RoundFailed
from rollbook.launch.plan import Plan
from rollbook.launch.run_lock import hold
from rollbook.launch.signals import StopWatch, TimeIsUp
from rollbook.play.tasks import Pool, PoolLost
from rollbook.pools.dask.client import connected
from rollbook.pools.local import LocalPool
from rollbook.reporting import Reporter, rate_text


@dataclass(frozen=True)
class _Stored:
    """A run as it was found."""

    run: RunRecord
    cells: list[CellRecord]
    chunks: list[tuple[CellRecord, ChunkRef]]
    launch: LaunchRecord


def launch(path: Path, loaded: Loaded, request: RunSpec) -> tuple[RunRecord, Loaded]:
    """Continues the run of that name if there is one."""
    request.check()
    reporter = Reporter(enabled=bool(request.progress))
    if request.shard and request.name is None:
        assert request.seed is not None
        name = sharding.default_name(targets.experiment_name(loaded), request.seed)
        request = replace(request, name=name)
    if request.name is not None:
        run_store.check_run_name(request.name)
    attempt = _Launch(path, loaded, request, reporter)
    with contextlib.ExitStack() as held:
        if request.scheduler is not None:
            attempt.client = held.enter_context(connected(request.scheduler))
        database = held.enter_context(Database(path, create=True))
        with database.writing() as connection:
            attempt.claim(connection, held)
        attempt.finish(database)
    return attempt.run, loaded


class _Launch:
    run: RunRecord
    cells: list[CellRecord]

    def __init__(self, path: Path, loaded: Loaded, request: RunSpec, reporter: Reporter) -> None:
        self.path, self.loaded, self.request, self.reporter = path, loaded, request, reporter
        self.stored: _Stored | None = None
        self.changed = False
        self.client: Any = None
        self.deadline = request.max_time and time.monotonic() + request.max_time
        if request.experiment:  # so that bad input is refused before a file is made
            self.run, self.cells = targets.new_run(loaded, request)
            if self.run.columns:
                checks.check_columns(self.run)
        self._pack(compiled=loaded.experiment.compile and request.compile is not False)

    def _pack(self, *, compiled: bool) -> None:
        loaded = self.loaded
        code = None if loaded.versioned else fingerprint(loaded.experiment, compiled=compiled)
        self.package = shipping.pack(loaded, code, compiled=compiled)
        self.record = provenance.launch_record(loaded, code, self.path)

    def claim(self, connection: Connection, held: contextlib.ExitStack) -> None:
        """Lock the run and write down its target, in one transaction."""
        found = run_store.run_named(connection, self.request.name) if self.request.name else None
        if found:
            provenance.check_playable(found, "resumed")
            targets.check_same_experiment(found, self.loaded)
            held.enter_context(hold(self.path, connection, found))
            stored = self.stored = _read_stored(connection, found)
            chunks = [chunk for _, chunk in stored.chunks]
            self.run, self.cells = targets.continued_run(
                found, stored.cells, chunks, self.loaded, self.request
            )
            if self.run.columns:
                checks.check_columns(self.run)
            run_store.update_run(connection, self.run)
        elif self.request.experiment:
            self.run = run_store.add_run(connection, self.run)
            held.enter_context(hold(self.path, connection, self.run))
        else:
            raise InputError(f"the run {self.request.name!r} has just been deleted.")
        run_store.save_cells(connection, self.run, self.cells)
        self.cells = run_store.read_cells(connection, self.run)
        self._describe_code(connection)

    def _describe_code(self, connection: Connection) -> None:
        compiled, stored = self.run.settings.compiled, self.stored
        if compiled != self.package.compiled:  # the run was started with --no-compile
            self._pack(compiled=compiled)
        if not (stored and stored.chunks):
            run_store.forget_launches(connection, self.run)
            run_store.add_launch(connection, self.run, self.record)
            return
        changes = provenance.changes(stored.launch, self.record)
        if changes and not self.request.accept_change:
            raise InputError(
                f"the code of {self.run.name!r} has changed since its rounds were played:\n"
                f"{changes}\n"
                "Undo that, or start a run with another --name. If the change leaves every round "
                "as it was, add --accept-change."
                + (provenance.script_advice(stored.launch) if not self.loaded.is_script else "")
            )
        self.changed = bool(changes)
        if self._missing() or self.changed:
            # New code is put on record only once it has played stored rounds right.
            holder = replace(self.record, fingerprint=stored.launch.fingerprint, sources={})
            run_store.add_launch(connection, self.run, replace(holder, code=stored.launch.code))

    def _missing(self) -> int:
        return sum(max(cell.target - cell.done, 0) for cell in self.cells)

    def finish(self, database: Database) -> None:
        run, resume = self.run, self._resume_command()
        if not (self._missing() or self.changed):
            self.reporter.note(f"{run.name!r} is already complete.")
            return
        cells = f" in each of {len(self.cells):,} cells" if len(self.cells) > 1 else ""
        if shard := run.settings.shard:
            cells += (
                f", of which shard {shard}/{run.settings.shards} plays {self.cells[0].target:,}"
            )
        self.reporter.note(
            f"{'Continuing' if self.stored else 'Starting'} {run.name!r}: {run.experiment}, "
            f"seed {run.seed}, {'up to ' * bool(run.settings.until_se)}"
            f"{counted(run.rounds, 'round')}{cells}."
        )
        try:
            self._play(database)
        except RoundFailed as error:
            cell = next(cell for cell in self.cells if cell.id == error.failure.cell_id)
            text = advice.failure_text(self.run, cell, error.failure, self.path)
            with database.writing() as connection:
                run_store.update_run(connection, replace(self.run, failure=text.partition("\n")[0]))
            raise RunFailed(text) from None
        except KeyboardInterrupt as error:
            text = f"Interrupted {self._how_far(database)}. To finish it: {resume}"
            raise Interrupted(text, getattr(error, "signal_number", 2)) from None
        except PoolLost as error:
            here = advice.command_for("resume", run, self.path)
            raise RollbookError(
                f"{error} The run is interrupted {self._how_far(database)}. To finish it, here or "
                f"with a --scheduler added: {here}"
            ) from None
        except TimeIsUp:
            self.reporter.note(f"Time is up {self._how_far(database)}. To finish it: {resume}")

    def _resume_command(self) -> str:
        address = self.request.scheduler
        words = ["--scheduler", address] if isinstance(address, str) else []
        return advice.command_for("resume", self.run, self.path, *words)

    def _play(self, database: Database) -> None:
        request, unit = self.request, self.loaded.experiment.batch or 1
        writer = ChunkWriter.continuing(database, self.run)
        plan = Plan(unit, request.chunk_size)
        with (
            StopWatch(self.deadline) as watch,
            contextlib.closing(self.reporter),
            contextlib.closing(self._open_pool()) as pool,
        ):
            dispatcher = Dispatcher(pool, watch, self.reporter)
            try:
                dispatcher.wait_for_a_worker()
                self._check(database, dispatcher, plan)
            except RollbookError as error:
                if not isinstance(error, PoolLost):
                    self._withdraw(database)
                raise
            began = time.monotonic()
            coordinator = Coordinator(database, self.run, writer, dispatcher, plan)
            try:
                coordinator.play(whole_pieces=request.chunk_size is not None)
            except RollbookError as error:  # such as a full disk
                if type(error) is RollbookError:
                    error.args = (f"{error} To finish it: {self._resume_command()}",)
                raise
            seconds, workers = time.monotonic() - began, pool.workers
        self.reporter.note(
            f"Stored {counted(coordinator.played, 'round')} in {seconds:.1f} s "
            f"({rate_text(coordinator.played / max(seconds, 1e-6))} on {counted(workers, 'job')})."
        )

    def _open_pool(self) -> Pool:
        jobs, round_timeout = self.request.jobs, self.request.round_timeout
        if self.client is None:
            return LocalPool(self.package, jobs, round_timeout)
        from rollbook.pools.dask.pool import DaskPool

        return DaskPool(self.client, self.package, jobs, round_timeout, self.reporter)

    def _check(self, database: Database, dispatcher: Dispatcher, plan: Plan) -> None:
        stored, unit = self.stored, self.loaded.experiment.batch or 1
        is_known = self.loaded.versioned and self.run.settings.compiled
        is_new = (
            not (stored and stored.chunks) or self.changed or len(self.cells) > len(stored.cells)
        )
        if not is_known:
            dispatcher.pool.grow(2)
        self.run = checks.prepare(dispatcher, self.run, self.cells)
        if is_new and not is_known:
            self.run, cost = checks.try_out(dispatcher, self.run, self.cells, unit)
            if not self.run.settings.compiled:  # there, one round at a time is all overhead
                plan.observe(self.cells[0].id, cost)
        if stored and stored.chunks and not self.run.settings.unrepeatable:
            self._replay(database, dispatcher, stored)
        with database.writing() as connection:
            run_store.update_run(connection, self.run)
            if self.changed:
                run_store.add_launch(connection, self.run, self.record)

    def _replay(self, database: Database, dispatcher: Dispatcher, stored: _Stored) -> None:
        with database.reading() as connection:
            launches = run_store.read_launches(connection, self.run)
        upgrades = provenance.version_changes(launches, self.record)
        thorough = self.changed or bool(upgrades)
        found = checks.replay_stored(
            dispatcher, database, self.run, stored.chunks, thorough=thorough
        )
        if found:
            cause = (
                "The change in its code alters the rounds"
                if self.changed
                else f"Since then, {upgrades}"
                if upgrades
                else "Something that it reads, such as a data file, has changed"
            )
            raise RollbookError(
                f"{advice.round_name(self.run, *found)} of {self.run.name!r} now differs from the "
                f"stored one, so nothing was added. {cause}. Undo that, or start a new run."
            )

    def _withdraw(self, database: Database) -> None:
        """A refused request leaves things as they were."""
        with database.writing() as connection:
            if self.stored is None:
                run_store.delete_run(connection, self.run)
                return
            run_store.update_run(connection, self.stored.run)
            run_store.save_cells(connection, self.run, self.stored.cells)
            run_store.delete_cells_after(connection, self.run, self.stored.cells[-1].id)

    def _how_far(self, database: Database) -> str:
        with database.reading() as connection:
            cells = run_store.read_cells(connection, self.run)
        done, target = sum(cell.done for cell in cells), sum(cell.target for cell in cells)
        return f"with {done:,} of {target:,} rounds stored"


def _read_stored(connection: Connection, run: RunRecord) -> _Stored:
    cells = run_store.read_cells(connection, run)
    chunks = chunk_store.list_chunks(connection, run)
    pairs = [(cell, chunk) for cell in cells for chunk in chunks.get(cell.id, ())]
    return _Stored(run, cells, pairs, run_store.last_launch(connection, run))
