"""Where a round's time goes, and how many cores one writer can serve."""

import os
import pickle
import time
from collections.abc import Callable
from dataclasses import replace
from statistics import median

import numpy as np

import rollbook
from rollbook.code.loading import load
from rollbook.db import codec, run_store
from rollbook.db.chunk_store import ChunkWriter
from rollbook.db.database import Database
from rollbook.db.records import PackedChunk, Settings
from rollbook.play import worker
from rollbook.play.round_marker import open_marker
from rollbook.play.tasks import Piece, Task
from rollbook.rounds import tally

import harness

SIZES = {
    "craps": 1 << 22,
    "blackjack": 1 << 22,
    "d20": 1 << 22,
    "boxcars": 1 << 22,
    "bankroll": 1 << 16,
}
COMMITS = 150


def nanoseconds(action: Callable[[], object], rounds: int) -> float:
    times = []
    for _ in range(3 * harness.REPEATS):
        began = time.perf_counter()
        action()
        times.append(time.perf_counter() - began)
    return median(times) / rounds * 1e9


def generator_nanoseconds() -> float:
    import numba

    @numba.njit
    def blocks(count: int) -> int:
        tile, rows = rollbook.Tile(1, 0, 2048), np.arange(2048, dtype=np.uint16)
        return sum([tile.draws(rows, block)[0, 0] for block in range(count)])

    blocks(1)
    return nanoseconds(lambda: blocks(2000), 2000 * 2048)


def writer_rate(game: str, chunk: PackedChunk) -> float:
    """Rounds a second that the parent can unpickle and commit, fed ready-made chunks."""
    message, size = pickle.dumps(chunk), chunk.stop - chunk.start
    with harness.scratch() as folder:
        path = folder / "writer.sqlite"
        rollbook.Lab(path).run(game, rounds=1)
        began = time.perf_counter()
        with Database(path, write=True) as database:
            with database.reading() as connection:
                run = run_store.find_run(connection, None)
            writer = ChunkWriter.continuing(database, run)
            for start in range(1, COMMITS * size, size):
                arrived = replace(pickle.loads(message), start=start, stop=start + size)
                with database.writing() as connection:
                    writer.add(connection, [arrived])
        return COMMITS * size / (time.perf_counter() - began)


def disk_megabytes() -> float:
    """A second, flushed as often as SQLite flushes its log."""
    block, blocks = os.urandom(1 << 24), 32
    with harness.scratch() as folder, (folder / "plain").open("wb", buffering=0) as file:
        began = time.perf_counter()
        for _ in range(blocks):
            file.write(block)
            os.fsync(file.fileno())
        return blocks * len(block) / 1e6 / (time.perf_counter() - began)


def profile(game: str, size: int) -> float:
    experiment = load(game).experiment
    columns, piece = experiment.columns, Piece(1, 1, experiment.defaults, 0, size)
    task = Task(worker.play, (piece,), columns, Settings(compiled=True), whole_pieces=True)
    player = worker.new_player(experiment, open_marker(), compiled=True)
    (chunk,) = worker.play(player, task).chunks
    rounds = codec.decode(chunk.data, chunk.start, chunk.stop, columns)
    kernel, slab = player._functions(piece, task)[1], min(size, player.most_at_once())
    arguments = experiment.arguments(piece.params).values()
    costs = {
        "kernel": nanoseconds(lambda: kernel(1, 0, slab, player._slots, *arguments), slab),
        "tally": nanoseconds(lambda: tally.tally_rounds(rounds, columns), len(rounds)),
        "encode": nanoseconds(lambda: codec.encode(rounds, columns), len(rounds)),
        "transfer": nanoseconds(lambda: pickle.loads(pickle.dumps(chunk)), len(rounds)),
        "whole worker": nanoseconds(lambda: worker.play(player, task), len(rounds)),
    }
    rate = median(writer_rate(game, chunk) for _ in range(harness.REPEATS))
    costs["commit"] = 1e9 / rate
    print(f"| {game}, ns a round | {', '.join(f'{n} {c:.3g}' for n, c in costs.items())} | | | |")
    megabytes = rate * len(chunk.data) / len(rounds) / 1e6
    title = f"{game}: cores that a writer serves ({rate / 1e6:.0f} M/s, {megabytes:.0f} MB/s)"
    harness.print_value(title, costs["whole worker"] / costs["commit"], "cores", at_least=16)
    return 1e9 / costs["kernel"]


def main() -> None:
    kernels = {game: profile(game, size) for game, size in SIZES.items()}
    harness.print_value("the generator: a block of eight draws", generator_nanoseconds(), "ns")
    disk = median(disk_megabytes() for _ in range(harness.REPEATS))
    harness.print_value("the disk: a plain file, flushed", disk, "MB/s")
    whole = harness.measure(
        run=lambda: 2e9 / harness.fresh_run("craps --rounds 2e9 --jobs 1").seconds
    )
    title = "craps, one job, beside its kernel alone"
    harness.print_ratio(title, whole["run"], [kernels["craps"]], "rounds/s", at_least=0.6)
