"""Where a round's time goes, what it takes on disk, and how many cores one writer can serve."""

import os
import pickle
import time
from collections.abc import Callable
from statistics import median

import numpy as np

import rollbook
from rollbook.code.loading import load
from rollbook.db import codec
from rollbook.db.packing import PackedChunk, pooled
from rollbook.db.records import CellRecord, Identity, Policy, RunRecord
from rollbook.db.store import Store
from rollbook.launch.committing import Committer
from rollbook.limits import MAX_CHUNK_ROUNDS
from rollbook.play.compiled.player import CompiledPlayer
from rollbook.play.round_marker import open_marker
from rollbook.play.tasks import Piece, Task
from rollbook.pools.allocator import keep_freed_memory
from rollbook.reporting import Reporter
from rollbook.rounds.coding import code_outcomes
from rollbook.rounds.digest import chunk_digest
from rollbook.rounds.tally import joint_counts

import harness

# Each game's parameters, and its target for bytes a round.
GAMES = {
    "craps": ({}, 0.73),
    "blackjack": ({"hit": 16}, 0.88),
    "d20": ({}, None),
    "boxcars": ({}, None),
    "bankroll": ({}, None),
}
CORES = {"rounds": 8, "summaries": 1000}  # of craps, that one writer should serve
KERNEL_ROUNDS = 1 << 18  # at a time, so that its results stay in cache


class Game:
    def __init__(self, name: str) -> None:
        keep_freed_memory()  # as a worker does
        experiment = load(name).experiment
        self.columns, self.size = (
            experiment.columns,
            1 << 16 if name == "bankroll" else MAX_CHUNK_ROUNDS,
        )
        self._piece = Piece(1, 1, experiment.complete(GAMES[name][0]), 0, self.size)
        self._task = Task(None, (), self.columns, Identity(installed=True), Policy(compiled=True))
        self._player = CompiledPlayer(experiment, open_marker())
        self.loops, self.rounds = self._player.loops, self.play()

    def play(self):
        return self._player.play(self._piece, self._task).rounds

    def pack(self, keep: str) -> PackedChunk:
        return PackedChunk.of(self.rounds, 1, 1, self.columns, Identity(), keep, self.loops)

    def kernel_rate(self) -> float:
        player, size = self._player, min(self.size, KERNEL_ROUNDS)
        kernel, arguments = (
            player._functions(self._piece, self._task)[1],
            player.enter(self._piece)[0],
        )

        def play() -> None:
            for start in range(0, self.size, size):
                kernel(1, start, size, player._slots, *arguments.values())

        return 1e9 / nanoseconds(play, self.size)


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


def writer_nanoseconds(game: Game, keep: str) -> float:
    """To unpickle and commit a round. Summaries come many chunks to a task, as on a cluster."""
    tasks, a_task = harness.sized(150), 1 if keep == "rounds" else 500
    (one,) = pooled([game.pack(keep)])
    messages, size = [], game.size
    for start in range(0, tasks * a_task * size, a_task * size):
        span = range(start, start + a_task * size)
        rows = [(one.cell_id, range(at, at + size), *one.rows[0][2:]) for at in span[::size]]
        messages.append(pickle.dumps([one._replace(span=span, rows=rows)]))
    with harness.scratch() as folder, Store(folder / "writer.sqlite", create=True) as store:
        with store.writing() as db:
            run = RunRecord("", "game", 1, 10**13, game.columns, policy=Policy(keep=keep))
            run = db.add_run(run)
            db.save_cells(run, [CellRecord({}, 1, run.rounds)])
        committer, began = Committer(store, run, Reporter(enabled=False)), time.perf_counter()
        for message in messages:
            committer.add(pickle.loads(message), {})
            if committer.is_due():
                committer.commit()
        committer.commit()
        return (time.perf_counter() - began) / span.stop * 1e9


def disk_megabytes() -> float:
    """A second, flushed as often as the writer commits."""
    block, blocks = os.urandom(1 << 24), 32
    with harness.scratch() as folder, (folder / "plain").open("wb", buffering=0) as file:
        began = time.perf_counter()
        for _ in range(blocks):
            file.write(block)
            os.fsync(file.fileno())
        return blocks * len(block) / 1e6 / (time.perf_counter() - began)


def profile(name: str) -> None:
    game = Game(name)
    chunk, rounds, columns = game.pack("rounds"), game.rounds, game.columns
    coding = code_outcomes(rounds, columns, game.loops)
    stages = {
        "play": game.play,
        "digest": lambda: chunk_digest(rounds, columns),
        "count": lambda: code_outcomes(rounds, columns, game.loops),
        "encode": lambda: codec.encode(rounds, columns, coding),
        "pack rounds": lambda: game.pack("rounds"),
        "pack summaries": lambda: game.pack("summaries"),
        "decode": lambda: codec.decode(chunk.data, 0, game.size, columns),
    }
    costs = {"kernel": 1e9 / game.kernel_rate()}
    costs |= {stage: nanoseconds(action, game.size) for stage, action in stages.items()}
    for keep, target in CORES.items():
        worker = costs["play"] + costs[f"pack {keep}"]
        writer = median(writer_nanoseconds(game, keep) for _ in range(harness.REPEATS))
        costs[f"commit {keep}"] = writer
        title = f"{name}: cores that a writer serves, keeping {keep}"
        harness.print_value(
            title, worker / writer, "cores", at_least=target if name == "craps" else None
        )
    print(f"| {name}, ns a round | {', '.join(f'{n} {c:.3g}' for n, c in costs.items())} | | | |")
    title = f"{name}: a round's size"
    if counts := joint_counts(chunk.tallies):
        shares = np.array(list(counts.values())) / game.size
        title += f" (entropy {-(shares @ np.log2(shares)) / 8:.3f})"
    harness.print_value(title, len(chunk.data) / game.size, "bytes", at_most=GAMES[name][1])


def main() -> None:
    for name in GAMES:
        profile(name)
    harness.print_value("the generator: a block of eight draws", generator_nanoseconds(), "ns")
    disk = median(disk_megabytes() for _ in range(harness.REPEATS))
    harness.print_value("the disk: a plain file, flushed", disk, "MB/s")
