"""Importing a user's modules from source, without letting them stand in for a library."""

import builtins
import contextlib
import importlib.abc
import importlib.util
import os
import sys
import threading
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from importlib.machinery import BuiltinImporter, FrozenImporter, ModuleSpec, PathFinder
from pathlib import Path
from types import ModuleType
from typing import Any

from rollbook.code.own_code import is_library_file, is_local, local_modules

ALIAS = "_local"  # a user's statistics.py is imported as statistics_local
_RESERVED = {"coverage", "rollbook", "__main__", *sys.stdlib_module_names}  # numba tries coverage

LOCK = threading.RLock()  # over sys.modules, and the settings that a file may change


class StopLoading(BaseException):
    """The file is a script, and has reached the line where it starts a run of its own."""

    def __init__(self, sweep: object) -> None:
        self.sweep = sweep


class _ThisThread(threading.local):
    loading = 0


_this_thread = _ThisThread()


def stop_if_loading(sweep: object = None) -> None:
    if _this_thread.loading:
        raise StopLoading(sweep)


@dataclass(frozen=True)
class Source:
    file: str  # the folder, for a package with no __init__.py
    text: str = ""

    @classmethod
    def read(cls, file: str) -> "Source":
        return cls(file, importlib.util.decode_source(Path(file).read_bytes()))


class _Builtins(dict[str, Any]):
    def __missing__(self, name: str) -> Any:
        return vars(builtins)[name]  # one that was added since this copy was made


class Importer(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    """Serves the given sources, then the files in `folder`, then other local modules.

    It compiles each from source, since a .pyc can miss an edit made within the same second.
    """

    def __init__(self, folder: str, sources: Mapping[str, Source] | None = None) -> None:
        self.folder = folder
        self.sources = dict(sources or {})
        self.modules: dict[str, ModuleType] = {}
        self.sweep: object = None  # of the run at which a script was stopped
        self._names: dict[str, str] = {}
        self._stays = False
        self._running = 0  # modules whose top is being run

    def name_for(self, top: str) -> str:
        """The name that a top-level module of the user's goes by."""
        if top not in self._names:
            is_there = top + ALIAS in self.sources or (
                top not in self.sources and self._in_folder(top) and self.is_taken(top)
            )
            self._names[top] = top + ALIAS * bool(is_there)
        return self._names[top]

    def _in_folder(self, top: str) -> bool:
        if top == "rollbook" or BuiltinImporter.find_spec(top) or FrozenImporter.find_spec(top):
            return False
        spec = PathFinder.find_spec(top, [self.folder]) if self.folder else None
        return bool(spec and spec.origin and not is_library_file(spec.origin))

    def is_taken(self, top: str) -> bool:
        spec = PathFinder.find_spec(top, self._other_folders())
        return top in _RESERVED or bool(spec and spec.origin and is_library_file(spec.origin))

    def _other_folders(self) -> list[str]:
        return [entry for entry in sys.path if os.path.realpath(entry) != self.folder]

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: object = None
    ) -> ModuleSpec | None:
        if name not in self.sources:
            spec = self._search(name, path)
            place = spec and (spec.origin or next(iter(spec.submodule_search_locations or ()), ""))
            is_ours = name.partition(".")[0] == "rollbook"
            if not (spec and place) or is_ours or is_library_file(place):
                return spec
            if spec.origin and not spec.origin.endswith(".py"):
                return spec
            self.sources[name] = Source.read(place) if spec.origin else Source(place)
        file = Path(self.sources[name].file)
        spec = ModuleSpec(name, self, origin=str(file))
        spec.has_location = file.suffix == ".py"
        if file.name == "__init__.py" or not spec.has_location:
            spec.submodule_search_locations = [str(file.parent if spec.has_location else file)]
        return spec

    def _search(self, name: str, path: Sequence[str] | None) -> ModuleSpec | None:
        if path is not None:
            return PathFinder.find_spec(name, path)
        if self.name_for(name) != name:  # a library asks, so it means the other
            if spec := PathFinder.find_spec(name, self._other_folders()):
                return spec
            raise ModuleNotFoundError(f"No module named {name!r}", name=name)
        if name.endswith(ALIAS) and self.name_for(real := name.removesuffix(ALIAS)) == name:
            return PathFinder.find_spec(real, [self.folder])
        if name == "rollbook":
            return None
        return PathFinder.find_spec(name, [*filter(None, [self.folder]), *sys.path])

    def exec_module(self, module: ModuleType) -> None:
        source = self.sources[module.__name__]
        self.modules[module.__name__] = module
        if not self._stays or any(name.endswith(ALIAS) for name in self.sources):
            vars(module)["__builtins__"] = _Builtins(vars(builtins), __import__=self._import)
        _this_thread.loading += 1
        self._running += 1
        try:
            exec(compile(source.text, source.file, "exec", dont_inherit=True), vars(module))
        except StopLoading as stop:
            self.sweep = stop.sweep
        except BaseException:
            del self.modules[module.__name__]
            raise
        finally:
            _this_thread.loading -= 1
            self._running -= 1

    def _import(
        self, name: str, scope: Any = None, _: Any = None, fromlist: Any = (), level: int = 0
    ) -> ModuleType:
        """`import`, in a user's module. It finds its neighbours also after the loading is over."""
        # A thread that its top line waits for must not wait for the lock.
        with contextlib.nullcontext() if self._stays or self._running else self.entered():
            top, dot, rest = name.partition(".")
            # A queue.py that imports queue means the library.
            if not level and self.name_for(top) != (scope or {}).get("__name__"):
                name = self.name_for(top) + dot + rest
            return builtins.__import__(name, scope, None, fromlist, level)

    def run(self, name: str) -> ModuleType:
        """Import it, but with no import lock, for which a Pool started at its top would wait."""
        if "." in name or name in self.modules or name not in self.sources:
            return importlib.import_module(name)
        spec = self.find_spec(name)
        assert spec
        module = sys.modules[name] = importlib.util.module_from_spec(spec)
        self.exec_module(module)
        return module

    def install(self) -> None:
        """For good, in a process that is ours."""
        self._stays = True
        self._attach()

    def _attach(self) -> dict[str, ModuleType]:
        """Gives the modules that were in the way."""
        others = local_modules().keys() - {"__main__"} if self.folder else set()
        tops = set(filter(self._in_folder, {name.partition(".")[0] for name in others}))
        names = {*self.sources, *(name for name in others if name.partition(".")[0] in tops)}
        hidden = {name: sys.modules.pop(name) for name in names if name in sys.modules}
        sys.modules.update(self.modules)
        rivals = (f for f in sys.meta_path if f is PathFinder or isinstance(f, Importer))
        sys.meta_path.insert(sys.meta_path.index(next(rivals)), self)
        return hidden

    @contextlib.contextmanager
    def entered(self) -> Iterator[None]:
        """Its modules are in `sys.modules` only meanwhile."""
        with LOCK:
            if self in sys.meta_path:
                yield
                return
            hidden = self._attach()
            before = sys.modules.keys() - self.modules.keys()
            try:
                yield
            finally:
                sys.meta_path.remove(self)
                new = {n: m for n, m in sys.modules.copy().items() if n not in before}
                tops = {n.partition(".")[0] for n, m in new.items() if is_local(m)}
                for name, module in new.items():
                    if name in self.sources or name.partition(".")[0] in tops:
                        self.modules[name] = module
                        del sys.modules[name]
                sys.modules.update(hidden)
