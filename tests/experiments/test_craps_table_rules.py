"""The rules, on scripted dice and in plain Python."""

from fractions import Fraction

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import rollbook
from rollbook.experiments.craps_table import (
    Bet,
    Visit,
    bet,
    bet_odds,
    craps_table,
    take_down,
    visit_with,
)

from support import Scripted, dice_for, plain_rounds

STRATEGIES = craps_table.parameter("strategy").choices
ODDS = craps_table.parameter("odds").choices
TRUE_ODDS = {4: Fraction(2), 5: Fraction(3, 2), 6: Fraction(6, 5)}


def dice_of(rolls):
    """A roll is a total, thrown as a pair where it can be, or the two dice."""
    faces = (dice_for(roll).left if isinstance(roll, int) else roll for roll in rolls)
    return Scripted(*(die for pair in faces for die in pair))


def play(*rolls, shooters=1, **params):
    dice = dice_of(rolls)
    outcome = craps_table(dice, shooters=shooters, **params)
    assert dice.left == []
    return outcome


def play_script(script, *rolls, **params):
    """`script` maps the number of rolls so far to what the player then does."""

    def strategy(dice, table, _):
        for action, *arguments in script.get(table.rolls, ()):
            action(dice, table, *arguments)

    dice = dice_of(rolls)
    outcome = visit_with(strategy)(dice, **{"shooters": 1} | params)
    assert dice.left == []
    return outcome.net, outcome.wagered


def test_a_visit_stores_its_money_rolls_extremes_and_longest_hand():
    outcome = play(7, 11, 4, 7, 2, 3, 12, 6, 9, 6, 5, 7, shooters=2)
    assert outcome == Visit(-20, 80, 12, 980, 1020, 8, ahead=False, broke=False)


@pytest.mark.parametrize(
    ("come_out", "on_pass", "on_dont"),
    [(7, 10, -10), (11, 10, -10), (2, -10, 10), (3, -10, 10), (12, -10, 0)],
)
def test_the_come_out_decides_line_bets_and_a_push_counts_as_wagered(come_out, on_pass, on_dont):
    assert play(come_out, 4, 7)[:2] == (on_pass - 10, 20)
    assert play(come_out, 4, 7, strategy="dont-pass")[:2] == (on_dont + 10, 20)
    for line, gain in ((Bet.COME, on_pass), (Bet.DONT_COME, on_dont)):
        rolls = (4, 7) if come_out == 7 else (4, come_out, 7)
        assert play_script({1: [(bet, line, 0, 10)]}, *rolls) == (gain, 10)


@pytest.mark.parametrize("point", [4, 5, 6, 8, 9, 10])
@pytest.mark.parametrize("odds", ODDS)
def test_odds_are_taken_and_laid_at_true_prices(odds, point):
    low = min(point, 14 - point)
    taken = 10 * {"none": 0, "1x": 1, "2x": 2, "3x": 3, "3-4-5x": low - 1}[odds]
    laid = taken * TRUE_ODDS[low]
    assert play(point, 7, odds=odds)[:2] == (-10 - taken, 10 + taken)
    assert play(point, point, odds=odds, goal=1001).net == 10 + laid
    assert play(point, 7, odds=odds, strategy="dont-pass")[:2] == (10 + taken, 10 + laid)
    assert play(point, point, point, 7, odds=odds, strategy="dont-pass").lowest == 990 - laid


def test_odds_round_up_to_a_size_that_pays_exactly():
    assert play(5, 5, unit=5, odds="1x", goal=1001)[:2] == (5 + 9, 5 + 6)
    assert play(6, 7, unit=7, odds="1x", strategy="dont-pass")[:2] == (7 + 10, 7 + 12)


def test_a_short_rack_takes_as_much_odds_as_it_can():
    assert play(6, 6, bankroll=27, odds="3x", goal=28)[:2] == (10 + 18, 10 + 15)
    assert play(6, 7, bankroll=14, odds="3x")[:2] == (-10, 10)


