"""A database of runs."""

import contextlib
import datetime
import inspect
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from rollbook.api.notices import announce, announced
from rollbook.api.run import Run
from rollbook.code import loading, provenance
from rollbook.code.loading import ExperimentLike, Loaded
from rollbook.db.records import RunRecord
from rollbook.db.store import Store, default_path
from rollbook.define.experiment import Experiment
from rollbook.define.spec import RunSpec, options_of
from rollbook.define.study import read_study, with_files_in
from rollbook.errors import InputError, RollbookError
from rollbook.query.rows.snapshot import Snapshot
from rollbook.query.tables import overview, run_list
from rollbook.reporting import Reporter
from rollbook.upkeep import labels

if TYPE_CHECKING:
    import pandas as pd

Method = TypeVar("Method", bound=Callable[..., Run])


def _with_options(command: str) -> Callable[[Method], Method]:
    """Shows `RunSpec`'s options in a method's signature, for `help` and for notebooks."""

    def describe(method: Method) -> Method:
        signature = inspect.signature(method)
        *own, rest = signature.parameters.values()
        options = [
            inspect.Parameter(name, rest.KEYWORD_ONLY, default=None)
            for name in options_of(command)
            if name not in signature.parameters
        ]
        vars(method)["__signature__"] = signature.replace(parameters=[*own, *options, rest])
        return method

    return describe


