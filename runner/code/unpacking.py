"""A package, brought to life in a worker, which keeps whatever the user's files set."""

import contextlib
import functools
import linecache
import multiprocessing
import operator
import os
import sys
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import FrameType, ModuleType
from typing import Any, TextIO

from rollbook.code import by_value, library_settings, loading
from rollbook.code.code_text import short_hash
from rollbook.code.fingerprint import Fingerprint
from rollbook.code.importer import Importer
from rollbook.code.settings import ProcessSettings, restoring, set_environment
from rollbook.code.shipping import Package
from rollbook.code.traits import VALUE, Traits, digest_of, title
from rollbook.code.watcher import Watcher
from rollbook.define.experiment import Experiment
from rollbook.errors import InputError, RollbookError
from rollbook.rounds.columns import Params

_SETTING = "library setting "


@dataclass(frozen=True)
class Inventory:
    """What only a worker can tell about the code: its sets have the order that rounds will see."""

    data: str = ""  # a digest of the top-level values, which every worker must share
    inputs: dict[str, str] = field(default_factory=dict)
    traits: Traits = field(default_factory=dict)
    unsteady: tuple[str, ...] = ()  # values that differ from one import to the next


class Unpacked:
    def __init__(self, package: Package) -> None:
        self._package = package
        self._traits: Traits = {}
        self._watcher: Watcher | None = None
        self._data = ""
        self.generators: list[tuple[str, Any]] = []
        if package.installed:  # it may be in a thread of the caller's, so nothing is touched
            self.experiment = _installed(package)
            return
        importer = self._importer = _move_in(package)
        self._first_settings = ProcessSettings.here()
        watcher = self._watcher = Watcher(package, importer)
        self.experiment = _load(package, importer)
        with _quietly(), loading.explaining(_title(package)):
            code = self._fingerprint(self.experiment, importer)
        watcher.loaded(code)
        self.generators, self._texts = code.generators, code.texts
        self.experiment.generators = self.generators
        if not package.entry_point:
            self.experiment.libraries = {x for r in code.scopes.values() for x in r.libraries}
        if "" in package.sent_scopes:
            _check_same_as_the_callers(package, code.traits)
            self._traits = {k: p for k, p in code.traits.items() if k[1] in package.remade}
        else:
            self._traits = {k: p for k, p in code.traits.items() if k[0] not in package.sent_scopes}
            self._data = digest_of(self._traits)

    def _fingerprint(self, experiment: Experiment, importer: Importer) -> Fingerprint:
        package = self._package
        return Fingerprint(
            experiment,
            importer,
            entry=package.module,
            versioned=bool(package.entry_point),
            texts=package.texts,
            scratch=self._watcher.scratch if self._watcher else (),
            given=package.given,
        )

    def inventory(self, inputs: Mapping[str, str]) -> Inventory:
        """`inputs` are those that the run has read so far."""
        if not self._watcher:
            return Inventory(inputs=dict(inputs))
        hashes = self._watcher.take() | self.look_again(inputs) | self._library_settings(inputs)
        unsteady = self._unsteady()
        traits = self._traits | {
            key: replace(self._traits[key], digest="", shown="") for key in unsteady
        }
        names = dict.fromkeys(title(name) for _, name in unsteady)
        return Inventory(self._data, hashes, traits, tuple(names))

    def is_own_frame(self, frame: FrameType) -> bool:
        return bool(self._watcher and self._watcher.is_theirs(frame))

    def look_again(self, inputs: Mapping[str, str]) -> dict[str, str]:
        return self._watcher.look_again(inputs) if self._watcher else {}

    def _library_settings(self, inputs: Mapping[str, str]) -> dict[str, str]:
        """Those that the caller has changed, now or in an earlier launch."""
        changed = sorted(library_settings.departures)
        names = [name.removeprefix(_SETTING) for name in inputs if name.startswith(_SETTING)]
        found = {_SETTING + name: library_settings.described(name) for name in [*names, *changed]}
        if "" in self._package.sent_scopes:
            found["choice of library settings"] = short_hash(repr(changed))
        return found

    def _unsteady(self) -> list[tuple[str, str]]:
        """A value unlike the parent's is random, or follows a set's order. A new import tells."""
        package = self._package
        doubted = [
            key
            for key, trait in self._traits.items()
            if key[1].endswith(VALUE) and package.digests.get(key) != trait.digest
        ]
        if not (doubted and package.module):
            return []
        with contextlib.suppress(InputError), self._loaded_again() as (experiment, importer):
            again = self._fingerprint(experiment, importer).traits
            return [key for key in doubted if again.get(key) != self._traits[key]]
        return []

    @contextlib.contextmanager
    def afresh(self) -> Iterator[Experiment]:
        """The experiment from a new import, which knows nothing that rounds have left behind."""
        with contextlib.ExitStack() as held:
            experiment = self.experiment
            if self._watcher:
                with contextlib.suppress(InputError):  # its file can be run only once
                    experiment, importer = held.enter_context(self._loaded_again())
                    if self.generators:
                        experiment.generators = self._fingerprint(experiment, importer).generators
            yield experiment

    @contextlib.contextmanager
    def _loaded_again(self) -> Iterator[tuple[Experiment, Importer]]:
        assert self._watcher
        importer = Importer(self._package.folder, self._importer.sources)
        main = sys.modules["__main__"]
        with self._watcher.paused(), restoring(self._watcher.home), importer.entered():
            self._first_settings.apply()
            set_environment(self._watcher.environment)
            try:
                yield _load(self._package, importer), importer
            finally:
                sys.modules["__main__"] = main

    def check(self, data: str) -> None:
        """Refuses to play on other top-level values than the inventory found."""
        if data and data != self._data:
            raise RollbookError(
                f"the values at the top of {_title(self._package)} differ between workers, so no "
                "more rounds were played. They come from random numbers with no seed, or from a "
                "file or a machine that is not the same for all. Make them the same."
            )

    def reads(self, cells: Iterable[Params] = ()) -> dict[str, str]:
        """The inputs that were read since the last call, by rounds of these cells."""
        if not self._watcher:
            return {}
        # Only now, when it shows which of the files that they name are written by the rounds.
        given = {value for cell in cells for value in cell.values() if isinstance(value, str)}
        self._watcher.mention(self._texts | given)
        self._texts = set()
        return self._watcher.take()


