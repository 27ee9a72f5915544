"""From the text of `strategy` to a chart for every set of table rules."""

import difflib
import functools
import itertools
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

import rollbook
from rollbook.experiments.casino_blackjack.basic import basic_chart
from rollbook.experiments.casino_blackjack.chart_text import (
    chart_from_cells,
    chart_from_text,
    chart_to_text,
)
from rollbook.experiments.casino_blackjack.charts import ROWS, UP_CARDS, Chart, as_moves, card_name
from rollbook.experiments.casino_blackjack.hands import NO_CARDS, total, with_card
from rollbook.experiments.casino_blackjack.shoe import MOST_DECKS


def standing_on(hard: int, soft: int) -> Chart:
    """Hit below these totals, and never double, split or surrender."""
    hits = {f"hard {value}": value < hard for value in range(4, 22)}
    hits |= {f"soft {value}": value < soft for value in range(12, 22)}
    for card in UP_CARDS:
        pair = with_card(with_card(NO_CARDS, card), card)
        hits[f"pair {card_name(card)}"] = total(pair) < (soft if pair.has_ace else hard)
    return {row: ["H" if hits[row] else "S"] * len(UP_CARDS) for row in ROWS}


# Each takes decks, hit_soft_17, double_after_split and surrender.
NAMED: dict[str, Callable[[int, bool, bool, bool], Chart]] = {
    "basic": basic_chart,
    "mimic-dealer": lambda _, hit_soft_17, *__: standing_on(17, 17 + hit_soft_17),
    "never-bust": lambda *_: standing_on(12, 12),
}


def read_strategy(given: str) -> str:
    """What is stored: a strategy's name, or a file's name with its chart on the lines below."""
    spelled = given.strip().lower().replace("_", "-")
    if spelled in NAMED:
        return spelled
    name, is_stored, text = given.partition("\n")
    if is_stored:
        return f"{name}\n{chart_to_text(chart_from_text(text, name))}"
    name = Path(given).name
    return f"{name}\n{chart_to_text(chart_from_cells(_cells(given), name))}"


def _cells(given: str) -> list[tuple[str, Sequence[str]]]:
    try:
        return rollbook.read_cells(given)
    except FileNotFoundError:
        close = difflib.get_close_matches(given.lower(), NAMED, n=1)
        hint = f"Did you mean {close[0]!r}?" if close else f"Give {', '.join(NAMED)} or a CSV file."
        raise ValueError(f"there is no strategy or file {given[:200]!r}. {hint}") from None
    except (OSError, rollbook.InputError) as error:
        cause = f"{error.strerror}. Name a CSV file." if isinstance(error, OSError) else error
        raise ValueError(f"cannot read {given[:200]!r}: {cause}") from None


@functools.lru_cache(maxsize=256)
def parse_strategy(stored: str) -> NDArray[np.uint8]:
    """Moves, by `decks - 1`, `hit_soft_17`, `double_after_split` and `surrender`."""
    name, _, text = stored.partition("\n")
    own = None if stored in NAMED else chart_from_text(text, name)
    either = (False, True)
    tables = itertools.product(range(1, MOST_DECKS + 1), either, either, either)
    moves = np.array([as_moves(own or NAMED[name](*table), table[2]) for table in tables])
    moves = moves.reshape(MOST_DECKS, 2, 2, 2, *moves.shape[1:])
    moves.flags.writeable = False  # every round shares it
    return moves
