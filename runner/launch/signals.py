"""Signals and `--max-time`, turned into a stop between two commits."""

import math
import signal
import threading
import time
from collections.abc import Callable
from typing import Any, Self

from rollbook.errors import Interrupted

_NAMES = ("SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK")  # the last is Ctrl-Break on Windows
STOP_SIGNALS = [getattr(signal, name) for name in _NAMES if hasattr(signal, name)]


class TimeIsUp(Exception):
    pass


def catch_signals(handler: Any) -> dict[int, Any]:
    """Returns the handlers that it replaced."""
    if threading.current_thread() is not threading.main_thread():
        return {}
    return {
        number: signal.signal(number, handler)
        for number in STOP_SIGNALS
        if signal.getsignal(number) is not None  # one that was set from C could not be put back
        and not (number.name == "SIGHUP" and signal.getsignal(number) == signal.SIG_IGN)  # nohup
    }


class Interruptions:
    def __init__(self, deadline: float | None, poll: Callable[[], None] = lambda: None) -> None:
        """`poll` is called at each check, and may raise too."""
        self._deadline, self._poll = deadline, poll
        self._caught: tuple[int, float] | None = None

    def __enter__(self) -> Self:
        self._before = catch_signals(self._on_signal)
        return self

    def __exit__(self, *_: object) -> None:
        for number, handler in self._before.items():
            signal.signal(number, handler)

    def _on_signal(self, number: int, _: object) -> None:
        if self._caught and time.monotonic() - self._caught[1] > 1:
            raise Interrupted("interrupted.", self._caught[0])  # asked again, and we seem stuck
        self._caught = self._caught or (number, time.monotonic())

    @property
    def seconds_left(self) -> float:
        return self._deadline - time.monotonic() if self._deadline else math.inf

    def check(self) -> None:
        if self._caught:
            raise Interrupted("interrupted.", self._caught[0])
        if self.seconds_left < 0:
            raise TimeIsUp
        self._poll()
