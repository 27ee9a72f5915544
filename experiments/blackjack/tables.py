from typing import NamedTuple

import rollbook
from rollbook.experiments.blackjack.rules import Result, blackjack
from rollbook.experiments.chances import Rows

blackjack.headline("player_wins", let="result = 'player'", plot="hit-values")
blackjack.wide("result", across="hit", headers={hit: f"hits_{hit}" for hit in range(1, 21)})
blackjack.possible(player_total=rollbook.Between(4, 30), dealer_total=rollbook.Between(4, 30))


class Shares(NamedTuple):
    hit: int
    dealer: rollbook.Estimate
    player: rollbook.Estimate
    lead: rollbook.Estimate  # of the dealer over the player

    @property
    def distance(self) -> rollbook.Estimate:
        """Of the dealer's share from 50%."""
        gap = self.dealer.value - 0.5
        return self.dealer.at(abs(gap), 1 if gap > 0 else -1)


def shares(cells: list[rollbook.Cell]) -> list[Shares]:
    lead = {"dealer's lead": "(result = 'dealer')::int - (result = 'player')::int"}
    return [
        Shares(
            cell.params["hit"],
            cell["result"].equals("dealer").estimate,
            cell["result"].equals("player").estimate,
            cell.let(**lead)["dealer's lead"].estimate,
        )
        for cell in sorted(cells, key=lambda cell: cell.params["hit"])
    ]


def pick_best(rows: list[Shares]) -> tuple[Shares | None, str]:
    """The best hit value, and why it is in doubt, if it is."""
    qualifying = [row for row in rows if row.lead.value > 0]
    if not qualifying:
        return (
            None,
            "No hit value qualifies: at none does the dealer win more often than the player.",
        )
    best = min(qualifying, key=lambda row: row.distance.value)
    if not best.lead.interval[0] > 0:
        return best, f"At {best.hit}, the dealer's lead is within the noise. Run more rounds."
    for rival in sorted(rows, key=lambda row: row.distance.value):
        may_qualify = rival is not best and not rival.lead.interval[1] < 0
        if may_qualify and not rival.distance.less(best.distance).interval[0] > 0:
            return (
                best,
                f"The lead of {best.hit} over {rival.hit} is within the noise. Run more rounds.",
            )
    return best, ""


@blackjack.table(
    "hit-values", columns=("must_hit", "result", "count", "result_prop", "se"), shows=["hit"]
)
def hit_values(cell: rollbook.Cell) -> Rows:
    found = cell["result"]
    for result in Result:
        yield cell.params["hit"], result.name, found.counts[result.name], *found.share(result.name)


@blackjack.table(
    "best-hit", columns=("must_hit", "dealer_prop", "player_prop", "distance", "best"), across="hit"
)
def best_hit(cells: list[rollbook.Cell]) -> Rows:
    rows = shares(cells)
    best, doubt = pick_best(rows)
    for row in rows:
        yield row.hit, row.dealer.value, row.player.value, row.distance.value, row is best
    if doubt:
        yield rollbook.Note(doubt)
