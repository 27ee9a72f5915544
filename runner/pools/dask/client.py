"""`--scheduler`: reaching a Dask scheduler, or saying soon why not."""

import contextlib
import logging
import threading
import warnings
from collections.abc import Iterator
from concurrent.futures import Future
from typing import Any

from rollbook.errors import InputError, RollbookError, brief

_CONNECT_SECONDS = 7
_CLOSE_SECONDS = 2
_LOGGERS = ("distributed", "distributed.client")


@contextlib.contextmanager
def connected(scheduler: object) -> Iterator[Any]:
    """A client for this address. One that the caller made is used as it is, and left open."""
    try:
        import distributed
    except ImportError:
        raise InputError(
            "--scheduler needs Dask. Install it with: pip install 'rollbook[dask]'"
        ) from None
    if isinstance(scheduler, distributed.Client):
        if scheduler.asynchronous or scheduler.status != "running":
            raise InputError("that Dask Client is closed or asynchronous. Give an ordinary one.")
        yield scheduler
        return
    with _quiet_dask:
        client = _connect(_checked_address(scheduler))
        try:
            yield client
        finally:
            with contextlib.suppress(Exception):  # the scheduler may be gone
                client.close(timeout=_CLOSE_SECONDS)


def _checked_address(address: object) -> str:
    from distributed.comm import addressing

    if isinstance(address, str) and address.isprintable():
        with contextlib.suppress(ValueError, AssertionError):
            host, port = addressing.get_address_host_port(address)
            if host and 0 < port < 1 << 16:
                return address
    raise InputError(
        "--scheduler takes an address such as tcp://HOST:8786 (in Python, or a Dask Client), "
        f"not {brief(address)}."
    )


def _connect(address: str) -> Any:
    """In a thread, as Dask's own timeout covers neither name look-ups nor a silent listener."""
    import distributed

    client_class: Any = distributed.Client
    outcome: Future[Any] = Future()

    def attempt() -> None:
        try:
            outcome.set_result(
                client_class(address, timeout=_CONNECT_SECONDS, set_as_default=False)
            )
        except BaseException as error:
            outcome.set_exception(error)

    threading.Thread(target=attempt, daemon=True).start()
    try:
        return outcome.result(_CONNECT_SECONDS + 1)
    except Exception as error:
        cause = str(error.__cause__ or error).rpartition(">: ")[2] or "no reply"
        raise RollbookError(
            f"no Dask scheduler answers at {address} ({cause}). Check the address, or start one "
            "with 'dask scheduler'."
        ) from None


class _Quiet:
    """Dask logs tracebacks and tables of versions, where we give one line.

    Runs in several threads overlap, so the first in silences it, and the last out undoes that.
    """

    def __init__(self) -> None:
        self._lock, self._runs, self._undo = threading.Lock(), 0, contextlib.ExitStack()

    def __enter__(self) -> None:
        with self._lock:
            self._runs += 1
            if self._runs == 1:
                for logger in map(logging.getLogger, _LOGGERS):
                    self._undo.callback(logger.setLevel, logger.level)
                    logger.setLevel(logging.CRITICAL + 1)
                self._undo.enter_context(warnings.catch_warnings())
                warnings.filterwarnings("ignore", module=r"distributed\.")

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._runs -= 1
            if not self._runs:
                self._undo.close()


_quiet_dask = _Quiet()