class Lab:
    """The runs in one SQLite file, which the first run creates. It holds nothing open."""

    def __init__(self, path: str | os.PathLike[str] | None = None) -> None:
        """The default is `$ROLLBOOK_DB`, then `rollbook.sqlite`."""
        self.path = (default_path() if path is None else Path(path).expanduser()).absolute()

    def __repr__(self) -> str:
        return f"Lab({str(self.path)!r})"

    def __getitem__(self, run: str | int) -> Run:
        return self.open(run)

    def __contains__(self, name: str) -> bool:
        return any(row[0] == name for row in self._run_rows())

    def open(self, run: str | int | None = None, *, code: ExperimentLike | None = None) -> Run:
        """A run by name or id; by default the latest. `code` gives it your own tables and plots."""
        with Store(self.path) as store, store.reading() as db:
            record = db.run(run)
        return Run(self.path, record, None if code is None else loading.load(code))

    @_with_options("run")
    def run(self, experiment: ExperimentLike | os.PathLike[str], **options: Any) -> Run:
        """Play an experiment, or continue the run of this name.

        `experiment` is a function, an installed name, `file.py:function`, `module:function` or a
        study file, whose settings the options override.
        """
        return self._start("run", experiment, options)

    @_with_options("solve")
    def solve(self, experiment: ExperimentLike | os.PathLike[str], **options: Any) -> Run:
        """Find where a mean crosses a target: `for_={"n": (10, 500)}, target={"reject": 0.8}`.

        The run's `table()` has the answer for each combination of the other sweeps.
        """
        return self._start("solve", experiment, options)

    @_with_options("best")
    def best(self, experiment: ExperimentLike | os.PathLike[str], **options: Any) -> Run:
        """Pick the best cell: `max="profit", within=0.5`. The run's `table()` ranks them."""
        return self._start("best", experiment, options)

    @_with_options("resume")
    def resume(
        self, run: str | int | None = None, *, code: ExperimentLike | None = None, **options: Any
    ) -> Run:
        """Finish a run, or extend it to a new total. By default, the latest unfinished one."""
        loading.stop_if_loading()
        spec = RunSpec.of(options, "resume")
        revisits = spec.redo or spec.retry_failed or spec.fill_columns or spec.only or spec.goal
        if run is None and not revisits:
            unfinished = [row for row in self._run_rows() if row[2] != "complete"]
            stopped = [row for row in unfinished if row[2] != "running"]
            run = next((row[0] for row in reversed(stopped or unfinished)), None)
        with Store(self.path) as store:
            with store.reading() as db:
                record = db.run(run)
                provenance.check_playable(record, "resumed")
                launch, cells = db.last_launch(record), db.cells(record)
                is_to_fill = record.policy.keep == "rounds" and not all(
                    chunk.has_rounds for own in db.chunks(record).values() for chunk in own
                )
            status = Snapshot(store, record.id).status
        reporter = Reporter(enabled=bool(spec.progress))
        asks_more = revisits or spec.accept_change or spec.keep or is_to_fill
        is_reached = all((spec.rounds or 0) <= cell.asked for cell in cells)
        if status == "complete" and is_reached and not asks_more:
            from rollbook.launch.extending import fewer_note

            found, policy = None, record.policy
            if policy.analysis or code:
                with contextlib.suppress(RollbookError):  # a complete run can do without its code
                    found = provenance.find_code(record, launch, self.path, code, reporter)
            if found and policy.analysis_with(found.experiment.analysis) != policy.analysis:
                return self._launch(found, replace(spec, name=record.name))
            for note in fewer_note(record, cells, {c.id: spec.rounds or c.asked for c in cells}):
                reporter.warn(note)
            reporter.note(f"{record.name!r} is already complete. To extend it, add --rounds.")
            return self.open(record.name, code=code)
        loaded = provenance.find_code(record, launch, self.path, code, reporter)
        return self._launch(loaded, replace(spec, name=record.name))

    def import_rounds(
        self,
        source: "str | os.PathLike[str] | pd.DataFrame",
        *,
        name: str | None = None,
        experiment: ExperimentLike | None = None,
        seed: int | None = None,
        round: str | None = None,
        by: str | Sequence[str] | None = None,
        method: str | None = None,
        sep: str | None = None,
        decimal: str | None = None,
        header_line: int | None = None,
        sheet: str | None = None,
        encoding: str | None = None,
        names: str | Sequence[str] | None = None,
        columns: str | Sequence[str] | None = None,
    ) -> Run:
        """Store rounds that were played elsewhere, as a recorded run. `seed` is only a note.

        `round`, `by` and `method` name the columns of data sets, of parameters and of methods.
        `columns` picks some. The rest say how a file is laid out.
        """
        from rollbook.files.importing import import_rounds
        from rollbook.files.options import ImportOptions

        options = ImportOptions(
            round, by, method, sep, decimal, header_line, sheet, encoding, names, columns
        )
        loaded = None if experiment is None else loading.load(experiment)
        record, notes = import_rounds(self.path, source, name, loaded, seed, options, self._vet)
        announce(notes)
        return Run(self.path, record, loaded)

    def merge(
        self,
        files: str | os.PathLike[str] | Iterable[str | os.PathLike[str]],
        *,
        run: str | None = None,
        name: str | None = None,
    ) -> "pd.DataFrame":
        """Add the runs in these files, joining those of one name. A row for each run.

        `run` takes only the run of that name, and `name` stores it under another.
        """
        from rollbook.upkeep.merge.merging import merge

        given = [files] if isinstance(files, str | os.PathLike) else files
        return announced(merge(self.path, [Path(file).expanduser() for file in given], run, name))

    def runs(
        self,
        *,
        experiment: str | None = None,
        status: str | None = None,
        tag: str | Iterable[str] | None = None,
        since: str | datetime.date | None = None,
        search: str | None = None,
        sort: str | None = None,
        limit: int | None = None,
        offset: int = 0,
    ) -> "pd.DataFrame":
        """A row for each run that meets every filter, oldest first. `sort="-size"` descends."""
        wanted = run_list.checked_filter(experiment, status, tag, since, sort)
        return run_list.runs_table(self.path, wanted, limit, offset, search)

    def experiments(self, experiment: ExperimentLike | None = None) -> "pd.DataFrame":
        """The installed experiments, or just this one, with parameters, columns and tables."""
        if experiment is not None:
            found = loading.load(experiment)
            return overview.experiments_table([(found.name, found.experiment)])
        working, faults = loading.installed_experiments()
        table = overview.experiments_table([*working.items()])
        table.attrs["notes"] = faults
        return table

    def verify(
        self,
        run: str | int | None = None,
        *,
        replay: float | str | None = None,
        repair: bool = False,
        code: ExperimentLike | None = None,
        progress: bool = False,
    ) -> "pd.DataFrame":
        """Check one run, or all. `replay` loads the code, and plays that share of chunks again."""
        from rollbook.upkeep.verify.verifying import VerifyOptions, verify

        checks = VerifyOptions(replay, repair, code, Reporter(enabled=progress))
        return announced(verify(self.path, run, checks))

    def backup(self, out: str | os.PathLike[str], *, force: bool = False) -> None:
        """Write one whole copy of the database, even during a run."""
        with Store(self.path) as store:
            store.backup(Path(out).expanduser(), force=force)

    def delete(
        self, run: str | int | Iterable[str | int], params: Mapping[str, object] | None = None
    ) -> None:
        """Remove runs that are not live, or with `params` just those cells of one."""
        from rollbook.upkeep.deleting import delete

        is_many = isinstance(run, Iterable) and not isinstance(run, str)
        delete(self.path, list(run) if is_many else [run], params or {})  # type: ignore[arg-type, list-item]

    def rename(self, run: str | int, name: str) -> None:
        labels.rename(self.path, run, name)

    def tag(self, run: str | int, *tags: str, remove: bool = False) -> None:
        labels.tag(self.path, run, tags, remove=remove)

    def note(self, run: str | int, text: str) -> None:
        """Replaces the run's note. An empty text removes it."""
        labels.note(self.path, run, text)

    def stop(self, run: str | int) -> bool:
        """End a live run cleanly, and wait until it has. False if it was not running."""
        with Store(self.path) as store:
            with store.reading() as db:
                record = db.run(run)
            if is_live := store.is_held(record.id):
                store.stop(record)
        return is_live

    def _start(self, command: str, experiment: Any, options: dict[str, Any]) -> Run:
        loading.stop_if_loading(options.get("sweep"))
        if isinstance(experiment, os.PathLike):
            experiment = os.fspath(experiment)
        spec = RunSpec.of({"experiment": experiment} | options, command)
        if isinstance(experiment, str) and experiment.lower().endswith(".toml"):
            file = Path(experiment).expanduser().absolute()
            study = read_study(file)
            loaded = loading.load(study.experiment, file.parent)
            spec = spec.over(with_files_in(file.parent, study, loaded.experiment))
        else:
            loaded = loading.load(experiment)
        if command == "solve" and not spec.for_:
            raise InputError("solve needs the unknown and its range, as in: --for n=10..500")
        if command == "best" and not (spec.max or spec.min):
            raise InputError("best needs a mean to go by, as in: --max profit")
        return self._launch(loaded, spec)

    def _launch(self, loaded: Loaded, spec: RunSpec) -> Run:
        from rollbook.launch.launching import launch

        return Run(self.path, *launch(self.path, loaded, spec, self._vet))

    def _vet(self, run: RunRecord, experiment: Experiment | None) -> None:
        """Called before a run is played or imported. The command line's Lab may refuse it here."""

    def _run_rows(self) -> list[tuple[Any, ...]]:
        return run_list.run_rows(self.path, run_list.checked_filter())[0]
