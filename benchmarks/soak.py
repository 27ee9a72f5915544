"""`make soak`: kill runs at random moments, finish them, and compare digests.

    python benchmarks/soak.py [KILLS [SEED]]

Most victims are forked from this process, which has made every import, so a kill costs little and
lands in the run itself. They also commit far more often than usual. The others are the installed
command, from a cold start.
"""

import contextlib
import functools
import gc
import lzma
import multiprocessing
import os
import random
import signal
import sqlite3
import sys
import tempfile
import time
import traceback
import warnings
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from io import StringIO
from pathlib import Path
from unittest import mock

import psutil

import rollbook
import rollbook.__main__
from rollbook.cli import main as command_line
from rollbook.launch import committing, plan

import harness

COVERAGE = harness.HERE.parent / "examples" / "coverage_study.py"
OLD_FILE = harness.HERE.parent / "tests" / "db" / "formats" / "0001.sqlite.xz"
SAME = "--seed 1 --name soak"
WAYS = ["parent", "parent", "group", "group", "group", "SIGTERM", "SIGINT"]
LANES = 4  # runs at a time
MOST_KILLS_A_RUN = 25
COLD_SHARE = 0.02
LONGEST_ORPHAN_SECONDS = 10


@dataclass(frozen=True)
class Study:
    kind: str
    line: str
    share: int  # of the kills, in percent
    in_processes: bool = False


STUDIES = [
    Study("rounds kept", f"run craps --rounds 2e7 {SAME}", 37),
    Study("rounds kept", f"run craps --rounds 2e5 --chunk-size 1000 {SAME}", 15),
    Study("summaries", f"run craps --rounds 2e7 --keep summaries {SAME}", 29),
    Study("old format", "resume interrupted", 15),
    Study("a user's code", f"run {COVERAGE}:coverage n=5,10 --rounds 3e3 {SAME}", 2, True),
    Study("a user's code", f"run {COVERAGE}:coverage_batch --rounds 2e6 {SAME}", 2, True),
]


class Victim:
    """A command in a process group of its own."""

    def __init__(self, line: str, folder: Path, *, cold: bool) -> None:
        self.code: int | None = None
        self._said = tempfile.TemporaryFile("w+")  # noqa: SIM115
        sys.stdout.flush()
        interrupt = signal.signal(signal.SIGINT, signal.SIG_DFL)  # Python drops one in mid-fork
        self.pid = os.fork()
        if self.pid == 0:
            self._become([str(harness.BIN / "rollbook"), *line.split()], folder, cold=cold)
        signal.signal(signal.SIGINT, interrupt)
        with contextlib.suppress(OSError):  # unless it got there first
            os.setpgid(self.pid, self.pid)

    def _become(self, words: list[str], folder: Path, *, cold: bool) -> None:
        try:
            os.setpgid(0, 0)
            os.chdir(folder)
            os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
            os.dup2(self._said.fileno(), 2)
            if cold:
                os.execv(words[0], words)
            sys.argv = words
            plan.TASK_SECONDS, committing._WAIT_SECONDS = 0.05, 0
            plan._SETTLED_SECONDS = committing._LONGEST_WAIT = 0
            rollbook.__main__.main()
        except SystemExit as done:
            os._exit(int(done.code or 0))
        except BaseException:
            traceback.print_exc()
        os._exit(1)

    def wait(self, seconds: float = 300, until: Callable[[], object] = bool) -> None:
        """For its end, or the condition."""
        deadline = time.monotonic() + seconds
        while self.code is None and time.monotonic() < deadline and not until():
            pid, status = os.waitpid(self.pid, os.WNOHANG)
            self.code = os.waitstatus_to_exitcode(status) if pid else None
            time.sleep(0.001)

    def family(self) -> list[psutil.Process]:
        return psutil.Process(self.pid).children(recursive=True)

    def strike(self, way: str, chance: random.Random) -> None:
        if way == "a child, then the parent":  # a worker, its keeper or the fork server
            if family := self.family():
                with contextlib.suppress(psutil.Error):
                    chance.choice(family).kill()
            time.sleep(chance.uniform(0, 0.1))
        if way == "group" or way.startswith("SIG"):
            os.killpg(self.pid, getattr(signal, way, signal.SIGKILL))
        else:
            os.kill(self.pid, signal.SIGKILL)

    def said(self) -> str:
        with self._said:
            self._said.seek(0)
            return self._said.read()


