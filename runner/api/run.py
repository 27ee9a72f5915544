"""One stored run."""

import contextlib
import os
from collections.abc import Callable, Generator, Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rollbook.api.notices import announce, announced
from rollbook.code.loading import Loaded, load_installed
from rollbook.db.database import Database
from rollbook.db.records import RunRecord
from rollbook.define.experiment import Experiment
from rollbook.define.quantities import parse_count
from rollbook.errors import InputError
from rollbook.query import comparison, overview
from rollbook.query.results import Results, check_ranges, tables_of
from rollbook.query.snapshot import Snapshot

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
        self._path, self._loaded, self._is_installed = path, loaded, record.settings.installed

    def __repr__(self) -> str:
        return f"<Run {self.name!r}: {self.experiment}, {self.status}>"

    def _repr_html_(self) -> str:
        from rollbook.present.markup import notebook_view

        with self._results() as results:
            return notebook_view(results)

    @property
    def status(self) -> str:
        """running, interrupted, failed or complete."""
        with self._snapshot() as snapshot:
            return snapshot.status

    @property
    def tables(self) -> list[str]:
        """The names that `table` takes. The first is the default."""
        return list(tables_of(self._definition()))

    @property
    def plots(self) -> list[str]:
        """The names that `plot` takes. The first is the default."""
        from rollbook.present.plots import plots_of

        with self._results() as results:
            return list(plots_of(results))

    def info(self) -> dict[str, Any]:
        """Progress, size on disk and what made it."""
        with self._snapshot() as snapshot:
            return overview.description(snapshot)

    def cells(self) -> "pd.DataFrame":
        with self._snapshot() as snapshot:
            return overview.cells_table(snapshot)

    def table(
        self, name: str | None = None, *, rebuild: bool = False, **options: object
    ) -> "pd.DataFrame":
        """A summary. `rebuild` computes it from the rounds alone."""
        with self._results(rebuild=rebuild) as results:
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

        `only` picks cells, as in `{"n": [10, 30]}`. With no `name`, it is the first plot that takes
        the options given.
        """
        from rollbook.present.plots import plot

        path = None if out is None else Path(out).expanduser()
        with self._results() as results:
            figure, notes = plot(results, name, options, only or {}, path, force=force)
        announce(notes)
        return figure

    def report(self, out: str | os.PathLike[str], *, force: bool = False) -> None:
        """Write one self-contained HTML page: finding, plots, tables, and how to reproduce it."""
        from rollbook.present.report import write_report

        with self._results() as results:
            notes = write_report(results, Path(out).expanduser(), force=force)
        announce(notes)

    def compare(self, column: str, by: str | None = None) -> "pd.DataFrame":
        """How the column's mean differs between a swept parameter's first value and each other."""
        with self._results() as results:
            return announced(comparison.compare(results, column, by))

    def batches(
        self, start: int | str = 0, stop: int | str | None = None, where: str | None = None
    ) -> Any:
        """Rounds `start` to `stop - 1` of each cell, as a `pyarrow.RecordBatchReader`."""
        first = parse_count(start, "--start", least=0)
        last = None if stop is None else parse_count(stop, "--stop", least=0)
        if last is not None and last < first:
            raise InputError(f"--stop {last} is before --start {first}. Swap them.")

        def read(snapshot: Snapshot) -> Iterator[Any]:
            if where is None:
                from rollbook.query.batches import RoundBatches

                batches = RoundBatches(snapshot, first, last)
                yield batches.schema
                yield from batches
            else:
                from rollbook.query.sql import filter_rounds
                from rollbook.query.sql_source import SqlSource

                yield from filter_rounds(SqlSource(snapshot, first, last), where)

        return self._stream(read)

    def rounds(
        self, start: int | str = 0, stop: int | str | None = None, where: str | None = None
    ) -> "pd.DataFrame":
        """As `batches`, all in memory."""
        return _collected(self.batches(start, stop, where))

    def sql_batches(self, query: str) -> Any:
        """One SELECT over the view `rounds`, as a `pyarrow.RecordBatchReader`."""
        from rollbook.query.sql import run_sql
        from rollbook.query.sql_source import SqlSource

        return self._stream(lambda snapshot: run_sql(SqlSource(snapshot), query))

    def sql(self, query: str) -> "pd.DataFrame":
        """As `sql_batches`, all in memory."""
        return _collected(self.sql_batches(query))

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
        from rollbook.upkeep.replay import replay

        number = parse_count(round, "the round", least=0)
        with self._snapshot() as snapshot:
            return replay(snapshot, self._loaded, number, params or {}, pdb=pdb, progress=progress)

    def _definition(self) -> Experiment | None:
        """The caller's code or an installed package's, never a file that the database names."""
        if self._loaded:
            return self._loaded.experiment
        return load_installed(self.experiment) if self._is_installed else None

    @contextlib.contextmanager
    def _snapshot(self, *, rebuild: bool = False) -> Iterator[Snapshot]:
        with Database(self._path) as database:
            yield Snapshot(database, self.id, rebuild=rebuild)

    @contextlib.contextmanager
    def _results(self, *, rebuild: bool = False) -> Iterator[Results]:
        with self._snapshot(rebuild=rebuild) as snapshot:
            experiment = self._definition()
            if experiment and self._is_installed:
                check_ranges(snapshot, experiment)
            yield Results(snapshot, experiment)

    def _stream(self, read: Callable[[Snapshot], Iterator[Any]]) -> Any:
        """`read` yields a schema, then batches. The file stays open until the last is taken."""
        import pyarrow as pa

        def items() -> Generator[Any, None, None]:
            with self._snapshot() as snapshot:
                yield snapshot.notes(failed_rounds="Shown with missing values"), snapshot.partial
                yield from read(snapshot)

        stream = items()
        notes, partial = next(stream)
        schema = next(stream).with_metadata({"partial": str(partial), "notes": "\n".join(notes)})
        announce(notes, stacklevel=4)
        return pa.RecordBatchReader.from_batches(schema, stream)


def _collected(reader: Any) -> "pd.DataFrame":
    from rollbook.query.batches import to_frame

    said = reader.schema.metadata
    table: pd.DataFrame = to_frame(reader.read_all())
    table.attrs = {
        "notes": said[b"notes"].decode().splitlines(),
        "partial": said[b"partial"] == b"True",
    }
    return table
