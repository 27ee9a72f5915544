"""The journal that rollbook uses beside the other, and what reading costs a live run."""

import contextlib
import os
import sqlite3
import subprocess
import time

import rollbook

import harness

BLOBS_A_COMMIT = 8
BLOB = os.urandom(3_000_000)  # the size of a chunk of craps


def megabytes(journal: str, synchronous: str) -> float:
    """A second, closing included, since that is when a WAL is folded in."""
    commits = harness.sized(24)
    with harness.scratch() as folder:
        began = time.perf_counter()
        with contextlib.closing(sqlite3.connect(folder / "blobs")) as connection:
            connection.executescript(
                f"PRAGMA page_size = 16384; PRAGMA journal_mode = {journal}; "
                f"PRAGMA synchronous = {synchronous}; CREATE TABLE chunks (data)"
            )
            for _ in range(commits):
                with connection:
                    connection.executemany(
                        "INSERT INTO chunks VALUES (?)", [[BLOB]] * BLOBS_A_COMMIT
                    )
        return commits * BLOBS_A_COMMIT * len(BLOB) / 1e6 / (time.perf_counter() - began)


def run_rate(*, with_backups: bool) -> float:
    rounds = harness.sized(400_000_000)
    with harness.scratch() as folder:
        lab = rollbook.Lab(folder / "rollbook.sqlite")
        lab.run("craps", rounds=1, jobs=1)
        words = [harness.BIN / "rollbook", "resume", "--rounds", str(rounds), "--jobs", "1"]
        began = time.perf_counter()
        with subprocess.Popen(
            words, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
        ) as child:
            while child.poll() is None:
                time.sleep(0.05)
                if with_backups:
                    lab.backup(folder / "copy.sqlite", force=True)
        seconds = time.perf_counter() - began
        if lab.open().info()["rounds_done"] != rounds:
            raise SystemExit("the run did not finish")
        return rounds / seconds


def main() -> None:
    found = harness.measure(
        ours=lambda: megabytes("DELETE", "EXTRA"), wal=lambda: megabytes("WAL", "NORMAL")
    )
    title = "blobs through a rollback journal, every commit flushed, beside a WAL"
    harness.print_ratio(title, found["ours"], found["wal"], "MB/s")
    found = harness.measure(
        copied=lambda: run_rate(with_backups=True), alone=lambda: run_rate(with_backups=False)
    )
    title = "craps on one job, backed up over and over, beside left alone"
    harness.print_ratio(title, found["copied"], found["alone"], "rounds/s")
