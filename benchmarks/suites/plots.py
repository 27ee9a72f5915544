"""A plot of 10^8 rounds against the same plot of 10^6."""

import functools
from pathlib import Path

import harness

SIZES = {"small": 10**6, "large": 10**8}
# Counts come from the tallies. A float has no counts, so its plots have to read rounds.
PLOTS = {
    "craps": ("lengths", "histogram", "convergence"),
    f"{harness.HERE / 'baselines' / 'floats.py'}:floats": ("histogram", "convergence"),
}


def main() -> None:
    for experiment, plots in PLOTS.items():
        with harness.scratch() as folder:
            for name, rounds in SIZES.items():
                line = f"--rounds {rounds} --seed 1 --name {name}".split()
                harness.timed(harness.BIN / "rollbook", "run", experiment, *line, cwd=folder)
            peaks: list[float] = []
            for plot in plots:
                seconds = harness.measure(
                    **{size: functools.partial(draw, folder, size, plot, peaks) for size in SIZES}
                )
                title = (
                    f"`plot {plot}` of {experiment.rpartition(':')[2]}, 10^8 rounds against 10^6"
                )
                harness.print_ratio(title, seconds["large"], seconds["small"], "s", at_most=2)
            harness.print_value("Peak memory of those plots", max(peaks), "MB", at_most=500)


def draw(folder: Path, size: str, plot: str, peaks: list[float]) -> float:
    timing = harness.rollbook(f"plot {size} {plot} --out plot.svg --force", folder)
    if f"{size} · {SIZES[size]:,} rounds" not in (folder / "plot.svg").read_text(encoding="utf-8"):
        raise SystemExit(f"the plot {plot} is not of the {size} run")
    peaks.append(timing.megabytes)
    return timing.seconds
