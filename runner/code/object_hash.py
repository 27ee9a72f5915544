"""A hash of a library's object, such as a SciPy distribution, that is the same in every process."""

import contextlib
from collections.abc import Callable
from types import FunctionType, ModuleType
from typing import Any

import numpy as np
from joblib.hashing import NumpyHasher


class ObjectHasher(NumpyHasher):  # type: ignore[misc]
    """Pickle knows code by its name alone, so `describe` speaks for any that the object holds."""

    def __init__(self, describe: Callable[[Any], str]) -> None:
        super().__init__()
        self._describe = describe

    def persistent_id(self, value: Any) -> str | None:
        if value is np.random.mtrand._rand:  # seeded anew in each process
            return "NumPy's global generator"
        if isinstance(value, FunctionType | type | ModuleType | frozenset):
            return self._describe(value)
        return None

    def save(self, value: Any, save_persistent_id: bool = True) -> None:
        if not save_persistent_id:
            self.save_str(value)
            return
        with contextlib.suppress(TypeError, ValueError):  # a lock or file has nothing to compare
            super().save(value)
