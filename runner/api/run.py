"""One stored run."""

import contextlib
import functools
import json
import os
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rollbook.api.notices import announce, announced
from rollbook.code.loading import Loaded, load, load_installed
from rollbook.db.records import RunRecord
from rollbook.db.store import Store
from rollbook.define.experiment import Experiment
from rollbook.define.quantities import parse_count
from rollbook.errors import DamageError, InputError, counted, naming_arguments
from rollbook.query.rows.snapshot import Snapshot, Unkept
from rollbook.query.tables import comparison, overview
from rollbook.query.tables.building import without_prefixes
from rollbook.query.tables.results import Results, check_ranges, tables_of

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure


class Run:
    """Each method reads the run as it stands at that moment. Get one from a `Lab`."""

    def __init__(self, path: Path, record: RunRecord, loaded: Loaded | None) -> None:
        self.name = record.name
        self.id = record.id
        self.experiment = record.experiment
        self.seed = record.seed
        self._path, self._loaded, self._is_installed = path, loaded, record.identity.installed

    def __repr__(self) -> str:
        return f"<Run {self.name!r}: {self.experiment}, {self.status}>"

    def _repr_html_(self) -> str:
        from rollbook.present.pages import notebook_view

        with self.results() as results:
            return notebook_view(results)

    @property
    def status(self) -> str:
        """running, interrupted, failed or complete."""
        with self._snapshot() as snapshot:
            return snapshot.status

    @property
    def tables(self) -> list[str]:
        """The names that `table` takes. The first is the default."""
        with self._snapshot() as snapshot:
            run = snapshot.run
        return list(tables_of(self._definition(), [column.kind for column in run.columns], run))

    @property
    def plots(self) -> list[str]:
        """The names that `plot` takes. The first is the default."""
        from rollbook.present.catalogue import plots_of

        with self.results() as results:
            return list(plots_of(results))

    def info(self) -> dict[str, Any]:
        """Progress, size on disk and what made it."""
        with self._snapshot() as snapshot:
            return overview.description(snapshot)

    def cells(self) -> "pd.DataFrame":
        with self._snapshot() as snapshot:
            return overview.cells_table(snapshot)

    @contextlib.contextmanager
    def results(self, *, rebuild: bool = False) -> Iterator[Results]:
        """The run as it stands now, as tables and plots get it, for the length of a `with`."""
        with naming_arguments(), self._snapshot(rebuild=rebuild, for_tables=True) as snapshot:
            experiment = self._definition()
            if experiment and self._is_installed:
                check_ranges(snapshot, experiment)
            yield Results(snapshot, experiment)

    def table(
        self, name: str | None = None, *, rebuild: bool = False, **options: object
    ) -> "pd.DataFrame":
        """A summary. `rebuild` computes it from the rounds alone.

        Beside its own options, a table takes `where`, `by`, `only` and `let`: see `Results.narrow`.
        """
        with self.results(rebuild=rebuild) as results:
            return announced(results.table(name, **options))

    def plot(
        self,
        name: str | None = None,
        *,
        out: str | os.PathLike[str] | None = None,
        force: bool = False,
        only: Mapping[str, object] | None = None,
        **options: object,
    ) -> "Figure":
        """Draw a plot, and save it as PNG, SVG or PDF if `out` is given.

        `only` picks cells, as in `{"n": [10, 30]}`. It takes the other arguments of
        `Results.narrow` too. With no `name`, it is the first plot that takes the options given.
        """
        from rollbook.present.plots import plot

        path = None if out is None else Path(out).expanduser()
        with self.results() as results:
            drawing = plot(results, name, options | {"only": only}, path, force=force)
        announce(drawing.notes)
        return drawing.figure

    def report(
        self, out: str | os.PathLike[str], *, force: bool = False, **options: object
    ) -> None:
        """Write one self-contained HTML page: finding, plots, tables, and how to reproduce it.

        `column` is the outcome that its finding is about, and `only` picks cells. It also takes
        the options of `performance`, such as `measure`.
        """
        from rollbook.present.report import write_report

        with self.results() as results:
            notes = write_report(results, Path(out).expanduser(), force=force, **options)
        announce(notes)

    def bundle(self, out: str | os.PathLike[str], *, force: bool = False) -> "pd.DataFrame":
        """Write a zip file from which anyone can play the run again. Returns what it packed."""
        from rollbook.files.bundle.packing import Makings, write_bundle
        from rollbook.present import recipe, report
        from rollbook.upkeep.verify.audit import audit_run

        def makings() -> Makings:
            run, audit = snapshot.run, audit_run(snapshot.store, self.id)
            for problem in (*audit.lasting, *audit.repairable):
                raise DamageError(f"in {self.name!r}, {problem}. Check it with 'rollbook verify'.")
            with snapshot.store.reading() as db:
                *earlier, launch = db.launches(run)
            spec, search = recipe.spec_of(results, launch), None
            if run.policy.goal and earlier and not snapshot.partial:  # the goal may have changed
                spec, search = recipe.spec_of(results, launch, with_goal=False), spec
            files = (text.partition("\n") for _, text in recipe.stored_files(results, launch))
            texts = {name: text for name, _, text in files}
            return Makings(spec, search, texts, report.report_page(results)[0], audit.digest)

        # With no way to play rounds again, and none of the caller's code.
        with naming_arguments(), Store(self._path) as store:
            snapshot = Snapshot(store, self.id)
            experiment = load_installed(self.experiment) if self._is_installed else None
            if experiment:
                check_ranges(snapshot, experiment)
            results = Results(snapshot, experiment)
            return announced(write_bundle(snapshot, makings, Path(out).expanduser(), force=force))

    def compare(
        self,
        column: str | Sequence[str] | None = None,
        by: str | Sequence[str] | None = None,
        *,
        other: "Run | None" = None,
        ratio: str | None = None,
        where: str | None = None,
        only: Mapping[str, object] | None = None,
        let: Mapping[str, str] | None = None,
    ) -> "pd.DataFrame":
        """How the column's mean differs between the first value of `by` and each other.

        Given several columns, each is set against the first. Given `other`, that run is set against
        this one. `ratio`, as in "cost/hours", takes the place of a column. With neither, it is the
        experiment's headline figure. The other arguments are those of `Results.narrow`.
        """
        with (
            self.results() as ours,
            other.results() if other else contextlib.nullcontext() as theirs,
        ):
            narrowing: dict[str, Any] = {"where": where, "by": by, "only": only, "let": let}
            return announced(comparison.compare(ours, column, theirs, ratio, **narrowing))

    def batches(
        self,
        start: int | str = 0,
        stop: int | str | None = None,
        where: str | None = None,
        *,
        failed: bool = False,
    ) -> Any:
        """Rounds `start` to `stop - 1` of each cell, as a `pyarrow.RecordBatchReader`.

        With `failed`, only those that failed, each with its message in the column `_error`.
        """

        def read(snapshots: list[Snapshot]) -> Iterator[Any]:
            first = parse_count(start, "--start", least=0)
            last = None if stop is None else parse_count(stop, "--stop", least=0)
            if last is not None and last < first:
                raise InputError(f"--stop {last} is before --start {first}. Swap them.")
            view = Results(snapshots[0], None).narrow(where)
            reader = view.batches(first, last, failed=failed)
            notes = reader.schema.metadata[b"notes"].decode().splitlines()
            if not failed and (count := view._selection.count_failed(first, last)):
                notes.append(
                    f"Shown with missing values: {counted(count, 'round')} that failed. "
                    "--failed lists them with their errors."
                )
            yield notes, reader.schema
            yield from reader

        return _stream([self], read, failed_rounds="")

    def rounds(
        self,
        start: int | str = 0,
        stop: int | str | None = None,
        where: str | None = None,
        *,
        failed: bool = False,
    ) -> "pd.DataFrame":
        """As `batches`, all in memory."""
        return _collected(self.batches(start, stop, where, failed=failed))

    def sql_batches(self, query: str, *others: "Run") -> Any:
        """One SELECT over the view `rounds`, as a `pyarrow.RecordBatchReader`.

        With `others`, the view holds their rounds too, and the column `run`.
        """
        from rollbook.query.rows.listing import Listing
        from rollbook.query.rows.sql import run_sql

        runs = [self, *others]
        if len({(run._path, run.id) for run in runs}) < len(runs):
            raise InputError("a run is given twice, which would count its rounds twice. Drop one.")
        return _stream(runs, lambda snapshots: run_sql(list(map(Listing.of, snapshots)), query))

    def sql(self, query: str, *others: "Run") -> "pd.DataFrame":
        """As `sql_batches`, all in memory."""
        return _collected(self.sql_batches(query, *others))

    def export(
        self, out: str | os.PathLike[str], *, wide: bool = False, force: bool = False
    ) -> None:
        """Write the rounds as CSV, Parquet, JSON Lines or SQLite, by the file's extension."""
        from rollbook.files.exporting import export

        with self._snapshot() as snapshot:
            path = Path(out).expanduser()
            announce(export(snapshot, self._definition(), path, wide=wide, force=force))

    def replay(
        self,
        round: int | str,
        params: Mapping[str, object] | None = None,
        *,
        pdb: bool = False,
        progress: bool = False,
    ) -> "pd.DataFrame":
        """Play one round again, and check it against the stored one. `params` picks the cell."""
        from rollbook.upkeep.replay import code_of, replay

        number = parse_count(round, "the round", least=0)
        with self._snapshot() as snapshot:
            loaded = code_of(snapshot, self._loaded, progress=progress)
        with self._snapshot(loaded=loaded) as snapshot:
            cell = without_prefixes(params or {}, snapshot.run.swept)
            return replay(snapshot, loaded, number, cell, pdb=pdb)

    def data(self, round: int | str, /, **params: object) -> Any:
        """The data that the methods saw in one round, made again. `params` picks the scenario."""
        from rollbook.upkeep.replay import code_of, data_of

        number = parse_count(round, "the round", least=0)
        with self._snapshot() as snapshot:
            loaded = code_of(snapshot, self._loaded, progress=False)
        with naming_arguments(), self._snapshot(loaded=loaded) as snapshot:
            return data_of(snapshot, loaded, number, without_prefixes(params, snapshot.run.swept))

    def _definition(self) -> Experiment | None:
        """The caller's code or an installed package's, never a file that the database names."""
        if self._loaded:
            return self._loaded.experiment
        return load_installed(self.experiment) if self._is_installed else None

    @contextlib.contextmanager
    def _snapshot(
        self, *, rebuild: bool = False, for_tables: bool = False, loaded: Loaded | None = None
    ) -> Iterator[Snapshot]:
        with Store(self._path) as store, contextlib.ExitStack() as held:

            @functools.cache
            def player() -> Unkept:
                from rollbook.launch.playing_again import UnkeptRounds

                code = loaded or self._loaded
                if code is None and self._definition():
                    code = load(self.experiment)
                return held.enter_context(UnkeptRounds(store, code))

            yield Snapshot(store, self.id, rebuild=rebuild, unkept=player, for_tables=for_tables)