def _title(package: Package) -> str:
    source = package.sources.get(package.module)
    return source.file if source else package.module or "the experiment"


def _installed(package: Package) -> Experiment:
    experiment = loading.load_installed(package.entry_point)
    if experiment is None or experiment.version != package.version:
        raise RollbookError(
            f"a worker lacks {package.entry_point} at rules version {package.version}. "
            "Install the same packages for every worker."
        )
    return experiment


def _move_in(package: Package) -> Importer:
    with contextlib.suppress(OSError):  # another machine may have no such folder
        os.chdir(package.working_folder)
    os.environ.update(package.environment)
    os.environ.setdefault("MPLBACKEND", "agg")  # so that plt.show() waits for nobody
    # Last on the path, where it hides no library. The importer looks there first all the same.
    sys.path[:] = [entry for entry in sys.path if os.path.realpath(entry) != package.folder]
    sys.path += filter(None, [package.folder])
    sys.argv = [_title(package)]
    for file, text in package.texts.items():  # for tracebacks
        linecache.cache[file] = (len(text), None, text.splitlines(keepends=True), file)
    importer = Importer(package.folder, package.sources)
    importer.install()
    return importer


def _load(package: Package, importer: Importer) -> Experiment:
    main = sys.modules["__main__"] = ModuleType("__main__")
    main.__spec__ = ModuleSpec("__main__", None)  # so that no child runs a script again
    multiprocessing.set_start_method(None, force=True)  # as a new program has it
    with _quietly(), loading.explaining(f"{_title(package)} in a worker"):
        for name in package.modules:
            importer.run(name)
        experiment = None
        if package.entry_point:
            experiment = _installed(package)
        elif package.module:
            module = importer.run(package.module)
            experiment = loading.as_experiment(operator.attrgetter(package.function)(module))
        sent = by_value.loads(package.memory) if package.memory else {}
        if experiment is None:
            library_settings.apply(sent["libraries"])
            sent["settings"].apply()
            experiment = sent["experiment"]
            for names, name, value in sent["needed"]:
                names[name] = value
            for names, statement in sent["remade"]:
                exec(statement, names)
        else:
            named = sent.get("named_values")
            experiment = experiment.configured(
                package.seeding, named, package.streamed, package.inputs
            )
    sys.path.append(_ForChildren(package))
    return experiment


def _quietly() -> contextlib.AbstractContextManager[object]:
    """The caller has seen what the top of the file prints."""
    return contextlib.redirect_stdout(_nowhere())


@functools.cache
def _nowhere() -> TextIO:
    return Path(os.devnull).open("w")  # never closed: the file may keep hold of it


def _check_same_as_the_callers(package: Package, traits: Traits) -> None:
    for key, digest in package.digests.items():
        if key in traits and traits[key].digest != digest:
            raise InputError(
                f"{title(key[1])} is not what importing {traits[key].module} gives, and cannot "
                "be sent to a worker as it is. If its file has been edited, import it again. "
                "Otherwise set it in that file."
            )


class _ForChildren(str):
    """An entry of `sys.path`, which is pickled for each new child process. So it gets the code."""

    package: Package

    def __new__(cls, package: Package) -> "_ForChildren":
        entry = super().__new__(cls, "<rollbook>")
        entry.package = package
        return entry

    def __reduce__(self) -> Any:
        return _arrive_in_child, (self.package,)


def _arrive_in_child(package: Package) -> str:
    if not any(isinstance(finder, Importer) for finder in sys.meta_path):
        _load(package, _move_in(package))
    return _ForChildren(package)
