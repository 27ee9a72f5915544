"""The words of a chart: how people write cards, hands and moves."""

import re
import unicodedata

from rollbook.experiments.casino_blackjack.charts import ENTRIES, ROWS, UP_CARDS, card_name

COLUMNS = [card_name(card) for card in UP_CARDS]
FACES = ("J", "Q", "K")

_NAMES = "two three four five six seven eight nine ten ace jack queen king"
_CARDS = {
    **{card.lower(): card for card in (*COLUMNS, *FACES)},
    **dict(zip(_NAMES.split(), (*COLUMNS, *FACES), strict=True)),
    **dict.fromkeys(("t", "10-k", "10/j/q/k", "10,j,q,k"), "10"),
    **dict.fromkeys(("1", "11", "1/11"), "A"),
}
_VALUES = {word: "10" if card in FACES else card for word, card in _CARDS.items()}
_CARD = f"({'|'.join(sorted(filter(str.isalnum, _CARDS), key=len, reverse=True))})"
_TOTALS = re.compile(
    r"(?P<kind>hard|soft|h|s|)(?P<sign><=|>=|)(?P<first>\d\d?)(?:(?:-|to)(?P<last>\d\d?)"
    r"|(?P<more>\+|(?:or|and)(?:more|up|over|above|higher))"
    r"|(?P<less>-|(?:or|and)(?:less|under|below|lower))|(?P<suffix>hard|soft|h|s))?"
)
_HIGHEST_BUST = 31
_MOVES = {
    "doubledown|double|dbl|dd": "d",
    "hit": "h",
    "stand|stay|stick": "s",
    "split|spl|sp": "p",
    "surrender|surr|sur|su|sr|u(?=[hsp])": "r",
    "yes": "y",
    "no": "n",
    "/|or|else": "",
}
_MOVE = re.compile("|".join(f"({words})" for words in _MOVES))
# Y and N answer "split?". YN splits only at a table that allows doubling afterwards.
_ENTRIES = {entry.lower(): entry for entry in (*ENTRIES, "N", "YN")} | {
    "dh": "D",
    "rh": "R",
    "y": "P",
}


def plain(cell: str) -> str:
    """Without case, spaces, invisible marks, or what spreadsheets put around text and numbers."""
    cell = re.sub("[\u2010-\u2015\u2212]", "-", unicodedata.normalize("NFKC", cell).lower())
    cell = re.sub("[\\s\x1a\u200b-\u200f\ufeff'\"]|(?<![<>])=", "", cell)
    return re.sub(r"^(\d+)[.,]0+$", r"\1", cell).replace("≤", "<=").replace("≥", ">=")


def card_named(cell: str) -> str | None:
    """One of COLUMNS or FACES."""
    return _CARDS.get(re.sub(r"^(dealer|vs\.?)_?", "", plain(cell)))


def entry_named(cell: str) -> str | None:
    letters = list(_MOVES.values())
    return _ENTRIES.get(_MOVE.sub(lambda found: letters[(found.lastindex or 0) - 1], plain(cell)))


def rows_named(label: str, section: str) -> list[str] | None:
    """None if it is no hand, and empty if no hand that is played can reach it."""
    label = plain(label)
    if label in ("bj", "blackjack", "natural", "bust"):
        return []
    if hand := _two_cards(label, section):
        return [hand]
    if label.endswith("+") and (hand := _two_cards(label[:-1], "")) and hand.startswith("soft"):
        return _totals(f"{hand[5:]}+", "soft")
    for joint in re.finditer("-|to", label):  # such as A2-A3
        ends = [
            _two_cards(part, "") or "" for part in (label[: joint.start()], label[joint.end() :])
        ]
        if all(ends) and ends[0][:4] == ends[1][:4]:
            first, last = sorted(map(list(ROWS).index, ends))
            return list(ROWS)[first : last + 1]
    return _totals(label, section)


def _two_cards(label: str, section: str) -> str | None:
    alone = "?" * (section == "pair")
    if one := re.fullmatch(rf"(?:pairof|pair|p){alone}{_CARD}(?:e?s)?", label):
        return f"pair {_VALUES[one[1]]}"
    if label != "11" and (pair := re.fullmatch(rf"(?:pair|p)?{_CARD}[-,/+]?\1", label)):
        return f"pair {_VALUES[pair[1]]}"
    if with_ace := re.fullmatch(rf"a(?:ce)?[-,/+]?{_CARD}|{_CARD}[-,/+]?a(?:ce)?", label):
        other = _VALUES[with_ace[1] or with_ace[2]]
        return f"soft {12 if other == 'A' else 11 + int(other)}"
    return None


def _totals(label: str, section: str) -> list[str] | None:
    """A bare number is of the section's kind."""
    if not (found := _TOTALS.fullmatch(label)):
        return None
    kind = {"h": "hard", "s": "soft"}.get((found["kind"] or found["suffix"] or "")[:1], section)
    first, last = sorted((int(found["first"]), int(found["last"] or found["first"])))
    if kind == "pair" or last > _HIGHEST_BUST:
        return None
    low = 0 if found["less"] or found["sign"] == "<=" else first
    high = 21 if found["more"] or found["sign"] == ">=" else last
    return [row for value in range(low, high + 1) if (row := f"{kind} {value}") in ROWS]
