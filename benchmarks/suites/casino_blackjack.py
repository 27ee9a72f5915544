"""`casino-blackjack` on one job, with every round stored, beside its own plain function."""

import os
from unittest import mock

import harness

SHOES, PLAIN_SHOES = 5_000_000, 10_000
FRESH_EDGE, CUT_CARD_COST = 0.00406, 0.0003  # the cut card adds something up to this


def main() -> None:
    peaks = []

    def hands_a_second(options: str) -> float:
        timing = harness.fresh_run(f"casino-blackjack --jobs 1 {options}")
        (row,) = timing.json
        nearest = min(max(row["house_edge"], FRESH_EDGE), FRESH_EDGE + CUT_CARD_COST)
        harness.check_near(row["house_edge"], nearest, row["se"])
        peaks.append(timing.megabytes)
        return row["hands"] / timing.seconds

    with harness.scratch() as cache, mock.patch.dict(os.environ, ROLLBOOK_CACHE=str(cache)):
        first = harness.fresh_run("casino-blackjack --rounds 1000 --jobs 1")
        rates = harness.measure(
            compiled=lambda: hands_a_second(f"--rounds {SHOES}"),
            plain=lambda: hands_a_second(f"--rounds {PLAIN_SHOES} --no-compile"),
        )
    title = "casino-blackjack, one job, beside its plain function"
    harness.print_ratio(title, rates["compiled"], rates["plain"], "hands/s", at_least=150)
    harness.print_value("casino-blackjack, a first run, which compiles", first.seconds, "s")
    title, peak = "casino-blackjack, largest process, compiling included", first.megabytes
    harness.print_value(title, max(peak, *peaks), "MB", at_most=400)
