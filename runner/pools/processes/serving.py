"""Life inside a worker process: tasks come on standard input, and answers go to standard output."""

import atexit
import contextlib
import importlib
import os
import pickle
import random
import sys
import traceback
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rollbook.code.own_code import local_modules
from rollbook.errors import RollbookError
from rollbook.pools.allocator import keep_freed_memory
from rollbook.pools.processes.interpreter import Setup

_ballast: list[bytes] = []


@dataclass(frozen=True)
class Raised:
    error: BaseException


def preload(*, compiled: bool) -> None:
    # First in, so it runs after every library's own tidying, and spares us the slow rest.
    atexit.register(os._exit, 0)
    keep_freed_memory()
    for module in ("rollbook.play.checks.trial", "rollbook.db.codec", "cloudpickle", "numpy.ma"):
        importlib.import_module(module)
    if compiled:
        importlib.import_module("rollbook.play.compiled.player")
        importlib.import_module("numba").njit(lambda: 0)()  # it loads the rest at its first use
    local_modules()  # its answers are remembered, so that no worker has to ask the disk


def serve(marker: memoryview) -> None:
    """It is sent a Setup and then tasks, until None comes or its parent is gone."""
    import cloudpickle

    from rollbook.play import worker

    tasks, answers = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    with Path(os.devnull).open("rb") as nothing:
        os.dup2(nothing.fileno(), 0)
    os.dup2(2, 1)  # a round's print() must not land among the data
    sys.stdout = sys.stderr
    with contextlib.suppress(EOFError, BrokenPipeError, pickle.UnpicklingError), tasks, answers:
        if not (setup := pickle.load(tasks)):
            return
        _settle_in(setup)
        while task := pickle.load(tasks):
            answer: Any
            try:
                answer = worker.work(setup.package, task, marker)
            except Exception as error:
                answer = Raised(_sendable(error))
            with contextlib.suppress(Exception):
                sys.stdout.flush()
            cloudpickle.dump(answer, answers)  # a blob goes straight to the pipe, with no copy
            answers.flush()


def _settle_in(setup: Setup) -> None:
    import numpy as np

    with contextlib.suppress(OSError):  # it has been deleted since
        os.chdir(setup.folder)
    os.environ.clear()
    os.environ.update(setup.environment)
    sys.path[:], sys.argv[:] = setup.path, setup.arguments
    # If a round's own pool is killed with us, its tracker would warn of what it then cleans up.
    sys.warnoptions.append("ignore:resource_tracker:UserWarning")
    # Forked workers must differ as fresh ones do: in NumPy's global generator, and in the addresses
    # that order a set of objects, or the check that two of them agree would miss that.
    np.random.seed()
    _ballast.extend(bytes(size) for size in range(2, 480, 8) for _ in range(random.randrange(64)))


def _sendable(error: Exception) -> Exception:
    """Pickling drops an error's frames, and the parent may lack its class."""
    if isinstance(error, RollbookError):
        return error
    return RuntimeError(f"in a worker:\n{''.join(traceback.format_exception(error))}")
