"""Starting, resuming and extending a run: claim it, check it, write it down, and play the rest."""

import contextlib
import signal
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rollbook.code import inputs, preparing, provenance
from rollbook.code.loading import Loaded
from rollbook.db.packing import PackedChunk
from rollbook.db.records import CellRecord, LaunchRecord, RunRecord
from rollbook.db.store import NoDatabase, Store, check_run_name
from rollbook.define.calling import METHOD
from rollbook.define.experiment import Experiment
from rollbook.define.goals import goal_of
from rollbook.define.grid import build_grid
from rollbook.define.spec import RunSpec
from rollbook.errors import DiskFull, InputError, Interrupted, RollbookError, RunFailed, counted
from rollbook.launch import advice, aiming, redoing, shards, targets
from rollbook.launch.checks.checking import Checks, Code
from rollbook.launch.coordinator import Coordinator
from rollbook.launch.plan import Plan
from rollbook.launch.playing_again import unkept_rounds
from rollbook.launch.remarks import Remarks
from rollbook.launch.signals import Interruptions, TimeIsUp
from rollbook.launch.stored import Stored
from rollbook.launch.workers import RoundFailed, Workers, open_workers
from rollbook.play.tasks import Failure, PoolLost
from rollbook.pools.dask.client import connected
from rollbook.reporting import Reporter, rate_text

if TYPE_CHECKING:
    from rollbook.launch.steering import Driver

_UNWRITTEN_SECONDS = 0.5  # after which a new run is written down, so that a kill leaves it
_UNWRITTEN_ID = 1 << 40  # and up: for cells that are checked before they have an id

Vet = Callable[[RunRecord, Experiment], None]  # the caller's chance to refuse, before any writing


def launch(path: Path, loaded: Loaded, spec: RunSpec, vet: Vet) -> tuple[RunRecord, Loaded]:
    """Continues the run of that name if there is one. Also gives the code as the run uses it."""
    spec.check()
    if spec.shard and spec.name is None:
        assert spec.seed is not None
        spec = replace(spec, name=shards.default_name(loaded.name, spec.seed))
    found = _stored_under(path, spec.name)
    if found is None and spec.experiment is None:
        raise InputError(f"the run {spec.name!r} has just been deleted.")
    loaded = targets.configured(loaded, spec, found)
    spec, grid = aiming.aimed(spec, loaded.experiment, found), None
    if spec.experiment is not None:
        grid = build_grid(loaded.experiment, spec.params, spec.sweep, spec.cells)
    if found is None:  # bad input is refused before a file is made
        target = targets.new_run(loaded, spec, grid)
        if target.run.columns:
            _driver_for(target, loaded)
        vet(target.run, loaded.experiment)
        code = preparing.prepare(loaded, path, target.cells, compiled=target.run.policy.compiled)
    with contextlib.ExitStack() as held:
        client = None if spec.scheduler is None else held.enter_context(connected(spec.scheduler))
        attempt = _Launch(held.enter_context(Store(path, create=True)), loaded, spec)
        if found is not None:
            target = targets.continued_run(attempt.claim(found), loaded, spec, grid)
            vet(target.run, loaded.experiment)
            code = preparing.prepare(
                loaded, path, target.cells, compiled=target.run.policy.compiled
            )
        return attempt.finish(target, code, client), loaded


def _driver_for(target: targets.Target, loaded: Loaded) -> "Driver | None":
    if not (goal := goal_of(target.run.policy.goal)):
        return None
    from rollbook.launch.steering import driver_for

    return driver_for(goal, target.run, target.cells, loaded.experiment)


def _stored_under(path: Path, name: str | None) -> RunRecord | None:
    if name is None:
        return None
    check_run_name(name)
    try:
        with Store(path) as store, store.reading() as db:
            return db.run_named(name)
    except NoDatabase:
        return None


