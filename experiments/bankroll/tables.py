from collections.abc import Mapping

import rollbook
from rollbook.experiments.bankroll import law
from rollbook.experiments.bankroll.rules import bankroll
from rollbook.experiments.chances import Rows

CHANCES = ("p_ahead", "p_even", "p_behind", "p_broke")

bankroll.headline("final", plot="finals")


@bankroll.exact
def exact_means(start: int, bet: int, games: int) -> dict[str, float]:
    finals, played = law.outlook(start, bet, games)
    return {"final": sum(final * p for final, p in finals.items()), "games_played": played}


def chances(weights: Mapping[int, float], start: int, bet: int) -> list[float]:
    """Behind includes broke."""
    ahead = sum(weight for final, weight in weights.items() if final > start)
    behind = sum(weight for final, weight in weights.items() if final < start)
    broke = sum(weight for final, weight in weights.items() if final < bet)
    total = sum(weights.values())
    return [weight / total for weight in (ahead, weights.get(start, 0), behind, broke)]


@bankroll.table(
    "outlook",
    columns=(
        "rounds",
        "mean_final",
        "se",
        *CHANCES,
        *(f"exact_{c}" for c in ("mean_final", *CHANCES)),
    ),
    exact=True,
)
def outlook(cell: rollbook.Cell) -> Rows:
    final, start, bet = cell["final"], cell.params["start"], cell.params["bet"]
    exact = chances(law.outlook(start, bet, cell.params["games"])[0], start, bet)
    seen = chances(final.counts, start, bet)
    yield final.n, final.mean, final.se, *seen, cell.exact["final"], *exact
