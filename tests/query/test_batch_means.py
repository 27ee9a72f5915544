"""Rounds that depend on each other within a batch."""

import numpy as np
import pytest
from scipy import stats

pytestmark = pytest.mark.filterwarnings("ignore::rollbook.ResultWarning")

BATCHES, SIZE = 60, 50


def batch_se(values):
    return stats.sem(np.reshape(values, (BATCHES, SIZE)).mean(1))


@pytest.fixture(scope="module")
def values():
    rng = np.random.default_rng(1)
    return (rng.normal(size=(2, BATCHES, 1)) + rng.normal(size=(2, BATCHES, SIZE))).reshape(2, -1)


@pytest.fixture(scope="module")
def run(stored, values):
    cells = [
        ({"a": a}, {"x": x, "up": x > 0, "side": np.where(x > 0, "up", "down").tolist()})
        for a, x in enumerate(values)
    ]
    return stored(*cells, batch=SIZE, paired=True, chunk=333)


def test_every_error_of_a_mean_comes_from_the_batches(run, values):
    x, y = values
    excess = np.maximum(x - np.sort(x)[2700], 0) / 0.1
    for table, expected in (
        (run.table(), [x, x > 0]),
        (run.table(let={"z": "x * x"}, where="true").iloc[2:], [x * x]),
        (run.table("performance", estimate="x", truth=0), [x]),
        (run.table("performance", lower="x", truth=0), [x <= 0]),
        (run.table("tail", probs=0.9), [excess]),
        (run.table("crosstab", by="side"), [x <= 0, x > 0]),
        (run.compare("x"), [y - x]),
        (run.compare("up,x"), [x - (x > 0)]),
    ):
        assert list(table["se"][: len(expected)]) == pytest.approx(list(map(batch_se, expected)))
        assert sum("from the batch means" in note for note in table.attrs["notes"]) == 1
    with run.results() as results:
        assert results.cells[0]["side"].share("up")[1] == pytest.approx(batch_se(x > 0))
    row = run.table().iloc[1]
    width = 2 * stats.t.ppf(0.975, BATCHES - 1) * row["se"]
    assert row["ci_high"] - row["ci_low"] == pytest.approx(width, rel=0.02)


def test_a_table_that_cannot_allow_for_batches_says_so(run):
    assert "cannot allow" in run.table("quantiles").attrs["notes"][0]


def test_independent_batches_keep_the_usual_error(stored, rng):
    x = rng.normal(size=BATCHES * SIZE)
    table = stored({"x": x}, batch=SIZE).table()
    assert table["se"][0] == pytest.approx(stats.sem(x)) and not table.attrs["notes"]
    assert "too few batches" in stored({"x": x}, batch=1000).table().attrs["notes"][0]