def test_come_odds_are_off_on_a_come_out_roll_and_dont_come_odds_are_not():
    def script(line):
        return {1: [(bet, line, 0, 10)], 2: [(bet_odds, line)]}

    come, dont = script(Bet.COME), script(Bet.DONT_COME)
    assert play_script(come, 6, 4, 4, 7, odds="1x") == (30, 20)
    assert play_script(come, 6, 4, 7, odds="1x") == (-20, 20)
    assert play_script(come, 6, 4, 6, 4, 7, odds="1x") == (10, 20)
    assert play_script(come, 6, 4, 6, 7, 5, 7, odds="1x") == (-10, 20)
    assert play_script(dont, 6, 4, 6, 4, 7, odds="1x") == (-30, 30)
    assert play_script(dont, 6, 4, 6, 7, 5, 7, odds="1x") == (20, 30)


@pytest.mark.parametrize(
    ("number", "stake", "win"),
    [(4, 10, 18), (5, 10, 14), (6, 12, 14), (8, 12, 14), (9, 10, 14), (10, 10, 18)],
)
def test_a_place_bet_is_a_proper_size_and_off_on_a_come_out_roll(number, stake, win):
    script = {0: [(bet, Bet.PLACE, number, 10)]}
    assert play_script(script, 7, number, 11, number, 4, 7) == (win, stake)
    assert play_script(script, 7, number, 7) == (-stake, stake)


@pytest.mark.parametrize(("number", "win"), [(4, 70), (6, 90), (8, 90), (10, 70)])
def test_a_hardway_wins_on_its_pair_and_loses_on_its_easy_way_or_any_seven(number, win):
    script, half = {0: [(bet, Bet.HARD, number, 10)]}, number // 2
    assert play_script(script, 2, (half, half), 7) == (win, 10)
    assert play_script(script, 5, (half - 1, half + 1), (half, half), 7) == (-10, 10)
    assert play_script(script, 7, (half, half), 7) == (-10, 10)


@pytest.mark.parametrize("twelve", [2, 3])
def test_the_field_pays_double_on_2_and_as_asked_on_12(twelve):
    script = {1: [(bet, Bet.FIELD, 0, 1)]}
    rolls = ((4, total, *{7: (), 4: (5, 7)}.get(total, (7,))) for total in range(2, 13))
    gains = [play_script(script, *hand, field_12_pays=twelve)[0] for hand in rolls]
    assert gains == [2, 1, 1, -1, -1, -1, -1, 1, 1, 1, twelve]


def test_a_bet_can_be_raised_or_taken_down_and_then_is_not_wagered():
    six = (bet, Bet.PLACE, 6, 12)
    assert play_script({0: [six, six], 1: [(bet, Bet.PLACE, 6, 18)]}, 4, 6, 7) == (21, 18)
    assert play_script({0: [six], 1: [(take_down, Bet.PLACE, 6)]}, 4, 7) == (0, 0)
    assert play_script({0: [(bet, Bet.PLACE, 6, 10)]}, 4, 7, bankroll=11) == (0, 0)


@pytest.mark.parametrize(
    ("rolls", "action", "message"),
    [
        (1, (bet, Bet.PASS, 0, 10), "when table.point is 0"),
        (0, (bet, Bet.DONT_PASS, 4, 10), "on number 0"),
        (0, (bet, Bet.COME, 0, 10), "when there is a point"),
        (1, (bet, Bet.PASS_ODDS, 4, 10), "with bet_odds"),
        (1, (bet, Bet.HARD, 5, 10), "a hard 4"),
        (1, (bet, Bet.PLACE, -3, 10), "place a 4"),
        (1, (bet, Bet.FIELD, 0, -10), "not negative"),
        (1, (bet, Bet.FIELD, 0, 2.5), "whole amount"),
        (1, (bet_odds, Bet.PLACE), "odds go behind"),
        (1, (take_down, Bet.PASS, 4), "stays until"),
        (1, (take_down, Bet.PLACE, 7), "no such bet"),
    ],
)
def test_the_table_refuses_what_a_casino_would(rolls, action, message):
    with pytest.raises(ValueError, match=message):
        play_script({rolls: [action]}, 4, 7)


def test_money_that_could_overflow_stops_the_round():
    everything = [(bet, Bet.FIELD, 0, 10**16)]
    with pytest.raises(OverflowError):
        play_script({0: everything, 1: everything}, 3, 3, bankroll=10**16)


def test_three_point_molly_keeps_three_numbers_and_replaces_one_that_wins():
    molly = {"strategy": "three-point-molly"}
    assert play(4, 5, 6, 8, 9, 11, 7, **molly)[:2] == (-30, 30)
    assert play(4, 5, 6, 5, 9, 7, **molly)[:2] == (-20, 40)
    assert play(4, 5, 5, 7, **molly)[:2] == (0, 40)  # one come bet wins as the next takes its place
    assert play(4, 5, 6, 7, odds="3-4-5x", **molly)[:2] == (-150, 150)


