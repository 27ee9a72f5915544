import functools
from concurrent.futures import ThreadPoolExecutor

import matplotlib
import numpy as np
import pytest
from matplotlib.text import Text
from scipy import stats

import rollbook
from rollbook.present import paths
from rollbook.present.finding import finding

from support import ROOT

pytestmark = pytest.mark.filterwarnings("error", "ignore::rollbook.ResultWarning")
SIZES, METHODS = [5, 40], ["mean", "first"]
STUDY = """
import numpy as np
import rollbook

@rollbook.experiment(analysis={"estimate": "est", "se": "se", "truth": "mu"})
def sample(rng, n: int = 5, mu: float = 1.0):
    return rng.normal(mu, size=n)

@sample.method
def mean(data):
    return {"est": data.mean(), "se": len(data) ** -0.5, "top": data.max()}

@sample.method
def first(data):
    return {"est": data[0], "se": 0.5}

def walk(rng, most: int = 6):
    return {"path": np.cumsum(rng.normal(size=rng.integers(3, most + 1)))}

def monty(rng, switch: bool = False, doors: int = 3):
    car, pick = rng.integers(doors, size=2).tolist()
    return {"car": car, "echo": switch, "noise": 1e6 * rng.normal(), "won": (car != pick) == switch}
"""


@pytest.fixture(scope="module")
def studies(tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    (folder / "study.py").write_text(STUDY)
    lab = rollbook.Lab(folder / "rollbook.sqlite")
    play = functools.partial(lab.run, seed=1, jobs=1, rounds=200)
    play(f"{folder}/study.py:sample", name="grid", sweep={"n": SIZES[::-1], "mu": [1, 2]})
    play(f"{folder}/study.py:walk", name="walk", chunk_size=70)
    play(f"{folder}/study.py:monty", name="monty", sweep={"switch": [False, True]})
    listed = [{"n": 2 + place, "mu": place / 7} for place in range(40)]
    play(f"{folder}/study.py:sample", name="listed", cells=listed, rounds=10)
    return lab


def words(figure):
    return " ".join(" ".join(text.get_text().split()) for text in figure.findobj(Text))


def measured(run, measure):
    table = run.table("performance").query("measure == @measure")
    return table.set_index(["n", "mu", "method"])


def test_a_lollipop_runs_from_the_target_to_each_methods_measure(studies):
    run = studies["grid"]
    figure, table = (
        run.plot("lollipop", measure="coverage", only={"mu": 2}),
        measured(run, "coverage"),
    )
    assert [panel.get_title() for panel in figure.axes] == ["n=5", "n=40"]
    for panel, n in zip(figure.axes, SIZES, strict=True):
        stems = [line.get_xdata() for line in panel.lines if len(line.get_xdata()) == 2]
        rows = [table.loc[n, 2, method] for method in METHODS]
        assert np.array(stems) == pytest.approx(
            np.array([[0.95, v] for v in (*(r.value for r in rows), 0.95)])
        )
        tests = (stats.binomtest(round(r.value * r.rounds_used), int(r.rounds_used)) for r in rows)
        ends = [end for test in tests for end in test.proportion_ci(method="wilson")]
        assert [bracket.xy[0] for bracket in panel.texts] == pytest.approx(ends)


def test_a_zip_ranks_the_intervals_and_puts_the_misses_on_top(studies):
    run = studies["grid"]
    (panel,) = run.plot("zip", only={"n": 5, "mu": 2, "method": "first"}).axes
    coverage = measured(run, "coverage").loc[5, 2, "first"].value
    covers, misses = (part.get_paths()[0].vertices for part in panel.collections)
    assert covers[:, 1].max() == pytest.approx(coverage) == misses[:, 1].min()
    estimates = run.rounds(where="n = 5 and mu = 2 and method = 'first'")["est"]
    nearest = estimates[(estimates - 2).abs().idxmin()]
    assert covers[covers[:, 1] == 0, 0].min() == pytest.approx(nearest - 0.5 * 1.959964)


def test_a_nested_loop_visits_the_scenarios_in_order(studies):
    run = studies["grid"]
    top, key = run.plot("nested-loop").axes
    table = measured(run, "bias")
    for line, method in zip(top.lines[:-1], METHODS, strict=True):
        wanted = [table.loc[n, mu, method].value for n in SIZES for mu in (1, 2)]
        assert (line.get_label(), list(line.get_ydata()[::2])) == (method, wanted)
    assert [text.get_text() for text in key.texts] == ["n: 5, 40", "mu: 1, 2"]


def test_a_heat_plot_is_white_on_target(studies):
    run = studies["grid"]
    (tiles,) = run.plot("heat", measure="bias", only={"mu": 1}).axes[0].collections
    table = measured(run, "bias")
    assert tiles.get_array().tolist() == [
        [table.loc[n, 1, m].value for m in METHODS] for n in SIZES
    ]
    assert tiles.norm(0) == 0.5


def test_listed_cells_are_all_drawn_as_a_scatter(studies):
    run = studies["listed"]
    assert run.plots[0] == "scatter"
    figure = run.plot(column="top", by="mu")  # which only one method gives
    means = run.table("estimates").query("column == 'top'")[["mu", "mean"]]
    assert figure.axes[0].lines[0].get_xydata() == pytest.approx(means.to_numpy())
    assert "Left out" not in words(figure)


def test_paths_lie_under_the_mean_and_the_quantiles_of_the_rounds_that_reach_each_index(
    studies, monkeypatch
):
    run = studies["walk"]
    figure = run.plot(sample=3, band=0.5)
    *drawn, mean = figure.axes[0].lines
    stored = np.array([[*path, *[np.nan] * (6 - len(path))] for path in run.rounds()["path"]])
    np.testing.assert_array_equal([line.get_ydata() for line in drawn], stored[:3])
    assert mean.get_ydata() == pytest.approx(np.nanmean(stored, axis=0))
    band = figure.axes[0].collections[0].get_paths()[0].vertices
    quartiles = np.nanquantile(stored[:, 5], [0.25, 0.75], method="nearest")
    assert np.unique(band[band[:, 0] == 5, 1]) == pytest.approx(quartiles)
    assert "lengths of path differ" in words(figure)
    monkeypatch.setattr(paths, "BAND_VALUES", 0)
    monkeypatch.setattr(paths, "_LEAST_ROUNDS", 80)
    assert "band is from the first 80 rounds" in words(run.plot())


def test_plots_take_conditions_groups_and_derived_columns(studies, cli, tmp_path):
    run = studies["monty"]
    asked = {"where": "noise > 0", "let": {"lost": "not won"}, "only": {"switch": True}}
    figure = run.plot(by="car", column="lost", **asked)
    rounds = run.rounds(where="noise > 0 and switch")
    shares = 1 - rounds.groupby("car")["won"].mean()
    assert list(figure.axes[0].containers[0][0].get_ydata()) == pytest.approx(shares.tolist())
    assert "noise > 0" in words(figure)
    flags = "--let end=path[-1] --column end --where 'len(path) = 3' --bins 4"
    cli(f"plot walk {flags} --db {studies.path} --out a.svg")
    assert "The distribution of end" in (tmp_path / "a.svg").read_text()


@pytest.mark.parametrize(
    ("run", "name", "options", "message"),
    [
        ("grid", "heat", {"measure": "bais"}, "Did you mean 'bias'"),
        ("grid", "heat", {"measure": "precision_gain"}, "ref="),
        ("grid", "heat", {"measure": "bias", "column": "top"}, "not both"),
        ("grid", "heat", {"across": "n", "down": "n"}, "two different"),
        ("grid", "scatter", {"by": "method"}, "whose values are numbers"),
        ("grid", "paths", {}, "column of arrays"),
        ("monty", "zip", {}, "estimate="),
        ("walk", "histogram", {}, "The plot paths draws it"),
    ],
)
def test_a_plot_that_does_not_fit_says_what_it_needs(studies, run, name, options, message):
    with pytest.raises(rollbook.InputError, match=message):
        studies[run].plot(name, **options)


def test_the_headline_is_the_result_and_not_the_first_column(studies):
    with studies["monty"].results() as monty, studies["grid"].results() as grid:
        assert "where won is true ranged" in finding(monty).sentence
        assert "where echo is true" not in finding(monty).sentence
        assert "mean of car" in finding(monty, "car").sentence
        assert finding(grid).sentence.startswith("mean does best. On coverage")


def test_a_report_has_the_performance_table_and_the_source(studies, cli, tmp_path):
    cli(f"report monty --column noise --estimate noise --truth 0 --db {studies.path} --out a.html")
    page = (tmp_path / "a.html").read_text(encoding="utf-8")
    assert all(part in page for part in ("mean of noise", ">empirical_se</td>", "def monty("))
    assert str(studies.path.parent) not in page
    studies["walk"].report(tmp_path / "b.html")
    page = (tmp_path / "b.html").read_text(encoding="utf-8")
    assert "The plot paths" in page
    assert "leaves out" not in page


def test_threads_draw_the_same_picture_and_leave_the_settings_alone(studies, tmp_path):
    def drawn(number):
        studies["monty"].plot(out=tmp_path / f"{number}.svg")
        return (tmp_path / f"{number}.svg").read_bytes()

    with matplotlib.rc_context({"font.size": 31}), ThreadPoolExecutor(3) as threads:
        before = dict(matplotlib.rcParams.copy())
        assert len(set(threads.map(drawn, range(3)))) == 1
        assert dict(matplotlib.rcParams.copy()) == before


def test_a_plot_of_a_measure_counts_the_gaps_of_all_its_cells(studies):
    let = {"some": "case when round >= 7 then est end"}
    figure = studies["grid"].plot("scatter", estimate="some", let=let, only={"mu": 1})
    assert "Left out: 28 rounds with a missing value" in words(figure)


def test_our_plots_use_only_what_a_user_s_can():
    machinery = {"pages", "plots", "recipe", "report", "catalogue", "tornado"}
    files = [f for f in (ROOT / "runner" / "present").glob("*.py") if f.stem not in machinery]
    for file in (*files, *ROOT.glob("experiments/*/plots.py")):
        assert "snapshot" not in file.read_text(), file
