"""Whole runs: exact answers, frozen rounds, tables, plots and the command line."""

import math

import icepool
import numpy as np
import pytest
from icepool import d
from matplotlib.figure import Figure
from scipy import stats

import rollbook
from rollbook.experiments.dice import dice, kernel
from rollbook.experiments.dice.notation import parse
from rollbook.experiments.dice.span import span

from support import plain_rounds, quietly, stored_rounds

ROUNDS = 400_000
FUDGE = icepool.Die([-1, 0, 1])
DEPTH = 11  # of icepool's explosions; no round here comes near it

EXACT = {
    "4d6kh3": lambda: d(6).highest(4, 3),
    "2d20kh1": lambda: d(20).highest(2, 1),
    "2d20kl1": lambda: d(20).lowest(2, 1),
    "5d6dh1dl2": lambda: d(6).pool(5)[2:4].sum(),
    "3d6+2": lambda: 3 @ d(6) + 2,
    "d%": lambda: d(100),
    "4dF": lambda: 4 @ FUDGE,
    "-(d4+1)*d6-2d3": lambda: -(d(4) + 1) * d(6) - 2 @ d(3),
    "8d10>=7": lambda: 8 @ d(10).map(lambda face: int(face >= 7)),
    "5d6kl3<3": lambda: d(6).pool(5).lowest(3).keep_outcomes([1, 2]).size(),
    "d6!": lambda: d(6).explode(depth=DEPTH),
    "2d10!>=9": lambda: 2 @ d(10).explode([9, 10], depth=DEPTH),
    "3d6!kh2": lambda: d(6).explode_to_pool(3, depth=DEPTH).highest(2).sum(),
    "3d6!dl1": lambda: d(6).explode_to_pool(3, depth=DEPTH).lowest(drop=1).sum(),
    "3d6!!kh2": lambda: d(6).explode(depth=DEPTH).highest(3, 2),
    "4d10>=8!": lambda: d(10).explode_to_pool(4, depth=DEPTH).keep_outcomes([8, 9, 10]).size(),
    "2d6r<3": lambda: 2 @ d(6).reroll([1, 2], depth="inf"),
    "2d6ro<3": lambda: 2 @ d(6).reroll([1, 2], depth=1),
    "4d6r1kh3": lambda: d(6).reroll([1], depth="inf").highest(4, 3),
    "d8ro1!": lambda: d(8).reroll([1], depth=1).explode(depth=DEPTH),
    "5d6ro1>=5": lambda: 5 @ d(6).reroll([1], depth=1).map(lambda face: int(face >= 5)),
}

GOLDEN = {
    "4d6kh3": [10, 11, 9, 7, 9, 16, 8, 13],
    "3d6+2": [11, 11, 19, 11, 15, 12, 10, 10],
    "d%-4dF": [92, 73, 40, 63, 58, 70, 60, 76],
    "8d10>=7": [3, 2, 3, 5, 4, 2, 3, 2],
    "3d4!kh2": [6, 8, 7, 4, 7, 5, 7, 8],
    "3d4!!kh2": [12, 9, 4, 9, 9, 21, 9, 20],
    "5d6dh1dl1": [14, 8, 8, 9, 8, 11, 12, 11],
    "2d6r<3*-2d6ro<3": [-35, -96, -45, -60, -70, -77, -63, -60],
    "4d6r1>=5!": [3, 0, 1, 1, 2, 3, 2, 2],
    "d1000000": [997669, 19941, 244142, 657854, 823201, 83003, 750493, 137562],
}


@pytest.fixture(scope="module")
def shared_lab(tmp_path_factory):
    return rollbook.Lab(tmp_path_factory.mktemp("dice") / "rollbook.sqlite")


@pytest.fixture(scope="module")
def study(shared_lab):
    return shared_lab.run("dice", sweep={"expr": list(EXACT)}, rounds=ROUNDS, seed=1, jobs=1)


@pytest.fixture(scope="module")
def distributions(study):
    return quietly(study.table)


def small_run(lab, *expressions, rounds=1000):
    return lab.run("dice", sweep={"expr": expressions}, rounds=rounds, seed=1, jobs=1)


@pytest.mark.parametrize("expr", EXACT)
def test_the_distribution_agrees_with_icepool(distributions, expr):
    table, exact = distributions.query("expr == @expr"), EXACT[expr]()
    assert set(table.total) <= set(exact.outcomes())
    accepted = span(parse(expr))
    assert accepted.low <= exact.min_outcome() and exact.max_outcome() <= accepted.high
    expected = np.array([float(exact.probability(total)) * ROUNDS for total in table.total])
    common = expected >= 10
    found, expected = table["count"].to_numpy()[common], expected[common]
    rest = ROUNDS - expected.sum()
    if rest > 1e-6:
        found, expected = [*found, ROUNDS - found.sum()], [*expected, rest]
    assert stats.chisquare(found, expected).pvalue > 1e-4
    mean = (table.total * table.prop).sum()
    assert abs(mean - exact.mean()) < 4 * math.sqrt(exact.variance() / ROUNDS)


@pytest.mark.parametrize(
    ("expr", "mean"),
    [("4d6kh3", 15869 / 1296), ("2d20kh1", 13.825), ("2d20kl1", 7.175), ("d6!", 4.2)],
)
def test_means_match_the_known_values(study, expr, mean):
    (row,) = study.table("estimates").query("expr == @expr").itertuples()
    assert abs(row.mean - mean) < 4 * row.se < 0.04


