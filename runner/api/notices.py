"""A result's notes reach a Python user as warnings, since nobody looks in `attrs` unasked."""

import inspect
import warnings
from collections.abc import Iterable
from typing import TYPE_CHECKING

from rollbook.errors import ResultWarning
from rollbook.text import printable

if TYPE_CHECKING:
    import pandas as pd


def announce(notes: Iterable[str], stacklevel: int = 3) -> None:
    """A note is an error only under a filter that names `ResultWarning` itself."""
    for note in notes:
        try:
            warnings.warn(printable(note), ResultWarning, stacklevel=stacklevel)
        except ResultWarning as warning:
            if any(entry[0] == "error" and entry[2] is ResultWarning for entry in warnings.filters):
                raise
            caller = inspect.stack(0)[:stacklevel][-1]
            warnings.showwarning(warning, ResultWarning, caller.filename, caller.lineno)


def announced(table: "pd.DataFrame") -> "pd.DataFrame":
    announce(table.attrs.get("notes", ()), stacklevel=4)
    return table
