"""Rounds of every kind of column, built from lists."""

import numpy as np
from hypothesis import strategies as st

from rollbook.rounds.columns import Column
from rollbook.rounds.values import Rounds, Values, narrowed

COLUMNS = (
    Column("flag", "bool"),
    Column("whole", "int"),
    Column("x", "float"),
    Column("text", "str"),
    Column("grade", "str", ("b", "a")),
    Column("path", "array"),
)
WHOLES = st.integers(-(2**63), 2**63 - 1) | st.integers(-300, 300)
CELLS = (st.booleans(), WHOLES, st.floats(), st.text(max_size=3), st.sampled_from("ab"))
PATHS = st.lists(st.floats() | st.sampled_from([1.0, -0.0, 2.0**63]), max_size=3)
ROWS = st.lists(st.tuples(*(st.none() | cell for cell in (*CELLS, PATHS))), min_size=1, max_size=8)


def values_of(items, column):
    if column.kind == "array":
        return Values.from_arrays(items)
    if column.kind == "str":
        return Values.from_texts(items, column.labels)
    missing = np.array([item is None for item in items], bool)
    data = np.array([0 if item is None else item for item in items], column.kind)
    return Values(narrowed(data), missing if missing.any() else None)


def rounds_of(rows, start=0, columns=COLUMNS):
    by_column = zip(columns, zip(*rows, strict=True), strict=True)
    values = {column.name: values_of(items, column) for column, items in by_column}
    return Rounds(start, start + len(rows), values)


def rows_of(rounds, columns=COLUMNS):
    return list(zip(*(rounds[column].to_list(column) for column in columns), strict=True))