def _stream(
    runs: list[Run],
    read: Callable[[list[Snapshot]], Iterator[Any]],
    failed_rounds: str = "Shown with missing values",
) -> Any:
    """`read` yields notes and a schema, then batches. The file is open until the last is taken."""
    import pyarrow as pa

    def items() -> Generator[Any, None, None]:
        with naming_arguments(), contextlib.ExitStack() as stack:
            snapshots = [stack.enter_context(run._snapshot()) for run in runs]
            notes = [
                f"In {snapshot.run.name!r}: " * (len(runs) > 1) + note
                for snapshot in snapshots
                for note in snapshot.notes(failed_rounds=failed_rounds)
            ]
            yield notes, any(snapshot.partial for snapshot in snapshots), snapshots[0].digits
            yield from read(snapshots)

    stream = items()
    (notes, partial, digits), (more, schema) = next(stream), next(stream)
    roles = json.dumps({"keys": digits, "errors": {}})
    schema = schema.with_metadata(
        {"partial": str(partial), "notes": "\n".join(notes + more), "roles": roles}
    )
    announce(notes + more, stacklevel=4)
    return pa.RecordBatchReader.from_batches(schema, stream)


def _collected(reader: Any) -> "pd.DataFrame":
    from rollbook.query.rows.listing import to_frame

    said = reader.schema.metadata
    table: pd.DataFrame = to_frame(reader.read_all())
    table.attrs = {
        "notes": said[b"notes"].decode().splitlines(),
        "partial": said[b"partial"] == b"True",
        "roles": json.loads(said[b"roles"]),
    }
    return table
