"""Recording what made a run, finding that code again, and refusing code that has changed."""

import dataclasses
import functools
import importlib.metadata
import inspect
import os
import platform
import shlex
import sys
from collections.abc import Iterable
from pathlib import Path

from rollbook.code import loading, own_code
from rollbook.code.fingerprint import Fingerprint, difference
from rollbook.code.loading import ExperimentLike, Loaded, Origin
from rollbook.db.records import LaunchRecord, RunRecord
from rollbook.errors import InputError
from rollbook.reporting import Reporter

_LIBRARIES = ("rollbook", "numpy", "numba", "scipy")


@functools.cache
def library_versions() -> dict[str, str]:
    versions = {"python": platform.python_version()}
    for name in _LIBRARIES:
        try:
            versions[name] = importlib.metadata.version(name)
        except importlib.metadata.PackageNotFoundError:
            continue
    return versions


def this_process() -> LaunchRecord:
    program = Path(sys.argv[0] if sys.argv else "").name
    words = ["rollbook" if program == "__main__.py" else program or "python", *sys.argv[1:]]
    return LaunchRecord(
        platform.node(), os.getpid(), shlex.join(words), versions=library_versions()
    )


def launch_record(loaded: Loaded, code: Fingerprint | None, database: Path) -> LaunchRecord:
    origin = dataclasses.asdict(loaded.origin)
    origin["database_folder"] = str(database.resolve().parent)
    if loaded.is_script:
        origin["script"] = "yes"
    if code:
        made = {"fingerprint": code.digest, "code": code.parts, "sources": code.sources}
    else:
        module = inspect.getmodule(loaded.experiment.function)
        made = {
            "fingerprint": f"rules version {loaded.experiment.version}",
            "sources": {module.__name__: own_code.module_source(module)} if module else {},
        }
    return dataclasses.replace(this_process(), origin=origin, **made)  # type: ignore[arg-type]


def origin_of(launch: LaunchRecord) -> Origin:
    return Origin(*(launch.origin.get(part.name, "") for part in dataclasses.fields(Origin)))


def find_code(
    run: RunRecord,
    launch: LaunchRecord,
    database: Path,
    given: ExperimentLike | None,
    reporter: Reporter,
) -> Loaded:
    """Runs the file that the database names: only for `resume`, `replay` and explicit flags."""
    if given is not None:
        return loading.load(given)
    origin = origin_of(launch)
    if origin.kind == "file" and not Path(origin.place).is_file():
        # The project's folder may have moved, with the database in it.
        relative = os.path.relpath(origin.place, launch.origin.get("database_folder") or ".")
        moved = (database.resolve().parent / relative).resolve()
        origin = dataclasses.replace(origin, place=str(moved)) if moved.is_file() else origin
    if origin.kind in ("file", "module"):
        reporter.note(f"Loading {origin}{f' from {origin.folder}' * bool(origin.folder)}")
    try:
        if loaded := loading.load_origin(origin):
            return loaded
    except InputError as error:
        raise InputError(f"{error}{script_advice(launch)}") from error.__cause__
    where = {
        "installed": f"no installed package offers {origin.place} now",
        "memory": "it was defined in a notebook, at a prompt or inside a function",
    }.get(origin.kind, f"it is no longer at {origin}")
    raise InputError(
        f"cannot find the code of {run.name!r}: {where}. Say where it is with "
        "--code file.py:function (in Python, code=function)."
    )


def script_advice(launch: LaunchRecord) -> str:
    if not launch.origin.get("script"):
        return ""
    return (
        " A script is loaded only up to its first run, and without its __main__ block. If the "
        f"experiment needs more of it, run {Path(origin_of(launch).place).name} again, with the "
        "run's name= in its call."
    )


def check_playable(run: RunRecord, verb: str) -> None:
    if run.settings.recorded:
        raise InputError(
            f"{run.name!r} is a recorded run: its rounds were played elsewhere, with draws that "
            f"rollbook cannot repeat, so it cannot be {verb}. Start a new one with 'rollbook run'."
        )


def changes(before: LaunchRecord, now: LaunchRecord) -> str:
    """Empty if the code is the same."""
    if before.fingerprint == now.fingerprint:
        return ""
    if before.code and now.code:
        return difference(before.code, now.code)
    return f"  it had {before.fingerprint}, and now has {now.fingerprint}"


def version_changes(launches: Iterable[LaunchRecord], now: LaunchRecord) -> str:
    """Since any launch, as the last may have been refused before it stored a round."""
    found = (
        f"{name} {version} is now {now.versions[name]}"
        for before in launches
        for name, version in before.versions.items()
        if now.versions.get(name, version) != version
    )
    return ", ".join(dict.fromkeys(found))
