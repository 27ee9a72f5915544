"""A database of runs."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

from rollbook.api.notices import announce, announced
from rollbook.api.run import Run
from rollbook.code import loading, provenance
from rollbook.code.loading import ExperimentLike, Loaded
from rollbook.db import run_store
from rollbook.db.backup import write_backup
from rollbook.db.connections import default_path
from rollbook.db.database import Database, NoDatabase
from rollbook.define.grid import build_grid
from rollbook.define.spec import Options, Request
from rollbook.define.study import read_study, with_files_in
from rollbook.errors import InputError
from rollbook.query import overview
from rollbook.query.frames import frame
from rollbook.query.snapshot import Snapshot
from rollbook.reporting import Reporter

if TYPE_CHECKING:
    import pandas as pd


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
        with Database(self.path) as database, database.reading() as connection:
            record = run_store.find_run(connection, run)
        return Run(self.path, record, None if code is None else loading.load(code))

    def run(
        self,
        experiment: ExperimentLike | os.PathLike[str],
        *,
        params: Mapping[str, object] | None = None,
        sweep: Mapping[str, object] | None = None,
        cells: Iterable[Mapping[str, object]] | None = None,
        rounds: int | float | str | None = None,
        seed: int | str | None = None,
        name: str | None = None,
        paired: bool | None = None,
        until_se: Mapping[str, float | str] | None = None,
        unrepeatable: bool | None = None,
        shard: str | tuple[int, int] | None = None,
        **options: Unpack[Options],
    ) -> Run:
        """Play an experiment, or continue the run of this name.

        `experiment` is a function, an installed name, `file.py:function`, `module:function` or a
        study file, whose settings the arguments override.
        """
        loading.stop_if_loading()
        if isinstance(experiment, os.PathLike):
            experiment = os.fspath(experiment)
        study: dict[str, Any] = {}
        folder = None
        if isinstance(experiment, str) and experiment.lower().endswith(".toml"):
            file = Path(experiment).expanduser().absolute()
            study, folder = {"name": file.stem} | read_study(file), file.parent
            experiment = study.pop("experiment")
        loaded = loading.load(experiment, folder)
        if folder:
            study = with_files_in(folder, study, loaded.experiment)
        given = {**(params or {}), **(sweep or {})}
        grid = build_grid(
            loaded.experiment,
            _without(study.pop("params", {}), given) | dict(params or {}),
            _without(study.pop("sweep", {}), given) | dict(sweep or {}),
            study.pop("cells", None) if cells is None else cells,
        )
        study.pop("cells", None)
        options = {"on_error": study.pop("on_error", None), **_given(options)}  # type: ignore[typeddict-item]
        shaping = {"rounds": rounds, "seed": seed, "name": name, "paired": paired}
        shaping |= {"until_se": until_se, "unrepeatable": unrepeatable, "shard": shard}  # type: ignore[dict-item]
        request = Request.checked(options, grid=grid, **shaping | study | _given(shaping))
        return self._launch(loaded, request)

    def resume(
        self,
        run: str | int | None = None,
        *,
        rounds: int | float | str | None = None,
        code: ExperimentLike | None = None,
        **options: Unpack[Options],
    ) -> Run:
        """Finish a run, or extend it to a new total. By default, the latest unfinished one."""
        loading.stop_if_loading()
        if run is None:
            unfinished = [row for row in self._run_rows() if row[2] != "complete"]
            stopped = [row for row in unfinished if row[2] != "running"]
            run = next((row[0] for row in reversed(stopped or unfinished)), None)
        with Database(self.path) as database:
            with database.reading() as connection:
                record = run_store.find_run(connection, run)
                provenance.check_playable(record, "resumed")
                launch = run_store.last_launch(connection, record)
            status = Snapshot(database, record.id).status
        request = Request.checked(options, rounds=rounds, name=record.name)
        reporter = Reporter(enabled=request.progress)
        is_done = status == "complete" and request.rounds in (None, record.rounds)
        if is_done and not request.accept_change:
            reporter.note(f"{record.name!r} is already complete. To extend it, add --rounds.")
            return self.open(record.name, code=code)
        return self._launch(
            provenance.find_code(record, launch, self.path, code, reporter), request
        )

    def import_rounds(
        self,
        source: "str | os.PathLike[str] | pd.DataFrame",
        *,
        name: str | None = None,
        experiment: ExperimentLike | None = None,
        seed: int | None = None,
    ) -> Run:
        """Store rounds that were played elsewhere, as a recorded run. `seed` is only a note."""
        from rollbook.files.importing import import_rounds

        loaded = None if experiment is None else loading.load(experiment)
        launch = provenance.this_process()
        record, notes = import_rounds(self.path, source, name, loaded, seed, launch)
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

    def runs(self) -> "pd.DataFrame":
        return frame(self._run_rows(), overview.RUN_COLUMNS)

    def experiments(self, experiment: ExperimentLike | None = None) -> "pd.DataFrame":
        """The installed experiments, or just this one, with parameters, columns and tables."""
        if experiment is not None:
            found = loading.load(experiment)
            is_installed = found.origin.kind == "installed"
            name = found.origin.place if is_installed else found.experiment.name
            return overview.experiments_table([(name, found.experiment)])
        working, broken = [], []
        for name in loading.installed_names():
            try:
                working.append((name, loading.load(name).experiment))
            except InputError as error:
                broken.append(str(error))
        table = overview.experiments_table(working)
        table.attrs["notes"] = broken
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
        from rollbook.upkeep.verify import Checks, verify

        checks = Checks(replay, repair, code, Reporter(enabled=progress))
        return announced(verify(self.path, run, checks))

    def backup(self, out: str | os.PathLike[str], *, force: bool = False) -> None:
        """Write one whole copy of the database, even during a run."""
        with Database(self.path):
            write_backup(self.path, Path(out).expanduser(), force=force)

    def delete(self, run: str | int) -> None:
        """Remove a run that is not live, and give its space back."""
        from rollbook.upkeep.verify import delete

        delete(self.path, self.open(run).id)

    def _launch(self, loaded: Loaded, request: Request) -> Run:
        from rollbook.launch.launching import launch

        record = launch(self.path, loaded, request, Reporter(enabled=request.progress))
        return Run(self.path, record, loaded)

    def _run_rows(self) -> list[tuple[Any, ...]]:
        try:
            with Database(self.path) as database:
                return overview.run_rows(database)
        except NoDatabase:
            return []


def _given(values: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None}


def _without(values: Mapping[str, Any], names: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in values.items() if name not in names}
