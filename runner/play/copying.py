"""A method's own copy of a round's data."""

import gc
import io
import itertools
import pickle
import sys
from collections import deque
from collections.abc import Callable, Collection, Iterable, Mapping
from types import FunctionType
from typing import Any

import numpy as np

from rollbook.code.own_code import closure_values, global_values, is_local, references_within
from rollbook.play.global_state import SHARED

Constants = Mapping[int, object]  # by their ids

_ALWAYS = {id(v): v for v in (np.nan, SHARED[1])}
_MOST_REACHED = 10_000


def constants_of(method: Callable[..., Any], arguments: Iterable[object]) -> Constants:
    """What the method reaches without its data. A copy of that would fail `arm is TREATED`."""
    reached: dict[int, object] = {}
    waiting = deque([method, *arguments])
    while waiting and len(reached) < _MOST_REACHED:
        if id(value := waiting.popleft()) not in reached:
            reached[id(value)] = value
            waiting += _held_by(value, method.__module__)
    return _ALWAYS | {place: value for place, value in reached.items() if _is_constant(value)}


def _is_constant(value: object) -> bool:
    """Lists, arrays and the like are what methods alter, so they are always copied."""
    is_record = isinstance(value, tuple) and hasattr(value, "_fields")
    return is_record or isinstance(value, str) or not isinstance(value, Collection)


def _held_by(value: Any, home: str) -> list[object]:
    if isinstance(value, dict | list | tuple | set | frozenset):
        items = itertools.chain.from_iterable(value.items()) if isinstance(value, dict) else value
        return list(itertools.islice(items, _MOST_REACHED))
    module = (value if isinstance(value, type | FunctionType) else type(value)).__module__
    if module != home and not is_local(sys.modules.get(module)):
        return [value.__wrapped__] if callable(value) and hasattr(value, "__wrapped__") else []
    if not isinstance(value, FunctionType):
        return gc.get_referents(value)
    used = references_within(value.__code__)
    found = [*global_values(value).values(), *(sys.modules.get(i.module) for i in used.imports)]
    found += [vars(m).get(word) for m in filter(is_local, found) for word in sorted(used.words)]
    return [*found, *closure_values(value).values(), value.__defaults__, value.__kwdefaults__]


class _Copier(pickle.Pickler):
    """Unlike `copy.deepcopy`, it refuses a closure, whose state two copies would share."""

    def __init__(self, constants: Constants) -> None:
        self._file, self._constants = io.BytesIO(), constants
        self._shared: list[object] = []
        super().__init__(self._file, pickle.HIGHEST_PROTOCOL)

    def persistent_id(self, value: Any) -> int | None:
        is_plain_function = type(value) is FunctionType and not (
            value.__closure__ or value.__defaults__
        )
        if is_plain_function or isinstance(value, type) or id(value) in self._constants:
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


def own_copy(data: Any, make_again: Callable[[], Any], constants: Constants) -> Any:
    """So that a method that alters its data affects no other."""
    if type(data) is np.ndarray and not data.dtype.hasobject:
        return data.copy("K")
    try:
        return _Copier(constants).copy(data)
    except MemoryError:
        raise
    except Exception:  # such as a closure, a generator or an open connection
        return make_again()
