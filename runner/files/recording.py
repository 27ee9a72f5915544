"""Storing rounds that were read from a file, as a recorded run."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from rollbook.db import run_store
from rollbook.db.chunk_store import ChunkWriter
from rollbook.db.database import Database
from rollbook.db.records import CellRecord, LaunchRecord, PackedChunk, RunRecord
from rollbook.files.grouping import Group
from rollbook.limits import MAX_CHUNK_BYTES
from rollbook.rounds.columns import ERROR, WARNING
from rollbook.rounds.values import Rounds, Values
from rollbook.streams.keys import cell_key

_CHUNK_ROUNDS = 1 << 20


def store(
    path: Path,
    run: RunRecord,
    groups: Sequence[Group],
    values: Mapping[str, Values],
    launch: LaunchRecord,
) -> RunRecord:
    """Packs everything first, so that the one transaction is short and nothing else can fail."""
    cells, packed = [], []
    for group in groups:
        is_plain = group.spans == [range(group.size)]
        key = cell_key(run.seed or 0, group.params, run.defaults)
        cells.append(
            CellRecord(group.params, key, group.size, None if is_plain else tuple(group.spans))
        )
        pairs = run.settings.covariances
        packed.append(
            [PackedChunk.of(c, 0, key, run.columns, pairs) for c in _chunks(run, group, values)]
        )
    with Database(path, create=True) as database, database.writing() as connection:
        run = run_store.add_run(connection, run)
        run_store.add_launch(connection, run, launch)
        run_store.save_cells(connection, run, cells)
        placed = zip(run_store.read_cells(connection, run), packed, strict=True)
        chunks = [replace(chunk, cell_id=cell.id) for cell, own in placed for chunk in own]
        ChunkWriter.for_new_run().add(connection, chunks)
    return run


def _chunks(run: RunRecord, group: Group, values: Mapping[str, Values]) -> Iterator[Rounds]:
    own = {name: column[group.rows] for name, column in values.items()}
    free = {column.name for column in (*run.columns, ERROR, WARNING) if not column.labels}
    own |= {name: _own_labels(own[name]) for name in own.keys() & free}
    longest = sum(max(map(len, column.labels), default=0) for column in own.values())
    size = min(_CHUNK_ROUNDS, MAX_CHUNK_BYTES // 2 // (12 * len(run.columns) + 4 * longest))
    row = 0
    for span in group.spans:
        for start in range(span.start, span.stop, size):
            stop = min(start + size, span.stop)
            part = {name: column[row : row + stop - start] for name, column in own.items()}
            yield Rounds(start, stop, part | {n: _own_labels(part[n]) for n in part.keys() & free})
            row += stop - start


def _own_labels(values: Values) -> Values:
    """With only the texts that these rows use."""
    if len(values.labels) < 100:
        return values
    used, codes = np.unique(values.data, return_inverse=True)
    return Values(codes, values.missing, tuple(values.labels[code] for code in used.tolist()))
