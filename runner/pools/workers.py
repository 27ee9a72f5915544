"""The two kinds of local worker. Each plays one task at a time, for the thread that calls it."""

import contextlib
import pickle
import tempfile
import threading
import time
from typing import Any

import cloudpickle

from rollbook.code.shipping import Package
from rollbook.errors import RollbookError
from rollbook.play import worker
from rollbook.play.round_marker import IDLE, ROUND, round_in_play
from rollbook.play.tasks import Lost, Task
from rollbook.pools.allocator import keep_freed_memory
from rollbook.pools.processes import Process, Starter
from rollbook.pools.processes.interpreter import Setup
from rollbook.pools.processes.serving import Raised

_EXIT_SECONDS = 1.0  # in which a worker that is done can close the pools that its rounds opened


class ThreadWorker:
    """Compiled rounds release the interpreter's lock, so trusted ones need no process or pipe."""

    def __init__(self, package: Package) -> None:
        self._package = package
        keep_freed_memory()

    def play(self, task: Task, *, afresh: bool) -> Any:
        return worker.work(self._package, task)

    def watch(self, timeout: float | None) -> None:
        pass

    def stop(self) -> None:
        """A thread cannot be stopped, but a task is short."""

    def close(self) -> None:
        pass


class ProcessWorker:
    """A process for a user's code. It is replaced when it dies, hangs or runs out of memory.

    Other threads may call `watch` and `stop` during `play`.
    """

    def __init__(self, starter: Starter, setup: Setup) -> None:
        self._starter, self._setup = starter, setup
        self._lock = threading.Lock()
        self._process: Process | None = self._start()
        self._is_new = True  # it has not been sent the setup
        self._is_playing = self.is_stopped = False
        self._seen: tuple[tuple[int, int] | None, float] = (None, 0.0)
        self._killed: Lost | None = None  # why, if we did it

    def play(self, task: Task, *, afresh: bool) -> Any:
        """The task's answer, or `Lost`. `afresh` asks for a process that has played nothing."""
        if afresh and not self._is_new:
            self.close()
        with self._lock:
            if self.is_stopped:
                return Lost()
            process = self._process = self._process or self._start()
            process.marker[ROUND] = IDLE
            self._is_playing, self._seen, self._killed = True, (None, 0.0), None
        try:
            answer = self._ask(process, task)
        finally:
            with self._lock:
                self._is_playing = False
        if isinstance(answer, Lost) or self._killed:
            self.close(grace=0)
        if isinstance(answer, Raised):
            raise answer.error
        return answer

    def watch(self, timeout: float | None) -> None:
        """Kills the process if it has been seen on one round for longer than that."""
        with self._lock:
            if timeout and self._process and self._is_playing:
                at, now = round_in_play(self._process.marker), time.monotonic()
                if at != self._seen[0]:
                    self._seen = at, now
                elif at and now - self._seen[1] > timeout:
                    self._killed = Lost(f"did not return within {timeout:g} s", at, final=True)
                    self._process.kill()

    def stop(self) -> None:
        """Ends the task in play, and refuses any more."""
        with self._lock:
            self.is_stopped = True
            if self._process and self._is_playing:
                self._killed = Lost()
                self._process.kill()

    def close(self, grace: float = _EXIT_SECONDS) -> None:
        process, self._process = self._process, None
        if process:
            with contextlib.suppress(OSError):
                process.tasks.write(pickle.dumps(None))
                process.tasks.flush()
            process.close(grace)

    def _ask(self, process: Process, task: Task) -> Any:
        try:
            for message in (self._setup, task) if self._is_new else (task,):
                cloudpickle.dump(message, process.tasks)
            self._is_new = False
            process.tasks.flush()
            return pickle.load(process.answers)  # from our own child
        except (OSError, EOFError, pickle.UnpicklingError):  # it died, perhaps in mid-answer
            return self._killed or Lost("killed its worker", round_in_play(process.marker))

    def _start(self) -> Process:
        self._is_new = True
        try:
            return self._starter.start()
        except OSError as error:
            raise RollbookError(
                f"cannot start a worker: {error}. Check the room in {tempfile.gettempdir()}, "
                "or use fewer --jobs."
            ) from error


class Suspects:
    """Rounds at which a worker was lost.

    Each is played again by a fresh process, so that it is not blamed for what earlier rounds did,
    such as leak memory.
    """

    def __init__(self) -> None:
        self._rounds: set[tuple[int, int]] = set()

    def note(self, answer: Any) -> None:
        if isinstance(answer, Lost) and answer.at and not answer.final:
            self._rounds.add(answer.at)

    def are_in(self, task: Task) -> bool:
        return any(
            cell == piece.cell_id and piece.start <= number < piece.stop
            for cell, number in self._rounds
            for piece in task.pieces
        )
