"""The columns that an experiment's return type or first outcomes give."""

import dataclasses
import typing
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from rollbook.define.annotations import plain_value, read_annotation
from rollbook.errors import InputError, brief
from rollbook.rounds.columns import Column

SCALAR_COLUMN = "value"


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


def fields_of(outcome: Any) -> dict[str, Any]:
    if isinstance(outcome, tuple) and hasattr(outcome, "_fields"):
        return dict(zip(outcome._fields, outcome, strict=True))
    if isinstance(outcome, Mapping):
        return dict(outcome)
    if dataclasses.is_dataclass(outcome):
        return {field.name: getattr(outcome, field.name) for field in dataclasses.fields(outcome)}
    return {SCALAR_COLUMN: outcome}


def single(value: Any) -> Any:
    """NumPy's zero-dimensional arrays and masked values, as the scalars that they stand for."""
    if value is np.ma.masked:
        return None
    return value[()] if isinstance(value, np.ndarray) and value.ndim == 0 else value


def infer_columns(outcomes: Iterable[Mapping[str, Any]]) -> tuple[Column, ...]:
    """Names come from the first outcome, and each type from the first value that is not missing."""
    found: dict[str, Column | None] = {}
    for fields in outcomes:
        found = found or dict.fromkeys(fields)
        for name in found:
            value = single(fields.get(name))
            if found[name] is None and value is not None:
                found[name] = _column(name, type(value))
                if found[name] is None:
                    raise InputError(
                        f"{name!r} is {brief(value)}, a {type(value).__name__}, which cannot be "
                        "stored. Return a NamedTuple or a dict of bool, int, float, str or Enum."
                    )
        if all(found.values()):
            break
    for name, column in found.items():
        if column is None:
            raise InputError(
                f"{name!r} is None in the first rounds, so its type is unknown. Check that the "
                "function returns its outcome, and annotate the return type, as in float | None."
            )
    return tuple(column for column in found.values() if column)


def _column(name: str, hint: Any) -> Column | None:
    read = read_annotation(hint)
    if read.kind is None:
        return None
    labels = tuple(map(plain_value, read.choices)) if read.kind == "str" else ()
    return Column(name, read.kind, labels)
