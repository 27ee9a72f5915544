"""Stored rounds, put through conditions and derived columns, and split into groups."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from rollbook.db.records import CellRecord
from rollbook.query.rows import grouping
from rollbook.query.rows.grouping import Group
from rollbook.query.rows.parts import gathered, in_steps, picked
from rollbook.query.rows.snapshot import Snapshot
from rollbook.rounds.columns import ERROR, Column
from rollbook.rounds.values import Rounds

if TYPE_CHECKING:
    from rollbook.query.rows.formulas import Formulas

Part = tuple[CellRecord, Rounds]
Place = tuple[int, Group]  # a cell's id, and one of its groups

_BUNDLE_ROUNDS, _BUNDLE_BYTES = 1 << 20, 1 << 24  # for one query, which costs milliseconds
_BUNDLE_PARTS = 1000


@dataclass(frozen=True)
class Splitter:
    snapshot: Snapshot
    formulas: "Formulas | None"
    by: list[Column]
    drops_failed: bool

    def pieces(self, parts: Iterable[Part]) -> Iterator[tuple[Place, Rounds]]:
        return (piece for bundle in bundled(parts) for piece in self.split(bundle))

    def split(self, bundle: list[Part], *, bare: bool = False) -> Iterator[tuple[Place, Rounds]]:
        parts = [_played(rounds) if self.drops_failed else rounds for _, rounds in bundle]
        if self.formulas:
            params = (cell.params for cell, _ in bundle)
            parts = self.formulas.apply(list(zip(params, parts, strict=True)))
        for (cell, _), rounds in zip(bundle, parts, strict=True):
            for group, piece in grouping.split(rounds, self.by, bare=bare):
                yield (cell.id, group), piece


def bundled(parts: Iterable[Part]) -> Iterator[list[Part]]:
    """Small parts together, and large ones in pieces."""

    def pieces() -> Iterator[tuple[Part, float]]:
        for cell, whole in parts:
            step = max(1, min(_BUNDLE_ROUNDS, _BUNDLE_BYTES * len(whole) // (whole.nbytes + 1)))
            yield from (((cell, piece), len(piece) / step) for piece in in_steps([whole], step))

    bundles = gathered(pieces(), lambda piece: max(2 * piece[1], 1 / _BUNDLE_PARTS))
    return ([part for part, _ in bundle] for bundle in bundles)


def failures(rounds: Rounds) -> Rounds:
    played = rounds[ERROR].missing
    return rounds if played is None else picked(rounds, np.flatnonzero(~played))


def _played(rounds: Rounds) -> Rounds:
    """Without those that failed, of which no condition on an outcome can be known."""
    if ERROR.name not in rounds.values:
        return rounds
    played = rounds[ERROR].missing
    return picked(rounds, np.flatnonzero([] if played is None else played))