def test_compiled_rounds_are_those_of_the_plain_function(shared_lab):
    # d3000 skips one draw in 26, so the kernel hands many rounds back.
    awkward = ["3d3000kh2", "d4096-d4097", "20d6dl3+11dF*7", "101d6kh2", "3d2!dh1dl1", "-5"]
    run = small_run(shared_lab, *EXACT, *awkward, rounds=2100)
    numbers = [*range(40), *range(2030, 2100)]
    for expr, rounds in run.rounds().groupby("expr", observed=True):
        stored = [(total,) for total in rounds.total.iloc[numbers]]
        assert stored == plain_rounds(dice, 1, numbers, expr=expr), expr


@pytest.mark.parametrize(("expr", "is_left"), [("4d6kh3+d%", False), ("d6!", True), ("d6r", True)])
def test_the_kernel_plays_whatever_throws_a_fixed_number_of_dice(expr, is_left):
    with np.errstate(over="ignore"):
        _, left = kernel.play_tile(rollbook.Tile(1, 0, 8), parse(expr))
    assert left.tolist() == [is_left] * 8


@pytest.mark.parametrize("expr", GOLDEN)
def test_first_rounds_never_change(expr):
    assert [total for (total,) in plain_rounds(dice, 1, range(8), expr=expr)] == GOLDEN[expr]


def test_the_table_counts_the_stored_rounds(lab):
    run = lab.run("dice", params={"expr": "2*d4!-9"}, rounds=500, seed=1, jobs=1)
    totals = [total for (total,) in stored_rounds(run)]
    table = run.table()
    assert list(table.columns) == ["total", "count", "prop", "at_least"]
    assert list(table.itertuples(index=False, name=None)) == [
        (t, totals.count(t), totals.count(t) / 500, sum(other >= t for other in totals) / 500)
        for t in sorted(set(totals))
    ]


def test_the_largest_totals_are_stored_exactly(shared_lab):
    table = small_run(shared_lab, "dF*999999999999999999").table()
    assert table.total.tolist() == [-(10**18) + 1, 0, 10**18 - 1]


def test_totals_too_many_to_list_are_left_out_with_a_note(shared_lab):
    run = small_run(shared_lab, "d1000000*d1000000", "d6*1000000", "d5000", rounds=120_000)
    with pytest.warns(rollbook.ResultWarning, match=r"d1000000: The totals are not listed"):
        table = run.table()
    assert table.groupby("expr").size().to_dict() == {"d6*1000000": 6, "d5000": 5000}
    ax = drawn(run, "distribution")
    assert "2 of 3 expressions" in ax.get_title()
    assert ax.get_legend_handles_labels()[1] == ["d6*1000000", "d5000 (25 totals to a point)"]
    assert ax.containers[1].lines[0].get_ydata().sum() == pytest.approx(1)


def test_a_comparison_that_sets_off_explosions_is_pointed_out(shared_lab):
    with pytest.warns(rollbook.ResultWarning) as notes:
        small_run(shared_lab, "8d10!>=7", "8d10>=7!", "8d10!>=9>=7").table()
    (note,) = notes
    assert "In 8d10!>=7, the comparison after ! says which faces explode" in str(note.message)


def drawn(run, name):
    ax = Figure().subplots()
    with run.results() as results:
        dice.declared.plots[name](ax, results)
    return ax


def test_the_plots_draw_the_table(shared_lab):
    run = small_run(shared_lab, "4d6kh3", "d6!")
    table = run.table()
    points = [bars.lines[0] for bars in drawn(run, "distribution").containers]
    for lines, column in ((points, "prop"), (drawn(run, "at-least").lines, "at_least")):
        shown = np.concatenate([line.get_xydata() for line in lines])
        assert shown == pytest.approx(table[["total", column]].to_numpy(float))


def test_the_finding_gives_each_mean_with_its_error(shared_lab):
    run = small_run(shared_lab, "d2", "3d1")
    mean = run.table("estimates")["mean"][0]
    with run.results() as results:
        assert dice.declared.finding(results) == (
            f"d2 averages {mean:.3f} (standard error 0.016), and ran from 1 to 2. "
            "3d1 came to 3 in every round."
        )


def test_the_command_sweeps_expressions_and_replays_a_round(cli):
    rows = cli.json("run dice expr=4d6kh3,3d6+2 --rounds 1000 --seed 1 --jobs 1")
    assert list(rows[0]) == ["expr", "total", "count", "prop", "at_least"]
    assert {row["expr"] for row in rows} == {"4d6kh3", "3d6+2"}
    replay = cli("replay dice-1 0 expr=4d6kh3")
    assert f"4d6kh3 comes to {GOLDEN['4d6kh3'][0]}." in replay.stdout
    assert "matches the stored round" in replay.stderr


def test_the_command_refuses_an_endless_expression_before_it_stores_anything(cli):
    refusal = cli("run dice 'expr=3d6,d6r<7'", code=2).stderr
    assert refusal.startswith("error: expr: column 3 of 'd6r<7': this would never end")
    assert refusal.count("\n") == 1
    assert not list(cli.folder.iterdir())


def test_a_plot_with_nothing_to_draw_names_one_that_has(lab, tmp_path):
    run = lab.run("dice", params={"expr": "d1000000"}, rounds=200_000, jobs=1)
    with pytest.raises(rollbook.InputError, match="histogram"):
        run.plot(out=tmp_path / "empty.png")
    assert not (tmp_path / "empty.png").exists()
