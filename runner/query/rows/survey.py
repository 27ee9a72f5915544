"""The size and tallies of every group: from joint counts where they serve, or else in one pass."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rollbook.db.records import CellRecord
from rollbook.errors import InputError
from rollbook.limits import MAX_CELLS
from rollbook.query.rows.grouping import Group, check_groups
from rollbook.query.rows.parts import ROUND, flag_tally, round_numbers, tally_part
from rollbook.query.rows.snapshot import in_threads
from rollbook.query.rows.splitting import Part, Place, Splitter, bundled
from rollbook.rounds import batch_sums
from rollbook.rounds.columns import ERROR, WARNING, Column
from rollbook.rounds.shelf import ROOM, Packed
from rollbook.rounds.tally import EMPTY, Tallies, Tally, add_tallies, joint_counts, tally_values
from rollbook.rounds.units import Units
from rollbook.rounds.values import Rounds, Values

_COUNT = Column("\tcount", "int")
_MOST_FLAGS = 100  # each costs a step for every batch


@dataclass(slots=True)
class Found:
    """One group."""

    size: int = 0
    nbytes: int = 0  # of its rounds in memory; 0 if they have not been read
    tallies: Tallies = field(default_factory=dict)
    is_located: bool = True  # the tallies know the rounds of their extremes

    def __add__(self, more: "Found") -> "Found":
        tallies = add_tallies(self.tallies, more.tallies)
        return Found(self.size + more.size, self.nbytes + more.nbytes, tallies, more.is_located)


@dataclass
class Flags:
    """For each group of a cell, the tally of whether a round is in it."""

    inside: dict[Group, Tally]
    outside: Tally  # for a group that holds none of these rounds

    def __add__(self, other: "Flags") -> "Flags":
        inside = {
            group: self.inside.get(group, self.outside) + other.inside.get(group, other.outside)
            for group in self.inside | other.inside
        }
        return Flags(inside, self.outside + other.outside)


Findings = dict[int, dict[Group, Found]]  # by cell id


def from_joint_counts(
    splitter: Splitter, cells: Sequence[CellRecord], columns: Sequence[Column]
) -> Findings:
    """Of the cells where that is enough to go on."""
    listed = ((cell, rounds) for cell in cells if (rounds := _outcomes(splitter, cell)))
    found: Findings = {}
    count = 0
    for bundle in bundled(listed):
        found |= {cell.id: {} for cell, _ in bundle if cell.id not in found}
        for (cell_id, group), rounds in splitter.split(bundle):
            counts, count = rounds[_COUNT].data, count + (group not in found[cell_id])
            tallies = {c.name: tally_values(rounds[c], c, 0, weights=counts) for c in columns}
            piece = Found(int(counts.sum()), 0, tallies, is_located=False)
            _add(found[cell_id], group, piece, is_crowded=count * len(columns) > ROOM / 4)
        _check_total(count)
    return found


def from_rounds(
    splitter: Splitter, cells: Sequence[CellRecord], columns: Sequence[Column], *, flags: bool
) -> tuple[Findings, dict[int, Flags | None]]:
    """With `flags`, also those of each cell that has few enough groups."""
    units = splitter.snapshot.run.identity.units

    def survey(bundle: list[Part]) -> tuple[list[tuple[Place, Found]], dict[int, Flags | None]]:
        pieces = list(splitter.split(bundle, bare=not columns))
        measured = [(place, measure(rounds)) for place, rounds in pieces]
        return measured, _flags(pieces, units) if flags else {}

    def measure(rounds: Rounds) -> Found:
        absent = {ERROR.name, WARNING.name} - rounds.values.keys()
        tallies = {
            c.name: EMPTY if c.name in absent else tally_part(rounds, c, units) for c in columns
        }
        return Found(len(rounds), rounds.nbytes if columns else 0, tallies)

    found: Findings = {cell.id: {} for cell in cells}
    flagged: dict[int, Flags | None] = {}
    count = 0
    for pieces, more in in_threads(survey, bundled(splitter.snapshot.parts(cells))):
        for (cell_id, group), piece in pieces:
            count += group not in found[cell_id]
            _add(found[cell_id], group, piece, is_crowded=count * len(columns) > ROOM / 4)
            check_groups(len(found[cell_id]), splitter.by)
        _check_total(count)
        for cell_id, these in more.items():
            before = flagged.get(cell_id, Flags({}, Tally()))
            is_few = len(found[cell_id]) <= _MOST_FLAGS
            flagged[cell_id] = before + these if is_few and before and these else None
    return found, flagged


def _add(groups: dict[Group, Found], group: Group, piece: Found, *, is_crowded: bool) -> None:
    groups[group] = whole = groups[group] + piece if group in groups else piece
    if is_crowded:
        whole.tallies = Packed(whole.tallies)


def _check_total(groups: int) -> None:
    if groups > MAX_CELLS:
        raise InputError(f"--by makes over {MAX_CELLS:,} groups. Pick cells with --only.")


def _flags(pieces: list[tuple[Place, Rounds]], units: Units) -> dict[int, Flags | None]:
    cells: dict[int, dict[Group, list[Any]]] = {}
    for (cell_id, group), rounds in pieces:
        cells.setdefault(cell_id, {}).setdefault(group, []).append(round_numbers(rounds))
    found: dict[int, Flags | None] = dict.fromkeys(cells)
    for cell_id, groups in cells.items():
        if len(groups) <= _MOST_FLAGS:
            members = [np.concatenate(parts) for parts in groups.values()]
            span = range(int(min(m[0] for m in members)), int(max(m[-1] for m in members)) + 1)
            first, hits = units.first(span), [units.counts(numbers, span) for numbers in members]
            sizes = np.sum(hits, axis=0)
            *inside, outside = (_flag(h, sizes, first, units) for h in (*hits, 0 * sizes))
            found[cell_id] = Flags(dict(zip(groups, inside, strict=True)), outside)
    return found


def _flag(hits: NDArray[np.int64], sizes: NDArray[np.int64], first: int, units: Units) -> Tally:
    tally = flag_tally(int(hits.sum()), int(sizes.sum()))
    return tally._replace(batches=batch_sums.from_counts(hits, sizes, first, units))


def _outcomes(splitter: Splitter, cell: CellRecord) -> Rounds | None:
    """A row for each distinct outcome, with its count."""
    run, tallies = splitter.snapshot.run, splitter.snapshot.tallies[cell.id]
    formulas, failed, counts = splitter.formulas, tallies[ERROR.name].n, joint_counts(tallies)
    needs_rounds = run.identity.units or (formulas and ROUND in formulas.reads)
    if needs_rounds or not counts or (failed and not splitter.drops_failed):
        return None
    nothing = (None,) * len(run.columns)  # which is what a failed round holds
    counts = counts | {nothing: counts.get(nothing, 0) - failed}
    counts = {outcome: count for outcome, count in counts.items() if count}
    values = {_COUNT.name: Values(np.array(list(counts.values()), np.int64))}
    for column, items in zip(run.columns, zip(*counts, strict=True), strict=False):
        values[column.name] = _listed(items, column)
    return Rounds(0, len(counts), values)


def _listed(items: Sequence[Any], column: Column) -> Values:
    if column.kind == "str":
        return Values.from_texts(items, column.labels)
    data = np.array([item or 0 for item in items], np.bool_ if column.kind == "bool" else np.int64)
    return Values(data, np.array([item is None for item in items]) if None in items else None)
