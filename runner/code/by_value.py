"""Pickling a user's functions and modules as they stand in memory, not as their files do."""

import functools
import importlib
import io
import marshal
import pickle
import sys
from collections.abc import Callable, Collection
from types import CodeType, ModuleType
from typing import Any

import cloudpickle
import numpy as np

from rollbook.code import own_code

_OF_THIS_PROCESS = ("__builtins__", "__loader__", "__spec__", "__path__")


def dumps(value: object, modules: Collection[ModuleType], used: set[str]) -> bytes:
    """With the local modules that it uses. Adds to `used` the installed ones."""
    registered = cloudpickle.list_registry_pickle_by_value()
    local = [
        module
        for name, module in list(sys.modules.items())
        if own_code.is_local(module) and name == module.__name__ and name not in registered
    ]
    for module in local:
        cloudpickle.register_pickle_by_value(module)
    try:
        whole = {module: _contents(module) for module in modules}
        return _Pickler(modules, used, imports=False).dumps((value, whole))
    except Exception:  # a module holds, say, a lock, which only importing it can make
        rest = {m: {k: v for k, v in _contents(m).items() if _can_pickle(v)} for m in modules}
        return _Pickler(modules, used, imports=True).dumps((value, rest))
    finally:
        for module in local:
            cloudpickle.unregister_pickle_by_value(module)


def loads(data: bytes) -> Any:
    value, modules = pickle.loads(data)  # from our own parent
    for module, contents in modules.items():
        vars(module).update(contents)
        sys.modules[module.__name__] = module  # for `import` inside the user's functions
    return value


def _contents(module: ModuleType) -> dict[str, Any]:
    contents = {k: v for k, v in vars(module).items() if k not in _OF_THIS_PROCESS}
    return contents | ({"__path__": []} if "__path__" in vars(module) else {})


def _can_pickle(value: object) -> bool:
    try:
        _Pickler((), set(), imports=True).dumps(value)
    except Exception:
        return False
    return True


class _GlobalsOf:
    def __init__(self, module: ModuleType) -> None:
        self.module = module

    def __reduce__(self) -> Any:
        return vars, (self.module,)


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def __init__(self, modules: Collection[ModuleType], used: set[str], *, imports: bool) -> None:
        self._file, self._modules, self._used, self._imports = io.BytesIO(), modules, used, imports
        super().__init__(self._file)
        # Or a module's functions would get a copy of its globals, and miss `config.N = 3`.
        self.globals_ref.update({id(vars(module)): _GlobalsOf(module) for module in modules})

    def dumps(self, value: Any) -> bytes:
        self.dump(value)
        return self._file.getvalue()

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, CodeType):  # cloudpickle would drop its file, which errors name
            return marshal.loads, (marshal.dumps(value),)
        home = getattr(value, "__name__" if isinstance(value, ModuleType) else "__module__", "")
        if isinstance(home, str) and not own_code.is_own(home, ""):
            self._used.add(home)
        elif isinstance(value, np.ufunc) and (library := _library_of(value)):
            return getattr, (library, value.__name__)
        if own_code.is_local(value):
            if self._imports:
                return importlib.import_module, (value.__name__,)
            # Filled in after it is made, so that modules may import each other.
            state = None if value in self._modules else _contents(value)
            return _new_module, (value.__name__,), state
        is_cached = isinstance(value, functools._lru_cache_wrapper)
        if is_cached and own_code.is_own(value.__module__, ""):
            return _cached, (value.__wrapped__, value.cache_parameters())
        return super().reducer_override(value)


def _library_of(function: np.ufunc) -> ModuleType | None:
    """SciPy's do not say, and pickle would settle on the user's module that imported them."""
    holders = (
        module
        for name, module in list(sys.modules.items())
        if getattr(module, "__dict__", {}).get(function.__name__) is function
        and not own_code.is_own(name, "")
    )
    return next(holders, None)


def _new_module(name: str) -> ModuleType:
    return ModuleType(name)


def _cached(function: Callable[..., Any], options: dict[str, Any]) -> Any:
    return functools.lru_cache(**options)(function)
