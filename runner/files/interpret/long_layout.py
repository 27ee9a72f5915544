"""Results with a row for each data set and method, as R and Stata users keep them."""

import shlex
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from rollbook.define.calling import METHOD
from rollbook.errors import InputError, brief, suggest
from rollbook.files.interpret.values import Read
from rollbook.files.options import ImportOptions
from rollbook.files.read.sheet import Field, Sheet
from rollbook.files.spelling import folded

_METHOD_NAMES = (METHOD, "model", "estimator", "algorithm", "approach")
_MOST_LEVELS = 200  # of a column that is suggested as a parameter


def with_named_columns(sheet: Sheet, options: ImportOptions) -> Sheet:
    """The columns that --round and --method name take those names."""
    by = [("by", name) for name in options.parameters]
    asked = [("round", options.round), *by, (METHOD, options.method)]
    roles: dict[Field, str] = {}
    for role, name in ((role, name) for role, name in asked if name is not None):
        if (field := sheet.find(name)) is None:
            hint = suggest(name, [field.name for field in sheet.fields])
            raise InputError(f"--{role}: there is no column {brief(name)}. {hint}")
        if field in roles:
            raise InputError(f"--{roles[field]} and --{role} both name {field.name}. Drop one.")
        roles[field] = role
    for field, role in roles.items():
        if role != "by" and sheet.find(role) not in (field, None):
            raise InputError(
                f"{field.name} would become {role}, which is taken. Rename that column."
            )
    names = {field: field.name if role == "by" else role for field, role in roles.items()}
    fields = [replace(field, name=names.get(field, field.name)) for field in sheet.fields]
    if options.by is None and options.round is None:  # the file's own parameters stand
        return replace(sheet, fields=fields)
    swept = [*(sheet.swept or ()), *(field.name for field, role in roles.items() if role == "by")]
    return replace(sheet, fields=fields, swept=list(dict.fromkeys(swept)))


def advice(outcomes: Sequence[Read], size: int) -> list[str]:
    """For outcomes that look as if they should have told cells apart."""
    tried = ((r, _factors(r, outcomes, size)) for r in outcomes if _numbers_data_sets(r))
    read, factors = next((pair for pair in tried if pair[1]), (None, []))
    if not factors:  # a column of methods tells it too, by its name
        factors = [r for r in outcomes if folded(r.column.name) in _METHOD_NAMES]
        factors = [r for r in factors if 1 < len(_levels(r)[1]) <= min(size / 2, _MOST_LEVELS)]
    if not factors:
        return []
    named = [r for r in factors if folded(r.column.name) in _METHOD_NAMES]
    method = next(iter(named or [r for r in factors if r.column.kind == "str"][-1:]), None)
    by = ",".join(r.column.name for r in factors if r is not method)
    options = {"round": read and read.column.name, "by": by, METHOD: method and method.column.name}
    words = " ".join(f"--{name} {shlex.quote(value)}" for name, value in options.items() if value)
    return [
        "The file looks long, with a row for each data set, scenario and method, and those rows "
        "were pooled. --round, --by and --method name such columns. "
        f"To keep them apart, import it again with {words}"
    ]


def _levels(read: Read) -> tuple[NDArray[Any], NDArray[Any]]:
    """A code for each row, and how many rows each code has."""
    codes = pa.array(read.values.data).dictionary_encode().indices.to_numpy()
    return codes, np.bincount(codes)


def _numbers_data_sets(read: Read) -> bool:
    """Whether it counts up from 0 or 1, with each number about equally often, and not once."""
    data = read.values.data
    if read.column.kind not in ("int", "float") or (data[:100] != np.round(data[:100])).any():
        return False
    if data.min() not in (0, 1) or not data.min() < data.max() < len(data):
        return False
    counts = np.bincount(data.astype(np.int64))[int(data.min()) :]
    return bool(counts.max() > 1 and 4 * counts.mean() >= 3 * counts.max())


def _factors(numbers: Read, others: Sequence[Read], size: int) -> list[Read]:
    """Columns of few values that, with the numbers, tell all the rows apart."""
    codes, counts = _levels(numbers)
    found, repeats = [], counts.max()
    if repeats > _MOST_LEVELS * len(counts):
        return []
    for read in (read for read in others if read.column.kind != "array" and read is not numbers):
        own, levels = _levels(read)
        if not 1 < len(levels) <= min(repeats, _MOST_LEVELS) or levels.max() > 4 * levels.min():
            continue
        found.append(read)
        combined, codes = np.unique(codes.astype(np.int64) * len(levels) + own, return_inverse=True)
        if len(combined) == size:
            return found
    return []
