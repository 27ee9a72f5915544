"""`verify --replay`: playing stored chunks again, to compare them."""

import contextlib
import math
import random
from collections.abc import Sequence
from dataclasses import replace

from rollbook.code import shipping
from rollbook.code.fingerprint import fingerprint
from rollbook.code.loading import Loaded
from rollbook.db import chunk_store, codec
from rollbook.db.database import Database
from rollbook.db.records import CellRecord, ChunkRef, RunRecord
from rollbook.launch import advice
from rollbook.launch.dispatcher import Dispatcher, RoundFailed
from rollbook.launch.signals import StopWatch
from rollbook.play import worker
from rollbook.play.tasks import Piece, Task
from rollbook.pools.local import LocalPool
from rollbook.reporting import Reporter
from rollbook.rounds.values import first_difference


def replay_share(
    database: Database,
    run: RunRecord,
    loaded: Loaded,
    stored: Sequence[tuple[CellRecord, ChunkRef]],
    fraction: float,
) -> list[str]:
    """The problems found. Another share is drawn each time, so repeated checks add up."""
    pending = [
        (cell, chunk, chunk.start)
        for cell, chunk in random.SystemRandom().sample(stored, math.ceil(fraction * len(stored)))
    ]
    compiled = run.settings.compiled
    code = None if loaded.versioned else fingerprint(loaded.experiment, compiled=compiled)
    package = shipping.pack(loaded, code, compiled=compiled)
    settings = replace(run.settings, on_error="record")
    problems: list[str] = []
    with StopWatch(None) as watch, contextlib.closing(LocalPool(package, None, None)) as pool:
        dispatcher = Dispatcher(pool, watch, Reporter(enabled=False))
        pool.grow(len(pending) // 8)
        while pending:
            jobs, pending = pending[: pool.workers], pending[pool.workers :]
            pieces = [Piece.of(cell, range(at, chunk.stop)) for cell, chunk, at in jobs]
            tasks = [
                Task(worker.play, (p,), run.columns, settings, whole_pieces=True) for p in pieces
            ]
            try:
                answers = dispatcher.ask(tasks)
            except RoundFailed as error:
                return [
                    *problems,
                    f"played again, round {error.failure.round} {error.failure.summary}",
                ]
            for (cell, chunk, _), played in zip(jobs, answers, strict=True):
                number = played.failure.round if played.failure else None
                for again in () if played.failure else played.chunks:
                    rounds = codec.decode(again.data, again.start, again.stop, run.columns)
                    kept = chunk_store.read_rounds(database, run, cell, chunk)
                    number = first_difference(kept, rounds, run.columns)
                    if number is None and again.stop < chunk.stop:
                        pending.append((cell, chunk, again.stop))
                if number is not None:
                    problems.append(
                        f"{advice.round_name(run, cell, number)} differs when played again"
                    )
    return problems
