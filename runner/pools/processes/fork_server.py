"""The process that a run's workers are forked from, and the keeper that stands over each.

    parent ── fork server ─┬─ keeper ── worker ── whatever its rounds start
                           └─ keeper ── worker

The server makes rollbook's imports, and never loads a user's code. A keeper ends its worker's whole
family when the worker dies, or when the parent lets go of the lifeline, as a killed parent does. A
worker could not do that for itself while a round holds the interpreter's lock.
"""

import contextlib
import ctypes
import gc
import mmap
import os
import signal
import socket
import sys
import threading
import time
from typing import NoReturn

from rollbook.play.round_marker import MARKER_BYTES, open_marker

_PR_SET_PDEATHSIG, _PR_SET_CHILD_SUBREAPER = 1, 36
_GRACE_SECONDS = 0.3  # in which joblib's and multiprocessing's trackers can remove their files
_DESCRIPTORS = 5


def main(compiled: bool) -> None:
    """Returns only in a worker."""
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGTTIN, signal.SIGTTOU):
        signal.signal(number, signal.SIG_IGN)  # a batch queue signals every process of a job
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    gc.disable()  # imports make many objects and little garbage
    from rollbook.pools.processes import serving

    serving.preload(compiled=compiled)
    gc.freeze()
    gc.enable()
    requests = socket.socket(fileno=0)
    while descriptors := socket.recv_fds(requests, 1, _DESCRIPTORS)[1]:
        if os.fork() == 0:
            requests.detach()
            serving.serve(_fork_worker(*descriptors))
            return
        for descriptor in descriptors:
            os.close(descriptor)
        _reap()
    with contextlib.suppress(ChildProcessError):
        while True:
            os.wait()
    os._exit(0)


def _fork_worker(tasks: int, answers: int, errors: int, marker: int, lifeline: int) -> memoryview:
    """Returns in the worker, and goes on as its keeper."""
    _prctl(_PR_SET_CHILD_SUBREAPER, 1)  # orphans come to us, whatever group they have moved to
    if pid := os.fork():
        for descriptor in (0, tasks, answers, marker):
            os.close(descriptor)
        _keep(pid, lifeline)
    os.setpgid(0, 0)
    _prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    shared = mmap.mmap(marker, MARKER_BYTES)
    for standard, descriptor in enumerate((tasks, answers, errors)):
        os.dup2(descriptor, standard)
    for descriptor in (tasks, answers, errors, marker, lifeline):
        os.close(descriptor)
    return open_marker(shared)


def _keep(worker: int, lifeline: int) -> NoReturn:
    def kill_when_let_go() -> None:
        with contextlib.suppress(OSError):
            os.read(lifeline, 1)
            os.kill(worker, signal.SIGKILL)

    try:
        threading.Thread(target=kill_when_let_go).start()
        while os.wait()[0] != worker:
            pass
        _end_family(worker)
    finally:
        os._exit(0)


def _end_family(group: int) -> None:
    """Only Linux hands us the orphans. Elsewhere, we know just the worker's process group."""
    insist_at = time.monotonic() + _GRACE_SECONDS
    while _reap():
        number = signal.SIGTERM if time.monotonic() < insist_at else signal.SIGKILL
        for pid in _descendants():
            with contextlib.suppress(OSError):
                os.kill(pid, number)
        time.sleep(0.01)
    with contextlib.suppress(OSError):
        os.killpg(group, signal.SIGKILL)


def _reap() -> bool:
    """Whether any child still lives."""
    try:
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass
    except ChildProcessError:
        return False
    return True


def _descendants() -> list[int]:
    import psutil

    return [child.pid for child in psutil.Process().children(recursive=True)]


def _prctl(option: int, value: int) -> None:
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(option, value)
