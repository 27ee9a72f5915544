"""`import`: read a table, understand it, and only then store it."""

import os
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from rollbook.code.loading import Loaded
from rollbook.db import run_store
from rollbook.db.records import LaunchRecord, RunRecord, Settings
from rollbook.define.experiment import Experiment
from rollbook.define.quantities import parse_seed
from rollbook.errors import InputError, brief, counted
from rollbook.files import grouping, plausibility, recognising, stacking
from rollbook.files.distinct import present
from rollbook.files.grouping import Group
from rollbook.files.reading import read_file
from rollbook.files.recording import store
from rollbook.files.roles import Roles, assign_roles
from rollbook.files.sheet import Sheet
from rollbook.files.typed import read_frame
from rollbook.limits import MAX_ROUND_GAPS
from rollbook.rounds.columns import Column, Params, bounds_for, check_column_names
from rollbook.rounds.values import Values
from rollbook.text import assignments

if TYPE_CHECKING:
    import pandas as pd

_PLAIN_TABLE = "table"  # in place of an experiment's name


def import_rounds(
    path: Path,
    source: "str | os.PathLike[str] | pd.DataFrame",
    name: str | None,
    loaded: Loaded | None,
    seed: int | None,
    launch: LaunchRecord,
) -> tuple[RunRecord, list[str]]:
    if name is not None:
        run_store.check_run_name(name)
    seed = None if seed is None else parse_seed(seed)
    is_file = isinstance(source, str | os.PathLike)
    if not (is_file or (hasattr(source, "reset_index") and hasattr(source, "columns"))):
        raise InputError(f"rounds come from a file or a DataFrame, not from {brief(source)}.")
    installed = {} if loaded else recognising.installed_experiments()
    try:
        if isinstance(source, str | os.PathLike):
            known = recognising.known_names([loaded.experiment] if loaded else installed.values())
            sheet = read_file(Path(source).expanduser(), known)
        else:
            sheet = read_frame(source)
        run, groups, values = _understand(sheet, loaded, installed)
    except InputError as error:
        what = source if is_file else "the DataFrame"
        raise InputError(f"cannot import {what}: {error}") from None
    run = replace(run, name=name or "", seed=run.seed if seed is None else seed)
    return store(path, run, groups, values, launch), list(dict.fromkeys(sheet.notes))


def _understand(
    sheet: Sheet, loaded: Loaded | None, installed: Mapping[str, Experiment]
) -> tuple[RunRecord, list[Group], dict[str, Values]]:
    for name, times in Counter(field.name.lower() for field in sheet.fields).items():
        if times > 1:
            raise InputError(f"two columns are called {brief(name)}. Rename one.")
    _check_not_empty(sheet)
    sheet, about = stacking.stack_general(sheet) or sheet, sheet.about
    if loaded:
        experiment: Experiment | None = loaded.experiment
        is_installed = loaded.origin.kind == "installed"
        title = loaded.origin.place if is_installed else loaded.experiment.name
    else:
        found = recognising.recognise(sheet, installed)
        experiment, is_installed = installed[found] if found else None, found is not None
        title = found or (about.experiment if about else _PLAIN_TABLE)
    layout = experiment and experiment.declared.wide
    if layout and stacking.in_layout(sheet, layout):
        sheet = stacking.stack_declared(sheet, layout)
    _check_not_empty(sheet)

    roles = assign_roles(sheet, experiment)
    plausibility.check_not_frequencies(roles, experiment, sheet.notes)
    columns, values = _stored_columns(roles, experiment, sheet.notes)
    groups = grouping.cell_rows(roles.parameters, sheet.rows, experiment, about)
    numbered = _numbered(groups, roles, sheet)
    groups = numbered or groups
    swept = _swept(sheet, groups, experiment)
    check_column_names([column.name for column in columns], swept)
    if about and about.partial:
        sheet.notes.append(f"The file was exported from {brief(about.run)} while it was partial.")
    run = RunRecord(
        name="",
        experiment=title,
        seed=int(about.seed) if about and about.seed else None,
        rounds=max(group.spans[-1].stop for group in groups),
        columns=tuple(columns),
        swept=swept,
        defaults=experiment.defaults if experiment else {},
        settings=Settings(
            recorded=True,
            from_partial=bool(about and about.partial),
            installed=is_installed,
            paired=bool(about and about.paired and numbered),
            covariances=experiment.covariances if experiment else (),
        ),
    )
    groups = _completed(sheet, groups, experiment)
    if experiment:
        plausibility.check_possible(roles, groups, experiment)
    return run, groups, values


