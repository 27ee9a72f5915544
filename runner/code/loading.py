"""Finding an experiment by name, by `file.py:function` or by `module:function`."""

import contextlib
import functools
import importlib
import importlib.metadata
import importlib.util
import inspect
import sys
import traceback
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any, TypeAlias

from rollbook.code.own_code import imported_modules, is_local
from rollbook.define.experiment import Experiment
from rollbook.errors import InputError, brief, suggest

ENTRY_POINTS = "rollbook.experiments"
FILE_MODULE = "_rollbook_file"

ExperimentLike: TypeAlias = str | Experiment | Callable[..., Any]


@dataclass(frozen=True)
class Origin:
    """Where a run's code can be found again."""

    kind: str  # installed, file, module or memory
    place: str  # the entry point, file or module
    function: str = ""
    folder: str = ""  # where a local module is imported from

    def __str__(self) -> str:
        return f"{self.place}:{self.function}" if self.function else self.place


@dataclass(frozen=True)
class Loaded:
    experiment: Experiment
    origin: Origin

    @property
    def versioned(self) -> bool:
        """Its rules version stands for its code."""
        return self.origin.kind == "installed" and self.experiment.version is not None

    @property
    def is_script(self) -> bool:
        """Its file is the program that is running."""
        return self.origin.kind == "file" and self.experiment.function.__module__ == "__main__"


class _StopLoading(BaseException):
    """The file is a script, and has reached the line where it starts a run of its own."""


_loading: list[Path] = []
_imported: set[str] = set()


def stop_if_loading(sweep: object = None) -> None:
    if _loading:
        raise _StopLoading


@functools.cache
def _entry_points() -> dict[str, importlib.metadata.EntryPoint]:
    return {point.name: point for point in importlib.metadata.entry_points(group=ENTRY_POINTS)}


def installed_names() -> list[str]:
    return sorted(_entry_points())


def load_installed(name: str) -> Experiment | None:
    if name not in _entry_points():
        return None
    with _explaining(f"the experiment {name!r}"):
        return _as_experiment(_entry_points()[name].load())


def load(given: ExperimentLike, folder: Path | None = None) -> Loaded:
    """Relative paths and local modules are looked for in `folder`, or the current one."""
    if not isinstance(given, str):
        experiment = _as_experiment(given)
        return Loaded(experiment, _origin_of(experiment))
    if installed := load_installed(given):
        return Loaded(installed, Origin("installed", given))
    folder = folder or Path.cwd()
    place, colon, function = given.rpartition(":")
    if given.endswith(".py"):
        return _load_file(folder / Path(given).expanduser(), "")
    if place.endswith(".py"):
        return _load_file(folder / Path(place).expanduser(), function)
    if colon and all(part.isidentifier() for part in place.split(".")):
        return _load_module(place, function, folder)
    raise InputError(
        f"there is no experiment {brief(given)}. {suggest(given, installed_names())} "
        "Your own goes by file.py:function."
    )


def load_origin(origin: Origin) -> Loaded | None:
    """None when the code is no longer where it was."""
    if origin.kind == "installed":
        return load(origin.place) if origin.place in installed_names() else None
    if origin.kind == "file":
        return load(str(origin)) if Path(origin.place).is_file() else None
    if origin.kind == "module":
        folder = Path(origin.folder)
        with _importing_from(folder):
            if not importlib.util.find_spec(origin.place.partition(".")[0]):
                return None
        return load(str(origin), folder.resolve())
    found = getattr(sys.modules["__main__"], origin.function, None)
    return load(found) if isinstance(found, Experiment) or inspect.isfunction(found) else None


def _as_experiment(given: Any) -> Experiment:
    return given if isinstance(given, Experiment) else Experiment(given)


