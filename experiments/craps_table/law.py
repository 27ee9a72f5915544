"""The exact answers, for comparison only.

They are those of a visit that sees all its shooters and can afford every bet, so they are given
only when anything else is too rare for any run to show.
"""

import math
from typing import NamedTuple

from rollbook.experiments.craps.law import WAYS
from rollbook.experiments.craps_table.layout import Bet, full_odds, odds_multiples, proper

SEVEN_OUT = 196 / 495  # the chance that a come-out roll leads to the end of the hand
HAND_ROLLS = 1671 / 196
POINT_ROLLS = 6  # of a hand's rolls, on average, those with a point: it takes one 7 among them
LINE_EDGES = {Bet.PASS: 7 / 495, Bet.DONT_PASS: 3 / 220}
PLACE_EDGES = {5: 1 / 25, 6: 1 / 66, 8: 1 / 66}
FIELD_EDGES = {2: 1 / 18, 3: 1 / 36}
NEGLIGIBLE = 1e-9


class Hand(NamedTuple):
    """The means of one shooter's hand, and the most that it ever has on the layout."""

    loss: float
    wagered: float
    exposed: int


def exact_means(
    bankroll: int,
    unit: int,
    strategy: str,
    odds: str,
    shooters: int,
    goal: int | None,
    field_12_pays: int,
) -> dict[str, float]:
    if goal is not None or strategy == "martingale":
        return {}
    if strategy == "place-6-8":
        hands = [place_bet(number, unit) for number in (6, 8)]
    elif strategy == "iron-cross":
        field = Hand(POINT_ROLLS * unit * FIELD_EDGES[field_12_pays], POINT_ROLLS * unit, unit)
        hands = [field, *(place_bet(number, unit) for number in (5, 6, 8))]
    else:
        line = line_bet(Bet.DONT_PASS if strategy == "dont-pass" else Bet.PASS, unit, odds)
        hands = [line] * (3 if strategy == "three-point-molly" else 1)

    # Some bets can lose once a come-out, others on every roll. Of two rolls, 1 in 9 end the hand.
    losses = bankroll // sum(hand.exposed for hand in hands)
    on_any_roll = strategy in ("iron-cross", "three-point-molly")
    tries, chance = (losses // 2, 1 / 9) if on_any_roll else (losses, SEVEN_OUT)
    if chance_of_fewer(shooters, tries, chance) > NEGLIGIBLE:
        return {}
    means = {"rolls": shooters * HAND_ROLLS}
    if strategy != "three-point-molly":  # how many come bets it makes has no short formula
        means["net"] = -shooters * sum(hand.loss for hand in hands)
        means["wagered"] = shooters * sum(hand.wagered for hand in hands)
    return means


def line_bet(line: Bet, unit: int, odds: str) -> Hand:
    multiples, bets = odds_multiples(odds), 1 / SEVEN_OUT
    behind = {n: full_odds(line, n, unit * multiples[ways - 3]) for n, ways in WAYS.items()}
    stake = unit + sum(behind[number] * ways for number, ways in WAYS.items()) / 36
    return Hand(bets * unit * LINE_EDGES[line], bets * stake, unit + max(behind.values()))


def place_bet(number: int, unit: int) -> Hand:
    stake = proper(Bet.PLACE, number, unit)
    wagered = POINT_ROLLS * (WAYS[number] + 6) / 36 * stake
    return Hand(wagered * PLACE_EDGES[number], wagered, stake)


def chance_of_fewer(hits: int, tries: int, chance: float) -> float:
    """Chernoff's upper bound on the chance of fewer than `hits` in `tries`."""
    if hits >= tries * chance:
        return 1.0
    share = hits / tries
    gap = share * math.log(share / chance) + (1 - share) * math.log((1 - share) / (1 - chance))
    return math.exp(-tries * gap)
