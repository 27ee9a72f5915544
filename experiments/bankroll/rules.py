"""Keep the money, or play craps with it?"""

from typing import Annotated, NamedTuple

import rollbook
from rollbook.experiments.craps.rules import craps

Money = Annotated[int, rollbook.Between(1, 10**12)]


class Bankroll(NamedTuple):
    final: int
    games_played: int


@rollbook.experiment(compile=True, version=1)
def bankroll(
    dice: rollbook.Stream,
    start: Money = 2000,
    bet: Money = 10,
    games: Annotated[int, rollbook.Between(1, 100_000)] = 500,
) -> Bankroll:
    """Bet on the pass line, game after game, until the games or the money run out."""
    money, played = start, 0
    while played < games and money >= bet:
        money += bet if craps(dice).won else -bet
        played += 1
        dice.note("After game {} the bankroll is {}.", played, money)
    return Bankroll(money, played)


@bankroll.check
def covers_first_bet(start: int, bet: int, games: int) -> None:
    if start < bet:
        raise ValueError(f"start={start} does not cover bet={bet}. Bring more, or bet less.")


bankroll.possible(
    final=lambda start, bet, games: rollbook.Between(0, start + bet * games),
    games_played=lambda games, **_: rollbook.Between(1, games),
)
