"""The built-in games beside loops, NumPy and crapssim, and on two jobs."""

import math
import os
from collections.abc import Callable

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
        ("craps_loop", "a plain Python loop", 10**6, 150),
        ("craps_numpy", "vectorised NumPy", 6 * 10**7, 4),
        ("craps_crapssim", "crapssim", 60_000, 3000),
    ],
    "blackjack": [("blackjack_loop", "a loop that shuffles", 150_000, 300)],
    "d20": [("d20_numpy", "vectorised NumPy", 3 * 10**7, 3)],
    "boxcars": [("boxcars_numpy", "vectorised NumPy", 2 * 10**7, 3)],
}


def ours(game: str, jobs: int, rounds: int | None = None) -> Callable[[], float]:
    line, usual, column, exact, spread = GAMES[game]
    rounds = rounds or usual

    def rate() -> float:
        timing = harness.fresh_run(f"{line} --rounds {rounds} --jobs {jobs}")
        harness.check_near(timing.json[0][column], exact, spread / math.sqrt(rounds))
        return rounds / timing.seconds

    return rate


def on_one_core(side: Callable[[], float]) -> Callable[[], float]:
    """Unpinned, one job's writer has a second core to itself."""

    def rate() -> float:
        cores = os.sched_getaffinity(0)
        os.sched_setaffinity(0, {min(cores)})
        try:
            return side()
        finally:
            os.sched_setaffinity(0, cores)

    return rate


def theirs(game: str, method: str, rounds: int) -> Callable[[], float]:
    exact, spread = (20, 19.5) if game == "d20" else GAMES[game][3:]

    def rate() -> float:
        timing = harness.baseline("games.py", method, rounds, peers="crapssim" in method)
        harness.check_near(float(timing.stdout), exact, spread / math.sqrt(rounds))
        return rounds / timing.seconds

    return rate


def main() -> None:
    for game in GAMES:
        ours(game, 1, 1000)()  # compiles
        others = {name: theirs(game, method, n) for method, name, n, _ in BESIDE.get(game, [])}
        if game == "craps":
            others["short"] = ours(game, 1, 5 * 10**8)
            if hasattr(os, "sched_setaffinity"):
                others["pinned"] = on_one_core(ours(game, 1))
        rates = harness.measure(one=ours(game, 1), two=ours(game, 2), **others)
        for _, name, _, target in BESIDE.get(game, []):
            title = f"{game}, one job, beside {name}"
            harness.print_ratio(title, rates["one"], rates[name], "rounds/s", at_least=target)
        if game == "craps":
            title, loop = "the same loop, with 5e8 rounds", rates["a plain Python loop"]
            harness.print_ratio(
                f"craps, one job, beside {title}", rates["short"], loop, "rounds/s", at_least=60
            )
        title = f"{game}, two jobs beside one"
        harness.print_ratio(title, rates["two"], rates["one"], "rounds/s", at_least=1.8)
        if "pinned" in rates:
            title = f"{game}, two jobs beside one that shares a core with its writer"
            harness.print_ratio(title, rates["two"], rates["pinned"], "rounds/s")
