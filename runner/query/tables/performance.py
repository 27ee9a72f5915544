"""How well an estimator does, with the Monte Carlo errors of Morris, White and Crowther (2019)."""

import inspect
from collections.abc import Sequence
from typing import Any

from rollbook.errors import InputError, brief, counted, suggest
from rollbook.query.rows.cells import Cell, Note, Rows
from rollbook.query.stats.estimate import LONE, Estimate
from rollbook.query.stats.measures import MEASURES, MEDIANS, is_allowed, needs
from rollbook.query.tables.medians import medians
from rollbook.query.tables.options import declare, items_of
from rollbook.query.tables.scores import Options, Scoring

USUAL_MEASURES = [name for name in MEASURES if name not in MEDIANS]


def performance(cell: Cell, measure: str | None = None, **study: Any) -> Rows:
    """Bias, spread, coverage and power.

    estimate: The column of estimates.
    truth: A number, a parameter, a column, a SQL expression of them, or exact.
    lower: The column of lower limits.
    upper: The column of upper limits.
    p_value: The column of p-values.
    alpha: The test's level: a number or a parameter. Default: 0.05, or 1 - level with --se.
    se: The column of standard errors, which gives limits and p-values.
    df: Its degrees of freedom: a column, parameter or number. Default: infinite.
    level: The confidence level of the limits: a number or a parameter. Default: 0.95.
    ref: The method that precision_gain compares with.
    null: The value that is tested for, given as --truth is. Default: 0.
    measure: The measures, as in coverage,width. Default: all but the medians.
    """
    scoring = Scoring.of(cell, **study)
    found = measures(scoring, asked_measures(measure) or USUAL_MEASURES)
    for name, of in found.items():
        yield name, of.value, of.se, of.n, cell.failed, cell.rounds - of.n
        if of.remark:
            cell.note(of.remark)
    if lone := [name for name, of in found.items() if of.doubt == LONE and of.n > 1]:
        yield Note(f"Do not trust the se of {', '.join(lone)}, which very few rounds decide.")
    for name in ("bias", "model_se", "coverage", "rejection_rate"):
        if name in found and (gaps := cell.rounds - found[name].n):
            what = "the estimate's measures" if name == "bias" else name
            yield Note(f"Left out of {what}: {counted(gaps, 'round')} with a missing value or NaN.")


STUDY_OPTIONS = dict(inspect.signature(Options).parameters)
_CELL, _MEASURE, _ = inspect.signature(performance).parameters.values()
declare(performance, [_CELL, *STUDY_OPTIONS.values(), _MEASURE])


def asked_measures(given: str | None, options: set[str] | None = None) -> list[str]:
    """With `options`, those in use, it refuses a measure that they cannot give."""
    names = list(dict.fromkeys(items_of(given)))
    for name in names:
        if name not in MEASURES:
            raise InputError(f"--measure cannot be {brief(name)}. {suggest(name, MEASURES)}")
        if options and not is_allowed(name, options):
            choices = (sorted(choice - options) for choice in needs(name))
            flags = (" and ".join(f"--{n.replace('_', '-')}" for n in names) for names in choices)
            offered = ", ".join(other for other in MEASURES if is_allowed(other, options))
            raise InputError(
                f"the measure {name} needs more options: {', or '.join(flags)}."
                + f" These give: {offered}." * bool(offered)
            )
    return names


def measures(scoring: Scoring, wanted: Sequence[str] = USUAL_MEASURES) -> dict[str, Estimate]:
    """Those of them that its options allow, in that order. What they rest on is noted."""
    cell, ref, found = scoring.cell, scoring.given["ref"], scoring.study.measures(wanted)
    for note in scoring.notes():
        cell.note(note)
    if (robust := [name for name in wanted if name in MEDIANS]) and "bias" in found:
        found |= medians(scoring, robust, found["bias"].n)
    is_asked = "relative_bias" in wanted and wanted is not USUAL_MEASURES
    if is_asked and "bias" in found and "relative_bias" not in found:
        cell.note("There is no relative_bias where the truth is 0.")
    if ref is not None and "bias" in found and "precision_gain" in wanted:
        try:
            other = cell.sibling(method=ref)
        except InputError as error:
            raise InputError(f"--ref {brief(ref)} must name a method, but {error}") from None
        if not other:
            cell.note(f"There is no precision_gain where {ref} has no rounds to compare with.")
        elif other.swept == cell.swept:
            found["precision_gain"] = Estimate(0.0, 0.0, found["bias"].n, reach=(0.0, 0.0))
        else:
            theirs = Scoring.of(other, **scoring.given)
            if "estimate" in theirs.columns:
                both = scoring.beside(theirs) if cell.is_paired(other) else None
                found["precision_gain"] = scoring.study.precision_gain(theirs.study, both)
    return {name: found[name] for name in wanted if name in found}
