"""A method's own copy of a round's data."""

import io
import pickle
from collections.abc import Callable
from types import FunctionType
from typing import Any

import numpy as np

_NUMPY_GLOBAL = np.random.random.__self__  # type: ignore[attr-defined]


class _Copier(pickle.Pickler):
    """Unlike `copy.deepcopy`, it refuses a closure, whose state two copies would share."""

    def __init__(self) -> None:
        self._file = io.BytesIO()
        self._shared: list[object] = []
        super().__init__(self._file, pickle.HIGHEST_PROTOCOL)

    def persistent_id(self, value: Any) -> int | None:
        is_plain_function = type(value) is FunctionType and not (
            value.__closure__ or value.__defaults__
        )
        if is_plain_function or isinstance(value, type) or value is _NUMPY_GLOBAL:
            self._shared.append(value)
            return len(self._shared) - 1
        return None

    def copy(self, data: Any) -> Any:
        self.dump(data)
        self._file.seek(0)
        return _CopyReader(self._file, self._shared).load()


class _CopyReader(pickle.Unpickler):
    def __init__(self, file: io.BytesIO, shared: list[object]) -> None:
        super().__init__(file)
        self._shared = shared

    def persistent_load(self, place: int) -> object:
        return self._shared[place]


def own_copy(data: Any, make_again: Callable[[], Any]) -> Any:
    """So that a method that alters its data affects no other."""
    if type(data) is np.ndarray and not data.dtype.hasobject:
        return data.copy("K")
    try:
        return _Copier().copy(data)
    except MemoryError:
        raise
    except Exception:  # such as a closure, a generator or an open connection
        return make_again()
