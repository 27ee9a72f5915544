"""Blackjack as casinos deal it: one player, from the shuffle to the cut card."""

from typing import Annotated, Any, NamedTuple

import rollbook
from rollbook.experiments.casino_blackjack.charts import Move, choose
from rollbook.experiments.casino_blackjack.hands import (
    ACE,
    NO_CARDS,
    Hand,
    is_soft,
    total,
    with_card,
)
from rollbook.experiments.casino_blackjack.shoe import (
    MOST_DECKS,
    Shoe,
    clear_table,
    draw,
    fresh_shoe,
    show,
    true_count,
)
from rollbook.experiments.casino_blackjack.strategies import parse_strategy, read_strategy

UNIT = 100  # the smallest bet, so that half a bet and a natural's pay are whole numbers
MOST_HANDS = 4
CARD_NAMES = ("", "an ace", "a 2", "a 3", "a 4", "a 5", "a 6", "a 7", "an 8", "a 9", "a ten-card")


class Winnings(NamedTuple):
    hands: int  # a hand that is split counts once
    first_bets: int  # before doubles and splits
    net: int


class Rules(NamedTuple):
    hit_soft_17: bool
    double_after_split: bool
    surrender: bool
    natural_pays: int  # on a bet of UNIT


@rollbook.experiment(
    compile=True, version=1, name="casino-blackjack", covariances=[("net", "first_bets")]
)
def casino_blackjack(
    cards: rollbook.Stream,
    decks: Annotated[int, rollbook.Between(1, MOST_DECKS)] = 6,
    hit_soft_17: bool = False,
    double_after_split: bool = True,
    surrender: bool = False,
    natural_pays: Annotated[float, rollbook.Between(1, 10)] = 1.5,
    penetration: Annotated[float, rollbook.Between(0, 1)] = 0.75,
    strategy: Annotated[Any, rollbook.Parsed(parse_strategy, read=read_strategy)] = "basic",
    spread: Annotated[int, rollbook.Between(1, 100)] = 1,
) -> Winnings:
    """One shoe of blackjack under a casino's rules, played by a strategy chart."""
    rules = Rules(hit_soft_17, double_after_split, surrender, int(UNIT * natural_pays + 0.5))
    moves = strategy[decks - 1, int(hit_soft_17), int(double_after_split), int(surrender)]
    shoe, cut_card = fresh_shoe(decks), int(52 * decks * penetration + 0.5)
    hands = first_bets = net = 0
    while hands == 0 or shoe.dealt < cut_card:
        hands += 1
        bet = UNIT
        if spread > 1:
            bet *= max(1, min(true_count(shoe), spread))
            cards.note("The true count is {:+}.", true_count(shoe))
        cards.note("Deal {}: the player bets {}.", hands, bet)
        won, shoe = play_deal(cards, shoe, moves, rules, bet)
        first_bets, net, shoe = first_bets + bet, net + won, clear_table(shoe, decks)
    return Winnings(hands, first_bets, net)


@casino_blackjack.check
def pays_whole_money(natural_pays: float, **_: object) -> None:
    if abs(UNIT * natural_pays - round(UNIT * natural_pays)) > 1e-9:
        raise ValueError(
            f"natural_pays={natural_pays} cannot be paid exactly on a bet of {UNIT}. "
            "Give at most two decimals, such as 1.5 for 3 to 2, or 1.2 for 6 to 5."
        )


