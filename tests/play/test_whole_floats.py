"""Compiled code cannot tell 2 from 2.0, so the value decides when a column turns to floats."""

import math

import numpy as np
import pytest

from rollbook.play import convert
from rollbook.rounds.columns import Column

WHOLE = Column("x", "int")


@pytest.mark.parametrize(
    ("value", "kind"), [(2.0, "i"), (2.5, "f"), (-0.0, "f"), (1e300, "f"), (math.inf, "f")]
)
def test_only_a_float_that_no_integer_equals_widens_a_column(value, kind):
    for found in (
        convert.from_scalars([-1, value], WHOLE, inferred=True),
        convert.from_scalars([-1, value, None], WHOLE, inferred=True),
        convert.from_array(np.array([-1, value]), WHOLE, 2, inferred=True),
    ):
        assert found.data.dtype.kind == kind and found.data[:2].tolist() == [-1, value]


def test_a_masked_float_stays_missing_among_whole_ones():
    found = convert.from_array(np.ma.array([2.0, 0.5], mask=[0, 1]), WHOLE, 2, inferred=True)
    assert found.to_list(WHOLE) == [2, None]
