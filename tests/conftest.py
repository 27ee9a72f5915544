import os
from pathlib import Path

import joblib
import pytest
from hypothesis import HealthCheck, settings

import rollbook

from support import InProcess, Shell

# Kept between test runs: its entries are named by a digest of all that was compiled.
os.environ.setdefault("ROLLBOOK_CACHE", str(Path(__file__).parents[1] / "build" / "compiled"))
os.environ.pop("ROLLBOOK_DB", None)

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_auto_num_workers():
    return joblib.cpu_count() + 1  # at most times, some test is waiting for a process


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
