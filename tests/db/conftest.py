import shutil
import subprocess
import sys
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def faulty_disk(tmp_path_factory):
    """The environment of a process whose locks and flushes can be made to fail."""
    if sys.platform != "linux" or not shutil.which("cc"):
        pytest.skip("needs Linux and a C compiler")
    library, source = tmp_path_factory.mktemp("shim") / "disk.so", "faulty_disk.c"
    command = ["cc", "-shared", "-fPIC", "-o", library, Path(__file__).with_name(source), "-ldl"]
    subprocess.run(command, check=True)
    return {"LD_PRELOAD": str(library)}
