"""A column of strings, read as flags or as text by looking at each different one once."""

import unicodedata
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from rollbook.errors import suggest
from rollbook.files import spelling
from rollbook.files.read.sheet import Field, mask
from rollbook.limits import MAX_TEXT
from rollbook.rounds.columns import Column
from rollbook.rounds.values import Values, narrowed

_SHORT_FLAGS = {"t": True, "f": False, "y": True, "n": False, "1": True, "0": False}
_DECLARED_FLAGS = spelling.FLAGS | _SHORT_FLAGS | {"1.0": True, "0.0": False}
_GAPS = spelling.MISSING_WORDS | {"nan"}
_TOO_LONG = f"is longer than the limit of {MAX_TEXT:,} characters. Shorten it."


def present(values: Values) -> NDArray[np.bool_]:
    return np.ones(len(values), np.bool_) if values.missing is None else ~values.missing


class Distinct:
    """A column's different strings, in the order in which they first come."""

    def __init__(self, field: Field) -> None:
        chunks = pa.chunked_array(field.array)
        encoded = chunks.dictionary_encode(null_encoding="encode").combine_chunks()
        self.field = field
        self.codes: NDArray[Any] = encoded.indices.to_numpy()
        is_long = mask(pc.greater(pc.utf8_length(encoded.dictionary), MAX_TEXT + 1))
        if is_long.any():  # one more is allowed, for an apostrophe
            raise self.refusal(int(is_long.argmax()), _TOO_LONG)
        found = encoded.dictionary.to_pylist()
        self.cells: list[str] = [cell or "" for cell in found]
        self.null = found.index(None) if None in found else None

    def refusal(self, code: int, why: str) -> Exception:
        return self.field.refusal(int((self.codes == code).argmax()), why)

    def spread(self, data: NDArray[Any], known: NDArray[np.bool_]) -> Values:
        """From something for each different string to something for each row."""
        data = narrowed(np.where(known, data, data.dtype.type(0)))
        return Values(data.take(self.codes), None if known.all() else (~known).take(self.codes))

    def flags(self) -> Values:
        words = [spelling.unmarked(cell).lower() for cell in self.cells]
        for code, word in enumerate(words):
            if word not in _DECLARED_FLAGS and word not in _GAPS:
                raise self.refusal(
                    code, "is neither yes nor no. Write true, false, yes, no, 1 or 0."
                )
        flags = np.array([_DECLARED_FLAGS.get(word, False) for word in words])
        return self.spread(flags, np.array([word in _DECLARED_FLAGS for word in words]))

    def texts(self, column: Column, *, exact: bool) -> Values:
        """Unless they must be `exact`, two ways to code one accent give one text."""
        by_case = {label.lower(): label for label in column.labels}
        literal, cells = self.field.literal, set(() if exact else self.cells)
        texts: list[str | None] = []
        for code, cell in enumerate(self.cells):
            composed = unicodedata.normalize("NFC", cell)
            text = (composed if composed in cells else cell) if literal else spelling.unmarked(cell)
            label = text if text in column.labels else by_case.get(text.strip().lower())
            if len(text) > MAX_TEXT:
                raise self.refusal(code, _TOO_LONG)
            if code == self.null or not (literal or cell.strip()):
                texts.append(None)
            elif not column.labels:
                texts.append(text if literal or cell.strip() not in spelling.MISSING_TEXT else None)
            elif label is not None or text.lower() in _GAPS:
                texts.append(label)
            else:
                hint = suggest(text, column.labels)
                raise self.refusal(code, f"is not a value of {column.name}. {hint}")
        coded = Values.from_texts(texts, column.labels)
        return replace(self.spread(coded.data, present(coded)), labels=coded.labels)
