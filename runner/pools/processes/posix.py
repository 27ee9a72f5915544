"""Worker processes on Linux and macOS, as their parent sees them. See `fork_server`."""

import contextlib
import mmap
import os
import socket
import subprocess
import tempfile
import threading

from rollbook.play.round_marker import MARKER_BYTES, open_marker
from rollbook.pools.processes.interpreter import Setup

_SERVER = "rollbook.pools.processes.fork_server"
_PIPE_BYTES = 1 << 20  # through the usual 64 KB, a chunk waits on its reader fifty times
_PATIENCE_SECONDS = 10


class Process:
    """One worker. It lives for as long as we hold its lifeline, a socket that carries nothing."""

    def __init__(self, server: socket.socket) -> None:
        with contextlib.ExitStack() as theirs, contextlib.ExitStack() as ours:
            reading, writing = os.pipe()
            self.tasks = ours.enter_context(os.fdopen(writing, "wb"))
            tasks = theirs.enter_context(os.fdopen(reading, "rb"))
            reading, writing = os.pipe()
            self.answers = ours.enter_context(os.fdopen(reading, "rb"))
            answers = theirs.enter_context(os.fdopen(writing, "wb"))
            _widen(writing)
            self._lifeline, lifeline = socket.socketpair()
            ours.enter_context(self._lifeline)
            theirs.enter_context(lifeline)
            marker = theirs.enter_context(tempfile.TemporaryFile(buffering=0))
            marker.write(bytes(MARKER_BYTES))
            self.marker = open_marker(mmap.mmap(marker.fileno(), MARKER_BYTES))
            has_stderr = os.path.exists("/dev/fd/2")  # noqa: PTH110
            errors = 2 if has_stderr else theirs.enter_context(tempfile.TemporaryFile()).fileno()
            given = [tasks.fileno(), answers.fileno(), errors, marker.fileno(), lifeline.fileno()]
            socket.send_fds(server, [b"+"], given)
            self._files = ours.pop_all()

    def kill(self) -> None:
        with contextlib.suppress(OSError):
            self._lifeline.shutdown(socket.SHUT_WR)

    def close(self, grace: float) -> None:
        """Gives it some seconds to exit by itself. Returns when its descendants are gone too."""
        for seconds in (grace, _PATIENCE_SECONDS):
            with contextlib.suppress(OSError):
                self._lifeline.settimeout(seconds)
                self._lifeline.recv(1)
            self.kill()
        with contextlib.suppress(OSError):
            self._files.close()


class Starter:
    """A fork server, which makes the imports once for all the workers of a run."""

    def __init__(self, setup: Setup) -> None:
        self._setup, self._lock = setup, threading.Lock()
        self._server: tuple[subprocess.Popen[bytes], socket.socket] | None = None

    def start(self) -> Process:
        with self._lock:
            if self._server:
                with contextlib.suppress(ConnectionError):  # it was killed
                    return Process(self._server[1])
                self.close()
            ours, theirs = socket.socketpair()
            with theirs:
                child = subprocess.Popen(
                    self._setup.command(_SERVER, self._setup.package.compiled),
                    env=self._setup.environment,
                    stdin=theirs.fileno(),
                    stdout=subprocess.DEVNULL,
                    process_group=0,  # the parent decides what Ctrl-C means
                )
            self._server = child, ours
            return Process(ours)

    def close(self) -> None:
        """After its processes are closed."""
        if self._server:
            (child, requests), self._server = self._server, None
            with requests, contextlib.suppress(OSError, subprocess.TimeoutExpired):
                requests.shutdown(socket.SHUT_WR)
                child.wait(_PATIENCE_SECONDS)
            child.kill()
            child.wait()


def _widen(pipe: int) -> None:
    import fcntl

    with contextlib.suppress(AttributeError, OSError):  # only Linux can, and only so often
        fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, _PIPE_BYTES)
