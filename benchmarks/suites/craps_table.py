"""`craps-table` on one job, every round stored, beside crapssim on the same strategy."""

import math

import harness

# The strategy, its odds and house edge, and the visits that each side plays.
CASES = (
    ("pass", "none", 7 / 495, 7_000_000, 1_500),
    ("three-point-molly", "2x", 1 / 165, 4_000_000, 400),
)


def main() -> None:
    peak = harness.fresh_run("craps-table --rounds 1000 --jobs 1").megabytes  # compiles if need be
    for case in CASES:
        peak = max(peak, compare(*case))
    harness.print_value("craps-table, largest process", peak, "MB", at_most=400)


def compare(strategy: str, odds: str, edge: float, visits: int, peer_visits: int) -> float:
    """Prints the ratio, and gives our peak memory."""
    peaks, nets = [], []

    def ours() -> float:
        with harness.scratch() as folder:
            line = f"run craps-table strategy={strategy} odds={odds} --rounds {visits} --jobs 1"
            run = harness.rollbook(f"{line} --seed 1 --name ours --format json", folder)
            rows = harness.rollbook("query ours estimates --format json", folder).json
        means = {row["column"]: row for row in rows}
        harness.check_near(run.json[0]["house_edge"], edge, run.json[0]["se"])
        peaks.append(run.megabytes)
        nets.append(means["net"])
        return means["rolls"]["mean"] * visits / run.seconds

    def theirs() -> float:
        run = harness.baseline("crapssim_visits.py", strategy, peer_visits, peers=True)
        se = math.hypot(run.json["se"], nets[-1]["se"])
        harness.check_near(run.json["mean_net"], nets[-1]["mean"], se)
        return run.json["rolls"] / run.seconds

    rates = harness.measure(ours=ours, theirs=theirs)
    title = f"craps-table {strategy}, beside crapssim"
    harness.print_ratio(title, rates["ours"], rates["theirs"], "rolls/s", at_least=500)
    return max(peaks)
