"""Life inside a local worker process."""

import contextlib
import ctypes
import gc
import os
import signal
import sys
import threading
import time
from pathlib import Path
from typing import Any

from rollbook.code.shipping import Package
from rollbook.play import worker
from rollbook.play.round_marker import TASK, open_marker
from rollbook.play.tasks import Task
from rollbook.pools.allocator import keep_freed_memory

_PR_SET_PDEATHSIG = 1

_state: dict[str, Any] = {}


def start(parent: int, marker_file: Path, package: Package) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent decides what Ctrl-C means
    if sys.platform == "linux":
        # The kernel acts even when a round holds the interpreter's lock for ever.
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    threading.Thread(target=_exit_with, args=(parent,), daemon=True).start()
    with contextlib.suppress(OSError):
        os.dup2(2, 1)  # a round's print() must not land among the data
        sys.stdout = sys.stderr
    # loky would replace a worker that has grown, unknown to the pool that watches it.
    vars(sys.modules["joblib.externals.loky.process_executor"])["_MAX_MEMORY_LEAK_SIZE"] = 1 << 62
    keep_freed_memory()
    marker = open_marker(marker_file)
    with contextlib.suppress(OSError):
        marker_file.unlink()  # now nothing is left behind, however the run ends
    _state.update(package=package, marker=marker)


def run(serial: int, task: Task) -> Any:
    _state["marker"][TASK] = serial
    try:
        return worker.work(_state["package"], task, _state["marker"])
    finally:
        _state["marker"][TASK] = 0
        if not gc.get_freeze_count():
            gc.freeze()  # loky collects every second, which is slow with numba loaded


def _exit_with(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(0.5)
    os._exit(1)
