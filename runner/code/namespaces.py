"""The user's modules, scripts and notebooks that an experiment's code lives in."""

import contextlib
import functools
import importlib
import importlib.util
import linecache
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any

from rollbook.code.code_text import Definitions, Function
from rollbook.code.importer import Importer, Source
from rollbook.code.outline import Outline
from rollbook.code.own_code import Import, is_library_file, is_local

_outline = functools.lru_cache(maxsize=64)(Outline)
_definitions = functools.lru_cache(maxsize=64)(Definitions)


@dataclass(frozen=True, eq=False)
class Namespace:
    names: dict[str, Any]
    label: str  # goes before its names in a fingerprint; empty for the experiment's own
    module: str  # what a worker imports; empty when it exists only in memory
    source: Source | None
    outline: Outline


class Namespaces:
    """`home` holds the experiment's function, and its package counts even if it is installed."""

    def __init__(
        self, home: dict[str, Any], importer: Importer | None, texts: Mapping[str, str]
    ) -> None:
        self.importer = importer
        self.texts = dict(texts)  # by file, as written
        self.libraries: set[str] = set()
        self.home = home
        self._package = str(home.get("__name__")).partition(".")[0]
        self._known: dict[int, Namespace] = {}
        self._definitions: dict[str, Definitions] = {}
        file = home.get("__file__")
        self.folder = str(Path(file).resolve().parent) if file else ""

    def all(self) -> list[Namespace]:
        return list(self._known.values())

    def is_own_module(self, name: str) -> bool:
        module = sys.modules.get(name)
        if module is None:
            return name.partition(".")[0] not in sys.modules
        if name == "__main__" or (self.importer and name in self.importer.sources):
            return True
        in_package = name.partition(".")[0] == self._package != "rollbook"
        is_python = str(getattr(module, "__file__", None) or ".py").endswith(".py")
        return (in_package and is_python) or is_local(module)

    def of(self, names: dict[str, Any]) -> Namespace | None:
        """None for a library's."""
        if id(names) in self._known:
            return self._known[id(names)]
        name = str(names.get("__name__", "__main__"))
        if not self.is_own_module(name):
            self.libraries.add(name.partition(".")[0])
            return None
        is_module = name != "__main__" and getattr(sys.modules.get(name), "__dict__", 0) is names
        source = self._source(name if is_module else "", names)
        if source and source.text:
            self.texts[source.file] = source.text
        label = "" if names is self.home else f"{name}."
        outline = _outline(source.text if source else "")
        found = Namespace(names, label, name if is_module and source else "", source, outline)
        return self._known.setdefault(id(names), found)

    def of_module(self, module: Any) -> Namespace | None:
        return self.of(vars(module)) if isinstance(module, ModuleType) else None

    def _source(self, module: str, names: dict[str, Any]) -> Source | None:
        if self.importer and module in self.importer.modules and module in self.importer.sources:
            return self.importer.sources[module]
        if not (file := names.get("__file__")):
            folder = next(iter(names.get("__path__", ())), None)
            return Source(folder) if folder else None
        if file in self.texts:
            return Source(file, self.texts[file])
        try:
            return Source.read(file)
        except (OSError, SyntaxError, UnicodeError):
            return None

    def definition(self, function: FunctionType) -> Function | None:
        file = function.__code__.co_filename
        if file not in self._definitions:
            if file not in self.texts and not file.startswith(("<string", "<stdin")):
                linecache.checkcache(file)
                if text := "".join(linecache.getlines(file)):  # a notebook's cell
                    self.texts[file] = text
            self._definitions[file] = _definitions(self.texts.get(file, ""))
        return self._definitions[file].find(function.__code__)

    def imported(self, given: Import, within: Namespace, *, late: bool) -> list[Namespace]:
        """The user's modules that an import runs, outermost first.

        One that is `late`, inside a function, is imported now, so that it is known and shipped.
        """
        package, relative = within.names.get("__package__"), "." * given.level + given.module
        try:
            parts = importlib.util.resolve_name(relative, package).split(".")
        except ImportError:
            return []
        if self.importer and not given.level:
            alias = self.importer.name_for(parts[0])
            parts[0] = parts[0] if alias == within.module else alias
        found = []
        for depth in range(1, len(parts) + 1):
            if not (space := self._module(".".join(parts[:depth]), late=late)):
                self.libraries.add(parts[0])
                return []
            found.append(space)
        if "__path__" in found[-1].names:
            for name in given.names:
                self._module(".".join([*parts, name]), late=late)
        return found

    def _module(self, name: str, *, late: bool) -> Namespace | None:
        if late and name not in sys.modules:
            # If it fails, the round that needs it will raise that again, with its own frames.
            with contextlib.suppress(Exception, SystemExit):
                spec = importlib.util.find_spec(name)
                place = spec and (spec.origin or next(iter(spec.submodule_search_locations or ())))
                is_in_package = name.partition(".")[0] == self._package
                is_shipped = self.importer and name in self.importer.sources
                is_file = place and Path(place).exists() and not is_library_file(place)
                if is_in_package or is_shipped or is_file:
                    importlib.import_module(name)
        return self.of_module(sys.modules.get(name))
