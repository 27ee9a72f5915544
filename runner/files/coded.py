"""A column of few different strings is held as codes, so that each is looked at only once.

Such an array has no nulls, and its dictionary holds only strings that it uses.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

CODED = pa.dictionary(pa.int32(), pa.large_string())


def different(array: Any) -> Any:
    """Its strings, without repeats where that is free."""
    return array.dictionary if array.type == CODED else array


def decoded(array: Any) -> Any:
    return array.dictionary_decode() if array.type == CODED else array


def holds(array: Any, test: Callable[[Any], Any]) -> NDArray[np.bool_]:
    """For each row, the answer of an Arrow function of strings."""
    answers: NDArray[np.bool_] = test(different(array)).to_numpy(zero_copy_only=False)
    if array.type != CODED:
        return answers
    if answers.all() or not answers.any():
        return np.full(len(array), answers.any())
    return np.asarray(answers.take(array.indices.to_numpy()))


def taken(array: Any, rows: NDArray[np.intp]) -> Any:
    """`rows` are in order, with none twice."""
    if len(rows) == len(array):
        return array
    if array.type != CODED:
        return array.take(rows)
    kept = array.indices.take(rows).dictionary_encode()
    return pa.DictionaryArray.from_arrays(kept.indices, array.dictionary.take(kept.dictionary))
