import multiprocessing
import sys
import textwrap
import types
from pathlib import Path

import numpy as np
import pytest

from rollbook.code.loading import load
from rollbook.code.preparing import prepare
from rollbook.code.settings import restoring
from rollbook.code.shipping import Package
from rollbook.code.unpacking import Unpacked


@pytest.fixture
def in_worker(tmp_path, monkeypatch):
    """Calls `action` with the unpacked experiment, in a fork that it may take over."""
    monkeypatch.chdir(tmp_path)

    def call(given, action):
        package = given
        if not isinstance(given, Package):
            package, _ = prepare(load(given), Path("rollbook.sqlite"), compiled=False)
        ours, theirs = multiprocessing.Pipe()

        def work():
            np.random.seed()
            try:
                theirs.send(action(Unpacked(package)))
            except Exception as error:
                theirs.send(error)

        child = multiprocessing.get_context("fork").Process(target=work)
        child.start()
        theirs.close()
        answer = ours.recv()
        child.join()
        if isinstance(answer, Exception):
            raise answer
        return answer

    return call


@pytest.fixture
def notebook(monkeypatch):
    """Runs cells that have no file in a new `__main__`, and gives that."""
    main = types.ModuleType("__main__")
    monkeypatch.setitem(sys.modules, "__main__", main)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    before = set(sys.modules)

    def run(cell):
        exec(textwrap.dedent(cell), vars(main))
        return main

    with restoring():
        yield run
    for name in set(sys.modules) - before:
        if "pytest-of-" in str(getattr(sys.modules[name], "__file__", "")):
            del sys.modules[name]
