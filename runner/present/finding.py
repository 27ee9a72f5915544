"""The results in a sentence that claims no more than their intervals allow."""

import math
from collections.abc import Mapping, Sequence
from statistics import NormalDist
from typing import Any, NamedTuple

from rollbook.errors import InputError, counted
from rollbook.present.answers import answer
from rollbook.present.estimates import (
    STUDY_OPTIONS,
    Estimates,
    Point,
    declared_study,
    estimates,
    lead_measures,
)
from rollbook.present.judging import ENOUGH, Judging
from rollbook.present.labels import to_precision
from rollbook.present.measure import declared_column, outcomes, single_columns
from rollbook.present.plots import fresh_view, note_gaps_in_use, view_of
from rollbook.present.verdict import verdict
from rollbook.query.stats.intervals import Z
from rollbook.query.tables.building import explaining
from rollbook.query.tables.performance import asked_measures
from rollbook.query.tables.results import Results, cell_label, remembered


class Finding(NamedTuple):
    sentence: str
    notes: list[str]
    details: Sequence[str] = ()  # of a study: a line for each measure
    study: Judging | None = None


def finding(
    results: Results, column: str | None = None, study: Mapping[str, Any] | None = None
) -> Finding:
    """The experiment's own, unless a column or options of `performance` are given."""
    own = results.experiment and results.experiment.declared.finding
    with fresh_view(results) as view, explaining("state the finding"):
        if not view.cells:
            return Finding("There are no rounds to draw a finding from.", [])
        if is_of_a_study(results, column, study or {}):
            return _of_a_study(results.narrow(), study or {})
        search = results.search
        if search and not (column or study):
            sentence = answer(view, search)
        elif own and not (column or study):
            sentence = str(own(view))
            note_gaps_in_use(view)
        else:
            sentence = _general_finding(view, column)
    return Finding(sentence, view.notes)


def is_of_a_study(results: Results, column: str | None, given: Mapping[str, Any]) -> bool:
    """Whether the finding judges methods by the measures of `performance`."""
    has_other = (
        "column" in results.analysis
        or results.search
        or (results.experiment and results.experiment.declared.finding)
    )
    return not column and bool(given or not has_other) and bool(lead_measures(results, given))


def _of_a_study(view: Results, given: Mapping[str, Any]) -> Finding:
    options = declared_study(view) | {k: v for k, v in given.items() if k in STUDY_OPTIONS}
    study = Judging(view, options, asked_measures(given.get("measure")), given.get("across"))
    sentence, details = verdict(study)
    return Finding(sentence, view.notes, details, study)


def headline_column(results: Results) -> str | None:
    """A declared column; or the one that differs most between cells; or the first yes-or-no."""
    names = single_columns(results)
    if declared := declared_column(results):
        return declared if declared in names else None
    headline = results.experiment and results.experiment.declared.headline
    if headline and headline.name in names:
        return headline.name
    names = [name for name in names if name in outcomes(results)]
    if len(names) == 1:
        return names[0]
    gaps = remembered(results, ("gaps", names), lambda: {n: _gap(results, n) for n in names})
    return max(names, key=lambda name: (gaps[name], results.kinds[name] == "bool"), default=None)


def _gap(results: Results, column: str) -> float:
    """Between the cells' estimates, as a share of the column's range. 0 if it may be noise."""
    if len(results.cells) < 2:
        return 0
    with fresh_view(results) as view:
        try:
            found = estimates(view, None, column, None, None)
        except InputError:  # it has no mean
            return 0
    lowest, highest = (end(found.of.values(), key=lambda of: of.value) for end in (min, max))
    # A column that never varies within a cell only repeats a parameter.
    summaries = (cell[column] for cell in found.of)
    is_echo = all(len(of.counts) == 1 if of.is_counted else of.min == of.max for of in summaries)
    if is_echo or not _are_apart(lowest, highest, len(found.of)):
        return 0
    ends = (0, 1) if found.is_share else [end for c in found.of for end in c[column].extremes]
    return (highest.value - lowest.value) / (max(ends) - min(ends))


def _general_finding(results: Results, column: str | None) -> str:
    headline = results.experiment and results.experiment.declared.headline
    if headline and headline.let and not column and headline.name not in results.columns:
        derived = view_of(results.narrow(let={headline.name: headline.let}))
        sentence = _general_finding(derived, headline.name)
        for note in derived.notes:
            results.note(note)
        return sentence
    column = column or headline_column(results)
    if results.kinds.get(column or "", "array") == "array":
        return "Each round gives a curve. The plot paths and the table curve show its mean."
    found = estimates(results, None, column, None, None)
    ranked = sorted(found.of, key=lambda cell: found.of[cell].value)
    lowest, highest = found.of[ranked[0]], found.of[ranked[-1]]
    first, last = (cell_label(cell, results.swept) for cell in (ranked[0], ranked[-1]))
    if len(ranked) == 1:
        where = f" with {first}" if first else ""
        return (
            f"In {counted(lowest.n, 'round')}{where}, "
            f"the {found.words} was {_stated(lowest, found)}."
        )
    judged = "These intervals do not show that the cells differ."
    if _are_apart(lowest, highest, len(ranked)):
        judged = "The gap is more than noise."
    elif math.isnan(lowest.high + highest.low):
        judged = "Without both intervals, the gap may be noise."
    if ranked[0].is_paired(ranked[-1]) and results.kinds.get(column or "") != "str":
        results.note("The cells are paired, so 'rollbook compare' gives narrower intervals.")
    return (
        f"The {found.words} ranged from {_stated(lowest, found)} with {first} "
        f"to {_stated(highest, found)} with {last}. {judged}"
    )


def _stated(estimate: Point, found: Estimates) -> str:
    value, low, high = (
        to_precision(number, estimate.high - estimate.low, percent=found.is_share)
        for number in estimate[:3]
    )
    if estimate.low < estimate.high:
        return f"{value} (95% interval {low} to {high})"
    return f"{value} ({'no interval' if estimate.n > 1 else 'one round: no interval'})"


def _are_apart(lowest: Point, highest: Point, cells: int) -> bool:
    """The extremes of many cells differ by luck alone, so the intervals widen with their number."""
    widening = NormalDist().inv_cdf(1 - 0.025 / cells) / Z
    reach = lowest.high - lowest.value + highest.value - highest.low
    return min(lowest.n, highest.n) >= ENOUGH and highest.value - lowest.value > widening * reach
