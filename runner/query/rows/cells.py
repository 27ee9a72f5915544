"""What the function of a table is given."""

import functools
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Protocol, TypeVar

import numpy as np
from numpy.typing import NDArray

from rollbook.db.records import CellRecord
from rollbook.errors import InputError, brief, counted
from rollbook.query.rows import parts
from rollbook.query.rows.bundles import rows_at_once
from rollbook.query.rows.parts import NUMBERS, ROUND
from rollbook.query.rows.summary import Setting, Summary
from rollbook.query.stats import smooth
from rollbook.query.stats.estimate import Estimate
from rollbook.query.stats.smooth import Floats, Scores, Tallier
from rollbook.rounds.columns import ERROR, WARNING, Column, Params, Scalar, find_column
from rollbook.rounds.tally import EMPTY, Tally, pair_name
from rollbook.rounds.units import Units
from rollbook.rounds.values import Rounds, Values
from rollbook.text import shown

if TYPE_CHECKING:  # workers import this module with the experiment, and need no SQLAlchemy
    import pandas as pd

    from rollbook.define.experiment import Experiment
    from rollbook.query.rows.selection import Selection

Item = TypeVar("Item")

ESTIMAND = "estimand"

_BATCH_VALUES = 1 << 22
_SUMMARIES_KEPT = 4_000  # of all cells, at over a kilobyte each
_MEMOS_KEPT = 6_000  # of about 15 kilobytes
_EXTRAS = {column.name: column for column in (ROUND, ERROR, WARNING)}


@dataclass(frozen=True)
class Note:
    """Yielded among a table's rows: a sentence that goes with the table."""

    text: str


Rows = Iterator[tuple[Any, ...] | Note]  # what the function of a table yields


class Family(Protocol):
    """The cells that one question is about."""

    experiment: "Experiment | None"
    _studies: dict[str, dict[str, Any]]  # the options of `performance`, by estimand

    def note(self, text: str) -> None: ...
    def _sql(self, cells: list["Cell"], query: str) -> "pd.DataFrame": ...
    def _sibling(self, cell: "Cell", swept: Mapping[str, object]) -> "Cell | None": ...
    def _with_columns(self, cell: "Cell", let: Mapping[str, str]) -> "Cell": ...


