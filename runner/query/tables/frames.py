"""Rows as a DataFrame that keeps whole numbers whole and carries its notes."""

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from rollbook.define.tables import Errors

if TYPE_CHECKING:
    import pandas as pd


def frame(
    rows: Iterable[Iterable[Any]],
    columns: Sequence[str],
    notes: Sequence[str] = (),
    *,
    partial: bool = False,
    keys: Mapping[str, int] | None = None,
    errors: Errors | None = None,
) -> "pd.DataFrame":
    """`keys` say which row is which, and each has the digits that its floats are shown with."""
    import pandas as pd

    listed = list(map(tuple, rows))
    table = pd.DataFrame({at: _series([row[at] for row in listed]) for at in range(len(columns))})
    table.columns = pd.Index(columns)
    table.attrs = {"notes": list(dict.fromkeys(notes)), "partial": partial}
    if keys is not None:
        table.attrs["roles"] = {"keys": dict(keys), "errors": dict(errors or {})}
    return table


def _series(values: list[Any]) -> "pd.Series":
    import pandas as pd

    if any(issubclass(kind, np.generic) for kind in set(map(type, values))):
        values = [value.item() if isinstance(value, np.generic) else value for value in values]
    return pd.Series(values, dtype=_dtype(values))


def _dtype(values: list[Any]) -> Any:
    kinds = set(map(type, values))
    has_gaps = type(None) in kinds
    kinds.discard(type(None))
    whole = [value for value in values if type(value) is int] if int in kinds else [0]
    largest = max(max(whole), -min(whole))
    if kinds == {int} and largest < 1 << 63:
        return "Int64" if has_gaps else "int64"
    if kinds == {bool}:
        return "boolean" if has_gaps else "bool"
    if values and kinds <= {int, float} and largest <= 1 << 53:
        return "float64"
    return None if kinds == {str} else object
