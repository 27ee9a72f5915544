import math
from collections import Counter
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rollbook.limits import MAX_DISTINCT
from rollbook.rounds.columns import Column
from rollbook.rounds.tally import Tally, tallies_agree, tally_values
from rollbook.rounds.units import Units
from rollbook.rounds.values import Values

from outcomes import WHOLES, values_of

WHOLE, FLOAT, ARRAY = Column("whole", "int"), Column("x", "float"), Column("path", "array")


def tally_in_two(items, column, cut):
    values = values_of(items, column)
    cut %= len(items) + 1
    return tally_values(values[cut:], column, cut) + tally_values(values[:cut], column, 0)


@given(st.lists(st.none() | WHOLES, min_size=1), st.integers(0, 99))
def test_integer_tallies_are_exact_wherever_they_are_cut(items, cut):
    present = [item for item in items if item is not None]
    tally = tally_in_two(items, WHOLE, cut)
    assert (tally.total, tally.squares) == (sum(present), sum(x * x for x in present))
    assert tally.counts == Counter(present)
    assert not present or tally.maximum == (max(present), items.index(max(present)))


@given(st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=2), st.integers(0, 99))
def test_float_tallies_hold_from_the_smallest_to_the_largest(items, cut):
    tally, exact = tally_in_two(items, FLOAT, cut), list(map(Fraction, items))
    largest = max(map(abs, exact))
    assert abs(tally.total - sum(exact)) <= largest * len(items) / 10**14
    assert abs(tally.squares - sum(x * x for x in exact)) <= largest**2 * len(items) / 10**14
    assert tally.variance >= 0 and math.isfinite(tally.mean)


@pytest.mark.parametrize(
    ("items", "mean"),
    [([1.0, math.inf], "inf"), ([-math.inf, math.inf], "nan"), ([math.nan, 2.0], "2.0")],
)
def test_infinities_reach_the_mean_and_nan_is_left_out(items, mean):
    assert repr(tally_in_two(items, FLOAT, 1).mean) == mean


@pytest.mark.parametrize(("dtype", "high"), [("u1", 256), ("i1", 100), ("i2", 2000), ("i8", 2**62)])
def test_large_chunks_are_counted_right(dtype, high):
    data = np.random.default_rng(1).integers(-high * (dtype != "u1"), high, 300_001).astype(dtype)
    tally, items = tally_values(Values(data), WHOLE, 5), data.tolist()
    assert (tally.total, tally.squares) == (sum(items), sum(x * x for x in items))
    assert tally.counts == (Counter(items) if high < MAX_DISTINCT else None)
    assert tally.minimum == (min(items), 5 + items.index(min(items)))


def test_counts_stop_once_a_column_has_too_many_values():
    halves = [Tally(1, counts=dict.fromkeys(range(at, at + MAX_DISTINCT), 1)) for at in (0, 1)]
    assert (halves[0] + halves[0]).counts and (halves[0] + halves[1]).counts is None


def test_a_value_with_a_weight_stands_for_that_many_rounds():
    data, weights = np.array([0.5, math.nan, -2, math.inf, 9]), np.array([3, 2, 5, 1, 7])
    values, numbers = Values(data, data == 9), 5 + np.cumsum(weights) - weights
    weighted = tally_values(values, FLOAT, 0, numbers=numbers, weights=weights)
    assert weighted == tally_values(values[np.repeat(range(5), weights)], FLOAT, 5)


PATHS = st.none() | st.lists(st.floats(-9, 9) | st.just(math.nan), max_size=4)


@given(st.lists(PATHS, min_size=1), st.integers(0, 99))
def test_a_curve_has_each_index_s_moments_wherever_it_is_cut(items, cut):
    tally, paths = tally_in_two(items, ARRAY, cut), [item for item in items if item is not None]
    assert tally.n == len(paths) and bool(tally.curve) == bool(paths)
    if paths:
        curve, lengths = tally.curve, list(map(len, paths))
        assert (curve.shortest, curve.longest) == (min(lengths), max(lengths))
        for at in range(curve.longest):
            plain = tally_in_two([p[at] if at < len(p) else None for p in paths], FLOAT, 0)
            expected = pytest.approx((plain.n, plain.mean, plain.variance), abs=1e-9, nan_ok=True)
            assert (curve.n[at], curve.mean[at], curve.variance[at]) == expected


def test_tallies_agree_up_to_rounding_and_no_further():
    data = 1e6 + np.random.default_rng(1).standard_normal(1000)

    def tallied(data, cut):
        parts = ((data[:cut], 0), (data[cut:], cut))
        return {
            "x": sum((tally_values(Values(d), FLOAT, at, Units(10)) for d, at in parts), Tally()),
            "path": tally_in_two(data.reshape(-1, 4).tolist(), ARRAY, cut),
        }

    whole, swapped, nudged = tallied(data, 0), data.copy(), data.copy()
    swapped[[5, 15]], nudged[5] = data[[15, 5]], data[5] + 0.1
    assert whole != tallied(data, 333) and tallies_agree(whole, tallied(data, 333))
    for name in whole:
        for other in (swapped, nudged):
            assert not tallies_agree(whole, whole | {name: tallied(other, 0)[name]})
    assert not tallies_agree(whole | {"x": whole["x"]._replace(batches=None)}, whole)
