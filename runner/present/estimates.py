"""One figure for each cell, with its interval: a performance measure, or else a column's mean."""

import inspect
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

import numpy as np

from rollbook.errors import InputError, brief, counted
from rollbook.present.measure import Measure, note_gaps, pick_column
from rollbook.query.rows.cells import Cell
from rollbook.query.stats.measures import MEASURES, is_allowed
from rollbook.query.tables.estimands import options_in_use
from rollbook.query.tables.options import declare, option_help
from rollbook.query.tables.performance import STUDY_OPTIONS as STUDY_OPTIONS
from rollbook.query.tables.performance import asked_measures, measures, performance
from rollbook.query.tables.results import Results, remembered
from rollbook.query.tables.scores import Scoring

Plot = TypeVar("Plot", bound=Callable[..., Any])
EXACT = "Exact"


class Point(NamedTuple):
    value: float
    low: float
    high: float
    n: int
    target: float | None


@dataclass(frozen=True)
class Estimates:
    words: str
    axis_label: str
    is_share: bool
    target_label: str
    of: dict[Cell, Point]  # only the finite ones

    @property
    def target(self) -> float | None:
        """If all cells have the same."""
        targets = {estimate.target for estimate in self.of.values()}
        return targets.pop() if len(targets) == 1 else None


def with_performance_options(plot: Plot) -> Plot:
    """Declares the options of the table `performance` in place of the plot's `**study`."""
    *own, _ = inspect.signature(plot).parameters.values()
    added = [slot.replace(kind=slot.KEYWORD_ONLY) for slot in STUDY_OPTIONS.values()]
    declare(plot, [*own, *added])
    helps = [
        f"{name}: {text}"
        for name, text in option_help(performance).items()
        if name in STUDY_OPTIONS
    ]
    plot.__doc__ = "\n".join([inspect.getdoc(plot) or "", *helps])
    return plot


def of_estimates(plot: Callable[..., None]) -> Callable[..., None]:
    """In place of the plot's third parameter, `found`, declares the options that choose it."""

    def drawn(
        ax: Any,
        results: Results,
        measure: str | None = None,
        column: str | None = None,
        value: str | None = None,
        **study: Any,
    ) -> None:
        given = {slot.name: study.pop(slot.name) for slot in own if slot.name in study}
        plot(ax, results, estimates(results, measure, column, value, study), **given)

    own = list(inspect.signature(plot).parameters.values())[3:]
    *shared, rest = inspect.signature(drawn).parameters.values()
    declare(drawn, [*shared, *own, rest])
    drawn.__doc__ = (
        f"{inspect.getdoc(plot)}\nmeasure: The performance measure, such as bias or coverage."
    )
    return with_performance_options(drawn)


def lead_measures(results: Results, given: Mapping[str, Any]) -> list[str]:
    """Those that were asked for, or else the main ones that the options allow."""
    study = declared_study(results) | {k: v for k, v in given.items() if k in STUDY_OPTIONS}
    used = options_in_use(results.analysis, study)
    if asked := asked_measures(given.get("measure"), used):
        return asked
    if not used & {"estimate", "lower", "upper", "p_value"}:
        return []
    usual = ["bias", "coverage", *["rejection_rate"] * bool(used & {"p_value", "null"})]
    return [name for name in usual if is_allowed(name, used | {"truth"})]


def declared_study(results: Results) -> dict[str, Any]:
    return {name: value for name, value in results.analysis.items() if name in STUDY_OPTIONS}


def estimates(
    results: Results,
    measure: str | None,
    column: str | None,
    value: str | None,
    study: Mapping[str, Any] | None,
    *,
    may_be_empty: bool = False,
) -> Estimates:
    """With no `study`, it is a mean. Cells with no finite figure leave `results`, with a note."""
    wants_mean = value is not None or column not in (None, results.analysis.get("column"))
    if measure and wants_mean:
        raise InputError(
            "give --measure for a performance measure or --column for a mean, not both."
        )
    if not (measure or wants_mean or study is None):
        measure = next(iter(lead_measures(results, study)), None)
    found = _measured(results, measure, study or {}) if measure else _means(results, column, value)
    for cell in [cell for cell, estimate in found.of.items() if not math.isfinite(estimate.value)]:
        del found.of[cell]
    if not (found.of or may_be_empty):
        raise InputError(f"the {found.words} has no finite estimate.")
    if lost := len(results.cells) - len(found.of):
        results.note(f"Left out: {counted(lost, 'cell')} with no finite estimate.")
    results.cells = list(found.of)
    return found


def _means(results: Results, column: str | None, value: str | None) -> Estimates:
    """A page wants the same ones for its finding and for several plots, so they are kept."""

    def work_out() -> tuple[Measure, Any, list[float | None]]:
        mean = Measure.pick(results, column, value)
        note_gaps(results, results.cells, mean.column)
        each = map(mean.of, results.cells)
        figures = np.fromiter(((of.mean, *of.interval, of.n) for of in each), "f8,f8,f8,i8")
        return mean, figures, list(map(mean.exact, results.cells))

    column = pick_column(results, column)
    mean, figures, targets = remembered(results, ("means", column, value), work_out)
    points = map(Point, *(figures[name].tolist() for name in figures.dtype.names), targets)
    found = dict(zip(results.cells, points, strict=True))
    return Estimates(mean.words, mean.axis_label, mean.is_share, EXACT, found)


def _measured(results: Results, measure: str, study: Mapping[str, Any]) -> Estimates:
    if len(asked_measures(measure, options_in_use(results.analysis, study))) > 1:
        raise InputError(f"a plot draws one measure, not {brief(measure)}. Draw each in turn.")
    results._split_by_estimand(study)
    words, target = MEASURES[measure]
    is_share = isinstance(target, str)
    found = {}
    for cell in results.cells:
        scoring = Scoring.of(cell, **study)
        if of := measures(scoring, [measure]).get(measure):
            goal = getattr(scoring, target) if isinstance(target, str) else target
            found[cell] = Point(of.value, *of.interval, of.n, goal)
            for note in of.notes(measure):
                results.note(note)
    if not found:
        raise InputError(f"none of these cells gives what the {words} needs.")
    results.cells = list(found)  # the others' methods do not give what it needs
    if gaps := sum(cell.rounds - estimate.n for cell, estimate in found.items()):
        results.note(f"Left out: {counted(gaps, 'round')} with a missing value or NaN.")
    goals, label = {point.target or 0 for point in found.values()}, "Target"
    if is_share:
        label = "Nominal level" + (f", {100 * goals.pop():.6g}%" if len(goals) == 1 else "")
    return Estimates(words, words[0].upper() + words[1:], is_share, label, found)
