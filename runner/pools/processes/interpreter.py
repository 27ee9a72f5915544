"""How a worker's Python is started: like the caller's, with one thread and a fixed hash seed."""

import os
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Self

if TYPE_CHECKING:
    from rollbook.code.shipping import Package

_LIBRARIES = ("OMP", "OPENBLAS", "MKL", "BLIS", "NUMBA", "NUMEXPR")
WORKER_ENVIRONMENT = {f"{library}_NUM_THREADS": "1" for library in _LIBRARIES} | {
    "VECLIB_MAXIMUM_THREADS": "1",
    "PYTHONHASHSEED": "6640",  # sets iterate alike in every worker
}


def worker_environment() -> dict[str, str]:
    environment = dict(os.environ) | WORKER_ENVIRONMENT
    environment.pop("MALLOC_TRIM_THRESHOLD_", None)  # from Dask's nanny; see `allocator`
    return environment


@dataclass(frozen=True)
class Setup:
    """What a run's workers play, and the caller's surroundings when it began."""

    package: "Package"
    folder: Path
    environment: dict[str, str]
    path: list[str]
    arguments: list[str]

    @classmethod
    def here(cls, package: "Package") -> Self:
        from rollbook.code.importer import LOCK

        with LOCK:  # or we might copy what another thread's file has set while it loads
            path = list(map(str, sys.path))
            return cls(package, Path.cwd(), worker_environment(), path, sys.argv.copy())

    def command(self, module: str, argument: object) -> list[str]:
        """Calls the module's `main`. The caller's script is not run again, so it needs no guard."""
        flags = ["-O"] * sys.flags.optimize + ["-B"] * sys.dont_write_bytecode
        flags += [f"-Xutf8={sys.flags.utf8_mode}", *(f"-W{option}" for option in sys.warnoptions)]
        code = f"import sys; sys.path[:] = sys.argv[1:]; from {module} import main"
        return [sys.executable, *flags, "-c", f"{code}; main({argument!r})", *self.path]
