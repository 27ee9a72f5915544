"""Worker processes on Windows. Each is in a job, which the system ends when its parent lets go."""

import contextlib
import ctypes
import mmap
import struct
import subprocess
import sys
import uuid

from rollbook.play.round_marker import MARKER_BYTES, open_marker
from rollbook.pools.processes import serving
from rollbook.pools.processes.interpreter import Setup

assert sys.platform == "win32"

_kernel = ctypes.WinDLL("kernel32", use_last_error=True)
_SET_QUOTA_AND_TERMINATE = 0x0101
_EXTENDED_LIMITS = 9
# JOBOBJECT_EXTENDED_LIMIT_INFORMATION, all zeros but for the flag KILL_ON_JOB_CLOSE.
_KILL_ON_CLOSE = struct.pack("16xI124x", 0x2000)


class Process:
    def __init__(self, setup: Setup) -> None:
        name = f"rollbook-{uuid.uuid4().hex}"
        self.marker = open_marker(mmap.mmap(-1, MARKER_BYTES, tagname=name))
        self._child = subprocess.Popen(
            setup.command(__name__, name),
            env=setup.environment,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL if sys.__stderr__ is None else None,
            creationflags=subprocess.CREATE_NEW_PROCESS_GROUP,  # which Ctrl-C does not reach
        )
        assert self._child.stdin and self._child.stdout
        self.tasks, self.answers = self._child.stdin, self._child.stdout
        self._job = _kernel.CreateJobObjectW(None, None)
        _kernel.SetInformationJobObject(
            self._job, _EXTENDED_LIMITS, _KILL_ON_CLOSE, len(_KILL_ON_CLOSE)
        )
        handle = _kernel.OpenProcess(_SET_QUOTA_AND_TERMINATE, False, self._child.pid)
        _kernel.AssignProcessToJobObject(self._job, handle)
        _kernel.CloseHandle(handle)

    def kill(self) -> None:
        _kernel.TerminateJobObject(self._job, 1)
        self._child.kill()

    def close(self, grace: float) -> None:
        """Gives it some seconds to exit by itself."""
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._child.wait(grace)
        self.kill()
        job, self._job = self._job, None
        _kernel.CloseHandle(job)
        with contextlib.suppress(OSError), self._child:  # closes its pipes, and waits
            pass


class Starter:
    """Windows cannot fork, so each worker makes its own imports."""

    def __init__(self, setup: Setup) -> None:
        self._setup = setup

    def start(self) -> Process:
        return Process(self._setup)

    def close(self) -> None:
        pass


def main(marker_name: str) -> None:
    serving.preload(compiled=False)
    serving.serve(open_marker(mmap.mmap(-1, MARKER_BYTES, tagname=marker_name)))