def test_place_6_8_bets_again_after_each_win():
    assert play(6, 8, 8, 6, 7, 5, 7, strategy="place-6-8")[:2] == (3 * 14 - 24, 5 * 12)


def test_the_iron_cross_wins_on_everything_but_a_seven():
    gains = [
        play(10, total, *[4] * (total == 10), 7, strategy="iron-cross", field_12_pays=3).net + 44
        for total in (2, 3, 4, 5, 6, 8, 9, 10, 11, 12)
    ]
    assert gains == [20, 10, 10, 4, 4, 4, 10, 10, 10, 30]


def test_the_martingale_doubles_until_it_wins_and_bets_what_is_left_when_it_cannot():
    assert play(2, 3, 12, 7, 4, 7, strategy="martingale")[:5] == (0, 160, 6, 930, 1010)
    assert play(2, 2, 2, strategy="martingale", bankroll=55) == (-55, 55, 3, 0, 55, 3, False, True)


def test_bets_that_are_open_at_the_goal_are_played_out_and_no_more_are_made():
    outcome = play(4, 6, 6, 5, 7, strategy="place-6-8", shooters=10, goal=1010)
    assert outcome == Visit(2, 24, 5, 1000, 1014, 5, ahead=True, broke=False)
    outcome = play(4, 5, 4, 7, strategy="three-point-molly", shooters=10, goal=1010)
    assert outcome[:3] == (-10, 30, 4)


def test_a_player_is_broke_only_when_the_money_on_the_table_is_gone_too():
    assert play(4, 4, 2, 3, bankroll=15, shooters=10) == (-10, 30, 4, 5, 25, 4, False, True)
    assert play(4, 7, bankroll=35, strategy="place-6-8", shooters=10).broke
    assert not play(4, 7, bankroll=36, strategy="place-6-8").broke


@settings(max_examples=60)
@given(
    strategy=st.sampled_from(STRATEGIES),
    odds=st.sampled_from(ODDS),
    unit=st.integers(1, 30),
    bankroll=st.integers(30, 300),
    seed=st.integers(0, 1 << 60),
)
def test_no_visit_spends_money_that_it_lacks(strategy, odds, unit, bankroll, seed):
    dice = rollbook.Stream(seed)
    outcome = craps_table(dice, bankroll, unit, strategy, odds, shooters=4, goal=bankroll + 50)
    assert 0 <= outcome.lowest <= bankroll + outcome.net <= outcome.highest
    assert -outcome.net <= outcome.wagered
    assert all(type(value) in (int, bool) for value in outcome)


GOLDEN = {
    "pass": [
        (-50, 210, 76, 950, 1020, 17, False, False),
        (40, 280, 105, 1000, 1070, 20, True, False),
        (10, 310, 92, 980, 1020, 19, True, False),
    ],
    "dont-pass": [
        (200, 290, 14, 1000, 1200, 7, True, False),
        (120, 1120, 60, 920, 1130, 11, True, False),
        (250, 600, 37, 980, 1250, 9, True, False),
    ],
    "three-point-molly": [
        (-50, 1990, 70, 720, 1150, 20, False, False),
        (-680, 2290, 89, 320, 1010, 14, False, False),
        (-680, 1680, 58, 280, 1070, 14, False, False),
    ],
    "place-6-8": [
        (96, 528, 104, 996, 1120, 19, True, False),
        (-100, 360, 82, 900, 1022, 18, False, False),
        (-30, 420, 75, 970, 1074, 19, False, False),
    ],
    "iron-cross": [
        (20, 1206, 93, 930, 1124, 31, True, False),
        (-42, 1196, 87, 926, 1104, 33, False, False),
        (30, 1216, 85, 884, 1074, 23, True, False),
    ],
    "martingale": [
        (240, 540, 23, 880, 1240, 10, True, False),
        (290, 800, 39, 890, 1290, 17, True, False),
        (-1000, 1590, 70, 0, 1000, 34, False, True),
    ],
}


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_the_first_rounds_never_change(strategy):
    params = {} if strategy == "pass" else {"strategy": strategy, "odds": "3-4-5x", "goal": 1200}
    assert plain_rounds(craps_table, 1, range(3), **params) == GOLDEN[strategy]
