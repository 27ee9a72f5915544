"""`casino-blackjack` on a fresh shoe, against exact house edges.

Eric Farmer's analyzer plays by the exact cards held, and a chart of totals gives up a little to it.
So each chart's own edge is enumerated. That must be within the allowance of Farmer's figure, and
the simulation within four standard errors of it, as must each rule's effect on the same cards.
"""

import math

from baselines.casino_blackjack_exact import house_edge

import rollbook
from rollbook.experiments.casino_blackjack.strategies import NAMED

import harness

ROUNDS = 40_000_000

# A variant's rules, the variant that it differs from in its last rule alone, and Farmer's edges in
# percent, by decks.
VARIANTS = {
    "stand on soft 17": ({}, None, {1: -0.1819, 2: 0.1789, 6: 0.4029}),
    "hit soft 17": ({"hit_soft_17": True}, "stand on soft 17", {1: 0.0087, 2: 0.3804, 6: 0.6154}),
    "no double after split": (
        {"double_after_split": False},
        "stand on soft 17",
        {1: -0.0413, 2: 0.3212, 6: 0.5446},
    ),
    "surrender": ({"surrender": True}, "stand on soft 17", {1: -0.2040, 2: 0.1277, 6: 0.3303}),
    "hit soft 17, 6 to 5": (
        {"hit_soft_17": True, "natural_pays": 1.2},
        "hit soft 17",
        {1: 1.4035, 2: 1.7539, 6: 1.9751},
    ),
    "mimic-dealer": ({"strategy": "mimic-dealer"}, None, {1: 5.6846, 6: 5.6756}),
    "never-bust": ({"strategy": "never-bust"}, None, {1: 7.5947, 6: 8.0038}),
}
ALLOWANCE = {1: 0.04, 2: 0.02, 6: 0.01}
USUAL = {"hit_soft_17": False, "double_after_split": True, "surrender": False}


def enumerated(decks, strategy="basic", natural_pays=1.5, **changed) -> float:
    rules = USUAL | changed
    return 100 * house_edge(NAMED[strategy](decks, *rules.values()), decks, natural_pays, **rules)


def paired_effect(run: rollbook.Run, other: rollbook.Run) -> tuple[float, float]:
    """How much more the house wins in `run`, in percent, and the standard error of that."""
    total = squares = 0
    for start in range(0, ROUNDS, step := 2_000_000):
        mine, theirs = (r.batches(start, start + step).read_all()["net"] for r in (run, other))
        gaps = theirs.to_numpy() - mine.to_numpy()
        total, squares = total + int(gaps.sum()), squares + int(gaps @ gaps)
    return total / ROUNDS, math.sqrt(squares - total**2 / ROUNDS) / ROUNDS


def report(title: str, found: float, se: float, exact: float, beside: str = "") -> bool:
    agrees = abs(found - exact) <= 4 * se
    verdict = f"within 4 se: {'met' if agrees else 'MISSED'}"
    cells = (
        title,
        f"{found:.4f}% ± {se:.4f}",
        f"{exact:.4f}%{beside}",
        f"{(found - exact) / se:+.1f} se",
    )
    print("| " + " | ".join((*cells, verdict)) + " |", flush=True)
    return agrees


def check_decks(decks: int, lab: rollbook.Lab) -> bool:
    runs, exact, agrees = {}, {}, True
    for name, (rules, base, published) in VARIANTS.items():
        if decks not in published:
            continue
        title = f"casino-blackjack edge, decks={decks}, {name}"
        exact[name] = enumerated(decks, **rules)
        allowance = 0 if "strategy" in rules else ALLOWANCE[decks]
        if not -1e-4 < exact[name] - published[decks] < allowance + 1e-4:
            raise SystemExit(f"{title}: the chart gives {exact[name]}, not {published[decks]}")
        params = rules | {"decks": decks, "penetration": 0}
        runs[name] = lab.run(
            "casino-blackjack", params=params, rounds=ROUNDS, seed=decks, paired=True
        )
        (row,) = runs[name].table().itertuples()
        farmer = f" (Farmer: {published[decks]:.4f}%)"
        agrees &= report(title, 100 * row.house_edge, 100 * row.se, exact[name], farmer)
        if base:
            effect = paired_effect(runs[name], runs[base])
            agrees &= report(f"{title}, less {base}", *effect, exact[name] - exact[base])
    return agrees


def main() -> None:
    with harness.scratch() as folder:
        verdicts = [check_decks(n, rollbook.Lab(folder / f"{n}.sqlite")) for n in ALLOWANCE]
    if not all(verdicts):
        raise SystemExit("casino-blackjack differs from an exact house edge")
