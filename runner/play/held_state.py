"""Noticing that rounds changed something which outlives them, such as a global or a default.

That may be a harmless cache, so it is only a reason to look closer.
"""

import pickle
import sys
import time
from collections.abc import Iterator, Mapping
from types import FunctionType, ModuleType
from typing import Any

from rollbook.code.own_code import is_local
from rollbook.define.experiment import Experiment

_SECONDS = 0.0005  # for one look at all the values
_LARGEST_BYTES = 1 << 18


class HeldState:
    def __init__(self, experiment: Experiment) -> None:
        self._places: list[tuple[Mapping[str, Any], str]] = []
        timed = []
        for holder in _holders(experiment):
            for name, value in list(holder.items()):
                is_code = isinstance(value, type | FunctionType | ModuleType | Experiment)
                if not (is_code or name.startswith("__") or _is_large(value)):
                    began = time.process_time()
                    if _digest(value) is not None:
                        timed.append((time.process_time() - began, holder, name))
        seconds = 0.0
        for cost, holder, name in sorted(timed, key=lambda item: item[0]):
            if (seconds := seconds + cost) < _SECONDS:
                self._places.append((holder, name))

    def look(self) -> list[int | None]:
        return [_digest(holder.get(name)) for holder, name in self._places]

    def has_moved(self, before: list[int | None]) -> bool:
        """What has moved is not watched any more."""
        states = zip(self._places, before, self.look(), strict=True)
        self._places = [place for place, old, new in states if old == new]
        return len(self._places) < len(before)


def _holders(experiment: Experiment) -> Iterator[Mapping[str, Any]]:
    functions: list[Any] = [experiment.function, *experiment.methods.values()]
    spaces = {id(function.__globals__): function.__globals__ for function in functions}
    spaces |= {id(vars(m)): vars(m) for m in list(sys.modules.values()) if is_local(m)}
    yield from experiment.named_values.values()
    for space in spaces.values():
        yield space
        for value in list(space.values()):
            if isinstance(value, type | FunctionType) and value.__module__ == space.get("__name__"):
                yield vars(value)
                functions += [value] if isinstance(value, FunctionType) else []
    for function in functions:
        yield {"defaults": function.__defaults__, "keywords": function.__kwdefaults__}
        yield {f"cell {n}": _Contents(cell) for n, cell in enumerate(function.__closure__ or ())}


class _Contents:
    """Pickles as whatever a closure's cell now holds."""

    def __init__(self, cell: Any) -> None:
        self._cell = cell

    def __reduce__(self) -> Any:
        return tuple, ([self._cell.cell_contents],)


def _is_large(value: Any) -> bool:
    try:
        return max(sys.getsizeof(value), getattr(value, "nbytes", 0)) > _LARGEST_BYTES
    except Exception:
        return True


def _digest(value: Any) -> int | None:
    try:
        return hash(pickle.dumps(value))
    except Exception:  # such as a lock
        return None
