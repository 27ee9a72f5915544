"""Rounds in steps of a handy size: those of small cells together, and large chunks in pieces."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rollbook.query.rows.parts import ROUND, in_steps
from rollbook.rounds.columns import Column, Params
from rollbook.rounds.values import Excerpt, Rounds, Values, join_excerpts, offsets_of

_BYTES = 1 << 24
_MOST_PARTS = 1 << 12
_WORTH_A_STEP = 1 << 12  # rounds, from which copying costs more than a step of their own


class Bundle(NamedTuple):
    cells: list[Params]  # of each part
    sizes: Sequence[int] | NDArray[np.int64]
    rounds: Rounds

    @property
    def owners(self) -> NDArray[np.uint16]:
        """For each round, the place of its cell."""
        return np.repeat(np.arange(len(self.cells), dtype=np.uint16), self.sizes)


def bundles(
    parts: Iterable[tuple[Params, Rounds | Excerpt]],
    columns: Sequence[Column],
    most: int,
    width: int = 0,
) -> Iterator[Bundle]:
    """Each has these columns and about `most` rounds, or fewer if they would take much room.

    `width` is the bytes of a row, without its arrays and texts.
    """
    held: list[tuple[Params, Excerpt]] = []
    steps: dict[int, int] = {}  # by the tables that are held
    fullness = 0.0
    for params, part in parts:
        excerpt = part if isinstance(part, Excerpt) else Excerpt.of(part)
        table, size = excerpt.table, len(excerpt.rows)
        if not size:
            continue
        if not (step := steps.get(id(table))):
            step = steps[id(table)] = rows_at_once([table], most, width)
            fullness += table.nbytes / _BYTES / 4
        is_alone = size >= _WORTH_A_STEP or size >= step
        if not is_alone:
            held.append((params, excerpt))
            fullness += size / step
        if is_alone or fullness >= 1 or len(held) == _MOST_PARTS:
            yield from _joined(held, columns)
            held, steps, fullness = [], {}, 0.0
        if is_alone:
            yield from (Bundle([params], [len(r)], r) for r in in_steps([excerpt.rounds()], step))
    yield from _joined(held, columns)


def _joined(parts: list[tuple[Params, Excerpt]], columns: Sequence[Column]) -> Iterator[Bundle]:
    if not parts:
        return
    excerpts = [excerpt for _, excerpt in parts]
    joined = join_excerpts(excerpts, [*columns, ROUND])
    ends = offsets_of(sizes := np.array([len(excerpt.rows) for excerpt in excerpts]))
    numbers = np.repeat([e.start for e in excerpts] - ends[:-1], sizes) + np.arange(ends[-1])
    if given := joined.values.get(ROUND.name):  # by the parts whose rounds were picked
        numbers = np.where(False if given.missing is None else given.missing, numbers, given.data)
    rounds = Rounds(0, len(joined), joined.values | {ROUND.name: Values(numbers)})
    yield Bundle([params for params, _ in parts], sizes, rounds)


def rows_at_once(chunks: Iterable[Rounds], most: int, width: int = 0) -> int:
    """Fewer than `most` where they are wide, hold arrays, or may repeat a long text."""
    longest = sum(longest_value(values) for chunk in chunks for values in chunk.values.values())
    return max(1, min(most, _BYTES // (1 + width + longest)))


def longest_value(values: Values) -> int:
    """In bytes, roughly."""
    if values.offsets is not None:
        return 24 * int(np.diff(values.offsets).max(initial=0))
    return max(map(len, values.labels), default=0)
