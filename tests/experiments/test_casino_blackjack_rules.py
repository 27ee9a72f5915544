"""The rules, on scripted cards. A deal starts: player, dealer's up card, player, hole card."""

import functools
from collections import Counter

import pytest

import rollbook
from rollbook.experiments.casino_blackjack import casino_blackjack, hands, shoe
from rollbook.experiments.casino_blackjack.basic import basic_chart
from rollbook.experiments.casino_blackjack.chart_text import chart_to_text


def values(script):
    return [int({"A": 1, "T": 10}.get(card, card)) for card in script.split()]


def full(decks):
    return Counter({value: decks * (16 if value == 10 else 4) for value in range(1, 11)})


class Stacked(rollbook.Stream):
    """Deals these cards, and checks that the game draws from just the cards that are left."""

    def __init__(self, script, decks):
        super().__init__()
        self.script, self.left, self.notes = values(script), full(decks), []
        self.table, self.discards = Counter(), Counter()

    def integers(self, bound):
        self.left = +self.left or self.discards.copy()
        assert bound == self.left.total()
        card = self.script.pop(0)
        assert self.left[card] > 0
        self.left[card] -= 1
        self.table[card] += 1
        return sum(count for value, count in self.left.items() if value < card)

    def note(self, template, *values):
        self.notes.append(template.format(*values))
        if template.startswith("Deal "):
            self.discards, self.table = self.discards + self.table, Counter()


def play(script, **params):
    """The outcome and the narration of a round that uses exactly these cards."""
    stored = casino_blackjack.complete({"penetration": 0.0} | params)
    cards = Stacked(script, stored["decks"])
    outcome = casino_blackjack(cards, **casino_blackjack.arguments(stored))
    assert not cards.script
    return outcome, cards.notes


def net(script, **params):
    return play(script, **params)[0].net


def basic_but(**rows):
    changed = {row.replace("_", " "): [entry] * 10 for row, entry in rows.items()}
    return "own\n" + chart_to_text(basic_chart(6, False, True, False) | changed)


@pytest.mark.parametrize(
    ("cards", "total", "soft"),
    [
        ("A A A 6", 19, True),
        ("A A T", 12, False),
        ("A 5 5", 21, True),
        ("A 5 5 A", 12, False),
        ("A T A", 12, False),
        ("A A", 12, True),
        ("T 6 A", 17, False),
        ("A 6 T 5", 22, False),
    ],
)
def test_an_ace_counts_11_only_while_that_does_not_bust(cards, total, soft):
    hand = functools.reduce(hands.with_card, values(cards), hands.NO_CARDS)
    assert (hands.total(hand), hands.is_soft(hand)) == (total, soft)


def test_three_aces_and_a_six_push_with_19():
    assert net("A T A 9  A 6", strategy="mimic-dealer") == 0
    assert net("T A 9 A  A 6") == 0


def test_two_aces_and_a_ten_are_12_and_draw_again():
    assert net("A T A 9  T 8", strategy="mimic-dealer") == 100
    assert net("T A 9 A  T 8") == -100


def test_soft_21_and_an_ace_are_12():
    outcome, notes = play("A T 5 9  5 A 8", strategy=basic_but(soft_21="H"))
    assert any(note.startswith("The player gets an ace, and has 12.") for note in notes)
    assert outcome.net == 100


@pytest.mark.parametrize(("pays", "won"), [(1.5, 150), (1.2, 120), (1.0, 100), (1.15, 115)])
def test_a_natural_is_paid_exactly_before_the_dealer_can_draw_to_21(pays, won):
    assert net("A 6 T 5", natural_pays=pays) == won


@pytest.mark.parametrize("script", ["6 T 5 A", "6 A 5 T", "8 T 8 A", "T A 6 T"])
def test_the_dealers_natural_takes_one_bet_before_any_draw_split_or_surrender(script):
    assert net(script, surrender=True) == -100


def test_two_naturals_push_and_so_do_two_drawn_21s():
    assert net("A T T A") == 0
    assert net("T T 6 6  5  5") == 0


def test_21_after_a_split_is_no_natural():
    assert net("A 9 A T  T T") == 200
    assert net("A 6 A 5  T T  T") == 0
    assert net("T 6 T T  A A  4", strategy=basic_but(pair_10="P")) == 200


def test_split_aces_get_one_card_and_are_not_split_again():
    assert net("A 6 A T  A 2  2") == -200


def test_each_split_hand_is_finished_before_the_next_gets_its_card():
    # 8-3 doubles on the ten, and 8-9 stands. Dealt the other way, 8-3-9 and 8-T would make 200.
    outcome, notes = play("8 T 8 8  3 T  9")
    assert outcome == (1, 100, 100)
    assert notes[-2:] == [
        "The player wins 200, with 21 to the dealer's 18.",
        "The player loses 100, with 17 to the dealer's 18.",
    ]


def test_pairs_split_to_four_hands_and_a_fifth_pair_is_played_as_its_total():
    assert net("8 7 8 T  8 8  8 4  T T T") == 400
    assert net("8 7 8 T  T  8 T  8 T  8 4") == 400
    assert net("2 7 2 T  2 2  2 T 4  T 6  T 6  T 6") == 400


def test_a_split_hand_doubles_only_where_that_is_allowed():
    script = "8 T 8 8  3 T  T"
    assert (net(script), net(script, double_after_split=False)) == (200, 100)