class Cell:
    """The stored rounds of one combination of parameters. `cell["won"]` is a `Summary`.

    After `Results.narrow`, it holds only the rounds that were picked, of one group.
    """

    def __init__(
        self,
        family: Family,
        selection: "Selection",
        record: CellRecord,
        group: tuple[Scalar, ...],
        estimand: str | None = None,
    ) -> None:
        self._estimand = estimand
        self._family, self._selection = family, selection
        self._record, self._group = record, group
        self._snapshot, self._units = selection.snapshot, selection.units
        self._summaries: dict[str, Summary | None] = {}
        self._rounds: int | None = None
        self.used = self._summaries.keys()  # the columns that have been looked at

    @property
    def params(self) -> dict[str, Any]:
        """Every parameter, as stored: an Enum by its label."""
        return dict(self._record.params)

    @property
    def swept(self) -> Params:
        """What tells it from the other cells: the swept parameters, then the columns of `by`."""
        params = self._record.params
        values = {name: shown(params[name]) for name in self._snapshot.run.swept}
        if self._group:
            values |= {c.name: v for c, v in zip(self._selection.by, self._group, strict=True)}
        return values if self._estimand is None else values | {ESTIMAND: self._estimand}

    @property
    def columns(self) -> dict[str, str]:
        """The kind of each outcome, by name. Those of `by` are left out, as are any that its
        method lacks."""
        return self._own_kinds if self._snapshot.has_methods else dict(self._selection.kinds)

    @functools.cached_property
    def _own_kinds(self) -> dict[str, str]:
        kinds, columns = self._selection.kinds, self._selection.columns
        return {name: kind for name, kind in kinds.items() if not self._lacks(columns[name])}

    def _lacks(self, column: Column) -> bool:
        if column not in self._selection.derived:
            return self._snapshot.lacks(self._record, column.name)
        assert self._selection.formulas
        sources = self._selection.formulas.sources(column.name)
        is_short = any(self._lacks(c) for c in self._snapshot.run.columns if c.name in sources)
        return is_short and not self._tally(column.name).n

    @property
    def stored(self) -> int:
        return self._selection.size(self._record, self._group)

    @property
    def rounds(self) -> int:
        """Those that are stored and did not fail."""
        if self._rounds is None:
            self._rounds = self.stored - self._tally(ERROR.name).n
        return self._rounds

    @property
    def failed(self) -> int:
        """A failed round belongs to no group, so each group reports all of its cell's."""
        if self._selection.drops_failed:
            return self._snapshot.tallies[self._record.id][ERROR.name].n
        return self._tally(ERROR.name).n

    @property
    def warned(self) -> int:
        return self._tally(WARNING.name).n

    @property
    def batch_size(self) -> int:
        """How many rounds were played together. 0 if they were not."""
        return self._snapshot.run.identity.batch

    @property
    def conditional(self) -> bool:
        """Whether its rounds were picked by their outcome."""
        return self._selection.conditional

    @property
    def exact(self) -> dict[str, float]:
        """The exact means that the experiment declares, by column."""
        experiment = self._family.experiment
        return self._exact if experiment and experiment.declared.exact else {}

    @functools.cached_property
    def _exact(self) -> dict[str, float]:
        experiment = self._family.experiment
        assert experiment and experiment.declared.exact
        if self.conditional:
            raise InputError(
                "exact values hold for all rounds, not for those that --where or --by picks by "
                "their outcome. Drop that option, or use the table estimates."
            )
        return dict(experiment.declared.exact(**experiment.arguments(self._record.params)))

    @property
    def share(self) -> tuple[float, float]:
        """Its proportion of the rounds in all its cell's groups, and the standard error."""
        if flag := self._selection.flag(self._record, self._group):
            found = Summary(Column("", "bool"), flag, self._read, None, self._setting)
            return found.mean, found.se
        self.note("With so many groups of rounds that were played in batches, se is left empty.")
        return self.stored / self._selection.size(self._record), math.nan

    def __getitem__(self, column: str) -> Summary:
        if summary := self._summaries.get(column):
            return summary
        found, selection = self._column(column), self._selection
        bounds = self[selection.bounds[column]] if column in selection.bounds else None
        tally, is_located = selection.tally(self._record, self._group, column)
        whole = tally
        if selection.picks or selection.derived:
            whole = self._snapshot.tallies[self._record.id].get(column, EMPTY)
        low, high = whole.minimum, whole.maximum
        is_count = bool(low and high and (low.value not in (0, 1) or high.value not in (0, 1)))
        setting = Setting(self.rounds, self._units, self._family.note, is_located, is_count)
        read = functools.partial(selection.read, self._record, self._group)
        summary = self._summaries[column] = Summary(found, tally, read, bounds, setting)
        selection.looked_at.append((self._summaries, column))
        if len(selection.looked_at) > _SUMMARIES_KEPT:
            summaries, oldest = selection.looked_at.popleft()
            summaries[oldest] = None
        return summary

    def covariance(self, first: str, second: str) -> float:
        """Of a pair that the experiment lists in `covariances`."""
        pair = self._pair(first, second)
        if pair is None:
            raise InputError(f"give the experiment covariances=[({first!r}, {second!r})].")
        if self[first].above or self[second].above:
            return math.nan
        if self[first].from_batches or self[second].from_batches:
            self.note(
                f"An error that rests on the covariance of {first} and {second} cannot allow for "
                "the dependence within a batch. Cell.ratio can."
            )
        one, other = self._tally(first), self._tally(second)
        if self._selection.picks:
            both = self.summarise(lambda a, b: {"sum": a + b}, first, second)["sum"]._tally
        else:
            both = self._tally(pair_name(*pair))
        if not one.n == other.n == both.n > 1:
            return math.nan
        products = (both.squares - one.squares - other.squares) / 2
        return float((products - one.total * other.total / both.n) / (both.n - 1))

    def ratio(self, top: str, bottom: str, *, less: "Cell | None" = None) -> Estimate:
        """One column's mean over another's, in the rounds that have both.

        With `less`, it is how far that exceeds the other cell's, round by round.
        """
        is_summed = self._pair(top, bottom) and not (less or self._units or self._selection.picks)
        if is_summed and not math.isnan(covariance := self.covariance(top, bottom)):
            return smooth.ratio_of_sums(self._tally(top), self._tally(bottom), covariance)
        found = smooth.ratio(tallier(self, top, bottom, beside=less))
        if found.remark:
            self.note(found.remark)
        return found

    def _pair(self, first: str, second: str) -> tuple[str, str] | None:
        pairs = self._snapshot.run.identity.covariances
        return next((pair for pair in pairs if pair in ((first, second), (second, first))), None)

    def note(self, text: str) -> None:
        """Put a sentence under the whole table, once. A `Note` among the rows names its cell."""
        self._family.note(text)

    def batches(self, *columns: str, most: int | None = None) -> Iterator[Any]:
        """Its rounds in order, or the first `most`, as `pyarrow.RecordBatch`es of these columns.

        By default `round` and every outcome. `_error` and `_warning` hold a round's messages.
        """
        import pyarrow as pa

        from rollbook.query.rows.listing import arrow_column

        names = columns or (ROUND.name, *self._selection.columns)
        found = [_EXTRAS.get(name) or self._column(name) for name in names]
        if ERROR in found or WARNING in found:
            self._snapshot.check_messages([self._record])
        for part in parts.first_rounds(self._read(), most):
            for rounds in parts.in_steps([part], rows_at_once([part], _step(len(found)))):
                yield pa.record_batch([arrow_column(rounds, c) for c in found], list(names))

    def numbers(self, *columns: str, most: int | None = None) -> Iterator[tuple[Floats, ...]]:
        """As `batches`, but an array of floats for each column, with NaN for a missing value."""
        found = [self._number_column(name) for name in columns]
        for rounds in parts.in_steps(parts.first_rounds(self._read(), most), _step(len(found))):
            yield tuple(parts.as_floats(rounds, column) for column in found)

    def sql(self, query: str) -> "pd.DataFrame":
        """One SELECT over the view `rounds`, which holds this cell's."""
        return self._family._sql([self], query)

    def summarise(
        self, function: Scores, *columns: str, beside: "Cell | None" = None
    ) -> dict[str, Summary]:
        """The summaries of values that are worked out from each round.

        `function` takes arrays as `numbers` gives them, and returns arrays by name, with NaN for
        no value. With `beside`, it gets the same columns of that cell too, in the rounds of both.
        """
        found = [self._known_column(name) for name in columns]
        others = [beside._known_column(name) for name in columns] if beside else []

        def read() -> Iterator[Rounds]:
            ours = parts.in_steps(self._read(), _step(len(found)))
            pairs = parts.in_pairs(ours, beside._read()) if beside else ((r, r) for r in ours)
            for one, other in pairs:
                arrays = [parts.as_floats(one, column) for column in found]
                with np.errstate(all="ignore"):
                    scores = function(*arrays, *(parts.as_floats(other, c) for c in others))
                yield _scored(one, scores)

        return self._summaries_of(read, beside or self)

    def minus(self, other: "Cell", column: str, other_column: str | None = None) -> Summary:
        """The summary of this cell's value less the other's, in the rounds that both have."""
        ours, theirs = self._known_column(column), other._known_column(other_column or column)

        def read() -> Iterator[Rounds]:
            mine = parts.in_steps(self._read(), _step(2))
            pairs = ((r, r) for r in mine) if other is self else parts.in_pairs(mine, other._read())
            for one, two in pairs:
                yield _scored(one, {column: parts.difference(one, ours, two, theirs)})

        nothing = Summary(Column(column, "float"), Tally(), read)
        return self._summaries_of(read, other).get(column, nothing)

    def is_paired(self, other: "Cell") -> bool:
        """Whether the two drew the same random numbers in each round, or had the same data."""
        runs = self._snapshot.run, other._snapshot.run
        is_one_run = runs[0] is runs[1]
        keys_tell = is_one_run or not any(run.identity.recorded for run in runs)
        return keys_tell and (self._record.key, self._group) == (other._record.key, other._group)

    def sibling(self, **swept: object) -> "Cell | None":
        """The cell that differs from this one in these swept parameters alone, if there is one."""
        return self._family._sibling(self, swept)

    def let(self, **expressions: str) -> "Cell":
        """The same rounds, with more columns, each given in SQL."""
        return self._family._with_columns(self, expressions)

    def _summaries_of(
        self, read: Callable[[], Iterator[Rounds]], beside: "Cell"
    ) -> dict[str, Summary]:
        units: Units = max(self._units, beside._units, key=lambda of: (of.replicates, of.batch))
        tallies: dict[str, Tally] = {}
        for rounds in read():
            for name, values in rounds.values.items():
                if name == ROUND.name:
                    continue
                is_flag = values.data.dtype == np.bool_  # far quicker to tally
                tally = parts.tally_part(
                    rounds, Column(name, "bool" if is_flag else "float"), units
                )
                tallies[name] = tallies[name] + tally if name in tallies else tally
        setting = self._setting._replace(units=units)
        return {n: Summary(Column(n, "float"), t, read, None, setting) for n, t in tallies.items()}

    @property
    def _setting(self) -> Setting:
        return Setting(self.rounds, self._units, self._family.note)

    def _column(self, name: str) -> Column:
        columns = self._selection.columns
        return columns.get(name) or find_column(list(columns.values()), name)

    def _number_column(self, name: str) -> Column:
        column = _EXTRAS.get(name) or self._column(name)
        if column.kind not in NUMBERS:
            holds = "is text" if column.kind == "str" else "holds arrays"
            raise InputError(f"{name} {holds}, and this needs a column of numbers.")
        return column

    def _known_column(self, name: str) -> Column:
        """A column of numbers, for a result that needs every one of them."""
        column = self._number_column(name)
        if name in self._selection.bounds and self[name].above:
            raise InputError(
                f"this cannot be known, since {only_above(self, name)}. Use another column."
            )
        return column

    def _tally(self, name: str) -> Tally:
        return self._selection.tally(self._record, self._group, name)[0]

    def _read(self) -> Iterator[Rounds]:
        return self._selection.read(self._record, self._group)


