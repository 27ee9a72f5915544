"""The house edge of a chart on a fresh shoe, by enumeration. It shares no code with the game.

A hand is a sorted tuple of cards. Every value is joint with "the dealer has no natural", so the
peek needs no conditional odds.
"""

import functools
from collections import Counter

import numpy as np

CARDS = range(1, 11)
NAMES = ["", "A", *map(str, range(2, 11))]
COLUMN = {card: (card - 2) % 10 for card in CARDS}
WISHES = {"H": "H", "S": "S", "D": "DH", "Ds": "DS", "R": "RH", "Rs": "RS", "Rp": "RP", "P": "P"}


@functools.cache
def total(hand):
    return sum(hand) + 10 * is_soft(hand)


def is_soft(hand):
    return 1 in hand and sum(hand) <= 11


@functools.cache
def plus(hand, *cards):
    return tuple(sorted(hand + cards))


@functools.cache
def dealer_draws(up, hit_soft_17):
    """Each set of cards that ends the dealer's hand, its total, and its number of orders."""
    going, ended = Counter({(): 1}), Counter()
    while going:
        before, going = going, Counter()
        for drawn, orders in before.items():
            for more in (plus(drawn, card) for card in CARDS):
                hand = (up, *more)
                if total(hand) < 17 or (hit_soft_17 and total(hand) == 17 and is_soft(hand)):
                    going[more] += orders
                elif not (len(hand) == 2 and total(hand) == 21):
                    ended[more] += orders
    counts = np.array([[len(drawn), *map(drawn.count, CARDS)] for drawn in ended]).T
    totals = np.array([min(total((up, *drawn)), 22) - 17 for drawn in ended])
    return counts + 16 * np.arange(11)[:, None], totals, np.array(list(ended.values()))


@functools.cache
def left(decks, gone):
    """The cards in the shoe: all of them, then by value."""
    by_value = (4 * decks * (4 if card == 10 else 1) - gone.count(card) for card in CARDS)
    return (52 * decks - len(gone), *by_value)


@functools.cache
def dealer_odds(decks, hit_soft_17, up, gone):
    """Of 17 to 21, and bust."""
    counts, totals, orders = dealer_draws(up, hit_soft_17)
    ways = np.ones((11, 16))
    ways[:, 1:] = np.maximum(np.array(left(decks, gone))[:, None] - np.arange(15.0), 0).cumprod(1)
    ways[0] = 1 / ways[0]
    return np.bincount(totals, orders * ways.ravel()[counts].prod(0), 6).tolist()


@functools.cache
def next_cards(decks, gone):
    shoe = left(decks, gone)
    return [(card, shoe[card] / shoe[0]) for card in CARDS if shoe[card] > 0]


def survives_peek(decks, up, gone):
    shoe = left(decks, gone)
    return 1 - shoe[11 - up] / shoe[0] if up in (1, 10) else 1


@functools.cache
def standing(decks, hit_soft_17, up, hand, others):
    gone, mine = plus(hand, *others), total(hand)
    if mine > 21:
        return -survives_peek(decks, up, gone)
    *made, bust = dealer_odds(decks, hit_soft_17, up, gone)
    return bust + sum(p * ((mine > it) - (mine < it)) for it, p in enumerate(made, 17))


def house_edge(chart, decks, natural_pays=1.5, **rules):
    """`chart` maps rows such as "hard 16" to their entries against 2 to 10, then the ace."""
    return -sum(
        left(decks, ())[up] / (52 * decks) * against(up, chart, decks, natural_pays, **rules)
        for up in CARDS
    )


def against(
    up, chart, decks, natural_pays, hit_soft_17=False, double_after_split=True, surrender=False
):
    """What the player expects to win when the dealer shows `up`."""

    draws = functools.partial(next_cards, decks)
    no_natural = functools.partial(survives_peek, decks, up)
    stand = functools.partial(standing, decks, hit_soft_17, up)

    def move(hand, allowed):
        rows = [f"{'soft' if is_soft(hand) else 'hard'} {total(hand)}"]
        if len(hand) == 2 and hand[0] == hand[1]:
            rows.insert(0, f"pair {NAMES[hand[0]]}")
        for row in rows:
            entry = chart[row][COLUMN[up]]
            if entry in ("Ph", "Pd", "Ps"):
                entry = "P" if double_after_split else entry[1].upper()
            if "P" in allowed or "P" not in WISHES[entry]:
                return next(wish for wish in WISHES[entry] if wish in allowed)

    @functools.cache
    def value(hand, others, allowed):
        chosen, gone = "S" if total(hand) > 21 else move(hand, allowed), plus(hand, *others)
        if chosen == "H":
            return sum(p * value(plus(hand, card), others, "HS") for card, p in draws(gone))
        if chosen == "D":
            return sum(2 * p * stand(plus(hand, card), others) for card, p in draws(gone))
        if chosen == "P":
            return split(hand[0])
        return stand(hand, others) if chosen == "S" else -no_natural(gone) / 2

    def split(paired):
        allowed = "HSD" if double_after_split else "HS"
        resplits = paired != 1 and move((paired, paired), allowed + "P") == "P"

        @functools.cache
        def one_hand(seen, pairs):
            """A hand whose second card pairs it or not, as `pairs` says, with `seen` such gone."""
            others = plus((up,), *[paired] * (seen - 1))
            return sum(
                p * stand(hand, others) if paired == 1 else p * value(hand, others, allowed)
                for card, p in draws(plus(others, paired))
                if (card == paired) in pairs and (hand := plus((paired,), card))
            )

        def joint(seen, unlike, pairs):
            """`one_hand`, and `unlike` further cards are not the paired card."""
            shoe = left(decks, plus((up,), *[paired] * seen))
            if not unlike:
                return one_hand(seen, pairs)
            if shoe[paired] == 0:
                return joint(seen, unlike - 1, pairs)
            alike = shoe[paired] / shoe[0] * joint(seen + 1, unlike - 1, pairs)
            return joint(seen, unlike - 1, pairs) - alike

        # The order of the cards does not change their odds, so the hands can be taken one by one.
        def hands(count, done):
            if done == count or count == 4 or not resplits:
                finished = done * joint(count, done - 1, (False,)) if done else 0
                if done == count:
                    return finished
                return finished + (count - done) * joint(count, done, (False, True))
            shoe = left(decks, plus((up,), *[paired] * count))
            again = shoe[paired] / shoe[0] * hands(count + 1, done) if shoe[paired] else 0
            return again + hands(count, done + 1)

        return hands(2, 0)

    expected = 0.0
    for first, p in draws((up,)):
        for second, q in draws(plus((up,), first)):
            hand = plus((first,), second)
            played = no_natural(plus(hand, up))
            if total(hand) == 21:
                expected += p * q * played * natural_pays
            else:
                expected += p * q * (value(hand, (up,), "HSDP" + "R" * surrender) + played - 1)
    return expected
