"""The mean of each column, the ratio of two, and means that a control variate improves."""

import math
from collections.abc import Iterator

from rollbook.errors import InputError, brief, counted
from rollbook.query.rows.cells import Cell, Note, Rows, left_out, only_above, tallier
from rollbook.query.rows.parts import NUMBERS
from rollbook.query.stats import smooth
from rollbook.query.stats.estimate import Estimate
from rollbook.query.tables.options import items_of
from rollbook.query.tables.quantities import Ratio, constant, exact_mean

_FEWEST_ROUNDS = 30  # for each control
_ASTRAY = 2.5  # times the reach of its interval: about five standard errors


def estimates(cell: Cell, ratio: str | None = None, control: str | None = None) -> Rows:
    """ratio: Two columns, as in cost/hours, for the ratio of their means. It can be repeated.

    control: A column and its known mean, as in price=105.127. It can be repeated.
    """
    columns = cell.columns
    names = [name for name, kind in columns.items() if kind in NUMBERS]
    known = {} if control is None else dict(_controls(cell, control))
    improved = _controlled(cell, names, known) if known else {}
    for name in names:
        of = cell[name]
        found = improved.get(name, of.estimate)
        yield name, (n := of.n), *figures(cell, name, found), of.min, of.max
        if of.above:
            yield Note(f"The mean and maximum cannot be known: {only_above(cell, name)}.")
        if n < cell.rounds:
            yield from left_out(cell, name)
    for text in items_of(ratio):
        if (asked := Ratio.read(cell, text)).is_in(cell):
            found = asked.of(cell)
            yield text, found.n, *figures(cell, text, found), None, None
            if gaps := cell.rounds - found.n:
                yield Note(f"Left out of {text}: {counted(gaps, 'round')} without both values.")
            if known:
                cell.note("--control changes no ratio.")
    for name, mean in known.items():
        found = cell[name].estimate
        if found.se and abs(found.value - mean) > _ASTRAY * max(found.reach):
            yield Note(
                f"The mean of {name} is {found.value:.6g}, too far from {mean:.6g} for chance. If "
                "that is not its true mean, the other means are wrong."
            )
    kinds = set() if names else set(columns.values())
    if kinds == {"str"}:
        yield Note("Every column is text, which has no mean. See the tally table.")
    elif "array" in kinds:
        yield Note("No column holds single numbers. For the mean of an array, see the curve table.")


def figures(cell: Cell, name: str, found: Estimate) -> tuple[float, float, float, float]:
    """The value, its error and its interval, whose notes go under the table."""
    for note in found.notes(name):
        cell.note(note)
    return found.value, found.se, *found.interval


def _controls(cell: Cell, control: str | None) -> Iterator[tuple[str, float]]:
    pairs = [[part.strip() for part in item.partition("=")] for item in items_of(control)]
    for name, _, given in pairs:
        if not given or [pair[0] for pair in pairs].count(name) > 1:
            raise InputError(
                f"--control takes each column once, with its known mean, as in price=105.127, not "
                f"{brief(control)}."
            )
        of = cell[name]
        if cell.conditional:
            raise InputError(
                "--control needs a mean that is known, and that of all the rounds does not hold "
                "for those that --where or --by picks by their outcome. Drop one."
            )
        if name not in cell.columns:
            cell.note(f"--control is not used for a method that does not give {name}.")
            continue
        if of.kind not in NUMBERS or of.n < cell.stored or not math.isfinite(of.mean):
            raise InputError(
                f"--control needs a finite number in every round, or its mean is not the known "
                f"one, and {name} lacks one. Pick another column."
            )
        flag = f"--control {name}"
        mean = exact_mean(cell, name, flag) if given == "exact" else constant(cell, flag, given)
        if not math.isfinite(mean):
            raise InputError(f"{flag} needs a finite mean, not {mean}.")
        yield name, mean


def _controlled(cell: Cell, names: list[str], known: dict[str, float]) -> dict[str, Estimate]:
    if cell.stored < _FEWEST_ROUNDS * len(known):
        cell.note(f"--control is not used in a cell with under {_FEWEST_ROUNDS} rounds for each.")
        return {}
    others = [name for name in names if name not in known]
    whole = [n for n in others if cell[n].n == cell.stored and math.isfinite(cell[n].mean)]
    for name in (name for name in others if name not in whole):
        cell.note(f"--control is not used for {name} where some round lacks a finite value.")
    cell.note(f"The means of the other columns use {', '.join(known)} as a control variate.")
    outcomes, controls = ([cell[name] for name in side] for side in (whole, known))
    found = smooth.controlled(tallier(cell, *known, *whole), outcomes, controls, [*known.values()])
    return dict(zip(whole, found, strict=True))
