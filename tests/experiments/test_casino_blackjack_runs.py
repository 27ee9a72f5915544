"""Whole runs: frozen rounds, compiled against plain, and the edge against exact figures."""

import math

import numpy as np
import pytest
from matplotlib.figure import Figure

import rollbook
from rollbook.experiments.casino_blackjack import casino_blackjack
from rollbook.experiments.casino_blackjack.hands import NO_CARDS, total
from rollbook.experiments.casino_blackjack.rules import dealer_hits, take
from rollbook.experiments.casino_blackjack.shoe import fresh_shoe

from support import ROOT, plain_rounds, stored_rounds

EXAMPLE = ROOT / "examples" / "simple-chart.csv"
UNUSUAL = {"decks": 1, "hit_soft_17": True, "double_after_split": False, "surrender": True}
UNUSUAL |= {"natural_pays": 1.2, "penetration": 1.0, "spread": 8}
GOLDEN = [
    ({}, [(44, 4400, -800), (43, 4300, 500), (45, 4500, -600), (45, 4500, 150)]),
    (UNUSUAL, [(10, 3200, 1080), (10, 1500, 300), (10, 2400, -1850), (10, 1100, -160)]),
    ({"penetration": 0}, [(1, 100, -100), (1, 100, 200), (1, 100, 100), (1, 100, -100)]),
    ({"decks": 8, "strategy": EXAMPLE}, [(56, 5600, 1250), (58, 5800, -1100)]),
    ({"decks": 2, "strategy": "mimic-dealer"}, [(15, 1500, 50), (16, 1600, -300)]),
    ({"decks": 3, "strategy": "never-bust"}, [(24, 2400, -200), (24, 2400, -450)]),
]


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    lab = rollbook.Lab(tmp_path_factory.mktemp("casino") / "rollbook.sqlite")
    return lambda rounds, experiment="casino-blackjack", **options: lab.run(
        experiment, rounds=rounds, seed=1, jobs=1, **options
    )


@pytest.mark.parametrize(("params", "first"), GOLDEN)
def test_rounds_are_frozen_and_the_same_compiled_as_plain_in_any_order(run, params, first):
    stored = stored_rounds(run(150, params=params))
    assert stored[: len(first)] == first
    # Played backwards, so anything that leaked from one round to the next would show.
    assert plain_rounds(casino_blackjack, 1, range(149, -1, -1), **params) == stored[::-1]


def test_a_shoe_dealt_to_its_last_card_always_finishes(run):
    played = run(200_000, params=UNUSUAL)
    assert played.status == "complete"
    assert played.rounds().hands.between(4, 13).all()


# In percent, by Eric Farmer's analyzer. Its play looks at the exact cards, so a chart of totals
# gives up a little: 0.04 with one deck, and less with more.
@pytest.mark.parametrize(
    ("params", "rounds", "exact"),
    [
        ({"decks": 6}, 3e7, 0.4029),
        ({"decks": 2}, 1e7, 0.1789),
        ({"decks": 1}, 1e7, -0.1819 + 0.04),
        ({"decks": 1, "strategy": "mimic-dealer"}, 2e6, 5.6846),
        ({"decks": 6, "strategy": "mimic-dealer"}, 2e6, 5.6756),
        ({"decks": 1, "strategy": "never-bust"}, 4e6, 7.5947),
        ({"decks": 6, "strategy": "never-bust"}, 4e6, 8.0038),
    ],
)
def test_the_edge_on_a_fresh_shoe_is_the_exact_one(run, params, rounds, exact):
    (row,) = run(rounds, params=params | {"penetration": 0}).table().itertuples()
    assert row.rounds == row.hands == rounds
    assert abs(row.house_edge - exact / 100) < 4 * row.se < 4 * 1.2 / math.sqrt(rounds)


