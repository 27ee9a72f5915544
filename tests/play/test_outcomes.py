"""What a function may return, and the columns that it gives."""

import math
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest

import rollbook
from rollbook.define.outcomes import OutcomeError, fields_of, infer_columns

from support import digest, quietly


class Fit(NamedTuple):
    slope: float
    limits: tuple


@pytest.mark.parametrize(
    ("outcome", "fields"),
    [
        (3, {"value": 3}),
        ([1, 2], {"value": [1, 2]}),
        ((1, "a"), {"value_0": 1, "value_1": "a"}),
        (pd.Series({"a": 1.5, "b": 2.5}), {"a": 1.5, "b": 2.5}),
        (pd.Series([7, 8]), {"value_0": 7, "value_1": 8}),
        ({"ols": {"est": 1, "se": 2}, "n": 3}, {"ols_est": 1, "ols_se": 2, "n": 3}),
        ({"fit": Fit(1.0, (0, 2))}, {"fit_slope": 1.0, "fit_limits_0": 0, "fit_limits_1": 2}),
        ({"coef": pd.Series({"x": 1.0})}, {"coef_x": 1.0}),
    ],
)
def test_what_is_nested_becomes_columns_in_order(outcome, fields):
    assert list(fields_of(outcome).items()) == list(fields.items())


def test_names_that_collide_and_endless_nesting_are_refused():
    endless = {}
    endless["again"] = endless
    for outcome in ({"a_b": 1, "a": {"b": 2}}, pd.Series([1, 2], ["a", "a"]), endless):
        with pytest.raises(OutcomeError):
            fields_of(outcome)


@pytest.mark.parametrize(
    ("values", "kind"),
    [
        ([math.nan, True], "bool"),
        ([None, math.nan, 3], "float"),
        ([math.nan], "float"),
        ([None, 3], "int"),
        ([np.zeros(0)], "array"),
    ],
)
def test_a_column_s_type_comes_from_its_first_real_value(values, kind):
    assert infer_columns({"x": value} for value in values)[0].kind == kind


def payoff(rng, strike=100.0):
    return max(100 * rng.lognormal(0, 0.2) - strike, 0)


def test_a_late_fraction_makes_a_float_column_whatever_the_chunks(lab):
    study = {"sweep": {"strike": [1000.0, 185.0]}, "seed": 1}
    run = lab.run(payoff, rounds=4000, name="whole", **study)
    values = run.rounds()["value"]
    assert values.dtype == float and 0 < (values > 0).sum() < 20 and values[:4100].max() == 0
    assert run.table().equals(run.table(rebuild=True))
    early = lab.run(payoff, rounds=20, name="cut", chunk_size=7, **study)
    assert early.info()["columns"] == "value (int)"
    lab.resume("cut", rounds=4000, chunk_size=333, code=payoff)
    assert digest(lab, "cut") == digest(lab, "whole")
    assert lab.verify("cut", replay=1, code=payoff)["ok"].all()


def test_a_batch_widens_too_and_a_declared_int_does_not(lab):
    @rollbook.experiment(batch=10)
    def sometimes(rng, size):
        return np.full(size, 0.5) if rng.random() < 0.05 else np.ones(size, int)

    def declared(rng) -> int:
        return 0.5 if rng.random() < 0.05 else 1

    assert set(lab.run(sometimes, rounds=1000, seed=1, jobs=1).rounds()["value"]) == {0.5, 1.0}
    with pytest.raises(rollbook.RunFailed, match="of type float, in a column of int"):
        lab.run(declared, rounds=1000, seed=1, jobs=1)


def test_nan_among_flags_is_missing(lab):
    def covered(rng):
        x = rng.random()
        return {"x": x, "covered": math.nan if x > 0.2 else x < 0.1}

    rounds = quietly(lab.run(covered, rounds=300, seed=1, jobs=1).rounds)
    assert rounds["covered"].dtype == "boolean"
    assert rounds["covered"].isna().equals(rounds["x"] > 0.2)


def test_arrays_of_any_length_are_kept_though_their_buffer_is_reused(lab):
    buffer = np.zeros(6)

    def walk(rng):
        steps = int(rng.integers(7))
        buffer[:] = steps + np.arange(6)
        return {"steps": steps, "path": buffer[:steps], "listed": [steps, 0.5]}

    run = lab.run(walk, rounds=200, seed=1, chunk_size=33, jobs=1)
    for row in run.batches().read_all().to_pylist():
        assert row["path"] == [row["steps"] + index for index in range(row["steps"])]
        assert row["listed"] == [row["steps"], 0.5]
    assert "matches" in run.replay(150).attrs["notes"][-1]


def test_a_batch_may_return_a_path_for_each_round(lab):
    @rollbook.experiment(batch=4)
    def paths(rng, size):
        return np.arange(3 * size).reshape(size, 3)

    rows = lab.run(paths, rounds=6, jobs=1).batches().read_all()["value"].to_pylist()
    assert rows[3:] == [[9, 10, 11], [0, 1, 2], [3, 4, 5]]


@pytest.mark.parametrize(
    ("value", "said"),
    [(np.zeros((2, 2)), "one-dimensional"), (["a"], "of numbers"), (np.zeros(100_001), "limit")],
)
def test_an_array_that_cannot_be_stored_is_named(lab, value, said):
    with pytest.raises(rollbook.RunFailed, match=f"round 0 returned value.*{said}"):
        lab.run(lambda rng: value, jobs=1)