class Soak:
    def __init__(self, seed: int) -> None:
        self.chance = random.Random(seed)
        self.counts = Counter[str]()
        self.longest_orphan = 0.0

    def torment(self, study: Study, folder: Path) -> None:
        """Kills the command again and again, and then lets it finish."""
        lab, journal = rollbook.Lab(folder / "rollbook.sqlite"), folder / "rollbook.sqlite-journal"
        kept = 0
        for _ in range(MOST_KILLS_A_RUN):
            cold = self.chance.random() < COLD_SHARE
            victim = Victim(study.line, folder, cold=cold)
            kept = max(kept, self._wait_for_a_moment(victim, lab, journal, cold=cold))
            if victim.code is None:
                family = victim.family() if study.in_processes else []
                way = self.chance.choice(WAYS + ["a child, then the parent"] * 3 * bool(family))
                victim.strike(way, self.chance)
                victim.wait(60)
                if victim.code is None:
                    os.killpg(victim.pid, signal.SIGKILL)  # it would spoil the other lanes
                self._wait_for_orphans(family)
            said = victim.said()
            if "Traceback" in said:
                self.counts["TRACEBACKS"] += 1
                print(said, file=sys.stderr)
            if victim.code == 0:
                return
            assert victim.code in (-9, -15, -2, 130, 143), f"exit {victim.code}: {said}"
            in_commit = size(journal) > 0
            is_upgrading = study.kind == "old format" and in_commit and "Upgraded" not in said
            self.counts.update(["kills", f"kills by: {way}", f"kills of: {study.kind}"])
            self.counts["kills of a cold command"] += cold
            self.counts["kills that left a commit half done"] += in_commit
            if self.chance.random() < 0.25 and not is_upgrading:
                continue  # the next victim must recover the file by itself
            runs = lab.runs()
            assert "running" not in set(runs["status"]), runs
            assert runs["rounds_done"].sum() >= kept, f"committed rounds were lost: {study}"
            kept = runs["rounds_done"].sum()
            self.counts["kills inside the upgrade"] += is_upgrading and is_old(lab.path)
        spared = Victim(study.line, folder, cold=False)
        spared.wait()
        said = spared.said()
        assert spared.code == 0, said

    def _wait_for_a_moment(
        self, victim: Victim, lab: rollbook.Lab, journal: Path, *, cold: bool
    ) -> int:
        """Returns how many rounds were seen to be committed, if it looked."""
        moment = self.chance.choice(["any", "in a commit", "in a commit", "after a commit"])
        if moment == "any":
            victim.wait(self.chance.uniform(0, 2 if cold else 0.2))
            return 0
        for _ in range(self.chance.randint(1, 3)):
            victim.wait(until=lambda: not size(journal))
            victim.wait(until=lambda: size(journal))
        if moment == "in a commit":
            victim.wait(self.chance.choice([0, 0.001, 0.003, 0.01]))
            return 0
        return int(lab.runs()["rounds_done"].sum())

    def _wait_for_orphans(self, family: list[psutil.Process]) -> None:
        died = time.monotonic()
        while any(map(is_alive, family)):
            assert time.monotonic() < died + LONGEST_ORPHAN_SECONDS, "a child outlived its parent"
            time.sleep(0.01)
        self.longest_orphan = max(self.longest_orphan, time.monotonic() - died)


def size(file: Path) -> int:
    with contextlib.suppress(FileNotFoundError):
        return file.stat().st_size
    return 0


def is_old(file: Path) -> bool:
    with contextlib.closing(sqlite3.connect(file)) as connection:
        return connection.execute("SELECT * FROM alembic_version").fetchone() == ("0001",)


def is_alive(process: psutil.Process) -> bool:
    with contextlib.suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False


def digests_after(study: Study, play: Callable[[Study, Path], None]) -> list[str]:
    with harness.scratch() as folder:
        lab = rollbook.Lab(folder / "rollbook.sqlite")
        if study.kind == "old format":
            lab.path.write_bytes(lzma.decompress(OLD_FILE.read_bytes()))
        play(study, folder)
        checked = lab.verify(replay=1 if study.kind == "summaries" else None)
        assert checked["ok"].all() and set(lab.runs()["status"]) == {"complete"}, checked
        assert checked["digest"].notna().all()
        return list(checked["digest"])


def undisturbed(study: Study, folder: Path) -> None:
    harness.rollbook(study.line, folder)


def warm_up() -> None:
    """Does once what every victim would do before its run."""
    with (
        harness.scratch() as folder,
        mock.patch.multiple(sys, **dict.fromkeys(["stdout", "stderr", "__stdout__"], StringIO())),
    ):
        command_line._dispatch(["run", "craps", "--rounds", "1e7", "--db", f"{folder}/warm.sqlite"])
    gc.freeze()


def lane(seed: int, kills: int, expected: dict[Study, list[str]]) -> Soak:
    soak, suffered = Soak(seed), Counter[Study]()
    while (before := soak.counts["kills"]) < kills:
        study = min(STUDIES, key=lambda study: suffered[study] / study.share)
        try:
            is_same = digests_after(study, soak.torment) == expected[study]
        except Exception:  # the other kills are still worth having
            traceback.print_exc()
            is_same = False
        suffered[study] += max(soak.counts["kills"] - before, 1)
        soak.counts["runs with the undisturbed digest" if is_same else "RUNS THAT WENT WRONG"] += 1
        if not is_same or soak.counts["kills"] // 50 > before // 50:
            verdict = "" if is_same else f", and THIS WENT WRONG: {study.line}"
            print(f"seed {seed}: {soak.counts['kills']} kills{verdict}", file=sys.stderr)
    return soak


def main(kills: int = 2000, seed: int = 0) -> None:
    warnings.simplefilter("ignore", rollbook.ResultWarning)
    expected = {study: digests_after(study, undisturbed) for study in STUDIES}
    warm_up()
    play = functools.partial(lane, kills=-(kills // -LANES), expected=expected)
    with ProcessPoolExecutor(LANES, multiprocessing.get_context("fork")) as lanes:
        soaks = list(lanes.map(play, range(seed, seed + LANES)))
    counts = sum((soak.counts for soak in soaks), Counter[str]())
    print(*(f"{name}: {count}" for name, count in sorted(counts.items())), sep="\n")
    longest = max(soak.longest_orphan for soak in soaks)
    print(f"longest that a child outlived its parent: {longest:.2f} s")
    sys.exit(counts["RUNS THAT WENT WRONG"] + counts["TRACEBACKS"] > 0)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