@pytest.mark.parametrize(
    ("rule", "values", "others", "exact"),
    [
        ("hit_soft_17", [False, True], {}, 0.6154 - 0.4029),
        ("double_after_split", [True, False], {}, 0.5446 - 0.4029),
        ("surrender", [False, True], {}, 0.3303 - 0.4029),
        ("natural_pays", [1.5, 1.2], {"hit_soft_17": True}, 1.9751 - 0.6154),
    ],
)
def test_each_rule_moves_the_edge_by_its_exact_amount(run, rule, values, others, exact):
    paired = run(4e6, params=others | {"penetration": 0}, sweep={rule: values}, paired=True)
    (row,) = paired.compare("net").itertuples()  # on a bet of 100, so in percent
    assert abs(-row.difference - exact) < 4 * row.se < abs(exact) * 2 / 3


def test_the_dealers_final_hands_are_the_exact_ones(run):
    @rollbook.experiment(compile=True)
    def final_hand(cards: rollbook.Stream) -> int:
        dealer, shoe = NO_CARDS, fresh_shoe(6)
        while dealer_hits(dealer, False):
            dealer, shoe = take(cards, shoe, dealer, "dealer draws")
        return 0 if (total(dealer), dealer.size) == (21, 2) else min(total(dealer), 22)

    exact = {0: 0.04749, 17: 0.14525, 18: 0.13926, 19: 0.13368, 20: 0.17953, 21: 0.07287}
    found = run(4e6, final_hand).rounds().value.value_counts(normalize=True)
    for hand, chance in (exact | {22: 0.28192}).items():
        assert abs(found[hand] - chance) < 4 * math.sqrt(chance * (1 - chance) / 4e6)


@pytest.fixture(scope="module")
def counting(run):
    return run(100_000, params={"decks": 2}, sweep={"spread": [1, 8]}, paired=True)


def test_counting_turns_the_same_hands_to_the_players_advantage(counting):
    flat, spread = counting.table().itertuples()
    assert flat.hands == spread.hands
    assert spread.house_edge + 4 * spread.se < 0 < flat.house_edge


def test_the_error_is_that_of_a_ratio_over_whole_shoes(counting):
    table, shoes = counting.table(), counting.rounds().query("spread == 8")
    assert list(table.columns) == ["spread", "rounds", "hands", "house_edge", "se"]
    edge = -shoes.net.sum() / shoes.first_bets.sum()
    residuals = shoes.net + edge * shoes.first_bets
    se = residuals.std() / math.sqrt(len(shoes)) / shoes.first_bets.mean()
    expected = [8, len(shoes), shoes.hands.sum(), edge, se]
    assert list(table.iloc[1]) == pytest.approx(expected, rel=1e-9)


def test_replay_tells_every_deal(counting):
    told = counting.replay(7, {"spread": 8})
    bets = told.what.str.extract(r"the player bets (\d+)")[0].dropna().astype(int)
    assert (len(bets), bets.sum()) == tuple(told.attrs["outcome"].values())[:2]
    assert not told.what.str.startswith("integers").any()  # no draw goes unexplained


def shown(played):
    ax = Figure().subplots()
    with played.results() as results:
        casino_blackjack.declared.plots["edge"](ax, results)
        ax.figure.draw_without_rendering()
        return ax, casino_blackjack.declared.finding(results)


def test_the_plot_and_the_finding_give_the_tables_edges(counting):
    (ax, finding), edges = shown(counting), counting.table().house_edge
    np.testing.assert_allclose(ax.lines[0].get_xydata(), np.c_[[1, 8], 100 * edges])
    assert f"from {edges[1]:.3%}" in finding
    assert f"with spread=8 to {edges[0]:.3%}" in finding
    assert "do not tell" not in finding


def test_the_finding_names_a_side_only_on_enough_rounds(run):
    assert shown(run(1))[1].endswith("too few rounds to say who has the advantage.")
    assert shown(run(1000, params={"strategy": "never-bust"}))[1].endswith(
        "The house has the advantage."
    )


def test_a_charts_name_is_plotted_as_plain_text(run, tmp_path):
    chart = tmp_path / "$^$.csv"
    chart.write_bytes(EXAMPLE.read_bytes())
    ax, _ = shown(run(10, sweep={"strategy": ["basic", chart], "surrender": [False, True]}))
    assert [label.get_text() for label in ax.get_xticklabels()] == ["basic", "$^$.csv"]
    assert [text.get_text() for text in ax.get_legend().texts] == ["surrender=no", "surrender=yes"]
