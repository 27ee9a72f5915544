"""What is done for many small cells at once gives what each gives alone."""

import re

import numpy as np
import pandas as pd
import pytest

from rollbook.db import store as store_module
from rollbook.present import report, sweep
from rollbook.query.rows import bundles, cells, survey
from rollbook.rounds import shelf

from support import execute_sql

pytestmark = pytest.mark.filterwarnings("ignore::rollbook.ResultWarning")


def outcomes(n):
    rng, size = np.random.default_rng(n), 3 + n % 3
    return {
        "x": np.ma.masked_where(rng.random(size) < 0.2, rng.normal(size=size)),
        "k": rng.integers(-1, 10 ** (n % 5), size),
        "won": rng.random(size) < 0.5,
        "word": [None if r < 0.1 else f"w{int(3 * r)}" for r in rng.random(size)],
    }


@pytest.fixture(scope="module")
def run(stored):
    return stored(*(({"n": n, "side": "ab"[n % 2]}, outcomes(n)) for n in range(60)))


def answers(run, tmp_path):
    run.export(tmp_path / "rounds.csv", force=True)
    return [
        run.rounds(),
        run.rounds(1, 4, where="k + n > 20"),
        run.sql("SELECT * FROM rounds ORDER BY n, round"),
        pd.read_csv(tmp_path / "rounds.csv"),
        run.table(),
        run.table(rebuild=True),
        run.table("quantiles"),
        run.table(by="won", let={"y": "x * n"}),
    ]


def test_cells_that_are_read_together_come_out_as_they_do_alone(run, tmp_path, monkeypatch):
    together = answers(run, tmp_path)
    assert together[0]["k"].tolist() == [k for n in range(60) for k in outcomes(n)["k"]]
    monkeypatch.setattr(store_module, "_CHUNKS_AT_ONCE", 1)
    monkeypatch.setattr(bundles, "_WORTH_A_STEP", 1)
    for one, other in zip(together, answers(run, tmp_path), strict=True):
        pd.testing.assert_frame_equal(one, other, check_exact=True)


def test_tables_are_the_same_when_little_is_kept_in_memory(run, tmp_path, monkeypatch):
    roomy = answers(run, tmp_path)
    for module, name in ((shelf, "ROOM"), (survey, "ROOM"), (cells, "_SUMMARIES_KEPT")):
        monkeypatch.setattr(module, name, 1)
    for one, other in zip(roomy, answers(run, tmp_path), strict=True):
        pd.testing.assert_frame_equal(one, other, check_exact=True)
        assert one.attrs == other.attrs


def test_sql_tells_of_failed_rounds_even_if_their_tally_is_edited(stored):
    run = stored({"x": np.ma.masked_equal([1, 0], 0), "_error": [None, "ValueError: no"]})
    for _ in range(2):
        notes = run.sql("SELECT count(*) FROM rounds").attrs["notes"]
        assert "1 round that failed" in notes[0]
        mine = f"cell_id IN (SELECT id FROM cells WHERE run_id = {run.id})"
        execute_sql(run._path, f"UPDATE tallies SET n = 0 WHERE column_name = '_error' AND {mine}")


def test_a_report_says_which_cells_its_tables_leave_out(run, tmp_path, monkeypatch):
    monkeypatch.setattr(report, "MOST_CELLS", 7)
    monkeypatch.setattr(report, "_figure", lambda *_: "")
    run.report(tmp_path / "run.html")
    page = (tmp_path / "run.html").read_text()
    assert "The table estimates shows only its first 7 cells, of 60." in page
    assert re.search(r"estimates <span>21 rows", page)
    highest = run.table().query("column == 'k'").sort_values("mean")["param_n"].iloc[-1]
    run.report(tmp_path / "k.html", column="k")
    assert highest > 7 and f"with n={highest}," in (tmp_path / "k.html").read_text()


def test_a_report_on_a_huge_study_says_that_it_covers_a_sample(stored, tmp_path, monkeypatch):
    monkeypatch.setattr(report, "MANY_CELLS", 6)
    monkeypatch.setattr(report, "_figure", lambda *_: "")
    made = [({"n": n, "method": m}, {"x": np.arange(5.0)}) for n in range(9) for m in "ab"]
    with pytest.warns(match="covers 3 of the study's 9 scenarios, picked at random"):
        stored(*made).report(tmp_path / "study.html", estimate="x", truth=2)
    assert "estimates <span>6 rows" in (tmp_path / "study.html").read_text()


def test_bars_that_overlap_in_a_column_of_pixels_become_one():
    from matplotlib.figure import Figure

    low, high = np.array([[0, 1, 5, np.nan, 0], [2, 3, 6, np.nan, 1]])
    bars = sweep.thinned(Figure().add_subplot(), [0, 1e-9, 2e-9, 3e-9, 1], low, high)
    assert bars[1:].T.tolist() == [[0, 3], [5, 6], [0, 1]]