def _check_not_empty(sheet: Sheet) -> None:
    if not sheet.rows:
        raise InputError("it holds no rounds. Put a row for each below the column names.")


def _stored_columns(
    roles: Roles, experiment: Experiment | None, notes: list[str]
) -> tuple[list[Column], dict[str, Values]]:
    """The experiment's come first, in its order."""
    reads = {read.column.name: read for read in roles.outcomes}
    declared = {column.name: column for column in (experiment and experiment.columns) or ()}
    columns, values = [], {read.column.name: read.values for read in roles.messages}
    for name, column in (declared | {name: read.column for name, read in reads.items()}).items():
        columns.append(column)
        if read := reads.get(name):
            values[name] = read.values
            if read.bounds:
                columns.append(bounds_for(column))
                values[columns[-1].name] = read.bounds
    filled = [present(v) for v in values.values()]
    if filled and (empty := int((~np.any(filled, axis=0)).sum())):
        notes.append(f"Stored with every value missing: {counted(empty, 'round')}.")
    if roles.absent:
        notes.append(f"Not recorded: {', '.join(column.name for column in roles.absent)}.")
    return columns, values


def _numbered(groups: list[Group], roles: Roles, sheet: Sheet) -> list[Group] | None:
    """With the file's own round numbers, if it has any that can be kept."""
    if roles.numbers is None:
        return None
    most = MAX_ROUND_GAPS // len(groups) + 10
    try:
        found = [grouping.numbered(group, roles.numbers, most) for group in groups]
    except InputError:  # numbers may start again for each of, say, a class's students
        if not roles.leading:
            raise
        for group in grouping.cell_rows(
            [*roles.parameters, *roles.leading], sheet.rows, None, None
        ):
            grouping.numbered(group, roles.numbers, most)
        names = " and ".join(read.column.name for read in roles.leading)
        sheet.notes.append(f"Each {names} has its own numbers, so the rounds were numbered afresh.")
        return None
    if all(found):
        return [group for group in found if group]
    sheet.notes.append("The round numbers have many gaps, so the rounds were numbered afresh.")
    return None


def _swept(sheet: Sheet, groups: list[Group], experiment: Experiment | None) -> tuple[str, ...]:
    """A parameter that never changes is a fixed one, unless the file says otherwise."""
    said = sheet.swept or (sheet.about.swept if sheet.about else ())
    return tuple(
        name
        for name, value in groups[0].params.items()
        if not experiment or name in said or any(g.params[name] != value for g in groups)
    )


def _completed(sheet: Sheet, groups: list[Group], experiment: Experiment | None) -> list[Group]:
    """With the parameters that no column gives."""
    fixed: Params = sheet.about.fixed if sheet.about else {}
    if experiment is None:
        return [replace(group, params=fixed | group.params) for group in groups]
    known = experiment.parameters
    fixed = {n: grouping.stored_value(known[n], v) for n, v in fixed.items() if n in known}
    lacking = [p for name, p in known.items() if name not in fixed | groups[0].params]
    for parameter in lacking:
        if parameter.required:
            raise InputError(
                f"{experiment.name} needs a value for {parameter.name}. Add a column of that name."
            )
    if assumed := {p.name: p.default for p in lacking if p.default is not None}:
        sheet.notes.append(
            f"Taken as {' '.join(assignments(assumed))}, since the file does not say. "
            "A column named for a parameter gives it another value."
        )
    return [replace(group, params=experiment.complete(fixed | group.params)) for group in groups]
