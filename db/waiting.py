"""Waiting for a file that another process has locked, and saying for whom."""

import contextlib
import os
import sqlite3
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from rollbook.errors import RollbookError
from rollbook.reporting import say

Result = TypeVar("Result")

STEP_SECONDS = 0.1  # SQLite's own waiting ignores Ctrl-C, so it waits in short steps
QUIET_SECONDS = 2.0
BUSY_SECONDS = 600  # a merge may hold the file for minutes

# The bytes that SQLite locks to say that it wants to write, as /proc/locks spells them.
_PENDING = str(1 << 30)
_BEFORE_SHARED = (_PENDING, str((1 << 30) + 1))

_TRY_A_LOCK = """
import fcntl, sys
with open(sys.argv[1]) as file:
    try:
        fcntl.lockf(file, fcntl.LOCK_SH | fcntl.LOCK_NB, 1)  # a byte that SQLite never locks
    except (BlockingIOError, PermissionError):
        pass
    except OSError as error:
        print(error.strerror)
"""


def is_busy(error: sqlite3.Error) -> bool:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF == sqlite3.SQLITE_BUSY


def patiently(path: Path, attempt: Callable[..., Result], *arguments: object) -> Result:
    """Try until SQLite no longer finds the file busy."""
    began, has_said = time.monotonic(), False
    while True:
        try:
            return attempt(*arguments)
        except sqlite3.OperationalError as error:
            if not is_busy(error):
                raise
        waited = time.monotonic() - began
        if waited > BUSY_SECONDS:
            raise RollbookError(f"{holder_of(path)} keeps {path} locked. End that, then try again.")
        if waited > QUIET_SECONDS and not has_said:
            check_locks_work(path)
            say(f"Waiting for {path}, which is held by {holder_of(path)}.")
            has_said = True
        # A busy run leaves the file free only for moments, so look often at first.
        time.sleep(0.02 if has_said else 0.001)


def check_locks_work(path: Path) -> None:
    """SQLite reports a file system without locks as busy, or as failing."""
    if os.name != "posix":
        return
    # In a process of its own, since closing the file would drop this one's locks.
    command = [sys.executable, "-I", "-S", "-c", _TRY_A_LOCK, str(path)]
    tried = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    if cause := tried.stdout.strip():
        raise RollbookError(
            f"the file system of {path.absolute().parent} cannot lock files ({cause}), as is "
            "common on a network share. Use a --db on a local disk, and copy the file to the "
            "share once the command has ended."
        )


def holder_of(path: Path) -> str:
    """Only Linux lists who has locked a file."""
    with contextlib.suppress(OSError):
        for pid in _lockers(path.stat().st_ino):
            if pid == str(os.getpid()):
                return f"another connection of this process ({pid})"
            with contextlib.suppress(OSError):  # it has ended, or is hidden from us
                line = Path("/proc", pid, "cmdline").read_text(errors="replace")
                words = " ".join(word.rpartition("/")[2] for word in line.split("\0"))
                return f"process {pid} ({' '.join(words.split())[:100]})"
    return "another program"


def _lockers(inode: int) -> list[str]:
    """Process ids: a writer before readers, and last those who are only waiting, as we are."""
    ranks: dict[str, int] = {}
    for line in Path("/proc/locks").read_text().splitlines():
        kind, pid, file, first, last = line.split()[-5:]
        if file.endswith(f":{inode}"):
            is_waiting = kind == "WRITE" and first == _PENDING and last in _BEFORE_SHARED
            ranks[pid] = ranks.get(pid, 0) + (2 if is_waiting else -(kind == "WRITE"))
    return sorted(ranks, key=lambda pid: (ranks[pid], pid == str(os.getpid())))
