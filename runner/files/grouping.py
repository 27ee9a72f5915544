"""Sorting the rows of a long sheet into cells, and each cell's into round order."""

import json
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from rollbook.define.experiment import Experiment
from rollbook.define.parameters import Parameter
from rollbook.errors import InputError
from rollbook.files.about import About
from rollbook.files.distinct import first, present
from rollbook.files.values import Read
from rollbook.limits import MAX_CELLS
from rollbook.rounds.columns import Params, Scalar


@dataclass(frozen=True)
class Group:
    params: Params
    rows: slice | NDArray[np.intp]  # in round order
    spans: list[range]  # the numbers of its rounds

    @property
    def size(self) -> int:
        return sum(map(len, self.spans))


def cell_rows(
    parameters: list[Read], size: int, experiment: Experiment | None, about: About | None
) -> list[Group]:
    """In the order in which cells first come, each with its rounds numbered from 0."""
    if not parameters:
        return [Group({}, slice(0, size), [range(size)])]
    # Cells most often come in long stretches, so only the first row of each is looked at.
    columns = [a for read in parameters for a in (read.values.data, present(read.values))]
    heads = np.flatnonzero(np.append(True, np.any([a[1:] != a[:-1] for a in columns], axis=0)))
    codes = np.zeros(len(heads), np.int64)
    coded = {read.column.name: _coded(read, heads, experiment, about) for read in parameters}
    for own, values in coded.values():
        codes, firsts = _in_order(pa.array(codes * len(values) + own))
        _check_count(len(firsts))
    lengths = np.diff(heads, append=size)
    is_sorted = bool((codes[1:] >= codes[:-1]).all())
    order = None if is_sorted else np.argsort(np.repeat(codes, lengths), kind="stable")
    stops = np.cumsum(np.bincount(codes, lengths)).astype(np.int64).tolist()
    groups = []
    for head, start, stop in zip(firsts, [0, *stops], stops, strict=False):
        params = {name: values[own[head]] for name, (own, values) in coded.items()}
        rows = slice(start, stop) if order is None else order[start:stop]
        groups.append(Group(params, rows, [range(stop - start)]))
    return groups


def numbered(group: Group, numbers: Read, most_gaps: int) -> Group | None:
    """With the file's own round numbers. None if they have too many gaps."""
    rows, data = group.rows, numbers.values.data[group.rows].astype(np.int64)
    if not (data[1:] > data[:-1]).all():
        order = np.argsort(data, kind="stable")
        rows = order + rows.start if isinstance(rows, slice) else rows[order]
        data = data[order]
        if (at := first(data[1:] == data[:-1])) is not None:
            raise numbers.field.refusal(
                int(rows[at + 1]),
                "is the number of an earlier round too. Remove the repeat, put the columns that "
                "tell the two apart before round, or rename round.",
            )
    breaks = np.flatnonzero(np.diff(data) > 1)
    if len(breaks) > most_gaps:
        return None
    starts, lasts = data[np.append(0, breaks + 1)].tolist(), data[np.append(breaks, -1)].tolist()
    return Group(group.params, rows, [range(a, b + 1) for a, b in zip(starts, lasts, strict=True)])


def stored_value(parameter: Parameter, value: Scalar) -> Scalar:
    """A value that was stored once already. If that read a file, this must not read it again."""
    if parameter.parsed and isinstance(value, str):
        parameter.argument(value)
        return value
    return parameter.stored(value)


def _check_count(cells: int) -> None:
    if cells > MAX_CELLS:
        raise InputError(
            f"its parameters make over {MAX_CELLS:,} cells, which is the limit. Only parameters "
            "belong before the column round."
        )


def _in_order(array: Any) -> tuple[NDArray[np.int64], NDArray[np.intp]]:
    """A code for each row, by the order in which values first come, and each code's first row."""
    codes = pc.dictionary_encode(array, null_encoding="encode").indices.to_numpy().astype(np.int64)
    highest = np.maximum.accumulate(codes)
    return codes, np.flatnonzero(np.append(True, highest[1:] > highest[:-1]))


def _coded(
    read: Read, heads: NDArray[np.intp], experiment: Experiment | None, about: About | None
) -> tuple[NDArray[np.int64], list[Scalar]]:
    name, values = read.column.name, read.values[heads]
    if read.bounds:
        raise read.field.refusal(first(present(read.bounds)) or 0, "is no value for a parameter.")
    codes, firsts = _in_order(pa.array(values.data, mask=values.missing))
    _check_count(len(firsts))
    whole = about.whole.get(name, {}) if about else {}
    stored: list[Scalar] = []
    for row, value in zip(heads[firsts].tolist(), values[firsts].to_list(read.column), strict=True):
        value = None if value != value else whole.get(value, value)
        try:
            if experiment:
                parameter = experiment.parameters[name]
                value = stored_value(parameter, value) if about else parameter.stored(value)
        except InputError as error:
            raise InputError(f"{read.field.where(row)}: {error}") from None
        stored.append(value)
    # Two spellings may be one value.
    keys = [json.dumps(value) for value in stored]
    earliest = {key: code for code, key in reversed(list(enumerate(keys)))}
    return np.array([earliest[key] for key in keys])[codes], stored
