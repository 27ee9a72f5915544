"""The exact distribution of the final bankroll, for comparison only."""

import functools

import numpy as np

from rollbook.experiments.craps.law import WIN

NEGLIGIBLE = 1e-60  # trimming such tails keeps a long chain quick


@functools.lru_cache(maxsize=64)
def outlook(start: int, bet: int, games: int) -> tuple[dict[int, float], float]:
    """The chance of each final bankroll, and the mean number of games played."""
    chances, lowest = np.ones(1), start // bet  # of covering lowest, lowest + 2, ... bets
    broke = played = 0.0
    for _ in range(games):
        played += float(chances.sum())
        chances, lowest = np.convolve(chances, [1 - WIN, WIN]), lowest - 1
        if lowest == 0 or chances[0] < NEGLIGIBLE:
            broke += float(chances[0]) if lowest == 0 else 0.0
            chances, lowest = chances[1:], lowest + 2
        if len(chances) > 1 and chances[-1] < NEGLIGIBLE:
            chances = chances[:-1]
    finals = {(lowest + 2 * step) * bet + start % bet: float(p) for step, p in enumerate(chances)}
    return {start % bet: broke} | finals, played
