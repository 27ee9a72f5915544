import compileall
import contextlib
import gc
import os
import signal
import sys
from dataclasses import replace
from unittest import mock

import joblib
import pytest
from hypothesis import HealthCheck, settings

import rollbook
from rollbook.pools import local
from rollbook.pools.processes import Starter, posix

from support import ROOT, InProcess, Shell

# Kept between test runs: its entries are named by a digest of all that was compiled.
os.environ.setdefault("ROLLBOOK_CACHE", str(ROOT / "build" / "compiled"))
os.environ.pop("ROLLBOOK_DB", None)
# nohup and a shell's `&` ignore these, and the commands that tests signal would inherit that.
signal.signal(signal.SIGHUP, signal.SIG_DFL)
signal.signal(signal.SIGINT, signal.default_int_handler)
gc.set_threshold(100_000)  # as the command does: compiling makes many objects and little garbage

SLOW = (
    "numba.core.dispatcher.Dispatcher.compile",
    "rollbook.pools.local.LocalPool.__init__",
    "support.Shell.start",
    "support.InProcess.start",
)

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--quick", action="store_true", help="skip what compiles or starts a process")


def pytest_configure(config):
    """Under PYTHONDONTWRITEBYTECODE, every process that a test starts would compile our source."""
    if not hasattr(config, "workerinput"):
        for folder in ("runner", "db", "experiments"):
            compileall.compile_dir(ROOT / folder, quiet=2)


@pytest.fixture(scope="session", autouse=True)
def _quick(request):
    """A test is skipped as it comes to something slow, so no list of them can go stale."""
    with contextlib.ExitStack() as patches:
        for name in SLOW if request.config.getoption("--quick") else ():
            patches.enter_context(mock.patch(name, lambda *_, **__: pytest.skip("not quick")))
        yield


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_auto_num_workers(config):
    # At most times, some test is waiting for a process.
    return joblib.cpu_count() + (not config.getoption("--quick"))


@pytest.fixture(scope="session", autouse=True)
def _shared_fork_servers():
    """Runs in this process share their workers' fork servers, and so pay for imports once.

    Each worker is still a new process, with its run's environment, folder and import path.
    """
    servers, path = {}, sys.path.copy()
    at_import = ("PYTHON", "NUMBA_", "NPY_", "LC_", "LANG")

    def shared(setup):
        settings = (item for item in setup.environment.items() if item[0].startswith(at_import))
        key = setup.package.compiled, *sorted(settings)
        servers.setdefault(key, Starter(replace(setup, path=path)))
        return mock.Mock(start=servers[key].start)

    with (
        mock.patch.object(local, "Starter", shared),
        mock.patch.object(posix, "_SERVER", "warm_server"),
    ):
        yield
    for server in servers.values():
        server.close()


@pytest.fixture
def lab(tmp_path):
    return rollbook.Lab(tmp_path / "rollbook.sqlite")


@pytest.fixture
def shell(tmp_path):
    """The installed command, in the folder whose default database is `lab`."""
    with Shell(tmp_path) as opened:
        yield opened


@pytest.fixture
def cli(tmp_path):
    """As `shell`, but in this process. Use it unless the process itself is the point."""
    with InProcess(tmp_path) as opened:
        yield opened
