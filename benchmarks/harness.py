"""Timing whole commands side by side. Only ratios within one run mean anything."""

import contextlib
import json
import os
import shlex
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

HERE = Path(__file__).parent
BIN = Path(sys.executable).parent
PEERS = HERE.parent / ".venv-peers"
REPEATS = int(os.environ.get("REPEATS", "3"))
SCALE = float(os.environ.get("SCALE", "1"))  # 0.01 only shows that a suite works
os.environ.pop("ROLLBOOK_DB", None)  # or they would write into the user's database


@dataclass(frozen=True)
class Timing:
    seconds: float
    megabytes: float  # the peak of its largest process
    stdout: str

    @property
    def json(self) -> Any:
        return json.loads(self.stdout)


@contextlib.contextmanager
def scratch() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="rollbook-bench-") as folder:
        yield Path(folder)


def timed(*words: object, cwd: Path | None = None, input: str = "") -> Timing:
    with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as err:
        began = time.perf_counter()
        child = subprocess.Popen(
            list(map(str, words)), cwd=cwd, stdin=subprocess.PIPE, stdout=out, stderr=err, text=True
        )
        assert child.stdin
        child.stdin.write(input)
        child.stdin.close()
        _, status, usage = os.wait4(child.pid, 0)
        seconds, child.returncode = time.perf_counter() - began, os.waitstatus_to_exitcode(status)
        out.seek(0)
        err.seek(0)
        if child.returncode:
            raise SystemExit(f"{shlex.join(map(str, words))} failed:\n{err.read()}")
        unit = 1e6 if sys.platform == "darwin" else 1e3
        return Timing(seconds, usage.ru_maxrss / unit, out.read())


def rollbook(line: str, folder: Path) -> Timing:
    return timed(BIN / "rollbook", *shlex.split(line), cwd=folder)


def fresh_run(line: str) -> Timing:
    """`rollbook run LINE` into a new database, with its table as JSON."""
    with scratch() as folder:
        return rollbook(f"run {line} --seed 1 --format json", folder)


def baseline(script: str, *words: object, peers: bool = False) -> Timing:
    """A script in baselines/. With `peers`, in the environment that holds the other tools."""
    python = peers_python() if peers else sys.executable
    with scratch() as folder:
        return timed(python, HERE / "baselines" / script, *words, cwd=folder)


def peers_python() -> Path:
    wanted, installed = HERE / "peers.txt", PEERS / "peers.txt"
    if not installed.exists() or installed.read_text() != wanted.read_text():
        subprocess.run([sys.executable, "-m", "venv", PEERS], check=True)
        subprocess.run([PEERS / "bin/python", "-m", "pip", "install", "-qr", wanted], check=True)
        shutil.copy(wanted, installed)
    return PEERS / "bin/python"


def check_near(value: float, exact: float, se: float) -> None:
    """A fast wrong answer does not count."""
    if not abs(value - exact) <= 4.5 * se:
        raise SystemExit(f"{value} is not within 4.5 standard errors ({se}) of {exact}")


def measure(repeats: int = REPEATS, **sides: Callable[[], float]) -> dict[str, list[float]]:
    """Each side in turn, several times over, so that a slow spell hits them all."""
    samples: dict[str, list[float]] = {name: [] for name in sides}
    for _ in range(repeats):
        for name, side in sides.items():
            samples[name].append(side())
    return samples


def sized(rounds: int) -> int:
    return max(1, round(rounds * SCALE))


def on_one_core(side: Callable[[], float]) -> Callable[[], float]:
    """Unpinned, one job's writer would have a second core to itself. Only Linux can pin."""

    def pinned() -> float:
        cores = os.sched_getaffinity(0)
        os.sched_setaffinity(0, {min(cores)})
        try:
            return side()
        finally:
            os.sched_setaffinity(0, cores)

    return pinned


def _figure(samples: list[float], unit: str) -> str:
    middle = statistics.median(samples)
    size, prefix = next(((s, p) for s, p in ((1e6, "M "), (1e3, "k ")) if middle >= s), (1, ""))
    spread = (max(samples) - min(samples)) / 2 / middle
    return f"{middle / size:.3g} {prefix}{unit}" + f" ±{spread:.0%}" * (len(samples) > 1)


def _verdict(value: float, at_least: float | None, at_most: float | None) -> str:
    if at_least is not None:
        return f"at least {at_least:,g}: {'met' if value >= at_least else 'MISSED'}"
    return (
        ""
        if at_most is None
        else f"at most {at_most:,g}: {'met' if value <= at_most else 'MISSED'}"
    )


def print_ratio(
    title: str,
    ours: list[float],
    theirs: list[float],
    unit: str,
    *,
    at_least: float | None = None,
    at_most: float | None = None,
) -> None:
    ratio = statistics.median(ours) / statistics.median(theirs)
    shown = f"{ratio:,.0f}" if ratio >= 100 else f"{ratio:.3g}"
    cells = (
        title,
        _figure(ours, unit),
        _figure(theirs, unit),
        shown,
        _verdict(ratio, at_least, at_most),
    )
    print("| " + " | ".join(cells) + " |", flush=True)


def print_value(
    title: str,
    value: float,
    unit: str,
    *,
    at_least: float | None = None,
    at_most: float | None = None,
) -> None:
    shown = f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
    print(f"| {title} | {shown} {unit} | | | {_verdict(value, at_least, at_most)} |", flush=True)
