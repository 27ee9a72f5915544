"""Telling a user's own code from libraries, and following what it refers to."""

import ast
import contextlib
import dis
import functools
import importlib
import importlib.util
import site
import sys
import sysconfig
from collections.abc import Iterable, Iterator
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any


@functools.cache
def _library_folders() -> tuple[Path, ...]:
    folders = [sysconfig.get_path(name) for name in ("stdlib", "platstdlib", "purelib", "platlib")]
    folders += [*site.getsitepackages(), site.getusersitepackages()]
    return tuple(Path(folder).resolve() for folder in folders)


@functools.cache
def is_library_file(file: str) -> bool:
    path = Path(file).resolve()
    installed = not {"site-packages", "dist-packages"}.isdisjoint(path.parts)
    return installed or any(path.is_relative_to(folder) for folder in _library_folders())


def is_local(module: object) -> bool:
    """True of a module that a user wrote and may edit, as against an installed one."""
    if not isinstance(module, ModuleType) or module.__name__.partition(".")[0] == "rollbook":
        return False
    if file := vars(module).get("__file__"):
        return file.endswith(".py") and not is_library_file(file)
    try:
        folders = list(vars(module).get("__path__", ()))  # a package with no __init__.py
    except (KeyError, TypeError):
        return False
    return any(Path(folder).is_dir() and not is_library_file(folder) for folder in folders)


def is_own(module_name: str | None, package: str) -> bool:
    """True of local modules, of notebooks, and of `package`, where the experiment is defined."""
    if module_name in (None, "__main__") or module_name not in sys.modules:
        return True
    top = str(module_name).partition(".")[0]
    return (top == package != "rollbook") or is_local(sys.modules[str(module_name)])


def package_of(function: Any) -> str:
    return str(function.__module__).partition(".")[0]


def nested_code(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from nested_code(constant)


def global_values(function: FunctionType) -> dict[str, Any]:
    """The module-level values that a function reads."""
    names = {
        step.argval
        for code in nested_code(function.__code__)
        for step in dis.get_instructions(code)
        if step.opname in ("LOAD_GLOBAL", "LOAD_NAME")
    }
    return {name: function.__globals__[name] for name in sorted(names & set(function.__globals__))}


def names_used(code: CodeType) -> set[str]:
    """Of globals, attributes and imports alike."""
    return {name for part in nested_code(code) for name in part.co_names}


def closure_values(function: FunctionType) -> dict[str, Any]:
    values = {}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with contextlib.suppress(ValueError):  # not assigned yet
            values[name] = cell.cell_contents
    return values


def module_source(module: ModuleType) -> str:
    file = vars(module).get("__file__")
    try:
        return importlib.util.decode_source(Path(file).read_bytes()) if file else ""
    except (OSError, SyntaxError, UnicodeError):
        return ""


def local_imports(source: str, package: str | None) -> Iterator[ModuleType]:
    """The local modules that any `import` in the source names, imported if they are not yet."""
    try:
        nodes = list(ast.walk(ast.parse(source)))
    except SyntaxError:
        return
    for node in nodes:
        names = []
        if isinstance(node, ast.Import):
            names = [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            with contextlib.suppress(ImportError):
                base = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
                names = [base, *(f"{base}.{alias.name}" for alias in node.names)]
        for name in names:
            parts = name.split(".")
            for depth in range(1, len(parts) + 1):
                if not (module := _local_module(".".join(parts[:depth]))):
                    break
                yield module


def _local_module(name: str) -> ModuleType | None:
    if name not in sys.modules:
        try:
            spec = importlib.util.find_spec(name)
            place = spec and (spec.origin or next(iter(spec.submodule_search_locations or ())))
            if not place or not Path(place).exists() or is_library_file(place):
                return None
            importlib.import_module(name)
        except Exception:  # the round that needs it will raise this again, with its own frames
            return None
    return sys.modules[name] if is_local(sys.modules[name]) else None


def imported_modules(roots: Iterable[ModuleType]) -> dict[str, ModuleType]:
    """`roots`, and every local module that they import, however indirectly."""
    found: dict[str, ModuleType] = {}
    pending = list(roots)
    while pending:
        module = pending.pop()
        if module.__name__ not in found:
            found[module.__name__] = module
            pending += local_imports(module_source(module), module.__package__)
    return found
