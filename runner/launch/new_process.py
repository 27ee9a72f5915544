"""One task in a new Python, for what a pool's worker cannot do: another hash seed, a terminal."""

import pickle
import subprocess
import sys
import tempfile
from pathlib import Path

from rollbook.code.shipping import Package
from rollbook.play.tasks import Task
from rollbook.pools.processes.interpreter import worker_environment

_HAS_AN_ANSWER = 3
_PROGRAM = f"""
import pickle, sys
with open(sys.argv[1], "rb") as file:
    sys.path[:] = pickle.load(file)
    from rollbook.play.worker import work
    job = pickle.load(file)
sys.stdout = sys.stderr
sys.exit({_HAS_AN_ANSWER} * bool(work(*job)))
"""


def gives_an_answer(
    package: Package, task: Task, hash_seed: str = "", *, shown: bool = False
) -> bool:
    with tempfile.TemporaryDirectory(prefix="rollbook-") as folder:
        file = Path(folder, "task")
        file.write_bytes(pickle.dumps(sys.path) + pickle.dumps((package, task)))
        done = subprocess.run(
            [sys.executable, "-P", "-c", _PROGRAM, file],
            env=worker_environment() | ({"PYTHONHASHSEED": hash_seed} if hash_seed else {}),
            stdin=None if shown else subprocess.DEVNULL,
            capture_output=not shown,
        )
    return done.returncode == _HAS_AN_ANSWER