def test_some_pairs_are_split_only_where_they_may_then_double():
    assert net("4 5 4 T  T T  T") == 200
    assert net("4 5 4 T  T  T", double_after_split=False) == 100
    assert net("4 5 4 T  T  T", double_after_split=False, decks=1) == 200


def test_a_double_takes_one_card_and_needs_a_hand_of_two():
    assert net("6 6 5 T  2  2") == -200
    assert net("2 6 3 T  6 T  2") == 100
    assert net("A 6 2 T  5  2", strategy=basic_but(soft_13="H")) == 0  # Ds stands on three cards


def test_surrender_gives_up_half_and_only_on_the_first_two_cards():
    assert net("T T 6 9", surrender=True) == -50
    assert net("T T 6 9  4") == 100
    assert net("T T 2 9  3 5", surrender=True) == 100
    assert net("8 T 8 9  7 5  T", surrender=True) == 0


def test_eights_that_would_surrender_are_split_where_they_cannot():
    assert net("8 A 8 9", hit_soft_17=True, surrender=True) == -50
    assert net("8 A 8 9  T T", hit_soft_17=True) == -200


def test_the_dealer_hits_soft_17_only_by_the_rule_and_never_hard_17():
    assert net("T 6 8 A") == 100
    assert net("T 6 8 A  2", hit_soft_17=True) == -100
    assert net("T 6 8 A  T", hit_soft_17=True) == 100
    assert net("T 2 8 4  A 2", hit_soft_17=True) == -100


def test_a_bust_hand_loses_though_the_dealer_busts_and_she_draws_only_for_a_live_one():
    assert net("T T 6 6  T") == -100
    assert net("8 T 8 6  6 T  T  T") == 0
    assert net("8 T 8 6  T  6 T  T") == 0


def test_mimic_dealer_follows_the_tables_rule_for_soft_17():
    assert net("A T 6 8", strategy="mimic-dealer") == -100
    assert net("A T 6 8  2", strategy="mimic-dealer", hit_soft_17=True) == 100


@pytest.mark.parametrize("script", ["T T 2 7", "A T A 7", "A T 2 7", "6 T 5 7  A"])
def test_never_bust_stands_on_any_12(script):
    assert net(script, strategy="never-bust") == -100


def counts(notes):
    return [int(note.rpartition("Count ")[2][:-1]) for note in notes if "Count " in note]


def test_the_hole_card_is_counted_once_and_only_when_it_is_shown():
    _, notes = play("9 8 7 5  4  7")
    assert counts(notes) == [0, 0, 0, 1, 2, 2]
    assert notes[-3].startswith("The dealer turns over a 5")


@pytest.mark.parametrize(
    ("script", "count"), [("T 9 6 5  T", 0), ("T T 6 5", 0), ("A 9 T 5", -1), ("9 A 8 T", -2)]
)
def test_the_hole_card_is_shown_however_the_deal_ends(script, count):
    assert counts(play(script, surrender=script == "T T 6 5")[1])[-1] == count


@pytest.mark.parametrize(
    ("decks", "spread", "bet"), [(1, 12, 600), (1, 4, 400), (2, 12, 300), (6, 12, 100), (1, 1, 100)]
)
def test_the_bet_is_the_true_count_rounded_down_up_to_the_spread(decks, spread, bet):
    # The first deal leaves a running count of +6: a true count of 6.9, 3.2 or 1.02.
    script = "5 4 4 5  6  3 9    A 9 T 9"
    outcome, _ = play(script, decks=decks, spread=spread, penetration=8 / (52 * decks))
    assert outcome == (2, 100 + bet, -200 + bet * 3 // 2)


def test_a_negative_count_bets_the_least():
    assert play("T T T T  T T T 9", decks=1, spread=8, penetration=0.1)[0] == (2, 200, 100)


@pytest.mark.parametrize(("cut", "deals"), [(0, 1), (4, 1), (5, 2), (8, 2), (9, 3)])
def test_no_deal_starts_once_the_cut_card_is_reached(cut, deals):
    assert play("T T T T " * deals, decks=1, penetration=cut / 52)[0].hands == deals


def test_a_shoe_that_empties_in_mid_hand_finishes_it_from_the_discards():
    naturals = "A 2 T 2  A 2 T 2  A 3 T 3  A 3 T 3"
    stands = "T 9 T 9  T 9 T 9  T T 8 8  T T 8 8  T 7 T 7 7  T 6 T 6 6"
    script = f"{naturals}  {stands}  7 4 6 4 4 4 5  5 5 5"  # the 52nd card is the player's second
    outcome, notes = play(f"{script} T  T 2", decks=1, penetration=1.0)
    assert outcome == (12, 1200, 900)
    assert notes.count("The shoe is empty. The discards are shuffled to finish the deal.") == 1
    assert notes[-1] == "The player wins 200, with 20 to the dealer's 17."


@pytest.mark.parametrize("decks", [1, 8])
def test_every_place_in_the_shoe_holds_one_card(decks):
    pile = shoe.fresh_shoe(decks).left
    expected = sorted(full(decks).elements())
    while expected:
        assert [shoe.remove(pile, place)[0] for place in range(shoe.size(pile))] == expected
        place = 37 * len(expected) // 53
        expected.pop(place)
        pile = shoe.remove(pile, place)[1]
    assert pile == (0, 0)
