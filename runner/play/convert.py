"""From what a function returned to columns, refusing whatever would need a cast."""

import contextlib
import enum
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from rollbook.define.annotations import kind_of, plain_value
from rollbook.define.outcomes import OutcomeError as OutcomeError
from rollbook.define.outcomes import fields_of, is_array, is_nan, single
from rollbook.errors import brief
from rollbook.limits import MAX_TEXT
from rollbook.rounds.columns import Column
from rollbook.rounds.values import EXACT, MAX_ARRAY, Rounds, Values, narrowed

_DTYPES: dict[str, Any] = {"bool": np.bool_, "int": np.int64, "float": np.float64}
_ARRAY_KINDS = {"bool": "b", "int": "iu", "float": "f"}
_NATIVE: dict[str, set[type]] = {
    "bool": {bool, np.bool_},
    "int": {int, np.int64},
    "float": {float, np.float64},
}


def row_of(
    outcome: object, names: tuple[str, ...], *, batch: bool = False, some: bool = False
) -> tuple[Any, ...]:
    """With `some`, as for a method, a column that the outcome lacks is missing."""
    fields = fields_of(outcome, batch=batch)
    if some and outcome is None:
        fields = {}
    if fields.keys() == set(names) or (some and fields.keys() <= set(names)):
        row = map(fields.get, names)
        return tuple(row if batch else map(_own, row))  # `from_array` makes the copy
    got = f"the columns {', '.join(fields)}" if fields.get("value", ...) is not outcome else None
    raise OutcomeError(f"returned {got or brief(outcome)}, but the run has {', '.join(names)}")


def _own(value: Any) -> Any:
    """The function may fill the same array again in its next round."""
    return value.copy() if isinstance(value, list | np.ndarray) else value


def columns_of(parts: Sequence[Rounds], columns: tuple[Column, ...]) -> tuple[Column, ...]:
    """The run's columns, of which one of whole numbers may have met its first fraction."""
    floats = {name for p in parts for name, v in p.values.items() if v.data.dtype.kind == "f"}
    return tuple(
        replace(c, kind="float") if c.kind == "int" and c.name in floats else c for c in columns
    )


def from_scalars(items: Sequence[Any], column: Column, *, inferred: bool) -> Values:
    """Whole numbers may stand among floats. An `inferred` column of them widens at a fraction."""
    if column.kind == "array":
        return Values.from_arrays([_numbers(item, column, row) for row, item in enumerate(items)])
    types = set(map(type, items))
    if column.kind != "str" and types <= _NATIVE[column.kind]:
        try:
            return Values(narrowed(np.fromiter(items, _DTYPES[column.kind], len(items))))
        except OverflowError:
            pass  # the slow way finds the row
    if inferred and types <= _NATIVE["int"] | _NATIVE["float"] and column.kind in ("int", "float"):
        with contextlib.suppress(OverflowError):
            floats = np.array(items, np.float64)
            if not (np.abs(floats) >= EXACT).any():
                stays_whole = column.kind == "int" and _are_whole(floats)
                return Values(narrowed(floats.astype(np.int64)) if stays_whole else floats)
    if inferred and column.kind == "int":
        reals = {at: i for at, i in enumerate(items) if kind_of(type(single(i))) == "float"}
        if _are_whole(np.array(list(reals.values()), np.float64)):
            items = [int(item) if at in reals else item for at, item in enumerate(items)]
        else:
            column = replace(column, kind="float")
    checked = [_checked(item, column, row) for row, item in enumerate(items)]
    if column.kind == "str":
        return Values.from_texts(checked, column.labels)
    missing = np.array([item is None for item in checked], np.bool_)
    data = np.array([0 if item is None else item for item in checked], _DTYPES[column.kind])
    return Values(narrowed(data), missing if missing.any() else None)


def _are_whole(floats: Any) -> bool:
    """The value decides, not its type, since compiled code cannot tell 2 from 2.0."""
    is_whole = (np.abs(floats) < EXACT) & (floats == np.trunc(floats))
    return bool((is_whole & ((floats != 0) | ~np.signbit(floats))).all())


def as_array(given: Any, name: str, size: int) -> Any:
    # pandas' nullable integers would turn into floats.
    is_extension = not isinstance(getattr(given, "dtype", None), np.dtype)
    array = (
        given
        if isinstance(given, np.ndarray)
        else np.array(given, object if is_extension else None)
    )
    if array.shape[:1] != (size,) or array.ndim > 2:
        raise OutcomeError(f"returned {name} with shape {array.shape}, not ({size},)")
    return array


def from_array(given: Any, column: Column, size: int, *, inferred: bool) -> Values:
    if (
        type(given) is np.ndarray
        and (given.shape, given.dtype) == ((size,), _DTYPES.get(column.kind))
        and column.kind in _DTYPES
    ):
        return Values(narrowed(given.copy()))
    array = as_array(given, column.name, size)
    if array.ndim == 2 or column.kind == "array":
        return from_scalars(list(array), column, inferred=inferred)
    if inferred and column.kind == "int" and array.dtype.kind == "f":
        if _are_whole(np.ma.filled(array, 0).astype(np.float64)):
            array = np.ma.array(np.ma.filled(array, 0), np.int64, mask=np.ma.getmask(array))
        else:
            column = replace(column, kind="float")
    fits = array.dtype.kind in _ARRAY_KINDS.get(column.kind, "")
    if not fits or not np.can_cast(array.dtype, _DTYPES[column.kind]):
        return from_scalars(array.tolist(), column, inferred=inferred)
    missing = np.ma.getmaskarray(array).copy() if np.ma.is_masked(array) else None
    data = np.array(array if missing is None else array.filled(0), _DTYPES[column.kind])
    return Values(narrowed(data), missing)


def _numbers(item: Any, column: Column, row: int) -> Any:
    if single(item) is None or is_nan(item):
        return None
    try:
        array = np.asanyarray(item)
    except ValueError:  # lists of unequal lengths
        array = np.array(None)
    if not (is_array(item) and array.ndim == 1 and array.dtype.kind in "biuf"):
        problem = "is not a one-dimensional array or list of numbers"
    elif len(array) > MAX_ARRAY:
        problem = f"is over the limit of {MAX_ARRAY:,} numbers"
    elif array.dtype.kind in "iu" and ((array > EXACT) | (array < -EXACT)).any():
        problem = "holds a whole number that a float cannot hold exactly"
    else:
        return np.ma.filled(array.astype(np.float64, copy=False), np.nan)
    raise OutcomeError(f"returned {column.name} = {brief(item)}, which {problem}", row)


def _checked(item: Any, column: Column, row: int) -> Any:
    item = single(item)
    if item is None or (column.kind == "bool" and is_nan(item)):
        return None
    kind = kind_of(type(item))
    problem = ""
    if kind == "int" and not -(1 << 63) <= int(item) < 1 << 63:
        problem = "does not fit 64 bits"
    elif kind == "int" and column.kind == "float":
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