def play_deal(
    cards: rollbook.Stream, shoe: Shoe, moves: Any, rules: Rules, bet: int
) -> tuple[int, Shoe]:
    """What the player wins on one first bet."""
    hand, shoe = take(cards, shoe, NO_CARDS, "player gets")
    dealer, shoe = take(cards, shoe, NO_CARDS, "dealer shows")
    hand, shoe = take(cards, shoe, hand, "player gets")
    hole, shoe = draw(cards, shoe)
    cards.note("The dealer takes a card face down.")
    up, dealer = dealer.last, with_card(dealer, hole)
    if total(hand) == 21 or total(dealer) == 21:  # the dealer peeks, so no more is staked
        shoe = turn_up(cards, shoe, dealer, "dealer turns over")
        return settle_naturals(cards, total(hand), total(dealer), rules, bet), shoe

    hands, played, lowest = 1, 0, 22
    finished = ((0, 0), (0, 0), (0, 0), (0, 0))  # each hand's total and stake, the latest first
    paired = hand.last
    while played < hands:
        if hands > 1:  # a split hand gets its second card only when its turn comes
            cards.note("Hand {} starts with {}.", played + 1, CARD_NAMES[paired])
            hand, shoe = take(cards, shoe, with_card(NO_CARDS, paired), "player gets")
        stake = bet
        while total(hand) <= 21 and not (hands > 1 and paired == ACE):
            may_double = hand.size == 2 and (hands == 1 or rules.double_after_split)
            may_surrender = hand.size == 2 and hands == 1 and rules.surrender
            move = choose(moves, hand, up, may_double, hands < MOST_HANDS, may_surrender)
            if move == Move.stand.value:
                cards.note("The player stands.")
                break
            if move == Move.surrender.value:
                cards.note("The player surrenders, and loses {}.", bet // 2)
                return -(bet // 2), turn_up(cards, shoe, dealer, "dealer turns over")
            if move == Move.split.value:
                cards.note("The player splits, and bets another {}.", bet)
                hands, hand = hands + 1, with_card(NO_CARDS, paired)
            if move == Move.double.value:
                stake = 2 * bet
                cards.note("The player doubles the bet to {}.", stake)
            hand, shoe = take(cards, shoe, hand, "player gets")
            if move == Move.double.value:
                break
        finished = ((total(hand), stake), finished[0], finished[1], finished[2])
        played, lowest = played + 1, min(lowest, total(hand))

    shoe = turn_up(cards, shoe, dealer, "dealer turns over")
    while lowest <= 21 and dealer_hits(dealer, rules.hit_soft_17):
        dealer, shoe = take(cards, shoe, dealer, "dealer draws")
    won = 0
    for place in range(hands - 1, -1, -1):
        mine, stake = finished[place]
        won += settle(cards, mine, total(dealer), stake)
    return won, shoe


def dealer_hits(dealer: Hand, hit_soft_17: bool) -> bool:
    return total(dealer) < 17 + (hit_soft_17 & is_soft(dealer))


def take(cards: rollbook.Stream, shoe: Shoe, hand: Hand, who: str) -> tuple[Hand, Shoe]:
    card, shoe = draw(cards, shoe)
    hand = with_card(hand, card)
    return hand, turn_up(cards, shoe, hand, who)


def turn_up(cards: rollbook.Stream, shoe: Shoe, hand: Hand, who: str) -> Shoe:
    """Show the hand's newest card."""
    shoe = show(shoe, hand.last)
    card, soft, count = CARD_NAMES[hand.last], "soft " if is_soft(hand) else "", shoe.running_count
    cards.note("The {} {}, and has {}{}. Count {:+}.", who, card, soft, total(hand), count)
    return shoe


def settle_naturals(cards: rollbook.Stream, mine: int, theirs: int, rules: Rules, bet: int) -> int:
    if mine == theirs:
        cards.note("Both have a natural: a push.")
        return 0
    if theirs == 21:
        cards.note("The dealer has a natural. The player loses {}.", bet)
        return -bet
    pay = bet // UNIT * rules.natural_pays
    cards.note("The player has a natural, and wins {}.", pay)
    return pay


def settle(cards: rollbook.Stream, mine: int, theirs: int, stake: int) -> int:
    if mine > 21:
        cards.note("The player is bust with {}, and loses {}.", mine, stake)
        return -stake
    if mine < theirs <= 21:
        cards.note("The player loses {}, with {} to the dealer's {}.", stake, mine, theirs)
        return -stake
    if mine == theirs:
        cards.note("A push: both have {}.", mine)
        return 0
    cards.note("The player wins {}, with {} to the dealer's {}.", stake, mine, theirs)
    return stake


casino_blackjack.possible(hands=rollbook.Between(1), first_bets=rollbook.Between(1))
