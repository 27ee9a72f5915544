"""Storing rounds that were read from a file, as a recorded run."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from rollbook.code import provenance
from rollbook.db.packing import PackedChunk
from rollbook.db.records import CellRecord, RunRecord
from rollbook.db.store import ChunkWriter, Store
from rollbook.files.interpret.cells import Group
from rollbook.limits import MAX_CHUNK_BYTES
from rollbook.query.rows.bundles import longest_value
from rollbook.rounds.values import Rounds, Values

_CHUNK_ROUNDS = 1 << 20


def store(
    path: Path, run: RunRecord, groups: Sequence[Group], values: Mapping[str, Values]
) -> RunRecord:
    """Packs everything first, so that the one transaction is short and nothing else can fail."""
    launch, cells, packed = provenance.this_process(), [], []
    for group in groups:
        size, key = len(group.rows), run.key_of(group.params)
        share = None if group.spans == [range(size)] else tuple(group.spans)
        cells.append(CellRecord(group.params, key, size, share))
        rounds = _chunks(run, group, values)
        packed.append([PackedChunk.of(own, 0, key, run.columns, run.identity) for own in rounds])
    with Store(path, create=True) as file, file.writing() as db:
        run = db.add_run(run)
        db.add_launch(run, launch)
        db.save_cells(run, cells)
        placed = zip(db.cells(run), packed, strict=True)
        chunks = [replace(chunk, cell_id=cell.id) for cell, own in placed for chunk in own]
        ChunkWriter.for_new_run(run).add(db, chunks)
    return run


def _chunks(run: RunRecord, group: Group, values: Mapping[str, Values]) -> Iterator[Rounds]:
    declared = {column.name for column in run.columns if column.labels}

    def part(whole: Mapping[str, Values], rows: Any) -> dict[str, Values]:
        return {n: v[rows] if n in declared else _own_labels(v[rows]) for n, v in whole.items()}

    own = part(values, group.rows)
    longest = sum(map(longest_value, own.values()))
    size = max(1, min(_CHUNK_ROUNDS, MAX_CHUNK_BYTES // 2 // (12 * len(run.columns) + 4 * longest)))
    row = 0
    for span in group.spans:
        for start in range(span.start, span.stop, size):
            stop = min(start + size, span.stop)
            yield Rounds(start, stop, part(own, slice(row, row + stop - start)))
            row += stop - start


def _own_labels(values: Values) -> Values:
    """With only the texts that these rows use."""
    if len(values.labels) < 100:
        return values
    used, codes = np.unique(values.data, return_inverse=True)
    return Values(codes, values.missing, tuple(values.labels[code] for code in used.tolist()))
