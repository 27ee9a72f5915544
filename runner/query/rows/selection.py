"""The rounds that a narrowing picks from each cell, in groups, with their tallies."""

import functools
from collections import OrderedDict, deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from rollbook.db.records import CellRecord
from rollbook.errors import InputError, brief, counted, suggest
from rollbook.query.rows import grouping, parts, survey
from rollbook.query.rows.grouping import Group
from rollbook.query.rows.snapshot import Snapshot
from rollbook.query.rows.splitting import Part, Place, Splitter, failures
from rollbook.query.rows.survey import Findings, Flags
from rollbook.query.stats.smooth import Floats
from rollbook.rounds.columns import ERROR, WARNING, Column, shown_columns
from rollbook.rounds.tally import EMPTY, Tally
from rollbook.rounds.values import Excerpt, Rounds

if TYPE_CHECKING:
    from rollbook.query.rows.formulas import Formulas

HELD_BYTES = 1 << 26  # of the groups that are read in one pass, and kept until they are asked for
_SCATTERED_ROUNDS = 1 << 20
_MESSAGES = ERROR.name, WARNING.name
_SMALL_CELL, _NEIGHBOURS = 1 << 11, 64  # values, and how many such cells are read at once


class Selection:
    def __init__(
        self,
        snapshot: Snapshot,
        cells: Sequence[CellRecord],
        where: Sequence[str],
        let: Mapping[str, str],
        by: Sequence[str],
    ) -> None:
        self.snapshot, self.cells = snapshot, cells
        self.formulas = formulas = _formulas(snapshot, where, let) if where or let else None
        self.derived = formulas.columns if formulas else []
        self.columns = {c.name: c for c in (*shown_columns(snapshot.run.columns), *self.derived)}
        self._derived_names = {column.name for column in self.derived}
        self.bounds = {c.bounds_of: c.name for c in snapshot.run.columns if c.bounds_of}
        self.by = [self._by_column(name) for name in by if name not in snapshot.run.swept]
        outcomes = (c for c in self.columns.values() if not (c.bounds_of or c in self.by))
        self.kinds: dict[str, str] = {column.name: column.kind for column in outcomes}
        self.units = snapshot.run.identity.units
        tested = {column.name for column in self.by}
        if formulas:
            tested = formulas.tested.union(*map(formulas.sources, tested))
        self.conditional = any(column.name in tested for column in snapshot.run.columns)
        self.picks = bool(self.by or (formulas and formulas.where))
        self.drops_failed = self.conditional or bool(self.by)
        self.counts_only = False  # set by a table that wants no tallies, to spare them
        self.worked_out: dict[str, Any] = {}  # by tables, for the next that needs the same
        self.of_cells: OrderedDict[str, Any] = OrderedDict()  # the same, for one cell each
        self.looked_at: deque[tuple[dict[str, Any], str]] = deque()  # where cells keep summaries
        self._splitter = Splitter(snapshot, formulas, self.by, self.drops_failed)
        self._tallied = list(self.columns.values()) if self.picks else self.derived
        self._flags: dict[int, Flags | None] = {}
        self._held: dict[Place, list[Rounds]] = {}
        self._block = functools.lru_cache(16)(self._read_block)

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
        where, before = (self.formulas.where, self.formulas.let) if self.formulas else ((), {})
        for name in before.keys() & let.keys():
            raise InputError(f"--let {name}: that name is taken. Choose another.")
        return Selection(
            self.snapshot, self.cells, where, {**before, **let}, [c.name for c in self.by]
        )

    def notes(self) -> list[str]:
        if not (self.formulas and self.formulas.where):
            return []
        notes = self.gap_notes()
        empty = sum(not self.size(cell) for cell in self.cells)
        if empty and empty == len(self.cells):
            return [*notes, "No round meets the condition of --where."]
        stored = sum(cell.done for cell in self.cells)
        if self.drops_failed:  # which another note counts
            stored -= self.snapshot.count(ERROR.name, self.cells)
        if left := stored - sum(map(self.size, self.cells)):
            cells = f", and with them {counted(empty, 'cell')}" * bool(empty)
            notes.append(f"Left out by --where: {left:,} of {counted(stored, 'round')}{cells}.")
        return notes

    def gap_notes(self) -> list[str]:
        """For the columns of a condition that are at times missing or NaN."""
        notes, snapshot = [], self.snapshot
        tested = self.formulas.tested if self.formulas else ()
        for name in (column.name for column in snapshot.run.columns if column.name in tested):
            gaps = sum(
                cell.done - tallies[ERROR.name].n - tallies[name].n
                for cell in snapshot.cells
                if (tallies := snapshot.tallies[cell.id]) and not snapshot.lacks(cell, name)
            )
            if gaps:
                notes.append(
                    f"{name} is missing or NaN in {counted(gaps, 'round')} of the run, where "
                    "--where takes it to be neither above nor below any number."
                )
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
        whole = self.snapshot.tallies[cell.id].get(name, EMPTY)
        if name in _MESSAGES and (not whole.n or (name == ERROR.name and self.drops_failed)):
            return EMPTY, True
        if not (self.picks or name in self._derived_names):
            return whole, True
        if name not in self._found[cell.id][group].tallies:
            found = self._found
            rest = [
                c for c in self.cells if any(name not in f.tallies for f in found[c.id].values())
            ]
            found.update(self._survey(rest, counts_only=False))
        group_found = self._found[cell.id][group]
        return group_found.tallies[name], group_found.is_located

    def flag(self, cell: CellRecord, group: Group) -> Tally | None:
        """The tally of whether a round is in this group. None if that would take too long."""
        if not (self.by and self.units):
            return parts.flag_tally(self.size(cell, group), self.size(cell))
        if cell.id not in self._flags:
            self._survey(self.cells, counts_only=True)
        flags = self._flags[cell.id]
        return flags.inside[group] if flags else None

    def read(self, cell: CellRecord, group: Group) -> Iterator[Rounds]:
        if not (self.picks or self.derived):
            if not (block := self._small.get(cell.id)):
                return self.snapshot.rounds(cell)
            return (part.rounds() for part in self._block(block[0].id)[cell.id])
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
            pieces = self._splitter.pieces([(cell, whole)])
            yield from (rounds for (_, found), rounds in pieces if found == group)

    def scattered(
        self, cell: CellRecord, wanted: Sequence[tuple[Group, Column | None]]
    ) -> Iterator[tuple[Rounds, list[Floats]]]:
        """All its rounds, with each column's values in its group and NaN elsewhere. None is 1."""
        for whole in parts.in_steps(self.snapshot.rounds(cell), _SCATTERED_ROUNDS):
            arrays = [np.full(len(whole), np.nan) for _ in wanted]
            for (_, found), rounds in self._splitter.pieces([(cell, whole)]):
                rows = parts.round_numbers(rounds) - whole.start
                for array, (group, column) in zip(arrays, wanted, strict=True):
                    if group == found:
                        array[rows] = parts.as_floats(rounds, column) if column else 1
            yield whole, arrays

    def between(self, start: int, stop: int | None, *, failed: bool = False) -> Iterator[Part]:
        """Of every cell in turn, with no regard to groups. With `failed`, only those that did."""
        cells = self.cells_with_failures() if failed else self.cells
        return self.picked_from(self.snapshot.parts(cells, start, stop), failed=failed)

    def cells_with_failures(self) -> list[CellRecord]:
        if self.drops_failed:
            raise InputError(
                "a round that failed has no outcomes for --where to test. Drop that, or --failed."
            )
        return [cell for cell in self.cells if self.snapshot.tallies[cell.id][ERROR.name].n]

    def count_failed(self, start: int, stop: int | None) -> int:
        """Among those that `between` gives."""
        if self.drops_failed:
            return 0
        if self.picks or start or stop is not None:
            return sum(len(rounds) for _, rounds in self.between(start, stop, failed=True))
        return self.snapshot.count(ERROR.name, self.cells)

    def picked_from(self, read: Iterable[Part], *, failed: bool) -> Iterator[Part]:
        if failed:
            read = ((cell, own) for cell, rounds in read if len(own := failures(rounds)))
        if not self.formulas:
            return iter(read)
        records = {cell.id: cell for cell in self.cells}
        return ((records[place[0]], rounds) for place, rounds in self._splitter.pieces(read))

    @functools.cached_property
    def _small(self) -> dict[int, list[CellRecord]]:
        """The block of each cell that costs more to visit the file for than to decode."""
        run = self.snapshot.run
        if run.policy.keep != "rounds" or any(column.kind == "array" for column in run.columns):
            return {}
        small = [cell for cell in self.cells if cell.done * len(run.columns) <= _SMALL_CELL]
        blocks = (small[at : at + _NEIGHBOURS] for at in range(0, len(small), _NEIGHBOURS))
        return {cell.id: block for block in blocks for cell in block}

    def _read_block(self, first: int) -> dict[int, list[Excerpt]]:
        cells = self._small[first]
        found: dict[int, list[Excerpt]] = {cell.id: [] for cell in cells}
        for cell, part in self.snapshot.excerpts(cells):
            found[cell.id].append(part)
        return found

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
            cells = {cell.id: cell for cell in places.values()}.values()
            for place, rounds in self._splitter.pieces(self.snapshot.parts(cells)):
                held.get(place, []).append(rounds)
            self._held = held

    @functools.cached_property
    def _places(self) -> list[tuple[CellRecord, Group]]:
        return [(cell, group) for cell in self.cells for group in self.groups(cell)]

    @functools.cached_property
    def _numbers(self) -> dict[Place, int]:
        return {(cell.id, group): at for at, (cell, group) in enumerate(self._places)}

    @functools.cached_property
    def _found(self) -> Findings:
        found = survey.from_joint_counts(self._splitter, self.cells, self._tallied)
        rest = [cell for cell in self.cells if cell.id not in found]
        return found | self._survey(rest, counts_only=self.counts_only)

    def _survey(self, cells: Sequence[CellRecord], *, counts_only: bool) -> Findings:
        columns = [] if counts_only else [*self._tallied, ERROR, WARNING]
        wants_flags = counts_only and bool(self.units)
        found, flags = survey.from_rounds(self._splitter, cells, columns, flags=wants_flags)
        self._flags |= flags
        return found


def _formulas(snapshot: Snapshot, where: Sequence[str], let: Mapping[str, str]) -> "Formulas":
    from rollbook.query.rows.formulas import Formulas

    columns, cells = snapshot.run.columns, [cell.params for cell in snapshot.cells]
    whole = {c.name for c in columns if not any(t.nan for t in snapshot.tallies_of(c.name))}
    formulas = Formulas(columns, cells, where, let, whole)
    names = {column.name for column in formulas.reads}
    for column in columns:
        is_ignored = column.bounds_of in names and column.name not in names
        if is_ignored and any(tally.n for tally in snapshot.tallies_of(column.name)):
            raise InputError(
                f"{formulas.flags}: in some rounds, {column.bounds_of} is known only to be above "
                f"a bound. Say what to do with them, by using {column.name} too."
            )
    return formulas
