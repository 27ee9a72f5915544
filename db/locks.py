"""One process holds a run at a time, through a lock that dies with it.

The lock is an exclusive transaction on an empty side file. SQLite makes that work on every
system, and between threads too.
"""

import contextlib
import math
import sqlite3
import time
from pathlib import Path

from rollbook.db.connections import open_sqlite, side_file
from rollbook.db.faults import explained
from rollbook.db.waiting import QUIET_SECONDS, check_locks_work, holder_of, is_busy
from rollbook.errors import InputError
from rollbook.reporting import say

_PATIENCE_SECONDS = 0.3  # outlasts a reader who is only looking
_NO_RUN = 0  # ids begin at 1, so this lock is free to stand for the file's making


def _lock_file(database: Path, run_id: int) -> Path:
    return side_file(database, f"-lock-{run_id}")


def _stop_file(lock_file: Path) -> Path:
    return lock_file.with_name(f"{lock_file.name}-stop")


class RunLock(contextlib.AbstractContextManager["RunLock"]):
    def __init__(self, file: Path, connection: sqlite3.Connection) -> None:
        self._file = file
        self._connection = connection
        self._stop_file = _stop_file(file)
        self._stop_file.unlink(missing_ok=True)  # it was meant for an earlier holder

    def stop_was_asked(self) -> bool:
        """Cheap enough to ask at every turn of a loop."""
        return self._stop_file.exists()

    def __exit__(self, *_: object) -> None:
        self.release()

    def release(self) -> None:
        try:
            self._file.unlink(missing_ok=True)  # while still held, so nobody locks a doomed file
        except PermissionError:  # Windows deletes only files that nobody has open
            self._connection.close()
            with contextlib.suppress(OSError):
                self._file.unlink()
        self._connection.close()


def try_lock(database: Path, run_id: int) -> RunLock | None:
    """None when another holds it."""
    file = _lock_file(database, run_id)
    with explained(database, file):
        while True:
            before = _inode(file)
            connection = open_sqlite(file, "mode=rwc", _PATIENCE_SECONDS)
            try:
                connection.execute("PRAGMA journal_mode = MEMORY")
                connection.execute("BEGIN EXCLUSIVE")
            except sqlite3.OperationalError as error:
                connection.close()
                if is_busy(error):
                    return None
                if _inode(file) == before:
                    raise
            else:
                if before is not None and _inode(file) == before:
                    return RunLock(file, connection)
                connection.close()  # new, or deleted by its last holder meanwhile


def wait_to_create(database: Path) -> RunLock:
    """Of those who make a new file aside, one at a time."""
    file, said_at = _lock_file(database, _NO_RUN), time.monotonic() + QUIET_SECONDS
    while not (lock := try_lock(database, _NO_RUN)):
        if time.monotonic() > said_at:
            check_locks_work(file)
            say(f"Waiting for {database}, which is being made by {holder_of(file)}.")
            said_at = math.inf
    return lock


def ask_to_stop(database: Path, run_id: int) -> None:
    """Returns when nobody holds the run. The holder looks for a file beside its lock."""
    file = _lock_file(database, run_id)
    said_at = time.monotonic() + 2 * QUIET_SECONDS
    try:
        while is_held(database, run_id):
            _stop_file(file).touch()
            if time.monotonic() > said_at:
                say(f"Waiting for {holder_of(file)} to stop.")
                said_at = math.inf
            time.sleep(0.02)
        _stop_file(file).unlink(missing_ok=True)
    except OSError as error:
        raise InputError(
            f"to stop a run, you must be able to write in {file.parent}: {error.strerror}."
        ) from None


def held_runs(database: Path) -> set[int]:
    """The ids of the runs that some live process holds."""
    prefix = side_file(database, "-lock-")
    try:
        names = [file.name for file in prefix.parent.iterdir()]
    except OSError:
        return set()
    numbers = (name.removeprefix(prefix.name) for name in names if name.startswith(prefix.name))
    return {int(n) for n in numbers if n.isdecimal() and is_held(database, int(n))}


def is_held(database: Path, run_id: int) -> bool:
    try:
        with contextlib.closing(open_sqlite(_lock_file(database, run_id), "mode=ro", 0)) as probe:
            probe.execute("PRAGMA schema_version")
    except sqlite3.Error as error:
        return is_busy(error)
    return False


def _inode(file: Path) -> int | None:
    try:
        return file.stat().st_ino
    except FileNotFoundError:
        return None
