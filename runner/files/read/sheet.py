"""A table as it was read from any kind of file, before its values are understood."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from rollbook.errors import InputError, brief
from rollbook.files.about import About
from rollbook.files.spelling import folded
from rollbook.limits import MAX_FILE_COLUMNS

Row = Sequence[str]
Place = Callable[[int], str]  # from a row, counted from 0, to words such as "line 5"

TEXT = pa.large_string()
ARRAYS = pa.large_list(pa.float64())


@dataclass(frozen=True, eq=False)
class Field:
    """One column: flags, whole numbers, floats, TEXT, ARRAYS or nulls. TEXT may be in chunks."""

    name: str
    array: Any
    where: Place
    literal: bool = False  # its strings are texts as they stand, and not spellings of values
    fault: str = ""  # why it cannot be stored, which matters only if it is wanted

    @classmethod
    def unfit(cls, name: str, fault: str) -> "Field":
        return cls(name, pa.nulls(0), str, fault=fault)

    @classmethod
    def at(cls, name: str, array: Any, place: Place, *, literal: bool = False) -> "Field":
        return cls(name, array, lambda row: f"{place(row)}, column {name}", literal)

    @property
    def is_text(self) -> bool:
        return bool(self.array.type == TEXT)

    def refusal(self, row: int, why: str) -> InputError:
        value = self.array[row].as_py()
        value = value.strip() if isinstance(value, str) else value
        found = "an empty cell" if value in (None, "") else brief(value)
        return InputError(f"{self.where(row)}: {found} {why}")

    def refuse(self, rows: Any, why: str) -> None:
        """Raise for the first of these rows, if there is one."""
        if (row := first(rows)) is not None:
            raise self.refusal(row, why)


@dataclass
class Sheet:
    fields: list[Field]
    # What "1.234" means where nothing else tells: a fraction, "probably" one, or "unknown".
    point: str = "fraction"
    decimal: str | None = None  # the mark, if the user has named it
    about: About | None = None
    swept: list[str] | None = None  # where the layout itself says which columns are parameters
    is_paired: bool = False  # its methods stood side by side, so a row was one data set
    left_out: list[Field] = field(default_factory=list)  # by --columns
    notes: list[str] = field(default_factory=list)
    doubt: str = ""  # a choice that the reader made, to be told with any later refusal

    @property
    def rows(self) -> int:
        return len(self.fields[0].array) if self.fields else 0

    def find(self, name: str) -> Field | None:
        return find_field(self.fields, name)


def find_field(fields: Sequence[Field], name: str) -> Field | None:
    """The one of that very name, or else one that differs only in case or spaces."""
    alike = [field for field in fields if folded(field.name) == folded(name)]
    return min(alike, key=lambda field: field.name != name, default=None)


def check_width(columns: int) -> None:
    if columns > MAX_FILE_COLUMNS:
        raise InputError(
            f"it has {columns:,} columns or more, and the limit is {MAX_FILE_COLUMNS:,}. "
            "Give each round a row, not a column."
        )


def strings(texts: Sequence[str | None]) -> Any:
    return pa.array(texts, TEXT)


def mask(flags: Any) -> NDArray[np.bool_]:
    """Arrow's flags as NumPy's. A null is false."""
    return np.asarray(flags.fill_null(False).to_numpy(zero_copy_only=False))


def first(rows: NDArray[np.bool_]) -> int | None:
    return int(rows.argmax()) if rows.any() else None


def filled(row: Row) -> int:
    return sum(bool(cell.strip()) for cell in row)
