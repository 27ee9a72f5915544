"""The built-in games on one core, beside their kernel, loops, NumPy and crapssim; and on two."""

import math
from collections.abc import Callable

from suites import stages

import harness

# The run, its rounds, and a column of its default table with the exact value and spread.
GAMES = {
    "craps": ("craps", 2 * 10**9, "win_prop", 244 / 495, 0.5),
    "blackjack": ("blackjack hit=16", 8 * 10**8, "result_prop", 0.492610, 0.5),
    "d20": ("d20 advantage=no", 10**9, "prob_one_d20", 1 / 20, 0.22),
    "boxcars": ("boxcars", 10**9, "prob", 1 - (35 / 36) ** 24, 0.5),
    "bankroll": ("bankroll", 11 * 10**6, "p_ahead", 0.35901229, 0.48),
}
# The method, what it is called, its rounds and the target.
BESIDE = {
    "craps": [
        ("craps_loop", "a plain Python loop", 10**6, 280),
        ("craps_numpy", "vectorised NumPy", 6 * 10**7, 4),
        ("craps_crapssim", "crapssim", 60_000, 3000),
    ],
    "blackjack": [("blackjack_loop", "a loop that shuffles", 150_000, 300)],
    "d20": [("d20_numpy", "vectorised NumPy", 3 * 10**7, 3)],
    "boxcars": [("boxcars_numpy", "vectorised NumPy", 2 * 10**7, 3)],
}


def ours(
    game: str, jobs: int, rounds: int | None = None, keep: str = "rounds"
) -> Callable[[], float]:
    line, usual, column, exact, spread = GAMES[game]
    rounds = harness.sized(rounds or usual)

    def rate() -> float:
        timing = harness.fresh_run(f"{line} --rounds {rounds} --jobs {jobs} --keep {keep}")
        harness.check_near(timing.json[0][column], exact, spread / math.sqrt(rounds))
        return rounds / timing.seconds

    return harness.on_one_core(rate) if jobs == 1 else rate


def theirs(game: str, method: str, rounds: int) -> Callable[[], float]:
    exact, spread = (20, 19.5) if game == "d20" else GAMES[game][3:]
    rounds = harness.sized(rounds)

    def rate() -> float:
        timing = harness.baseline("games.py", method, rounds, peers="crapssim" in method)
        harness.check_near(float(timing.stdout), exact, spread / math.sqrt(rounds))
        return rounds / timing.seconds

    return rate


def main() -> None:
    for game in GAMES:
        harness.fresh_run(f"{GAMES[game][0]} --rounds {10**5 if game == 'bankroll' else 10**7}")
        others = {name: theirs(game, method, n) for method, name, n, _ in BESIDE.get(game, [])}
        if game == "craps":
            others["kernel"] = harness.on_one_core(stages.Game(game).kernel_rate)
            others["summaries"] = ours(game, 1, keep="summaries")
        rates = harness.measure(one=ours(game, 1), two=ours(game, 2), **others)
        rows = [("one core", "one", name, name, aim) for _, name, _, aim in BESIDE.get(game, [])]
        if game == "craps":
            rows.append(("one core", "one", "its kernel alone", "kernel", 0.55))
            rows.append(("one core, summaries", "summaries", "its kernel alone", "kernel", 0.75))
        rows.append(("two cores", "two", "one", "one", None if game == "bankroll" else 1.85))
        for work, side, beside, other, target in rows:
            title = f"{game}, {work}, beside {beside}"
            harness.print_ratio(title, rates[side], rates[other], "rounds/s", at_least=target)
