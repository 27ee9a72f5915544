"""A column of strings, read by looking at each different one once."""

from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow.compute as pc
from numpy.typing import NDArray

from rollbook.errors import suggest
from rollbook.files import spelling
from rollbook.files.coded import CODED, holds
from rollbook.files.sheet import Field
from rollbook.limits import MAX_TEXT
from rollbook.rounds.columns import Column
from rollbook.rounds.values import Values, narrowed

_SHORT_FLAGS = {"t": True, "f": False, "y": True, "n": False, "1": True, "0": False}
_DECLARED_FLAGS = spelling.FLAGS | _SHORT_FLAGS | {"1.0": True, "0.0": False}
_TOO_LONG = f"is longer than the limit of {MAX_TEXT:,} characters. Shorten it."


def first(rows: NDArray[np.bool_]) -> int | None:
    return int(rows.argmax()) if rows.any() else None


def present(values: Values) -> NDArray[np.bool_]:
    return np.ones(len(values), np.bool_) if values.missing is None else ~values.missing


class Distinct:
    """A column's different strings, in the order in which they first come."""

    def __init__(self, field: Field) -> None:
        is_long = holds(field.array, lambda cells: pc.greater(_lengths(cells), MAX_TEXT + 1))
        if (row := first(is_long)) is not None:  # one more is allowed, for an apostrophe
            raise field.refusal(row, _TOO_LONG)
        encoded = field.array
        if encoded.type != CODED:
            encoded = pc.dictionary_encode(encoded, null_encoding="encode")
        found = encoded.dictionary.to_pylist()
        self.field = field
        self.codes: NDArray[Any] = encoded.indices.to_numpy()
        self.cells: list[str] = [cell or "" for cell in found]
        self.null = found.index(None) if None in found else None

    def refusal(self, code: int, why: str) -> Exception:
        return self.field.refusal(int((self.codes == code).argmax()), why)

    def spread(self, data: NDArray[Any], known: NDArray[np.bool_]) -> Values:
        """From something for each different string to something for each row."""
        data = narrowed(np.where(known, data, data.dtype.type(0)))
        return Values(data.take(self.codes), None if known.all() else (~known).take(self.codes))


def _lengths(cells: Any) -> Any:
    return pc.utf8_length(cells).fill_null(0)


def read_flags(distinct: Distinct) -> Values:
    words = [spelling.unmarked(cell).lower() for cell in distinct.cells]
    for code, word in enumerate(words):
        if word not in _DECLARED_FLAGS and word not in (*spelling.MISSING_WORDS, "nan"):
            raise distinct.refusal(
                code, "is neither yes nor no. Write true, false, yes, no, 1 or 0."
            )
    flags = np.array([_DECLARED_FLAGS.get(word, False) for word in words])
    return distinct.spread(flags, np.array([word in _DECLARED_FLAGS for word in words]))


def read_texts(distinct: Distinct, column: Column) -> Values:
    by_case = {label.lower(): label for label in column.labels}
    texts: list[str | None] = []
    for code, cell in enumerate(distinct.cells):
        text = cell if distinct.field.literal else spelling.unmarked(cell)
        if len(text) > MAX_TEXT:
            raise distinct.refusal(code, _TOO_LONG)
        label = text if text in column.labels else by_case.get(text.strip().lower())
        if code == distinct.null or not (distinct.field.literal or cell.strip()):
            texts.append(None)
        elif not column.labels:
            is_gap = not distinct.field.literal and cell.strip() in spelling.MISSING_TEXT
            texts.append(None if is_gap else text)
        elif label is not None or text.lower() in (*spelling.MISSING_WORDS, "nan"):
            texts.append(label)
        else:
            hint = suggest(text, column.labels)
            raise distinct.refusal(code, f"is not a value of {column.name}. {hint}")
    coded = Values.from_texts(texts, column.labels)
    return replace(distinct.spread(coded.data, present(coded)), labels=coded.labels)
