"""Telling a user's own code from libraries, and finding what a function refers to."""

import contextlib
import dis
import functools
import os
import site
import sys
import sysconfig
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

_LOADS = ("LOAD_GLOBAL", "LOAD_NAME", "LOAD_FROM_DICT_OR_GLOBALS")
_ATTRIBUTES = ("LOAD_ATTR", "LOAD_METHOD", "STORE_ATTR", "DELETE_ATTR")


@functools.cache
def _library_folders() -> frozenset[Path]:
    folders = [sysconfig.get_path(name) for name in ("stdlib", "platstdlib", "purelib", "platlib")]
    folders += [*site.getsitepackages(), site.getusersitepackages()]
    return frozenset(Path(folder).resolve() for folder in folders)


@functools.cache
def _installed_in(folder: Path) -> frozenset[str]:
    """What `pip install --target` has put there."""
    names: set[str] = set()
    with contextlib.suppress(OSError):
        for record in folder.glob("*.dist-info/RECORD"):
            lines = record.read_text(errors="replace").splitlines()
            names.update(line.partition(",")[0].partition("/")[0] for line in lines)
    return frozenset(names)


@functools.lru_cache(maxsize=1 << 14)
def is_library_file(file: str) -> bool:
    """Each run asks this of a thousand modules, and their folders answer for most of them."""
    folder, name = os.path.split(file)
    lies_in_folder = folder and name not in ("", "..") and not os.path.islink(file)  # noqa: PTH114
    if lies_in_folder and is_library_file(folder):
        return True
    path = Path(file).resolve()
    return any(
        place.name in ("site-packages", "dist-packages")
        or place in _library_folders()
        or place.name in _installed_in(place.parent)
        for place in (path, *path.parents)
    )


def is_local(module: object) -> bool:
    """True of a module that a user wrote and may edit, as against an installed one."""
    if not isinstance(module, ModuleType):
        return False
    names = vars(module)
    if str(names.get("__name__")).partition(".")[0] == "rollbook":
        return False
    if file := names.get("__file__"):
        return file.endswith(".py") and not is_library_file(file)
    try:
        folders = list(names.get("__path__", ()))  # a package with no __init__.py
    except (KeyError, TypeError):
        return False
    return any(Path(folder).is_dir() and not is_library_file(folder) for folder in folders)


def local_modules() -> dict[str, ModuleType]:
    """Of those imported. A library answers for all its submodules, which may be thousands."""
    modules = sys.modules.copy()
    libraries = {
        name
        for name, module in modules.items()
        if "." not in name and isinstance(module, ModuleType)
        if (file := vars(module).get("__file__")) and is_library_file(file)
    }
    return {
        name: module
        for name, module in modules.items()
        if name.partition(".")[0] not in libraries and is_local(module)
    }


def package_of(thing: Any) -> str:
    return str(getattr(thing, "__module__", "")).partition(".")[0]


def nested_code(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from nested_code(constant)


@dataclass(frozen=True, order=True)
class Import:
    module: str
    level: int = 0  # of a relative import
    names: tuple[str, ...] = ()


@dataclass
class References:
    """What some code names outside itself."""

    chains: set[tuple[str, ...]] = field(default_factory=set)  # a global and its attributes
    imports: set[Import] = field(default_factory=set)
    words: set[str] = field(default_factory=set)  # globals, attributes and imports alike
    strings: set[str] = field(default_factory=set)


def references(codes: Iterable[CodeType]) -> References:
    """From bytecode, which knows a global from a local of the same name."""
    found = References()
    for code in codes:
        chain: tuple[str, ...] = ()
        steps = [step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG"]
        for at, step in enumerate(steps):
            if chain and step.opname in _ATTRIBUTES:
                chain += (step.argval,)
                continue
            found.chains.add(chain)
            chain = (step.argval,) if step.opname in _LOADS else ()
            if step.opname == "IMPORT_NAME":
                level, names = steps[at - 2].argval, steps[at - 1].argval
                found.imports.add(Import(step.argval, level, names or ()))
        found.words.update(code.co_names)
        for constant in code.co_consts:
            items = constant if isinstance(constant, tuple) else (constant,)
            found.strings.update(item for item in items if isinstance(item, str))
    found.chains.discard(())
    return found


@functools.lru_cache(maxsize=1 << 10)
def references_within(code: CodeType) -> References:
    """Those of the functions inside it too."""
    return references(nested_code(code))


def global_values(function: FunctionType) -> dict[str, Any]:
    """The module-level values that a function reads."""
    names = {chain[0] for chain in references_within(function.__code__).chains}
    scope = function.__globals__
    return {name: scope[name] for name in sorted(names) if name in scope}


def names_used(code: CodeType) -> set[str]:
    """Of globals, attributes and imports alike."""
    return references_within(code).words


def closure_values(function: FunctionType) -> dict[str, Any]:
    values = {}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with contextlib.suppress(ValueError):  # not assigned yet
            values[name] = cell.cell_contents
    return values
