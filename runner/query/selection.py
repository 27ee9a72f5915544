"""The rounds that a narrowing picks from each cell, in groups, with their tallies.

Where it can, it works from a cell's joint counts. Otherwise one pass tallies every group.
"""

import functools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from rollbook.db.records import CellRecord
from rollbook.errors import InputError, brief, counted, suggest
from rollbook.limits import MAX_CELLS
from rollbook.query import grouping
from rollbook.query.grouping import Group
from rollbook.query.parts import FLAG, ROUND, picked, round_numbers, tally_part
from rollbook.query.snapshot import Snapshot, in_threads
from rollbook.rounds.columns import ERROR, WARNING, Column
from rollbook.rounds.tally import Tallies, Tally, add_tallies, joint_counts, tally_values
from rollbook.rounds.values import Rounds, Values

if TYPE_CHECKING:
    from rollbook.query.formulas import Formulas

Part = tuple[CellRecord, Rounds]
Place = tuple[int, Group]  # a cell's id, and one of its groups

HELD_BYTES = 1 << 26  # of the groups that are read in one pass, and kept until they are asked for
_BUNDLE_ROUNDS, _BUNDLE_BYTES = 1 << 20, 1 << 24  # for one query, which costs milliseconds
_MOST_FLAGS = 100  # each takes as long to tally as a column
_COUNT = Column("\tcount", "int")


@dataclass
class Found:
    """One group."""

    size: int = 0
    nbytes: int = 0  # of its rounds in memory; 0 if they have not been read
    tallies: Tallies = field(default_factory=dict)
    counted: Tallies = field(default_factory=dict)  # from joint counts


