"""The long form of the battery, and 1e10 rounds of craps against the exact law."""

import rollbook

import battery
import harness


def main() -> None:
    with harness.scratch() as folder:
        lab = rollbook.Lab(folder / "battery.sqlite")
        found = dict(battery.p_values(lab, 2 * 10**8))
        loaded = dict(battery.p_values(lab, 10**7, bias=0.001))
    title = f"smallest of {len(found)} p-values, 2e8 rounds ({min(found, key=found.get)})"
    harness.print_value(title, min(found.values()), "", at_least=battery.SUSPICIOUS)
    title = "p-value of a die loaded once in 1,000, 1e7 rounds"
    harness.print_value(title, loaded["die"], "", at_most=battery.SUSPICIOUS)
    with harness.scratch() as folder:  # about 9 GB
        run = rollbook.Lab(folder / "craps.sqlite").run("craps", rounds=10**10, seed=1212)
        (wins,), lengths = run.table().itertuples(), run.table("lengths")
    errors = abs(wins.win_prop - wins.exact) / wins.se
    harness.print_value("craps, 1e10: win rate from 244/495", errors, "standard errors", at_most=4)
    fit = battery.fit(lengths["count"], lengths["exact"] / lengths["exact"].sum())
    harness.print_value(
        "craps, 1e10: p-value of the round lengths", fit, "", at_least=battery.SUSPICIOUS
    )