def swept_values(cells: Sequence[Cell], name: str) -> list[Any]:
    """`cell.swept[name]` for each, several times as fast."""
    if cells and name in cells[0]._snapshot.run.swept:
        return [shown(cell._record.params[name]) for cell in cells]
    return [cell.swept[name] for cell in cells]


def tallier(cell: Cell, *columns: str, beside: Cell | None = None) -> Tallier:
    """`Cell.summarise`, as the estimator takes it."""

    def tallies(function: Scores) -> dict[str, Tally]:
        found = cell.summarise(function, *columns, beside=beside)
        return {name: summary._tally for name, summary in found.items()}

    return tallies


def own_options(cell: Cell, options: dict[str, Any]) -> dict[str, Any]:
    """A cell that is about one of several estimands brings its own."""
    return options if cell._estimand is None else cell._family._studies[cell._estimand]


def memo(cell: Cell, key: object, work_out: Callable[[], Item]) -> Item:
    """What is worked out from its rounds, once for all the tables and plots that follow."""
    place, kept = repr((cell._record.id, cell._group, key)), cell._selection.of_cells
    if place not in kept:
        kept[place] = work_out()
    found: Item = kept[place]
    if len(kept) > _MEMOS_KEPT:
        kept.popitem(last=False)
    return found


def shares_units(one: Cell, other: Cell) -> bool:
    """Whether they are two groups of one cell, whose rounds were played in the same batches."""
    return bool(one._units) and one._record is other._record and one._group != other._group


