"""The columns that an experiment's return type or first outcomes give."""

import dataclasses
import sys
import typing
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from rollbook.define.annotations import plain_value, read_annotation
from rollbook.errors import InputError, brief
from rollbook.limits import MAX_COLUMNS
from rollbook.rounds.columns import Column

SCALAR_COLUMN = "value"
SCALAR_TYPES = frozenset({bool, int, float, str, type(None), np.bool_, np.int64, np.float64})
_MOST_PARTS = 10 * MAX_COLUMNS
_MOST_NANS = 2000  # after which a column is taken to hold floats


class OutcomeError(Exception):
    """An outcome does not fit the run's columns."""

    def __init__(self, message: str, row: int = 0) -> None:
        super().__init__(message)
        self.row = row


def declared_columns(hint: Any) -> tuple[Column, ...] | None:
    """None when the annotation leaves any column's type open."""
    is_record = isinstance(hint, type) and (
        hasattr(hint, "_fields") or dataclasses.is_dataclass(hint) or typing.is_typeddict(hint)
    )
    try:
        hints = typing.get_type_hints(hint) if is_record else {SCALAR_COLUMN: hint}
    except NameError:  # a field's type is not visible from here: the first rounds will tell
        return None
    columns = [column for name in hints if (column := _column(name, hints[name]))]
    return tuple(columns) if columns and len(columns) == len(hints) else None


def fields_of(outcome: Any, *, batch: bool = False) -> dict[str, Any]:
    """By column. What is nested is named after its holder, as in `fit_slope` and `value_0`."""
    parts = _parts(outcome, SCALAR_COLUMN, batch)
    if parts is None:
        return {SCALAR_COLUMN: outcome}
    fields: dict[str, Any] = {}
    pending = list(parts.items())[::-1]
    for _ in range(_MOST_PARTS):
        if not pending:
            return fields
        name, value = pending.pop()
        if (inner := _parts(value, "", batch)) is not None:
            pending += [(f"{name}_{key}", item) for key, item in inner.items()][::-1]
        elif name in fields:
            raise OutcomeError(f"returned two columns that would both be called {brief(name)}")
        else:
            fields[name] = value
    raise OutcomeError(f"returned more than the limit of {MAX_COLUMNS:,} columns")


def _parts(value: Any, holder: str, batch: bool) -> dict[str, Any] | None:
    """None for one column's value. In a batch, a Series or a tuple of numbers is one column."""
    if type(value) in SCALAR_TYPES or type(value) is np.ndarray:
        return None
    if type(value) is dict and set(map(type, value)) == {str}:
        return value
    if isinstance(value, tuple) and hasattr(value, "_fields"):
        return dict(zip(value._fields, value, strict=True))
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    pandas = sys.modules.get("pandas")
    is_labelled = pandas and isinstance(value, pandas.DataFrame if batch else pandas.Series)
    if isinstance(value, Mapping) or is_labelled:
        pairs = list(value.items())
    elif isinstance(value, tuple) and not (batch and value and np.ndim(value[0]) == 0):
        pairs = list(enumerate(value))
    else:
        return None
    parts = {_name(key, holder): item for key, item in pairs}
    if len(parts) < len(pairs):
        raise OutcomeError("returned two columns of one name")
    return parts


def _name(key: object, holder: str) -> str:
    key = plain_value(key)
    if isinstance(key, str):
        return key
    words = map(str, key) if isinstance(key, tuple) else filter(None, (holder, str(key)))
    return "_".join(words)


def is_array(value: Any) -> bool:
    return isinstance(value, list) or (isinstance(value, np.ndarray) and value.ndim > 0)


def is_nan(value: Any) -> bool:
    return isinstance(value, float | np.floating) and value != value


def single(value: Any) -> Any:
    """NumPy's zero-dimensional arrays and masked values, as the scalars that they stand for."""
    if value is np.ma.masked or type(value).__name__ == "NAType":
        return None
    return value[()] if isinstance(value, np.ndarray) and value.ndim == 0 else value


def infer_columns(outcomes: Iterable[Mapping[str, Any]]) -> tuple[Column, ...]:
    """Names come from the first outcome, and each type from the first value that is not missing.

    NaN says little, as it also stands for a missing flag.
    """
    found: dict[str, Column | None] = {}
    nans: Counter[str] = Counter()
    for fields in outcomes:
        found = found or dict.fromkeys(fields)
        for name in [name for name, column in found.items() if column is None]:
            value = single(fields.get(name))
            if is_nan(value):
                nans[name] += 1
            elif value is not None:
                found[name] = _column_like(name, value)
        if all(column or nans[name] > _MOST_NANS for name, column in found.items()):
            break
    for name, column in found.items():
        if name in nans and (column is None or column.kind == "int"):
            found[name] = Column(name, "float")
        elif column is None:
            raise InputError(
                f"{name!r} is None in the first rounds, so its type is unknown. Check that the "
                "function returns its outcome, and annotate the return type, as in float | None."
            )
    return tuple(column for column in found.values() if column)


def _column_like(name: str, value: object) -> Column:
    if column := Column(name, "array") if is_array(value) else _column(name, type(value)):
        return column
    raise InputError(
        f"{name!r} is {brief(value)}, a {type(value).__name__}, which cannot be stored. Return a "
        "NamedTuple or a dict of bool, int, float, str, Enum or lists of numbers."
    )


def _column(name: str, hint: Any) -> Column | None:
    read = read_annotation(hint)
    if read.kind is None:
        return None
    labels = tuple(map(plain_value, read.choices)) if read.kind == "str" else ()
    return Column(name, read.kind, labels)
