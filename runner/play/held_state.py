"""Noticing that rounds changed something which outlives them, such as a global or a default.

That may be a harmless cache, so it is only a reason to look closer.
"""

import contextlib
import io
import pickle
import sys
import time
import zlib
from collections import deque
from collections.abc import Iterator, Mapping
from types import BuiltinFunctionType, CellType, FunctionType, GeneratorType, ModuleType
from typing import Any

import numpy as np

from rollbook.code.own_code import local_modules
from rollbook.define.experiment import Experiment

_SHARE = 0.004  # of the time spent on playing
_FIRST_SECONDS = 0.02
_MOST_OBJECTS = 10_000  # in one value
_LARGEST_BYTES, _LARGEST_ARRAY_BYTES = 1 << 18, 1 << 24


class Place:
    def __init__(self, holder: Mapping[str, Any], name: str) -> None:
        self._holder, self._name = holder, name
        began = time.process_time()
        self._digest = _digest(holder[name])
        self.seconds = time.process_time() - began

    def has_moved(self) -> bool:
        """Since it was last asked."""
        before, self._digest = self._digest, _digest(self._holder.get(self._name))
        return self._digest != before


class HeldState:
    def __init__(self, experiment: Experiment) -> None:
        places = [
            Place(holder, name)
            for holder in _holders(experiment)
            for name, value in list(holder.items())
            if not isinstance(value, type | FunctionType | ModuleType | Experiment)
            if not (name.startswith("__") or _is_large(value))
        ]
        self._places = deque(place for place in places if place.seconds < _FIRST_SECONDS)
        self._credit = _FIRST_SECONDS

    def moved(self, seconds: float) -> list[Place]:
        """Among as many, in turn, as that much playing has paid for. They are watched no more."""
        self._credit += _SHARE * seconds
        moved: list[Place] = []
        for _ in range(len(self._places)):
            if self._credit < 0:
                break
            place = self._places.popleft()
            self._credit -= place.seconds
            (moved if place.has_moved() else self._places).append(place)
        return moved


def _holders(experiment: Experiment) -> Iterator[Mapping[str, Any]]:
    functions: list[Any] = [experiment.function, *experiment.methods.values()]
    spaces = {id(function.__globals__): function.__globals__ for function in functions}
    spaces |= {id(vars(m)): vars(m) for m in local_modules().values()}
    yield from experiment.named_values.values()
    for space in spaces.values():
        yield space
        for value in list(space.values()):
            if isinstance(value, type | FunctionType) and value.__module__ == space.get("__name__"):
                yield vars(value)
                functions += [value] if isinstance(value, FunctionType) else []
    for function in functions:
        yield {"defaults": function.__defaults__, "keywords": function.__kwdefaults__}
        yield {f"cell {n}": cell for n, cell in enumerate(function.__closure__ or ())}


def _is_large(value: Any) -> bool:
    if isinstance(value, np.ndarray) and not value.dtype.hasobject:
        return value.nbytes > _LARGEST_ARRAY_BYTES
    try:
        return max(sys.getsizeof(value), getattr(value, "nbytes", 0)) > _LARGEST_BYTES
    except Exception:
        return True


class _Pickler(pickle.Pickler):
    """Takes what pickle refuses too. Nothing that it writes is ever loaded."""

    _objects = 0

    def reducer_override(self, value: Any) -> Any:
        if value is tuple:
            return NotImplemented
        self._objects += 1
        if self._objects > _MOST_OBJECTS:
            raise pickle.PicklingError
        if isinstance(value, CellType):
            return tuple, (), [value.cell_contents]
        if isinstance(value, GeneratorType) and (frame := value.gi_frame):
            return tuple, (), [frame.f_lasti, dict(frame.f_locals)]
        if not isinstance(value, type | FunctionType | BuiltinFunctionType):
            with contextlib.suppress(Exception):  # such as a lock
                reduced: list[Any] = [*value.__reduce_ex__(5), None, None, None]
                arguments, state, items, pairs = reduced[1:5]
                return tuple, (), [arguments, state, list(items or ()), list(pairs or ())]
        return tuple, (id(value),)


def _digest(value: Any) -> int | None:
    sums: list[int] = []
    file = io.BytesIO()
    try:
        _Pickler(file, 5, buffer_callback=lambda b: sums.append(zlib.crc32(b.raw()))).dump(value)
    except Exception:
        return None
    return hash((file.getvalue(), *sums))
