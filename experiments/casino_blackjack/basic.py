"""Basic strategy: the best chart of totals and pairs for a table's rules, on a fresh shoe."""

from rollbook.experiments.casino_blackjack.chart_text import chart_from_text
from rollbook.experiments.casino_blackjack.charts import UP_CARDS, Chart
from rollbook.experiments.casino_blackjack.hands import ACE

# For a dealer who stands on soft 17.
_SIX_DECKS = chart_from_text(
    """\
    hand,       2,  3,  4,  5,  6,  7,  8,  9,  10, A
    hard 4-8,   H,  H,  H,  H,  H,  H,  H,  H,  H,  H
    hard 9,     H,  D,  D,  D,  D,  H,  H,  H,  H,  H
    hard 10,    D,  D,  D,  D,  D,  D,  D,  D,  H,  H
    hard 11,    D,  D,  D,  D,  D,  D,  D,  D,  D,  H
    hard 12,    H,  H,  S,  S,  S,  H,  H,  H,  H,  H
    hard 13-14, S,  S,  S,  S,  S,  H,  H,  H,  H,  H
    hard 15,    S,  S,  S,  S,  S,  H,  H,  H,  R,  H
    hard 16,    S,  S,  S,  S,  S,  H,  H,  R,  R,  R
    hard 17+,   S,  S,  S,  S,  S,  S,  S,  S,  S,  S
    soft 13-14, H,  H,  H,  D,  D,  H,  H,  H,  H,  H
    soft 15-16, H,  H,  D,  D,  D,  H,  H,  H,  H,  H
    soft 17,    H,  D,  D,  D,  D,  H,  H,  H,  H,  H
    soft 18,    S,  Ds, Ds, Ds, Ds, S,  S,  H,  H,  H
    soft 19+,   S,  S,  S,  S,  S,  S,  S,  S,  S,  S
    pair 2,     Ph, Ph, P,  P,  P,  P,  H,  H,  H,  H
    pair 3,     Ph, Ph, P,  P,  P,  P,  H,  H,  H,  H
    pair 4,     H,  H,  H,  Ph, Ph, H,  H,  H,  H,  H
    pair 5,     D,  D,  D,  D,  D,  D,  D,  D,  H,  H
    pair 6,     Ph, P,  P,  P,  P,  H,  H,  H,  H,  H
    pair 7,     P,  P,  P,  P,  P,  P,  H,  H,  H,  H
    pair 8,     P,  P,  P,  P,  P,  P,  P,  P,  P,  P
    pair 9,     P,  P,  P,  P,  P,  S,  P,  P,  S,  S
    pair 10,    S,  S,  S,  S,  S,  S,  S,  S,  S,  S
    pair A,     P,  P,  P,  P,  P,  P,  P,  P,  P,  P
    """,
    "basic",
)


def basic_chart(decks: int, hit_soft_17: bool, double_after_split: bool, surrender: bool) -> Chart:
    one, few, h17, das = decks == 1, decks <= 2, hit_soft_17, double_after_split
    changes = (  # the row, the dealer's card, the entry, and when
        ("hard 8", 5, "D", one),
        ("hard 8", 6, "D", one),
        ("hard 9", 2, "D", few),
        ("hard 11", ACE, "D", few or h17),
        ("hard 15", 10, "H", one),
        ("hard 15", ACE, "R", h17),
        ("hard 16", 9, "H", decks <= 3),
        ("hard 16", 10, "Rs", surrender),  # what is not surrendered is mostly made of small cards
        ("hard 17", ACE, "Rs", h17),
        ("soft 13", 4, "D", one),
        ("soft 14", 4, "D", one or (few and h17)),
        ("soft 17", 2, "D", one or (few and das)),
        ("soft 18", 2, "Ds", h17 and not one),
        ("soft 18", ACE, "S", few and not h17),
        ("soft 19", 6, "Ds", one or h17),
        ("pair 2", 3, "P", one),
        ("pair 3", 8, "Ph", one),
        ("pair 4", 4, "Ph", one),
        ("pair 4", 5, "Pd", one),
        ("pair 4", 6, "Pd", one),
        ("pair 6", 2, "P", few),
        ("pair 6", 7, "Ph", few),
        ("pair 7", 8, "Ph", few),
        ("pair 7", 10, "Rs", one),
        ("pair 7", ACE, "R", one and h17),
        ("pair 8", ACE, "Rp", h17 and not one and not (few and das)),
        ("pair 9", ACE, "Ps", one and h17),
    )
    chart = {row: list(entries) for row, entries in _SIX_DECKS.items()}
    for row, up, entry, applies in changes:
        if applies:
            chart[row][UP_CARDS.index(up)] = entry
    return chart
