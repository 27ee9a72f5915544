import pytest

from rollbook.experiments.bankroll import bankroll
from rollbook.experiments.blackjack import blackjack
from rollbook.experiments.blackjack.rules import Result
from rollbook.experiments.boxcars import boxcars
from rollbook.experiments.craps import craps
from rollbook.experiments.d20 import d20

from support import Scripted, dice_for


def play(experiment, stream, **params):
    outcome = tuple(experiment(stream, **params))
    assert not stream.left, "it stopped early"
    return outcome


@pytest.mark.parametrize(
    ("totals", "outcome"),
    [
        ([7], (True, 1, 0)),
        ([11], (True, 1, 0)),
        ([2], (False, 1, 0)),
        ([3], (False, 1, 0)),
        ([12], (False, 1, 0)),
        ([10, 9, 3, 2, 9, 12, 11, 9, 7], (False, 9, 10)),
        ([8, 11, 10, 11, 10, 8], (True, 6, 8)),
    ],
)
def test_craps(totals, outcome):
    assert play(craps, dice_for(*totals)) == outcome


def test_boxcars_counts_only_double_sixes_within_a_throw():
    assert play(boxcars, Scripted(6, 6, 5, 6, 6, 1, 6, 6), throws=4) == (2,)


def test_d20_counts_attempts():
    assert play(d20, Scripted(19, 1, 20)) == (3,)
    assert play(d20, Scripted(19, 1, 20, 3), advantage=True) == (2,)
    assert play(d20, Scripted(3, 20), advantage=True) == (1,)


def dealing(*values):
    """Places in one deck that give these cards: player, dealer, player, dealer, then draws."""
    deck = sorted([*range(1, 10), 10, 10, 10, 10] * 4)
    places = []
    for value in values:
        places.append(deck.index(value))
        deck.remove(value)
    return Scripted(*places)


@pytest.mark.parametrize(
    ("cards", "params", "outcome"),
    [
        ((1, 5, 10, 6), {}, (Result.player, 21, 11)),  # a natural: the dealer never draws
        ((5, 1, 6, 10), {}, (Result.dealer, 11, 21)),
        ((1, 10, 10, 1), {}, (Result.push, 21, 21)),
        ((10, 2, 6, 3, 10), {}, (Result.dealer, 26, 5)),  # a bust loses at once
        ((10, 10, 7, 6, 10), {}, (Result.player, 17, 26)),
        ((10, 10, 7, 7), {}, (Result.push, 17, 17)),
        ((1, 10, 1, 8, 1, 6), {}, (Result.player, 19, 18)),  # A-A-A-6
        ((1, 10, 1, 8, 10, 5), {}, (Result.dealer, 17, 18)),  # A-A-10 is 12
        ((5, 5, 6, 6, 10, 10), {}, (Result.push, 21, 21)),
        ((10, 10, 3, 7, 2), {"hit": 17, "player_hit": 12}, (Result.dealer, 13, 19)),
    ],
)
def test_blackjack(cards, params, outcome):
    assert play(blackjack, dealing(*cards), **params) == outcome


def test_bankroll_stops_when_the_games_or_the_money_run_out():
    assert play(bankroll, dice_for(7, 4, 4, 2), start=20, bet=10, games=3) == (30, 3)
    assert play(bankroll, dice_for(2, 6, 7), start=25, bet=10, games=9) == (5, 2)
