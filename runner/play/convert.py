"""From what a function returned to columns, refusing whatever would need a cast."""

import enum
from collections.abc import Sequence
from typing import Any

import numpy as np

from rollbook.define.annotations import kind_of, plain_value
from rollbook.define.outcomes import fields_of, single
from rollbook.errors import brief
from rollbook.limits import MAX_TEXT
from rollbook.rounds.columns import Column
from rollbook.rounds.values import Values, narrowed

_DTYPES: dict[str, Any] = {"bool": np.bool_, "int": np.int64, "float": np.float64}
_ARRAY_KINDS = {"bool": "b", "int": "iu", "float": "f"}
_NATIVE: dict[str, set[type]] = {
    "bool": {bool, np.bool_},
    "int": {int, np.int64},
    "float": {float, np.float64},
}


class OutcomeError(Exception):
    """An outcome does not fit the run's columns."""

    def __init__(self, message: str, row: int = 0) -> None:
        super().__init__(message)
        self.row = row


def row_of(outcome: object, names: tuple[str, ...]) -> tuple[Any, ...]:
    fields = fields_of(outcome)
    if len(fields) == len(names) and all(name in fields for name in names):
        return tuple([fields[name] for name in names])
    got = (
        f"the columns {', '.join(map(str, fields))}"
        if fields.get("value", ...) is not outcome
        else None
    )
    raise OutcomeError(f"returned {got or brief(outcome)}, but the run has {', '.join(names)}")


def from_scalars(items: Sequence[Any], column: Column, *, inferred: bool) -> Values:
    """An int may stand in a column annotated as float, as in Python's typing, if it is exact."""
    if column.kind != "str" and set(map(type, items)) <= _NATIVE[column.kind]:
        try:
            return Values(narrowed(np.array(items, _DTYPES[column.kind])))
        except OverflowError:
            pass  # the slow way finds the row
    checked = [_checked(item, column, row, inferred) for row, item in enumerate(items)]
    if column.kind == "str":
        return Values.from_texts(checked, column.labels)
    missing = np.array([item is None for item in checked], np.bool_)
    data = np.array([0 if item is None else item for item in checked], _DTYPES[column.kind])
    return Values(narrowed(data), missing if missing.any() else None)


def as_array(given: Any, name: str, size: int) -> Any:
    # pandas' nullable integers would turn into floats.
    is_extension = not isinstance(getattr(given, "dtype", None), np.dtype)
    array = (
        given
        if isinstance(given, np.ndarray)
        else np.array(given, object if is_extension else None)
    )
    if array.shape != (size,):
        raise OutcomeError(f"returned {name} with shape {array.shape}, not ({size},)")
    return array


def from_array(given: Any, column: Column, size: int, *, inferred: bool) -> Values:
    array = as_array(given, column.name, size)
    fits = array.dtype.kind in _ARRAY_KINDS.get(column.kind, "")
    if not fits or not np.can_cast(array.dtype, _DTYPES[column.kind]):
        return from_scalars(array.tolist(), column, inferred=inferred)
    missing = np.ma.getmaskarray(array).copy() if np.ma.is_masked(array) else None
    data = np.array(array if missing is None else array.filled(0), _DTYPES[column.kind])
    return Values(narrowed(data), missing)


def _checked(item: Any, column: Column, row: int, inferred: bool) -> Any:
    item = single(item)
    if item is None or type(item).__name__ == "NAType":
        return None
    kind = kind_of(type(item))
    problem = ""
    if kind == "int" and not -(1 << 63) <= int(item) < 1 << 63:
        problem = "does not fit 64 bits"
    elif kind == "int" and column.kind == "float" and not inferred:
        problem = "" if float(item) == int(item) else "a float cannot hold exactly"
    elif kind != column.kind:
        found = "an Enum" if isinstance(item, enum.Enum) else f"of type {type(item).__name__}"
        problem = f"is {found}, in a column of {column.kind}"
    elif kind == "str":
        item = str(plain_value(item))
        if column.labels and item not in column.labels:
            problem = f"is none of {', '.join(column.labels)}"
        elif len(item) > MAX_TEXT:
            problem = f"is over the limit of {MAX_TEXT:,} characters"
        elif item.encode(errors="replace").decode() != item:
            problem = "is not valid Unicode"
    if problem:
        raise OutcomeError(f"returned {column.name} = {brief(item)}, which {problem}", row)
    return item