def _origin_of(experiment: Experiment) -> Origin:
    function = inspect.unwrap(experiment.function)
    module, name = function.__module__, function.__name__
    for point in _entry_points().values():
        if point.module in sys.modules and point.load() is experiment:
            return Origin("installed", point.name)
    scope = function.__globals__
    file = scope.get("__file__")
    names = [key for key in (name, *scope) if scope.get(key) is experiment]
    if scope.get(name) is experiment.function and not (experiment.batch or experiment.compile):
        names.append(name)
    if not (file and names):
        return Origin("memory", "", next(iter(names), name))
    name = names[0]
    path = Path(file).resolve()
    if module not in sys.modules or not is_local(sys.modules[module]):
        is_library = module in sys.modules and module != "__main__"
        return Origin("module", module, name) if is_library else Origin("file", str(path), name)
    if scope.get("__package__") and module != "__main__":
        depth = module.count(".") + (path.name == "__init__.py")
        return Origin("module", module, name, str(path.parents[depth]))
    return Origin("file", str(path), name)


def _load_file(path: Path, function: str) -> Loaded:
    if not path.is_file():
        others = [other.name for other in path.parent.glob("*.py")]
        hint = suggest(path.name, others) if others else "Check the path."
        raise InputError(f"there is no file {path}. {hint}")
    path = path.resolve()
    module = ModuleType(FILE_MODULE)
    module.__file__ = str(path)
    with _importing_from(path.parent), _explaining(str(path)):
        sys.modules[FILE_MODULE] = module
        # Compiled from the source: a .pyc can miss an edit made within the same second.
        code = compile(path.read_bytes(), str(path), "exec", dont_inherit=True)
        with contextlib.suppress(_StopLoading):
            exec(code, vars(module))
        _import_late_neighbours(module)
    function, experiment = _pick(module, function, str(path))
    return Loaded(experiment, Origin("file", str(path), function))


def _load_module(name: str, function: str, folder: Path) -> Loaded:
    with _importing_from(folder), _explaining(name):
        module = importlib.import_module(name)
        _import_late_neighbours(module)
    function, experiment = _pick(module, function, name)
    if (origin := _origin_of(experiment)).kind == "installed":
        return Loaded(experiment, origin)
    return Loaded(experiment, Origin("module", name, function, str(folder) * is_local(module)))


def _pick(module: ModuleType, function: str, where: str) -> tuple[str, Experiment]:
    own = {
        name: value
        for name, value in vars(module).items()
        if inspect.isfunction(plain := getattr(value, "function", value))
        and plain.__module__ == module.__name__
    }
    if not function:
        marked = [name for name, value in own.items() if isinstance(value, Experiment)]
        if len(marked) != 1:
            raise InputError(f"name the function, as in {where}:NAME. {suggest('', marked or own)}")
        function = marked[0]
    if not hasattr(module, function):
        raise InputError(f"{where} has no function {brief(function)}. {suggest(function, own)}")
    return function, _as_experiment(getattr(module, function))


def _import_late_neighbours(module: ModuleType) -> None:
    """Import now what its functions import later, when its folder is off the path again."""
    if is_local(module):
        imported_modules([module])


@contextlib.contextmanager
def _importing_from(folder: Path) -> Iterator[None]:
    """The folder leaves the path afterwards, so that a user's `coverage.py` shadows no library."""
    for name in _imported:  # so that edits since the last load are seen
        sys.modules.pop(name, None)
    _imported.clear()
    before, wrote_bytecode = set(sys.modules), sys.dont_write_bytecode
    sys.path.insert(0, str(folder))
    sys.dont_write_bytecode = True
    importlib.invalidate_caches()
    _loading.append(folder)
    try:
        yield
    finally:
        _loading.pop()
        sys.dont_write_bytecode = wrote_bytecode
        with contextlib.suppress(ValueError):
            sys.path.remove(str(folder))
        _imported.update(name for name in set(sys.modules) - before if is_local(sys.modules[name]))


@contextlib.contextmanager
def _explaining(what: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except _StopLoading:
        raise InputError(
            f"{what} starts a run when it is imported. Put that under if __name__ == '__main__'."
        ) from None
    except (Exception, SystemExit) as error:
        frames = traceback.extract_tb(error.__traceback__)
        theirs = [f for f in frames if f.filename != __file__ and "importlib" not in f.filename]
        line = f" on line {theirs[0].lineno}" if theirs else ""
        raise InputError(f"cannot load {what}: {type(error).__name__}{line}: {error}") from error
