"""Strategies that users write, which also reach the bets that no named strategy makes."""

import runpy

import pytest

import rollbook
from rollbook.experiments.craps_table import Bet, Visit, add_tables, bet, bet_odds, visit_with

from support import ROOT, dice_for

EXAMPLE = ROOT / "examples" / "own_craps_strategy.py"


def always(dice, table, spot):
    kind, number = spot
    if table.point or kind == Bet.HARD or kind == Bet.FIELD:
        bet(dice, table, kind, number, table.unit)
    if kind == Bet.COME or kind == Bet.DONT_COME:
        bet_odds(dice, table, kind)


visit = visit_with(always)


@add_tables
@rollbook.experiment(compile=True, covariances=[("net", "wagered")])
def one_bet(
    dice: rollbook.Stream, kind: Bet, number: int, odds: str, twelve: int, shooters: int
) -> Visit:
    return visit(dice, 10**9, 10, odds, shooters, field_12_pays=twelve, setting=(kind, number))


# The bet, its edge, the edge under the nearest other rule, and the shooters in a visit.
PUBLISHED = [
    (("COME", 0, "none", 2), 7 / 495, 0.00848, 200),
    (("COME", 0, "2x", 2), 0.00606, 0.00848, 600),
    (("DONT_COME", 0, "none", 2), 3 / 220, 3 / 440, 200),
    (("DONT_COME", 0, "1x", 2), 3 / 440, 1 / 220, 400),
    *((("PLACE", number, "none", 2), 1 / 66, 0, 200) for number in (6, 8)),
    *((("PLACE", number, "none", 2), 1 / 25, 1 / 66, 200) for number in (5, 9)),
    *((("PLACE", number, "none", 2), 1 / 15, 1 / 25, 200) for number in (4, 10)),
    (("FIELD", 0, "none", 2), 1 / 18, 1 / 36, 100),
    (("FIELD", 0, "none", 3), 1 / 36, 1 / 18, 100),
    *((("HARD", number, "none", 2), 1 / 11, 1 / 9, 200) for number in (6, 8)),
    *((("HARD", number, "none", 2), 1 / 9, 1 / 11, 200) for number in (4, 10)),
]
NAMES = ["kind", "number", "odds", "twelve"]


def test_each_bet_has_its_published_edge(lab):
    cells = [dict(zip(NAMES, spot, strict=True), shooters=n) for spot, _, _, n in PUBLISHED]
    run = lab.run(f"{__file__}:one_bet", cells=cells, rounds=5_000, seed=1, jobs=1)
    edges = run.table("edge").set_index(NAMES)
    for spot, edge, nearest_other, _ in PUBLISHED:
        row = edges.loc[spot]
        assert abs(row.house_edge - edge) < 4 * row.se < abs(edge - nearest_other), spot


def test_the_example_runs_as_its_first_lines_say(cli):
    command = "own_craps_strategy.py:press_6_8 presses=0,2,5 --paired"
    assert f"rollbook run examples/{command}" in EXAMPLE.read_text()
    cli.write(EXAMPLE.name, EXAMPLE.read_text())
    rows = cli.json(f"run {command} --rounds 5e4 --seed 1 --jobs 1")
    assert [row["presses"] for row in rows] == [0, 2, 5]
    for row in rows:  # a mix of the two bets
        assert 7 / 495 - 4 * row["se"] < row["house_edge"] < 1 / 66 + 4 * row["se"]


def test_the_example_presses_up_to_its_limit_and_starts_again_with_each_shooter():
    example = runpy.run_path(str(EXAMPLE))["press_6_8"]
    outcome = example(dice_for(4, 6, 6, 6, 6, 7, *[4, 7] * 9), presses=2)
    assert outcome.net == (14 + 28 + 42 + 42) - (12 + 36 + 12) - 9 * 36


def test_a_run_does_not_go_on_under_a_changed_strategy(cli):
    file = cli.write(EXAMPLE.name, EXAMPLE.read_text())
    cli(f"run {file.name}:press_6_8 --rounds 2 --seed 1 --jobs 1 --no-compile")
    # No stored round can show this change: only the fingerprint can.
    file.write_text(file.read_text().replace("table.hand == 0", "table.hand in (0, 500)"))
    assert "--accept-change" in cli("resume 1 --rounds 4", code=2).stderr


def test_tables_need_the_covariance_that_gives_their_error():
    with pytest.raises(rollbook.InputError, match="covariances"):
        add_tables(rollbook.experiment(one_bet.function))
