"""A table as it was read from any kind of file, before its values are understood."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa

from rollbook.errors import InputError, brief
from rollbook.files.about import About
from rollbook.files.coded import CODED
from rollbook.files.spelling import cell_text
from rollbook.limits import MAX_FILE_COLUMNS

Place = Callable[[int], str]  # from a row, counted from 0, to words such as "line 5"


@dataclass(frozen=True, eq=False)
class Field:
    """One column. Its Arrow array is of flags, whole numbers, floats, strings or nulls."""

    name: str
    array: Any
    where: Place
    literal: bool = False  # its strings are texts as they stand, and not spellings of values

    @classmethod
    def at(cls, name: str, array: Any, place: Place, *, literal: bool = False) -> "Field":
        return cls(name, array, lambda row: f"{place(row)}, column {name}", literal)

    @property
    def is_text(self) -> bool:
        return self.array.type in (pa.large_string(), CODED)

    def refusal(self, row: int, why: str) -> InputError:
        value = self.array[row].as_py()
        value = value.strip() if isinstance(value, str) else value
        found = "an empty cell" if value in (None, "") else brief(value)
        return InputError(f"{self.where(row)}: {found} {why}")


@dataclass
class Sheet:
    fields: list[Field]
    # What "1.234" means where nothing else tells: a fraction, "probably" one, or "unknown".
    point: str = "fraction"
    about: About | None = None
    swept: list[str] | None = None  # where the layout itself says which columns are parameters
    notes: list[str] = field(default_factory=list)

    @property
    def rows(self) -> int:
        return len(self.fields[0].array) if self.fields else 0


def check_width(columns: int) -> None:
    if columns > MAX_FILE_COLUMNS:
        raise InputError(
            f"it has {columns:,} columns or more, and the limit is {MAX_FILE_COLUMNS:,}. "
            "Give each round a row, not a column."
        )


def strings(texts: Sequence[str | None]) -> Any:
    return pa.array(texts, pa.large_string())


def spelled_out(values: Sequence[Any]) -> Any:
    """Values of mixed types, as a file of text would hold them."""
    return strings([cell_text(value) for value in values])