def between_groups(one: Cell, other: Cell, top: str, bottom: str | None) -> Estimate:
    """One such group's mean or ratio less the other's. A group's mean is itself a ratio over all
    the cell's rounds: of its values to its count, with 0 for both in any other round.
    """
    columns = one._known_column(top), None if bottom is None else one._known_column(bottom)
    wanted = [(cell._group, column) for cell in (one, other) for column in columns]

    def tallies(function: Scores) -> dict[str, Tally]:
        def read() -> Iterator[Rounds]:
            for rounds, arrays in one._selection.scattered(one._record, wanted):
                sides = np.reshape(arrays, (2, 2, -1))
                known = np.where(np.isnan(sides).any(axis=1, keepdims=True), 0.0, sides)
                with np.errstate(all="ignore"):
                    scores = function(*known.reshape(4, -1))
                yield _scored(rounds, scores)

        return {name: found._tally for name, found in one._summaries_of(read, other).items()}

    return smooth.ratio(tallies)


def _step(columns: int) -> int:
    """Rounds at a time: few enough that what is worked out from them stays small."""
    return _BATCH_VALUES // max(columns, 32)


def _scored(rounds: Rounds, scores: Mapping[str, NDArray[Any]]) -> Rounds:
    values = {name: v for name, v in rounds.values.items() if name == ROUND.name}
    for name, score in scores.items():
        if name == ROUND.name or np.shape(score) != (len(rounds),):
            raise InputError(f"{brief(name)} must be a value for each round, and not 'round'.")
        data = np.asarray(score)
        values[name] = Values(data if data.dtype == np.bool_ else np.asarray(data, np.float64))
    return Rounds(rounds.start, rounds.stop, values)


def only_above(cell: Cell, name: str) -> str:
    above = cell[name].above
    bound = f"{min(above)}" if len(above) == 1 else f"a bound, the lowest being {min(above)},"
    return f"{name} was recorded only as more than {bound} in {counted(above.total(), 'round')}"


def left_out(cell: Cell, name: str) -> Iterator[Note]:
    of = cell[name]
    for state, count in (("is missing", of.missing), ("is NaN", of.nan)):
        if count:
            yield Note(f"Left out: {counted(count, 'round')} where {name} {state}.")
