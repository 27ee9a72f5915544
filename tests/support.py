"""What tests share: the installed command, scripted draws, and ways to compare rounds."""

import contextlib
import json
import os
import shlex
import signal
import sqlite3
import subprocess
import sys
import tempfile
import textwrap
import time
import warnings
from pathlib import Path
from unittest import mock

import psutil

import rollbook
from rollbook.define.annotations import plain_value
from rollbook.streams.keys import cell_key

from forked import Forked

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
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        child = subprocess.Popen(
            [str(BIN / program), *split(words)],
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
        return _checked(subprocess.CompletedProcess(child.args, child.returncode, out, err), code)

    def json(self, words, **options):
        return json.loads(self(f"{words} --format json", **options).stdout)

    def write(self, name, text):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text))
        return path


class InProcess(Shell):
    """As Shell, but a call runs the command line in this process, which saves its start-up.

    `start`, and a call with a `preexec_fn`, fork a process that has made its imports. Any other
    option of Popen's starts the installed command.
    """

    def start(self, words, env=None, cwd=None, **options):
        if options.keys() - {"preexec_fn"}:
            return super().start(words, env=env, cwd=cwd or self.folder, **options)
        child = Forked(split(words), cwd or self.folder, os.environ | (env or {}), **options)
        self._children.append(child)
        return child

    def __call__(self, words, code=0, input="", env=None, cwd=None, **options):
        if options:
            return super().__call__(words, code, input, env=env, cwd=cwd or self.folder, **options)
        from rollbook.cli import main

        words = split(words)
        with (
            contextlib.chdir(cwd or self.folder),
            mock.patch.dict(os.environ, env or {}),
            mock.patch.object(sys, "path", sys.path.copy()),
            warnings.catch_warnings(action="default"),
            _redirected("stdin", 0, input),
            _redirected("stdout", 1) as out,
            _redirected("stderr", 2) as err,
        ):
            notes = main._collect_notes()
            returned, message = main._dispatch(words or ["--help"])
            for note in notes if returned != 2 else ():
                main.say(f"note: {note}")
            if message:
                main.say(message)
        return _checked(subprocess.CompletedProcess(words, returned, *out, *err), code)


@contextlib.contextmanager
def _redirected(name, descriptor, text=""):
    """Workers inherit the descriptor. Afterwards, the list holds what was written."""
    written, before = [], os.dup(descriptor)
    with tempfile.TemporaryFile("w+", encoding="utf-8") as file:
        file.write(text or "")
        file.seek(0)
        os.dup2(file.fileno(), descriptor)
        mode = {"mode": "w" if descriptor else "r", "errors": "backslashreplace", "closefd": False}
        try:
            with (
                os.fdopen(descriptor, buffering=1, encoding="utf-8", **mode) as stream,
                mock.patch.multiple(sys, **{name: stream, f"__{name}__": stream}),
            ):
                yield written
        finally:
            os.dup2(before, descriptor)
            os.close(before)
        file.seek(0)
        written.append(file.read())


def split(words):
    return shlex.split(words) if isinstance(words, str) else list(map(str, words))


def _checked(done, code):
    assert done.returncode == code, done.stderr
    assert "Traceback" not in (done.stderr or ""), done.stderr
    return done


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


def workers_of(pid):
    """The processes that play rounds: below the fork server and its keepers."""
    found = [psutil.Process(pid)]
    for _ in range(3):
        parents, found = found, []
        for parent in parents:
            with contextlib.suppress(psutil.Error):
                found += parent.children()
    return found


def are_gone(processes):
    def is_gone(process):
        with contextlib.suppress(psutil.NoSuchProcess):
            return process.status() == psutil.STATUS_ZOMBIE
        return True

    return all(map(is_gone, processes))


def execute_sql(path, statement, *values):
    """As another SQLite client would."""
    with contextlib.closing(sqlite3.connect(path, isolation_level=None)) as connection:
        return connection.execute(statement, values).fetchall()
