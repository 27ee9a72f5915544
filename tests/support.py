"""What tests share: the installed command, scripted draws, and ways to compare rounds."""

import contextlib
import json
import os
import shlex
import signal
import sqlite3
import subprocess
import sys
import textwrap
import time
import warnings
from pathlib import Path

import rollbook
from rollbook.define.annotations import plain_value
from rollbook.streams.keys import cell_key

ROOT = Path(__file__).parents[1]
BIN = Path(sys.executable).parent


class Shell:
    """Runs `rollbook ...` in a folder. Each child gets a process group of its own."""

    def __init__(self, folder):
        self.folder = folder
        self._children = []

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for child in self._children:
            if child.returncode is None:
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(child.pid, signal.SIGKILL)
                child.communicate()

    def start(self, words, program="rollbook", env=None, **options):
        words = shlex.split(words) if isinstance(words, str) else list(map(str, words))
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        child = subprocess.Popen(
            [str(BIN / program), *words],
            env=os.environ | (env or {}),
            start_new_session=True,
            text=True,
            **{"cwd": self.folder} | pipes | options,
        )
        self._children.append(child)
        return child

    def __call__(self, words, code=0, input="", **options):
        """Checks the exit code, and that no traceback was shown."""
        return self.finish(self.start(words, **options), code, input)

    def finish(self, child, code=0, input=None):
        out, err = child.communicate(input, timeout=240)
        assert child.returncode == code, err
        assert "Traceback" not in (err or ""), err
        return subprocess.CompletedProcess(child.args, code, out, err)

    def json(self, words, **options):
        return json.loads(self(f"{words} --format json", **options).stdout)

    def write(self, name, text):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text))
        return path


class Scripted(rollbook.Stream):
    """A stream whose `die` and `integers` give these values, in order."""

    def __init__(self, *values):
        super().__init__()
        self.left = list(values)

    def die(self, sides=6):
        assert 1 <= self.left[0] <= sides
        return self.left.pop(0)

    def integers(self, low, high=None):
        assert self.left[0] in (range(low) if high is None else range(low, high))
        return self.left.pop(0)


def dice_for(*totals):
    """Scripted dice that roll these totals, two dice each."""
    return Scripted(*(die for total in totals for die in (total // 2, total - total // 2)))


def plain_rounds(experiment, seed, numbers, **params):
    """Rows as the uncompiled function plays them: the oracle for compiled code and kernels."""
    stored = experiment.complete({k: experiment.parameter(k).stored(v) for k, v in params.items()})
    key, arguments = cell_key(seed, stored, experiment.defaults), experiment.arguments(stored)
    outcomes = (experiment(rollbook.Stream(key, number), **arguments) for number in numbers)
    return [tuple(map(plain_value, outcome)) for outcome in outcomes]


def stored_rounds(run, start=0, stop=None):
    """The outcome columns of a run, as rows."""
    table = run.rounds(start, stop)
    outcomes = table.columns[list(table.columns).index("round") + 1 :]
    return list(table[outcomes].astype(object).itertuples(index=False, name=None))


def digest(lab, name):
    (row,) = quietly(lab.verify, name).itertuples()
    assert row.ok, row.problems
    return row.digest


def quietly(function, *args, **kwargs):
    with warnings.catch_warnings(action="ignore", category=rollbook.ResultWarning):
        return function(*args, **kwargs)


def rounds_done(lab, name):
    return sum(row.rounds_done for row in lab.runs().itertuples() if row.name == name)


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.02)
    return result


def execute_sql(path, statement, *values):
    """As another SQLite client would."""
    with contextlib.closing(sqlite3.connect(path, isolation_level=None)) as connection:
        return connection.execute(statement, values).fetchall()
