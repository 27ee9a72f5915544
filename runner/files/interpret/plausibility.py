"""Refusing rows that were read well, but cannot be what they seem."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from rollbook.define.experiment import Experiment, Possible
from rollbook.define.parameters import Between
from rollbook.errors import InputError, brief
from rollbook.files.interpret.cells import Group
from rollbook.files.interpret.labels import present
from rollbook.files.interpret.roles import Roles
from rollbook.files.interpret.values import Read
from rollbook.files.read.sheet import first
from rollbook.files.spelling import folded

_FREQUENCIES = {"count", "counts", "freq", "frequency", "times", "occurrences"}


def check_possible(roles: Roles, groups: Sequence[Group], experiment: Experiment) -> None:
    for read in roles.outcomes:
        possible = experiment.declared.possible.get(read.column.name)
        if callable(possible):
            for group in groups:
                _check_rows(read, group.rows, possible(**experiment.arguments(group.params)))
        elif possible is not None:
            _check_rows(read, slice(None), possible)


def _check_rows(read: Read, rows: slice | NDArray[np.intp], possible: Possible) -> None:
    for values in (whole[rows] for whole in (read.values, read.bounds) if whole):
        if isinstance(possible, Between):
            outside = (values.data < possible.low) | (values.data > possible.high)
            words = f"a number {possible}"
        else:
            outside = ~np.isin(values.data, list(possible))
            words = f"one of {', '.join(map(str, possible))}"
        if (at := first(outside & present(values))) is not None:
            row = int(np.arange(len(read.values))[rows][at])
            raise read.field.refusal(row, f"cannot be right: {read.column.name} is {words}.")


def check_not_frequencies(roles: Roles, experiment: Experiment | None, notes: list[str]) -> None:
    """A table of counts would pass for a few rounds."""
    declared = (experiment and experiment.columns) or ()
    for column in (read.column for read in roles.outcomes if roles.numbers is None):
        if column.kind != "int" or column in declared or folded(column.name) not in _FREQUENCIES:
            continue
        if declared:
            raise InputError(
                f"the column {brief(column.name)} seems to count rounds, but each row is stored as "
                "one. Give each round a row, or rename that column."
            )
        notes.append(f"Each row is one round: {column.name} is an outcome, and not a weight.")
