"""Getting an experiment into a worker.

A user's code travels by value, as the parent loaded and fingerprinted it. So a file edited in
mid-run changes nothing, and a worker needs no copy of it.
"""

import ast
import contextlib
import copy
import importlib.abc
import importlib.util
import linecache
import sys
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

from rollbook.code import by_value, own_code
from rollbook.code.fingerprint import Fingerprint, short_hash
from rollbook.code.loading import Loaded, load_installed
from rollbook.define.experiment import Declarations, Experiment
from rollbook.errors import InputError, RollbookError


@dataclass(frozen=True)
class Package:
    digest: str
    compiled: bool
    installed: str = ""  # an entry point, with its rules version; or else the rest
    version: int | None = None
    pickled: bytes = b""
    modules: dict[str, tuple[str, str]] = field(default_factory=dict)  # name: file and source
    sources: dict[str, str] = field(default_factory=dict)
    imports: frozenset[str] = frozenset()  # the installed libraries that its code uses


def pack(loaded: Loaded, code: Fingerprint | None, *, compiled: bool) -> Package:
    if code is None:
        name, version = loaded.origin.place, loaded.experiment.version
        return Package(f"{name}:{version}:{compiled}", compiled, name, version)
    bare = copy.copy(loaded.experiment)
    bare.declared = Declarations(kernel=bare.declared.kernel)
    bare.sweep = {}
    bare.parameters = {
        name: replace(p, parsed=p.parsed and replace(p.parsed, read=None))
        for name, p in bare.parameters.items()
    }
    used = _imported_in(code.parts.values())
    try:
        pickled = by_value.dumps(bare, list(code.modules.values()), used)
    except Exception as error:
        raise InputError(
            f"{bare.name} uses something that cannot be sent to a worker ({error}). Create it "
            "inside the function, or in a module that the function imports."
        ) from error
    modules = {
        name: (str(vars(module).get("__file__") or "__init__.py"), own_code.module_source(module))
        for name, module in code.modules.items()
    }
    digest = short_hash(pickled + code.digest.encode())
    tops = {name.partition(".")[0] for name in used}
    imports = frozenset(tops - sys.stdlib_module_names - {"cloudpickle", "__main__", *modules})
    return Package(
        digest, compiled, pickled=pickled, modules=modules, sources=code.sources, imports=imports
    )


def _imported_in(sources: Iterable[str]) -> set[str]:
    names: set[str] = set()
    for source in sources:
        with contextlib.suppress(SyntaxError, ValueError):  # it describes a value
            for node in ast.walk(ast.parse(source)) if "import" in source else ():
                if isinstance(node, ast.Import):
                    names.update(alias.name for alias in node.names)
                elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
                    names.add(node.module)
    return names


def unpack(package: Package) -> Experiment:
    if package.installed:
        experiment = load_installed(package.installed)
        if experiment is None or experiment.version != package.version:
            raise RollbookError(
                f"a worker lacks {package.installed} at rules version {package.version}. "
                "Install the same packages for every worker."
            )
        return experiment
    for name in package.modules:
        sys.modules.pop(name, None)
    sys.meta_path[:] = [f for f in sys.meta_path if not isinstance(f, _ShippedModules)]
    sys.meta_path.insert(0, _ShippedModules(package.modules))
    for file, source in package.sources.items():  # for tracebacks
        linecache.cache[file] = (len(source), None, source.splitlines(keepends=True), file)
    return by_value.loads(package.pickled)  # type: ignore[no-any-return]


class _ShippedModules(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    """Serves the modules that could not be pickled whole."""

    def __init__(self, modules: dict[str, tuple[str, str]]) -> None:
        self.modules = modules

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if name not in self.modules:
            return None
        file = self.modules[name][0]
        return ModuleSpec(name, self, origin=file, is_package=file.endswith("__init__.py"))

    def exec_module(self, module: ModuleType) -> None:
        module.__file__, source = self.modules[module.__name__]
        exec(compile(source, module.__file__, "exec", dont_inherit=True), vars(module))
