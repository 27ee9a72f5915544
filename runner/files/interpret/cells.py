"""Sorting the rows of a long sheet into cells, and each cell's into round order."""

import json
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from rollbook.define.experiment import Experiment
from rollbook.define.parameters import Parameter
from rollbook.errors import InputError
from rollbook.files.about import About
from rollbook.files.interpret.labels import present
from rollbook.files.interpret.values import Read
from rollbook.files.read.sheet import first
from rollbook.limits import MAX_CELLS, MAX_ROUND_GAPS
from rollbook.rounds.columns import Params, Scalar
from rollbook.rounds.values import Values

_TOO_MANY = (
    f"its parameters make over {MAX_CELLS:,} cells, which is the limit. Only parameters belong in "
    "--by, or before the column round."
)


@dataclass(frozen=True)
class Group:
    params: Params
    rows: NDArray[np.intp]  # in round order
    spans: list[range]  # the numbers of its rounds


def cell_rows(
    parameters: list[Read], size: int, experiment: Experiment | None, about: About | None
) -> list[Group]:
    """In the order in which cells first come, each with its rounds numbered from 0."""
    if not parameters:
        return [Group({}, np.arange(size), [range(size)])]
    by_name = {read.column.name: _parameter_codes(read, experiment, about) for read in parameters}
    codes = joined([own for own, _ in by_name.values()])
    if codes.max() >= MAX_CELLS:
        raise InputError(_TOO_MANY)
    order = np.argsort(codes.astype(np.min_scalar_type(codes.max())), kind="stable")
    groups = []
    for rows in np.split(order, np.cumsum(np.bincount(codes))[:-1]):
        params = {name: values[own[rows[0]]] for name, (own, values) in by_name.items()}
        groups.append(Group(params, rows, [range(len(rows))]))
    return groups


def in_grid_order(groups: Sequence[Group]) -> list[Group]:
    """So that every scenario lists its methods in one order, and has the same baseline."""
    places: dict[tuple[str, Scalar], int] = {}
    for group in groups:
        for item in group.params.items():
            places.setdefault(item, len(places))
    return sorted(groups, key=lambda group: [places[item] for item in group.params.items()])


def numbered(groups: Sequence[Group], numbers: Read, data: NDArray[Any]) -> list[Group] | None:
    """With `data` as their rounds' numbers. None if that leaves too many gaps."""
    found, most = [], MAX_ROUND_GAPS // len(groups) + 10
    for group in groups:
        rows, own = group.rows, data[group.rows]
        if (own[1:] < own[:-1]).any():
            rows = rows[np.argsort(own, kind="stable")]
            own = data[rows]
        if (at := first(own[1:] == own[:-1])) is not None:
            raise numbers.field.refusal(
                int(rows[at + 1]),
                "is the number of an earlier round too. Name the columns that tell the two apart "
                "with --by or --method, or pool them with --by none.",
            )
        if len(breaks := np.flatnonzero(np.diff(own) > 1)) <= most:
            ends = own[np.column_stack([np.append(0, breaks + 1), np.append(breaks, -1)])].tolist()
            found.append(Group(group.params, rows, [range(low, high + 1) for low, high in ends]))
    return found if len(found) == len(groups) else None


def ranked(groups: Sequence[Group], data: NDArray[Any], paired_by: Sequence[str]) -> NDArray[Any]:
    """Each number's place among those of the cells that it pairs, which closes the gaps."""
    families = defaultdict(list)
    for group in groups:
        family = repr([value for name, value in group.params.items() if name not in paired_by])
        families[family].append(group.rows)
    ranks = np.zeros(len(data), np.int64)
    for rows in map(np.concatenate, families.values()):
        ranks[rows] = np.unique(data[rows], return_inverse=True)[1]
    return ranks


def stored_value(parameter: Parameter, value: Scalar) -> Scalar:
    """A value that was stored once already. If that read a file, this must not read it again."""
    if parameter.parsed and isinstance(value, str):
        parameter.argument(value)
        return value
    return parameter.stored(value)


def coded(values: Values) -> NDArray[Any]:
    """A code for each row, from 0, by the order in which the values first come."""
    array = pa.array(values.data, mask=values.missing)
    return np.asarray(array.dictionary_encode(null_encoding="encode").indices)


def joined(columns: Sequence[NDArray[Any]]) -> NDArray[Any]:
    """From several columns of codes, one for their combinations."""
    return coded(Values(combined(columns)))


def combined(columns: Sequence[NDArray[Any]]) -> NDArray[Any]:
    """As `joined`, but with gaps between the codes, which spares a table of them."""
    keys, most = np.zeros(len(columns[0]), np.int64), 1
    for codes in columns:
        if most >= 1 << 32:  # the next could overflow
            keys, most = coded(Values(keys)).astype(np.int64), len(keys)
        keys *= (width := int(codes.max()) + 1)
        keys += codes
        most *= width
    return keys


def _parameter_codes(
    read: Read, experiment: Experiment | None, about: About | None
) -> tuple[NDArray[Any], list[Scalar]]:
    name, values = read.column.name, read.values
    if read.bounds or read.column.kind == "array":
        read.field.refuse(present(read.bounds or values), "is no value for a parameter.")
    codes = coded(values)
    firsts = np.searchsorted(np.maximum.accumulate(codes), np.arange(codes.max() + 1))
    if len(firsts) > MAX_CELLS:
        raise InputError(_TOO_MANY)
    whole = about.whole.get(name, {}) if about else {}
    parameter = experiment and experiment.parameters.get(name)
    stored: list[Scalar] = []
    for row, value in zip(firsts.tolist(), values[firsts].to_list(read.column), strict=True):
        value = None if value != value else whole.get(value, value)
        try:
            if parameter:
                value = stored_value(parameter, value) if about else parameter.stored(value)
        except InputError as error:
            raise InputError(f"{read.field.where(row)}: {error}") from None
        stored.append(value)
    earliest: dict[str, int] = {}  # two spellings may be one value
    same = [earliest.setdefault(json.dumps(value), len(earliest)) for value in stored]
    return np.array(same, np.int32).take(codes), list(map(json.loads, earliest))