class Selection:
    def __init__(
        self,
        snapshot: Snapshot,
        cells: Sequence[CellRecord],
        formulas: "Formulas | None",
        by: Sequence[str],
    ) -> None:
        self.snapshot, self.cells, self.formulas = snapshot, cells, formulas
        self.derived = formulas.columns if formulas else []
        self.columns = {column.name: column for column in (*snapshot.run.columns, *self.derived)}
        self.by = [self._by_column(name) for name in by if name not in snapshot.run.swept]
        outcomes = formulas.outcomes if formulas else {name.lower() for name in self.columns}
        tested = (formulas.tested if formulas else set()) | {c.name.lower() for c in self.by}
        self.conditional = bool(tested & outcomes)
        self.picks = bool(self.by or (formulas and formulas.where))
        self.drops_failed = self.conditional or bool(self.by)
        self.counts_only = False  # set by a table that wants no tallies, to spare them
        self._tallied: set[int] = set()
        self._flags: dict[int, dict[Group, Tally]] = {}
        self._held: dict[Place, list[Rounds]] = {}

    def _by_column(self, name: str) -> Column:
        if name not in self.columns:
            hint = suggest(name, [*self.snapshot.run.swept, *self.columns])
            raise InputError(f"--by: there is no column or swept parameter {brief(name)}. {hint}")
        if self.columns[name].kind == "array":
            raise InputError(f'--by: {name} holds arrays. Pick a number: --let "last={name}[-1]"')
        for bounds in (column for column in self.columns.values() if column.bounds_of == name):
            if above := sum(tally.n for tally in self.snapshot.tallies_of(bounds.name)):
                raise InputError(
                    f"--by: {name} is known only to be above a bound in {counted(above, 'round')}. "
                    f"Group by a --let column that uses {bounds.name} too."
                )
        return self.columns[name]

    def with_columns(self, let: Mapping[str, str]) -> "Selection":
        from rollbook.query.formulas import Formulas

        where, before = (self.formulas.where, self.formulas.let) if self.formulas else ((), {})
        for name in before.keys() & let.keys():
            raise InputError(f"--let {name}: that name is taken. Choose another.")
        formulas = Formulas(self.snapshot, where, {**before, **let})
        return Selection(self.snapshot, self.cells, formulas, [c.name for c in self.by])

    def notes(self) -> list[str]:
        if not (self.formulas and self.formulas.where):
            return []
        notes = self.formulas.notes()
        empty = sum(not self.size(cell) for cell in self.cells)
        if empty and empty == len(self.cells):
            notes.append("No round meets the condition of --where.")
        elif empty and self.conditional:
            notes.append(f"Left out: {counted(empty, 'cell')} where no round meets --where.")
        return notes

    def groups(self, cell: CellRecord) -> list[Group]:
        return grouping.in_order(list(self._found[cell.id]), self.by) if self.picks else [()]

    def size(self, cell: CellRecord, group: Group | None = None) -> int:
        """Of a group, or of them all."""
        if not self.picks:
            return cell.done
        found = self._found[cell.id]
        return self._sizes[cell.id] if group is None else found[group].size

    @functools.cached_property
    def _sizes(self) -> dict[int, int]:
        return {cell: sum(f.size for f in found.values()) for cell, found in self._found.items()}

    def tally(self, cell: CellRecord, group: Group, name: str) -> tuple[Tally, bool]:
        """With whether it knows the rounds of its extremes."""
        whole = self.snapshot.tallies[cell.id].get(name, Tally())
        if name in (ERROR.name, WARNING.name) and (
            not whole.n or (name == ERROR.name and self.drops_failed)
        ):
            return Tally(), True
        if not self.picks and all(column.name != name for column in self.derived):
            return whole, True
        found = self._found[cell.id][group]
        if name in found.counted:
            return found.counted[name], False
        if cell.id not in self._tallied:
            rest = [other for other in self.cells if other.id not in self._tallied]
            self._survey(rest, self._found, with_tallies=True)
        return self._found[cell.id][group].tallies[name], True

    def flags(self, cell: CellRecord) -> dict[Group, Tally]:
        """For each group, the tally of whether a round is in it. Empty if there are too many."""
        groups, batch = self.groups(cell), self.snapshot.run.settings.batch
        if cell.id not in self._flags and len(groups) <= _MOST_FLAGS:
            found = dict.fromkeys(groups, Tally())
            for part in (part for bundle in self._bundles([cell]) for part in bundle):
                pieces = {group: round_numbers(r) for (_, group), r in self._split([part])}
                numbers = np.sort(np.concatenate([np.zeros(0, np.int64), *pieces.values()]))
                for group in groups:
                    inside = Values(np.isin(numbers, pieces.get(group, ())))
                    found[group] += tally_values(inside, FLAG, 0, batch, numbers)
            self._flags = {cell.id: found}
        return self._flags.get(cell.id, {})

    def read(self, cell: CellRecord, group: Group) -> Iterator[Rounds]:
        if not (self.picks or self.derived):
            return self.snapshot.rounds(cell)
        if (cell.id, group) not in self._held:
            self._hold_from((cell.id, group))
        if (cell.id, group) in self._held:
            return iter(self._held[cell.id, group])
        return self.stream(cell, group)

    def stream(
        self, cell: CellRecord, group: Group, start: int = 0, stop: int | None = None
    ) -> Iterator[Rounds]:
        """As `read`, but it reads no further than it is asked."""
        for whole in self.snapshot.rounds(cell, start, stop):
            for bundle in _bundled([(cell, whole)]):
                yield from (rounds for (_, found), rounds in self._split(bundle) if found == group)

    def _hold_from(self, first: Place) -> None:
        """Many small groups would otherwise each need a pass of their own."""
        places, room = {}, HELD_BYTES
        for cell, group in self._places[self._numbers[first] :]:
            found = self._found[cell.id][group]
            room -= found.nbytes or found.size * 8 * (len(self.columns) + 1)
            if room < 0:
                break
            places[cell.id, group] = cell
        if places:
            self._held = {}
            held: dict[Place, list[Rounds]] = {place: [] for place in places}
            for bundle in self._bundles({cell.id: cell for cell in places.values()}.values()):
                for place, rounds in self._split(bundle):
                    held.get(place, []).append(rounds)
            self._held = held

    @functools.cached_property
    def _places(self) -> list[tuple[CellRecord, Group]]:
        return [(cell, group) for cell in self.cells for group in self.groups(cell)]

    @functools.cached_property
    def _numbers(self) -> dict[Place, int]:
        return {(cell.id, group): at for at, (cell, group) in enumerate(self._places)}

    @functools.cached_property
    def _found(self) -> dict[int, dict[Group, Found]]:
        found: dict[int, dict[Group, Found]] = {cell.id: {} for cell in self.cells}
        joint = {cell.id: self._joint(cell) for cell in self.cells}
        listed = [(cell, rounds) for cell in self.cells if (rounds := joint[cell.id])]
        for bundle in _bundled(listed):
            for (cell_id, group), rounds in self._split(bundle):
                counts, columns = rounds[_COUNT].data, self.columns.values()
                tallies = {
                    column.name: tally_values(rounds[column], column, 0, weights=counts)
                    for column in columns
                }
                found[cell_id][group] = Found(int(counts.sum()), counted=tallies)
        rest = [cell for cell in self.cells if not joint[cell.id]]
        self._survey(rest, found, with_tallies=not self.counts_only)
        return found

    def _joint(self, cell: CellRecord) -> Rounds | None:
        """A row for each distinct outcome, with its count, if that is enough to go on."""
        run, tallies = self.snapshot.run, self.snapshot.tallies[cell.id]
        needs_rounds = run.settings.batch > 1 or (self.formulas and ROUND in self.formulas.reads)
        failed, counts = tallies[ERROR.name].n, joint_counts(tallies)
        if needs_rounds or not counts or (failed and not self.drops_failed):
            return None
        nothing = (None,) * len(run.columns)  # which is what a failed round holds
        counts = counts | {nothing: counts.get(nothing, 0) - failed}
        counts = {outcome: count for outcome, count in counts.items() if count}
        values = {_COUNT.name: Values(np.array(list(counts.values()), np.int64))}
        for column, items in zip(run.columns, zip(*counts, strict=True), strict=False):
            values[column.name] = _listed(items, column)
        return Rounds(0, len(counts), values)

    def _survey(
        self, cells: list[CellRecord], into: dict[int, dict[Group, Found]], *, with_tallies: bool
    ) -> None:
        batch = self.snapshot.run.settings.batch
        columns = [*(self.columns.values() if self.picks else self.derived), ERROR, WARNING]

        def survey(bundle: list[Part]) -> list[tuple[Place, Found]]:
            return [
                (place, Found(len(rounds), rounds.nbytes, tallies(rounds)))
                for place, rounds in self._split(bundle)
            ]

        def tallies(rounds: Rounds) -> Tallies:
            return {c.name: tally_part(rounds, c, batch) for c in columns if with_tallies}

        totals: dict[int, dict[Group, Found]] = {cell.id: {} for cell in cells}
        count = 0
        for pieces in in_threads(survey, self._bundles(cells)):
            for (cell_id, group), piece in pieces:
                count += group not in totals[cell_id]
                total = totals[cell_id].setdefault(group, Found())
                total.size, total.nbytes = total.size + piece.size, total.nbytes + piece.nbytes
                total.tallies = add_tallies(total.tallies, piece.tallies)
                grouping.check_groups(len(totals[cell_id]), self.by)
            if count > MAX_CELLS:
                raise InputError(f"--by makes over {MAX_CELLS:,} groups. Pick cells with --only.")
        into |= totals
        self._tallied |= totals.keys() if with_tallies else set()

    def _bundles(self, cells: Iterable[CellRecord]) -> Iterator[list[Part]]:
        return _bundled((cell, rounds) for cell in cells for rounds in self.snapshot.rounds(cell))

    def _split(self, bundle: list[Part]) -> Iterator[tuple[Place, Rounds]]:
        parts = [_played(rounds) if self.drops_failed else rounds for _, rounds in bundle]
        if self.formulas:
            params = (cell.params for cell, _ in bundle)
            parts = self.formulas.apply(list(zip(params, parts, strict=True)))
        for (cell, _), rounds in zip(bundle, parts, strict=True):
            for group, piece in grouping.split(rounds, self.by):
                yield (cell.id, group), piece


def _bundled(parts: Iterable[Part]) -> Iterator[list[Part]]:
    """Small parts together, and large ones in pieces."""
    bundle: list[Part] = []
    fullness = 0.0
    for cell, whole in parts:
        step = max(1, min(_BUNDLE_ROUNDS, _BUNDLE_BYTES * len(whole) // (whole.nbytes + 1)))
        for at in range(whole.start, whole.stop, step):
            bundle.append((cell, whole.between(at, at + step)))
            fullness += len(bundle[-1][1]) / step
            if fullness >= 0.5:
                yield bundle
                bundle, fullness = [], 0.0
    if bundle:
        yield bundle


def _listed(items: Sequence[Any], column: Column) -> Values:
    if column.kind == "str":
        return Values.from_texts(items, column.labels)
    data = np.array([item or 0 for item in items], np.bool_ if column.kind == "bool" else np.int64)
    return Values(data, np.array([item is None for item in items]) if None in items else None)


def _played(rounds: Rounds) -> Rounds:
    """Without those that failed, of which no condition on an outcome can be known."""
    if ERROR.name not in rounds.values:
        return rounds
    played = rounds[ERROR].missing
    return picked(rounds, np.flatnonzero([] if played is None else played))
