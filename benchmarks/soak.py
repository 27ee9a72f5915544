"""`make soak`: kill runs at random moments, finish them, and compare digests."""

import contextlib
import os
import random
import signal
import subprocess
import sys
import time
import warnings
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil

import rollbook

import harness

COVERAGE = harness.HERE.parent / "examples" / "coverage_study.py"
STUDIES = [
    "craps --rounds 4e7",
    "blackjack --rounds 1e5 --chunk-size 1000",
    f"{COVERAGE}:coverage n=5,10 --rounds 1e4",
    f"{COVERAGE}:coverage_batch --rounds 2e6",
]
WAYS = ["parent", "parent", "group", "group", "SIGTERM", "SIGINT", "worker"]
LANES = 2  # runs at a time


def launch(study: str, folder: Path) -> subprocess.Popen[str]:
    words = [harness.BIN / "rollbook", "run", *study.split(), "--seed", "1", "--name", "soak"]
    streams = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
    return subprocess.Popen(words, cwd=folder, text=True, start_new_session=True, **streams)


def finished_digest(folder: Path) -> str:
    (row,) = rollbook.Lab(folder / "rollbook.sqlite").verify().itertuples()
    assert row.ok and rollbook.Lab(folder / "rollbook.sqlite")["soak"].status == "complete", row
    return row.digest


def stored(lab: rollbook.Lab) -> int:
    return int(lab.runs()["rounds_done"].sum())


def strike(child: subprocess.Popen[str], way: str) -> list[psutil.Process]:
    family = psutil.Process(child.pid).children(recursive=True)
    with contextlib.suppress(psutil.Error):
        for member in family if way == "worker" else ():
            if "popen_loky" in " ".join(member.cmdline()):
                member.kill()
                time.sleep(0.3)  # then the parent too, while it deals with that
                break
    if way in ("parent", "worker"):
        child.kill()
    else:
        os.killpg(child.pid, signal.SIGKILL if way == "group" else getattr(signal, way))
    return family


def is_alive(process: psutil.Process) -> bool:
    with contextlib.suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False


def torment(study: str, chance: random.Random, counts: Counter[str], waits: list[float]) -> str:
    with harness.scratch() as folder:
        lab = rollbook.Lab(folder / "rollbook.sqlite")
        while True:
            before, child = stored(lab), launch(study, folder)
            # Start-up is most of a short run, so most kills wait for the file or for a commit.
            moment = chance.choice(["any", "file", "commit", "commit"])
            while child.poll() is None and moment != "any":
                if lab.path.exists() and (moment == "file" or stored(lab) > before):
                    break
                time.sleep(0.002 if moment == "file" else 0.05)
            with contextlib.suppress(subprocess.TimeoutExpired):
                child.wait(chance.uniform(0, 2 if moment == "any" else 0.15))
            if child.poll() is not None:
                assert child.returncode == 0, child.stderr.read()
                child.stderr.close()
                return finished_digest(folder)
            seen, way = stored(lab), chance.choice(WAYS)
            family = strike(child, way)
            child.wait()
            died = time.monotonic()
            assert "running" not in set(lab.runs()["status"]) and stored(lab) >= seen
            while any(map(is_alive, family)):
                assert time.monotonic() < died + 5, "a worker outlived its parent"
                time.sleep(0.01)
            waits.append(time.monotonic() - died)
            said = child.communicate()[1]
            counts[f"kills: {way}"] += 1
            counts["kills with part of the run stored"] += (
                "interrupted" in set(lab.runs()["status"]) and seen > 0
            )
            counts["tracebacks"] += "Traceback" in said
            if "Traceback" in said:
                print(f"after {way}:\n{said}", file=sys.stderr)


def main(kills: int) -> None:
    warnings.simplefilter("ignore", rollbook.ResultWarning)
    expected, counts, waits = {}, Counter[str](), []
    for study in STUDIES:
        with harness.scratch() as folder:
            launch(study, folder).communicate()
            expected[study] = finished_digest(folder)

    def lane(number: int) -> None:
        chance = random.Random(number)
        while len(waits) < kills:
            study = chance.choice(STUDIES)
            is_same = torment(study, chance, counts, waits) == expected[study]
            counts["runs with the undisturbed digest" if is_same else "RUNS THAT DIFFER"] += 1

    with ThreadPoolExecutor(LANES) as pool:
        list(pool.map(lane, range(LANES)))
    print(f"kills: {len(waits)}", *(f"{name}: {n}" for name, n in sorted(counts.items())), sep="\n")
    print(f"longest that a worker outlived its parent: {max(waits):.2f} s")
    sys.exit(counts["RUNS THAT DIFFER"] > 0)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 500)
