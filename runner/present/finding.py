"""The results in a sentence that claims no more than their intervals allow."""

import math
from statistics import NormalDist

from rollbook.errors import counted
from rollbook.present.measure import Measure, note_gaps
from rollbook.present.numbers import to_precision
from rollbook.present.plots import explaining, note_gaps_in_use, view_of
from rollbook.query.intervals import Z
from rollbook.query.results import Results, cell_label
from rollbook.query.summary import Summary

_ENOUGH = 30  # with fewer rounds, an interval for a mean rests on the shape of its distribution


def finding(results: Results) -> tuple[str, list[str]]:
    """The sentence, and its notes."""
    view = view_of(results, {})
    if not view.cells:
        return "There are no rounds to draw a finding from.", []
    declared = results._experiment and results._experiment.declared.finding
    with explaining("state the finding"):
        sentence = str((declared or general_finding)(view))
    note_gaps_in_use(view)
    return sentence, view._notes


def general_finding(results: Results) -> str:
    measure = Measure.pick(results)
    note_gaps(results, results.cells, measure.column)
    cells = [cell for cell in results.cells if math.isfinite(measure.of(cell).mean)]
    if not cells:
        return f"The {measure.words} has no finite estimate."
    if len(cells) < len(results.cells):
        lost = counted(len(results.cells) - len(cells), "cell")
        results.note(f"Left out: {lost} with no finite estimate.")
    ranked = sorted(cells, key=lambda cell: measure.of(cell).mean)
    lowest, highest = measure.of(ranked[0]), measure.of(ranked[-1])
    first, last = (cell_label(cell, results.swept) for cell in (ranked[0], ranked[-1]))
    if len(cells) == 1:
        where = f" with {first}" if first else ""
        return (
            f"In {counted(lowest.n, 'round')}{where}, "
            f"the {measure.words} was {_stated(lowest, measure)}."
        )
    verdict = (
        "The gap is more than noise."
        if _are_apart(lowest, highest, len(cells))
        else "These intervals do not show that the cells differ."
    )
    if results._snapshot.run.settings.paired and measure.value is None:
        results.note("The cells are paired, so 'rollbook compare' gives narrower intervals.")
    return (
        f"The {measure.words} ranged from {_stated(lowest, measure)} with {first} "
        f"to {_stated(highest, measure)} with {last}. {verdict}"
    )


def _stated(summary: Summary, measure: Measure) -> str:
    low, high = summary.interval
    mean, *ends = (
        to_precision(value, high - low, percent=measure.is_share)
        for value in (summary.mean, low, high)
    )
    if low < high:
        return f"{mean} (95% interval {ends[0]} to {ends[1]})"
    return f"{mean} (no round differed)" if summary.n > 1 else f"{mean} (one round: no interval)"


def _are_apart(lowest: Summary, highest: Summary, cells: int) -> bool:
    """The extremes of many cells differ by luck alone, so the intervals widen with their number."""
    widening = NormalDist().inv_cdf(1 - 0.025 / cells) / Z
    reach = lowest.interval[1] - lowest.mean + highest.mean - highest.interval[0]
    return min(lowest.n, highest.n) >= _ENOUGH and highest.mean - lowest.mean > widening * reach