class _Launch:
    checks: Checks

    def __init__(self, store: Store, loaded: Loaded, spec: RunSpec) -> None:
        self.store, self.loaded, self.spec = store, loaded, spec
        self.reporter = Reporter(enabled=spec.progress)
        self.stored: Stored | None = None
        self.written: RunRecord | None = None
        self.cells: dict[int, CellRecord] = {}  # by id, as they were before they were written
        self._resting: frozenset[int] = frozenset()
        self._driver: Driver | None = None
        self._lock: Any = None
        self._began = time.monotonic()

    def claim(self, run: RunRecord) -> Stored:
        with self.store.writing() as db:
            self._lock = db.hold(run)
            self.stored = Stored.read(db, db.run(run.id))
        return self.stored

    def finish(self, target: targets.Target, code: Code, client: Any) -> RunRecord:
        timeout = self.spec.round_timeout or target.run.policy.standing_timeout
        self.spec = replace(self.spec, round_timeout=timeout)
        for note in target.notes:
            self.reporter.warn(note)
        cells = [c.with_id(c.id or _UNWRITTEN_ID + i) for i, c in enumerate(target.cells)]
        self.cells = {cell.id: cell for cell in cells}
        target, self._resting = replace(target, cells=cells), target.resting
        self.checks = Checks(self.store, self.stored, self.loaded, self.spec, target, code)
        try:
            self._check_and_play(client)
        except RoundFailed as error:
            raise RunFailed(self._fail(error.failure)) from None
        except KeyboardInterrupt as error:
            if self.written is None or (self.spec.redo and not self.checks.have_passed):
                raise  # nothing has changed, so the same command is the way on
            text = f"Interrupted {self._how_far()}. To finish it: {self._resume_command()}"
            raise Interrupted(text, getattr(error, "signal_number", 2)) from None
        except PoolLost as error:
            here = advice.command_for("resume", self._as_stored(), self.store.path)
            raise RollbookError(
                f"{error} The run is interrupted {self._how_far()}. To finish it, here or with a "
                f"--scheduler added: {here}"
            ) from None
        except TimeIsUp:
            if self.spec.redo and not self.checks.have_passed:
                raise RollbookError("time was up before any cell was redone. Allow more.") from None
            resume = self._resume_command()
            self.reporter.note(f"Time is up {self._how_far()}. To finish it: {resume}")
        return self._as_stored()

    def _check_and_play(self, client: Any) -> None:
        spec, checks = self.spec, self.checks
        deadline = spec.max_time and self._began + spec.max_time
        with (
            Interruptions(deadline, self._poll) as watch,
            contextlib.closing(self.reporter),
            contextlib.closing(checks),
            open_workers(checks.package, spec, watch, self.reporter, client) as workers,
        ):
            try:
                checks.make(workers)
                self._driver = _driver_for(checks.passed()[0], self.loaded)
            except (KeyboardInterrupt, TimeIsUp, PoolLost, RoundFailed):
                self._write(*checks.so_far())  # no refusal: `resume` takes it from here
                raise
            except RollbookError:
                if self.written:  # a new run, which slow checks had made us write
                    with self.store.writing() as db:
                        db.delete_run(self.written)
                raise
            run = self._write(*checks.passed())
            try:
                self._play(workers, run)
            except DiskFull as error:
                error.args = (f"{error} To finish it: {self._resume_command()}",)
                raise

    def _poll(self) -> None:
        if self._lock is None and time.monotonic() - self._began > _UNWRITTEN_SECONDS:
            self._write(*self.checks.so_far())
        if self._lock is not None and self._lock.stop_was_asked():
            raise Interrupted("interrupted.", signal.SIGINT)

    def _write(self, target: targets.Target, launch: LaunchRecord | None) -> RunRecord:
        """The run, its cells and its code, in one transaction."""
        run, known = target.run, self.written or (self.stored.run if self.stored else None)
        with self.store.writing() as db:
            if known is None:
                run, stored = db.add_run(run), []
                self._lock = db.hold(run)
            else:
                run, now = replace(run, id=known.id, name=known.name), db.run(known.id)
                db.empty_cells(target.redone)
                if target.kept:
                    staying = self.checks.staying_columns
                    db.widen(now, staying)
                    db.widen(replace(now, columns=staying), run.columns)
                db.update_run(run)
                if self.checks.new_columns and self.checks.have_passed:
                    run = self.checks.new_columns.store(db, run)
                stored = db.cells(now)  # `run` may sweep a new parameter
            pairs = ((c.with_id(old.id), old) for c, old in zip(target.cells, stored, strict=False))
            db.save_cells(run, (cell for cell, old in pairs if cell != old))
            db.save_cells(run, (cell.with_id(0) for cell in target.cells[len(stored) :]))
            if launch and not target.kept:
                db.forget_launches(run)
            if launch:
                db.add_launch(run, launch)
        if self.written is None and (target.growing or self.checks.retried):
            self.reporter.note(advice.opening(run, target.cells, is_new=known is None))
        self.written = run
        provenance.remember_sweep(run, self.spec.sweep or {})
        return run

    def _play(self, workers: Workers, run: RunRecord) -> None:
        checks, began, filled = self.checks, time.monotonic(), 0
        redoing.drop_failed(self.store, run, checks.retried)
        if checks.new_columns:
            rounds = sum(cell.done for cell in checks.new_columns.cells)
            self.reporter.note(f"Filled in {counted(rounds, 'round')}. The old columns all agree.")
        if checks.fills_in:
            filled = self._fill_in(workers, run)
        plan = Plan(run, self.spec.chunk_size)
        if checks.cost:
            plan.observe(0, checks.cost)
        remarks = Remarks(self.loaded.experiment, self.reporter)
        coordinator = Coordinator(
            self.store, run, workers, plan, checks.tried, self._resting, self._driver, remarks.on
        )
        coordinator.play()
        remarks.at_the_end()
        for note in inputs.notes(coordinator.run.evidence.inputs):
            self.reporter.warn(note)
        seconds, jobs = time.monotonic() - began, workers.pool.workers
        if not (rounds := filled + coordinator.committer.rounds):
            self.reporter.note(f"{run.name!r} is already complete.")
            return
        self.reporter.close()
        self.reporter.note(
            f"Stored {'summaries of ' * (run.policy.keep == 'summaries')}"
            f"{counted(rounds, 'round')} in {seconds:.1f} s "
            f"({rate_text(rounds / max(seconds, 1e-6))} on {counted(jobs, 'job')})."
        )

    def _fill_in(self, workers: Workers, run: RunRecord) -> int:
        with self.store.reading() as db:
            jobs = Stored.read(db, run).unkept()
        writer, total = self.store.chunk_writer(run), sum(len(chunk.span) for _, chunk in jobs)
        again, done = unkept_rounds(workers, self.store, run, jobs), 0
        for (cell, _), rounds in zip(jobs, again, strict=True):
            chunk = PackedChunk.kept(rounds, cell, run)
            with self.store.writing() as db:
                writer.fill_in(db, cell, chunk)
            self.reporter.advance(done := done + len(rounds), total)
        return done

    def _fail(self, failure: Failure) -> str:
        experiment = self.loaded.experiment
        with self.store.writing() as db:
            assert self.written
            run = db.run(self.written.id)
            cell = (self.cells | {cell.id: cell for cell in db.cells(run)})[failure.cell_id]
            if not failure.repeats:
                how = f"{advice.round_name(run, cell, failure.round)} {failure.summary}"
                method = str(cell.params[METHOD]) if experiment.methods else ""
                run = run.with_evidence(does_not_repeat=how, caught_in=method)
            pending = self._pending_flags()
            text = advice.failure_text(run, cell, failure, self.store.path, experiment, pending)
            if not failure.repeats or not all(cell.is_finished for cell in db.cells(run)):
                db.update_run(replace(run, failure=text.partition("\n")[0]))
        return text

    def _as_stored(self) -> RunRecord:
        assert self.written
        with self.store.reading() as db:
            return db.run(self.written.id)

    def _resume_command(self) -> str:
        address, words = self.spec.scheduler, self._pending_flags()
        words += ["--scheduler", address] if isinstance(address, str) else []
        return advice.command_for("resume", self._as_stored(), self.store.path, *words)

    def _pending_flags(self) -> list[str]:
        """What was asked for and has not been done, as it waits for the checks."""
        spec, words = self.spec, []
        if self.checks.have_passed:
            return []
        for name, given in (spec.redo or {}).items():
            values = given if isinstance(given, redoing.MANY) else [given]
            text = given if isinstance(given, str) else ",".join(map(str, values))
            words += ["--redo", f"{name}={text}"]
        words += ["--fill-columns"] * bool(spec.fill_columns)
        words += ["--accept-change"] * bool(spec.accept_change)
        return words + ["--retry-failed"] * bool(spec.retry_failed)

    def _how_far(self) -> str:
        with self.store.reading() as db:
            cells = db.cells(self._as_stored())
        done, target = sum(cell.done for cell in cells), sum(cell.target for cell in cells)
        if self._as_stored().policy.goal:
            return f"with {counted(done, 'round')} stored"
        return f"with {done:,} of {target:,} rounds stored"
