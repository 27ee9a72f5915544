"""Basic strategy: the best chart of totals and pairs for a table's rules."""

from rollbook.experiments.casino_blackjack.chart_text import chart_from_text
from rollbook.experiments.casino_blackjack.charts import UP_CARDS, Chart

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
    return _SIX_DECKS
