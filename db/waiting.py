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
        inode = f":{path.stat().st_ino}"
        locks = [
            (pid != str(os.getpid()), kind == "WRITE", pid)
            for line in Path("/proc/locks").read_text().splitlines()
            for kind, pid, file in [line.split()[-5:-2]]
            if file.endswith(inode)
        ]
        for is_other, _, pid in sorted(locks, reverse=True):
            if not is_other:
                return f"another connection of this process ({pid})"
            with contextlib.suppress(OSError):  # it has ended, or is hidden from us
                line = Path("/proc", pid, "cmdline").read_text(errors="replace")
                words = " ".join(word.rpartition("/")[2] for word in line.split("\0"))
                return f"process {pid} ({' '.join(words.split())[:100]})"
    return "another program"
