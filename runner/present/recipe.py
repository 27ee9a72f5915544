"""How to play a run again, worked out from what it now holds.

The command that started it would not do: it may lack the seed, and the run may have grown since.
"""

import json
import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import PurePath
from typing import Any

from rollbook.db import run_store
from rollbook.db.records import LaunchRecord
from rollbook.query.results import Results
from rollbook.rounds.columns import Params, Scalar
from rollbook.text import command_line, shown, spelled


@dataclass(frozen=True)
class Step:
    sentence: str
    code: str = ""


def recipe(results: Results) -> list[Step]:
    snapshot = results._snapshot
    with snapshot.database.reading() as connection:
        launch = run_store.last_launch(connection, snapshot.run)
        has_changed = run_store.count_fingerprints(connection, snapshot.run) > 1
    if snapshot.run.settings.recorded:
        sentence = "These rounds were recorded elsewhere, so no command can play them again."
        return [Step(f"{sentence} They were stored by:", launch.command)]
    files = _stored_files(results)
    cells = [
        {k: shown(v) if (k, v) in files else v for k, v in cell.params.items()}
        for cell in snapshot.cells
    ]
    steps = [
        Step(f"{name} was read from {shown(text)}, which held:", text.partition("\n")[2])
        for name, text in files
    ]
    caveats = map(Step, _caveats(results, has_changed))
    return [*steps, *_playing(results, launch, cells), *caveats]


def _stored_files(results: Results) -> dict[tuple[str, str], None]:
    """Parameters that were given as a file's name, and hold its contents."""
    parameters = results._experiment.parameters if results._experiment else {}
    read = [name for name, p in parameters.items() if p.parsed and p.parsed.read]
    values = ((n, cell.params.get(n)) for cell in results._snapshot.cells for n in read)
    return {(name, text): None for name, text in values if isinstance(text, str) and "\n" in text}


def _playing(results: Results, launch: LaunchRecord, cells: list[Params]) -> list[Step]:
    run, experiment = results._snapshot.run, results._experiment
    settings, origin = run.settings, launch.origin
    fixed = {name: value for name, value in cells[0].items() if name not in run.swept}
    axes = {name: list(dict.fromkeys(cell[name] for cell in cells)) for name in run.swept}
    is_grid = math.prod(map(len, axes.values())) == len(cells)
    listed = [] if is_grid else [{name: cell[name] for name in run.swept} for cell in cells]
    could_compile = experiment.compile if experiment else "--no-compile" in launch.command
    choices: dict[str, Any] = {
        "paired": settings.paired,
        "until_se": settings.until_se,
        "on_error": settings.on_error == "record" and "record",
        "unrepeatable": settings.unrepeatable,
    }
    options = {"rounds": run.rounds, "seed": run.seed} | {k: v for k, v in choices.items() if v}
    if could_compile and not settings.compiled:
        options["compile"] = False

    place, function = origin.get("place", ""), origin.get("function", "")
    if origin.get("kind") == "memory":
        given = {"params": fixed, "cells": listed, "sweep": axes if is_grid else {}}
        arguments = {name: value for name, value in given.items() if value} | options
        lines = [function if function.isidentifier() else "function"]
        lines += [f"{name}={_python(value)}" for name, value in arguments.items()]
        code = "rollbook.Lab().run(\n" + "".join(f"    {line},\n" for line in lines) + ")"
        return [Step(f"In Python, with {run.experiment} defined as it was:", code)]

    where = "Run"
    if origin.get("kind") == "file" or origin.get("folder"):
        place = PurePath(place).name
        where = f"In the folder that holds {place}, run"
    target = "./" * place.startswith("-") + ":".join(filter(None, (place, function)))
    flags = [word for name, value in options.items() for word in _flag(name, value)]
    values = {name: [value] for name, value in fixed.items()} | axes
    # On the command line, a sweep of one value would become a fixed parameter.
    if is_grid and all(len(axis) > 1 for axis in axes.values()) and _can_be_typed(values):
        words = [f"{name}={','.join(map(_typed, axis))}" for name, axis in values.items()]
        return [Step(f"{where}:", command_line("run", target, *words, *flags))]
    study = f"experiment = {_toml(target)}\n" + _section("[params]", fixed)
    study += _section("[sweep]", axes if is_grid else {})
    study += "".join(_section("[[cells]]", cell) for cell in listed)
    file = re.sub(r"\W+", "-", run.name).strip("-")[:50] or "run"
    return [
        Step(f"Save this as {file}-again.toml:", study),
        Step(f"{where}:", command_line("run", f"{file}-again.toml", *flags)),
    ]


def _caveats(results: Results, has_changed: bool) -> list[str]:
    snapshot, experiment = results._snapshot, results._experiment
    run, defaults = snapshot.run, experiment.defaults if experiment else {}
    caveats = [
        "The run is marked unrepeatable, so its rounds will not come out the same."
        if run.settings.unrepeatable
        else "With the code and versions below, that gives the same rounds on any number of cores."
    ]
    if snapshot.partial or any(cell.share is not None for cell in snapshot.cells):
        caveats.append("It plays the whole run, of which this report covers only a part.")
    texts = (str(value) for cell in snapshot.cells for value in cell.params.values())
    if not experiment and any("\n" in text for text in texts):
        caveats.append("If a parameter was read from a file, make this report again with --code.")
    for name, default in run.defaults.items():
        if defaults.get(name, default) != default:
            caveats.append(f"First put the default of {name} back to {spelled(default)}.")
        elif has_changed and not experiment:
            caveats.append(f"The default of {name} must still be {spelled(default)}.")
    return caveats


def _flag(name: str, value: Any) -> list[object]:
    flag = "--" + name.replace("_", "-")
    if isinstance(value, dict):
        return [word for key, se in value.items() for word in (flag, f"{key}={se!r}")]
    return [flag] if value is True else [f"--no-{name}"] if value is False else [flag, value]


def _can_be_typed(values: Mapping[str, list[Scalar]]) -> bool:
    words = [_typed(value) for axis in values.values() for value in axis]
    is_plain = all(
        word and word == word.strip() and word.isprintable() and not re.search(r"\\|\.\.|,", word)
        for word in words
    )
    is_finite = not any(v in (math.inf, -math.inf) for axis in values.values() for v in axis)
    return is_plain and is_finite and all(map(str.isidentifier, values)) and len(words) <= 200


def _typed(value: Scalar) -> str:
    """true and false, as a parameter with no declared type would take yes and no for text."""
    return str(value).lower() if value is None or isinstance(value, bool) else str(value)


def _python(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key!r}: {_python(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(_python, value))}]"
    return f"float('{value}')" if value in (math.inf, -math.inf) else repr(value)


def _toml(value: Any) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_toml, value))}]"
    if value is None or isinstance(value, str):
        text = json.dumps(_typed(value), ensure_ascii=False)
        return "".join(c if c.isprintable() else f"\\U{ord(c):08x}" for c in text)
    return _typed(value)


def _section(header: str, values: Mapping[str, Any]) -> str:
    keys = {key: key if key.isascii() and key.isidentifier() else _toml(key) for key in values}
    lines = "".join(f"{keys[key]} = {_toml(value)}\n" for key, value in values.items())
    return f"\n{header}\n{lines}" if values else ""
