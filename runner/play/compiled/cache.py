"""Machine code on disk, in the user's cache folder, so that a read-only install has one too."""

import functools
import os
import platform
import sys
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from types import ModuleType
from typing import Any

import llvmlite.binding
import numba
import numpy as np

from rollbook import streams
from rollbook.code.fingerprint import short_hash


def cache_folder() -> Path | None:
    base = os.environ.get("XDG_CACHE_HOME") or os.environ.get("LOCALAPPDATA") or "~/.cache"
    try:
        folder = Path(os.environ.get("ROLLBOOK_CACHE") or Path(base, "rollbook")).expanduser()
        folder.mkdir(parents=True, exist_ok=True)
    except (OSError, RuntimeError):
        return None
    return folder.resolve() if os.access(folder, os.W_OK) else None


@functools.cache
def _toolchain() -> str:
    own = [*Path(__file__).parent.glob("*.py"), *Path(streams.__file__).parent.glob("*.py")]
    settings = sorted(item for item in os.environ.items() if item[0].startswith("NUMBA_"))
    settings = [item for item in settings if item[0] != "NUMBA_NUM_THREADS"]
    try:
        features = llvmlite.binding.get_host_cpu_features().flatten()
    except RuntimeError:
        features = ""
    cpu = (platform.machine(), llvmlite.binding.get_host_cpu_name(), features)
    versions = (sys.version, numba.__version__, np.__version__)
    return repr((cpu, versions, settings, [short_hash(file.read_bytes()) for file in sorted(own)]))


class CachedDriver:
    """The function `drive` in `source`, compiled for one signature."""

    def __init__(
        self, source: str, scope: Mapping[str, Any], seen: Sequence[str], signature: tuple[Any, ...]
    ) -> None:
        self._source, self._scope, self._signature = source, scope, signature
        self._name = "driver_" + short_hash(repr((source, seen, signature, _toolchain())))
        folder = cache_folder()
        self._file = folder and folder / f"{self._name}.py"

    @property
    def is_on_disk(self) -> bool:
        return bool(self._file and self._file.with_suffix(".done").exists())

    @functools.cached_property
    def function(self) -> Any:
        if self._file:
            try:
                return self._compile_cached(self._file)
            except numba.core.errors.NumbaError:
                raise
            except Exception:  # a full disk or a damaged cache only costs time
                for stale in self._file.parent.glob(f"**/{self._name}.*"):
                    stale.unlink(missing_ok=True)
        return self._compile(f"<{self._name}>", cache=False)

    def _compile_cached(self, file: Path) -> Any:
        if not file.exists():
            with tempfile.NamedTemporaryFile("w", dir=file.parent, delete=False) as scratch:
                scratch.write(self._source)
            Path(scratch.name).replace(file)
        function = self._compile(str(file), cache=True)
        file.with_suffix(".done").touch()
        return function

    def _compile(self, file: str, *, cache: bool) -> Any:
        module = sys.modules[self._name] = ModuleType(self._name)
        vars(module).update(self._scope)
        exec(compile(self._source, file, "exec"), vars(module))
        function = numba.njit(cache=cache, nogil=True)(module.drive)
        function.compile(self._signature)
        function.disable_compile()
        return function
