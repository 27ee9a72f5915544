"""Dask beside a local run on the same cores, and merging shards."""

import contextlib
import json
import os
import signal
import subprocess
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import distributed
import joblib

import rollbook

import harness

CRAPS_ROUNDS = harness.sized(2 * 10**9)
COVERAGE_ROUNDS = harness.sized(10**6)
MERGED_ROUNDS = harness.sized(10**9)
SHARDS = 16
COVERAGE = harness.HERE.parent / "examples/coverage_study.py"
LOOPBACK = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")


@dataclass(frozen=True)
class Cluster:
    address: str
    groups: list[int]  # of its processes

    @contextlib.contextmanager
    def paused(self) -> Iterator[None]:
        """Even idle, Dask would take a few percent from the local run."""
        with contextlib.ExitStack() as stopped:
            for group in self.groups:
                os.killpg(group, signal.SIGSTOP)
                stopped.callback(os.killpg, group, signal.SIGCONT)
            yield


@contextlib.contextmanager
def started(workers: int, threads: int = 1) -> Iterator[Cluster]:
    """A scheduler and its workers, as the manual starts them."""
    with harness.scratch() as folder, contextlib.ExitStack() as running:
        file, groups = folder / "scheduler.json", []
        for words in (
            ("scheduler", "--port", "0"),
            ("worker", "--nworkers", str(workers), "--nthreads", str(threads)),
        ):
            command = [harness.BIN / "dask", *words, "--scheduler-file", file, *LOOPBACK]
            child = subprocess.Popen(
                command, cwd=folder, stderr=subprocess.DEVNULL, process_group=0
            )
            groups.append(child.pid)
            running.callback(child.wait)
            running.callback(child.terminate)
        with distributed.Client(scheduler_file=str(file)) as client:
            client.wait_for_workers(workers, timeout=300)
        yield Cluster(json.loads(file.read_text())["address"], groups)


def compare_rates(title: str, experiment: str, rounds: int, cluster: Cluster) -> None:
    tables, there = [], f"--scheduler {cluster.address}"

    def rate(where: str) -> float:
        with contextlib.nullcontext() if where else cluster.paused():
            timing = harness.fresh_run(f"{experiment} --rounds {rounds} {where}")
        tables.append(timing.json)
        return rounds / timing.seconds

    for where in ("", there):  # compiles, and loads the workers' libraries
        harness.fresh_run(f"{experiment} --rounds 1000 {where}")
    rates = harness.measure(dask=lambda: rate(there), local=lambda: rate(""))
    if any(table[0] != tables[0][0] for table in tables):
        raise SystemExit(f"{title}: Dask and a local run gave different tables")
    harness.print_ratio(
        f"{title} on Dask, beside a local run", *rates.values(), "rounds/s", at_least=0.8
    )


def make_shards(folder: Path, rounds: int) -> list[Path]:
    folder.mkdir()
    files = [folder / f"part-{number}.sqlite" for number in range(1, SHARDS + 1)]
    for number, file in enumerate(files, 1):
        rollbook.Lab(file).run("craps", rounds=rounds, seed=1, shard=(number, SHARDS))
    os.sync()
    return files


def merged(files: list[Path], rounds: int) -> harness.Timing:
    with harness.scratch() as folder:
        timing = harness.timed(
            harness.BIN / "rollbook", "merge", *files, "--format", "json", cwd=folder
        )
        (row,) = harness.rollbook("query --format json", folder).json
    if not timing.json[0]["rounds_added"] == row["rounds"] == rounds:
        raise SystemExit("the merged run lacks rounds")
    harness.check_near(row["win_prop"], row["exact"], row["se"])
    return timing


def copied(files: list[Path], *, to_disk: bool) -> float:
    with harness.scratch() as folder:
        began = time.perf_counter()
        harness.timed("cp", *files, folder)
        for copy in folder.iterdir() if to_disk else ():
            with copy.open("r+b") as written:
                os.fsync(written.fileno())
        return time.perf_counter() - began


def compare_merging() -> None:
    with harness.scratch() as folder:
        tiny, full = make_shards(folder / "tiny", 1600), make_shards(folder / "full", MERGED_ROUNDS)
        peaks = []

        def merging() -> float:
            start_up, whole = merged(tiny, 1600), merged(full, MERGED_ROUNDS)
            peaks.append(whole.megabytes - start_up.megabytes)
            return whole.seconds - start_up.seconds

        seconds = harness.measure(
            merge=merging,
            flushed=lambda: copied(full, to_disk=True),
            cached=lambda: copied(full, to_disk=False),
        )
    title = f"Merging {SHARDS} shards, {MERGED_ROUNDS:.0e} rounds, less start-up"
    merge, flushed, cached = seconds.values()
    harness.print_ratio(f"{title}, beside cp and fsync", merge, flushed, "s", at_most=3)
    harness.print_ratio("The same, beside cp into the page cache", merge, cached, "s", at_most=3)
    harness.print_value("Its memory, over a merge of tiny shards", max(peaks), "MB", at_most=100)


def main() -> None:
    with started(joblib.cpu_count()) as cluster:
        studies = (
            ("Craps", "craps", CRAPS_ROUNDS),
            ("Plain coverage study", f"{COVERAGE}:coverage", COVERAGE_ROUNDS),
        )
        for study in studies:
            compare_rates(*study, cluster)
    compare_merging()
