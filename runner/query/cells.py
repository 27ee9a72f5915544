"""What the function of a table or a plot is given."""

import functools
import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from rollbook.db.records import CellRecord
from rollbook.define.experiment import Experiment
from rollbook.errors import InputError
from rollbook.query.summary import Summary
from rollbook.rounds.columns import ERROR, Params, find_column
from rollbook.rounds.tally import Tally, pair_name
from rollbook.rounds.values import Rounds
from rollbook.text import shown

if TYPE_CHECKING:  # workers import this module with the experiment, and need no SQLAlchemy
    from rollbook.query.snapshot import Snapshot


@dataclass(frozen=True)
class Note:
    """Yielded among a table's rows: a sentence that goes with the table."""

    text: str


class Cell:
    """The stored rounds of one combination of parameters. `cell["won"]` is a `Summary`."""

    def __init__(
        self, snapshot: "Snapshot", record: CellRecord, experiment: Experiment | None
    ) -> None:
        self._snapshot, self._record, self._experiment = snapshot, record, experiment
        self._summaries: dict[str, Summary] = {}

    @property
    def params(self) -> dict[str, Any]:
        """Every parameter, as stored: an Enum by its label."""
        return dict(self._record.params)

    @property
    def swept(self) -> Params:
        return {name: shown(self._record.params[name]) for name in self._snapshot.run.swept}

    @property
    def rounds(self) -> int:
        """Those that are stored and did not fail."""
        return self._record.done - self._tally(ERROR.name).n

    @functools.cached_property
    def exact(self) -> dict[str, float]:
        """The exact means that the experiment declares, by column."""
        experiment = self._experiment
        if not (experiment and experiment.declared.exact):
            return {}
        return dict(experiment.declared.exact(**experiment.arguments(self._record.params)))

    def __getitem__(self, column: str) -> Summary:
        if column not in self._summaries:
            columns = self._snapshot.run.columns
            found = find_column(columns, column)
            bounds = next((self[c.name] for c in columns if c.bounds_of == column), None)
            self._summaries[column] = Summary(found, self._tally(column), self._read, bounds)
        return self._summaries[column]

    def covariance(self, first: str, second: str) -> float:
        """Of a pair that the experiment lists in `covariances`."""
        pairs = self._snapshot.run.settings.covariances
        pair = next((p for p in pairs if p in ((first, second), (second, first))), None)
        if pair is None:
            raise InputError(f"give the experiment covariances=[({first!r}, {second!r})].")
        one, other, both = map(self._tally, (first, second, pair_name(*pair)))
        if not one.n == other.n == both.n > 1 or self[first].above or self[second].above:
            return math.nan
        products = (both.squares - one.squares - other.squares) / 2
        return float((products - one.total * other.total / both.n) / (both.n - 1))

    def _tally(self, name: str) -> Tally:
        return self._snapshot.tallies[self._record.id].get(name, Tally())

    def _read(self) -> Iterator[Rounds]:
        return self._snapshot.rounds(self._record)
