from typing import Any

import rollbook
from rollbook.experiments.blackjack.rules import blackjack
from rollbook.experiments.blackjack.tables import Shares, pick_best, shares
from rollbook.experiments.chances import in_percent, refuse_groups, stated, swept_words

MOST_ROWS = 40


def shares_by_rules(results: rollbook.Results) -> dict[str, list[Shares]]:
    """For each combination of the other swept parameters, a row for each hit value."""
    refuse_groups(results, "result")
    groups = ([cell for cell in group if cell["result"].n] for group in results.groups("hit"))
    return {", ".join(swept_words(cells[0], "hit")): shares(cells) for cells in groups if cells}


@blackjack.plot("hit-values")
def dumbbells(ax: Any, results: rollbook.Results) -> None:
    rows = [(rules, row) for rules, group in shares_by_rules(results).items() for row in group]
    if len(rows) > MOST_ROWS:
        results.note(
            f"Only the first {MOST_ROWS} of {len(rows):,} cells are drawn. Pick others with --only."
        )
    rows = rows[:MOST_ROWS]
    places = range(len(rows))
    dealer, player = [row.dealer for _, row in rows], [row.player for _, row in rows]
    at_dealer, at_player = ([each.value for each in side] for side in (dealer, player))
    ax.hlines(places, at_player, at_dealer, color="#c4c4c4", lw=3)
    ax.axvline(0.5, color="black", ls="--", lw=1)
    ax.plot(at_dealer, places, "sC1", markersize=8, label="Dealer wins", zorder=4)
    ax.plot(at_player, places, "oC0", markersize=9, label="Player wins", zorder=4)
    for side, who, colour, offset in ((player, "Player", "C0", 42), (dealer, "Dealer", "C1", 84)):
        intervals = [each.interval for each in side]
        ax.hlines(places, *zip(*intervals, strict=True), color=colour, lw=1, zorder=3)
        # The figures stand in columns, where none can stray across the line at 50%.
        for place, text in [(-0.8, who), *enumerate(f"{each.value:.1%}" for each in side)]:
            ax.annotate(
                text,
                (1, place),
                (offset, 0),
                xycoords=("axes fraction", "data"),
                textcoords="offset points",
                ha="right",
                va="center",
                color=colour,
            )
    ax.set_yticks(places, [", ".join(filter(None, (str(r.hit), rules))) for rules, r in rows])
    ax.set(xlabel="Share of rounds, with 95% intervals", ylabel="Must hit on this or less")
    ax.set(title="Who wins at blackjack, by hit value", ylim=(len(rows) - 0.5, -1))
    ax.grid(False, axis="y")
    ax.figure.set_figheight(max(3.3, 1.0 + 0.26 * len(rows)))
    in_percent(ax.xaxis)


@blackjack.finding
def finding(results: rollbook.Results) -> str:
    groups = shares_by_rules(results)
    rules, rows = next(iter(groups.items()))
    if len(groups) > 1:
        results.note(f"That is the first of {len(groups):,} sets of rules. See best-hit for all.")
    best, doubt = pick_best(rows)
    row = best or min(rows, key=lambda row: row.distance.value)
    low, high = row.lead.interval
    if len(rows) == 1 and not (low > 0 or high < 0):
        claim = "these rounds do not show who wins more often"
    elif len(rows) == 1:
        claim = f"the {'dealer' if best else 'player'} wins more often"
    elif best is None:
        claim = "no hit value put the dealer ahead in these rounds"
    elif doubt:
        claim = "these rounds do not settle which hit value is best"
    else:
        claim = f"{row.hit} is the best hit value tried, keeping the dealer ahead and nearest 50%"
    opening = f"With {rules}, {claim}" if rules else claim[0].upper() + claim[1:]
    return (
        f"{opening}: at {row.hit} the dealer won {stated(row.dealer)} of rounds, "
        f"and the player {stated(row.player)}."
    )
