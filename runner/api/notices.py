"""A result's notes reach a Python user as warnings, since nobody looks in `attrs` unasked."""

import warnings
from collections.abc import Iterable
from typing import TYPE_CHECKING

from rollbook.errors import ResultWarning
from rollbook.text import printable

if TYPE_CHECKING:
    import pandas as pd


def announce(notes: Iterable[str], stacklevel: int = 3) -> None:
    for note in notes:
        warnings.warn(printable(note), ResultWarning, stacklevel=stacklevel)


def announced(table: "pd.DataFrame") -> "pd.DataFrame":
    announce(table.attrs.get("notes", ()), stacklevel=4)
    return table
