"""The short tables that lead a study's report: one measure, with the methods side by side."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from rollbook.present.judging import Judging, Scenario
from rollbook.present.panels import value_label
from rollbook.present.verdict import spelled
from rollbook.query.stats.measures import MEASURES


class Entry(NamedTuple):
    value: str = ""
    error: str = ""
    is_fault: bool = False


class Board(NamedTuple):
    title: str
    legend: str
    keys: list[str]
    methods: list[str]
    rows: list[tuple[list[str], list[Entry]]]


def boards(study: Judging, measures: Sequence[str], most: int) -> list[Board]:
    """Last comes that of the rounds that failed, if any did. Each has at most `most` rows."""
    found = [_of_measure(study, measure) for measure in measures]
    failed = {
        (at, method): Entry(f"{cell.failed:,}", f"{100 * cell.failed / cell.stored:.3g}%")
        for at, cells in study.cells.items()
        for method, cell in cells.items()
    }
    if failing := {method for (_, method), entry in failed.items() if entry.value != "0"}:
        board = _board(study, "Rounds that failed", "Their share is in brackets.", failed)
        places = [at for at, method in enumerate(study.methods) if method in failing]
        rows = [(keys, [entries[at] for at in places]) for keys, entries in board.rows]
        found.append(board._replace(methods=[board.methods[at] for at in places], rows=rows))
    if len(study.cells) <= most:
        return found
    cut = f" These are the first {most:,} scenarios, of {len(study.cells):,}."
    return [board._replace(rows=board.rows[:most], legend=board.legend + cut) for board in found]


def _of_measure(study: Judging, measure: str) -> Board:
    entries: dict[tuple[Scenario, str], Entry] = {}
    for aspect in (aspect for aspect in study.aspects if aspect.measure == measure):
        faults = {(at, method) for method in study.methods for at in study.faults(aspect, method)}
        for at, marks in study.marks[aspect].items():
            errors = [mark.estimate.se for mark in marks.values() if mark.estimate.se > 0]
            width = 4 * min(errors, default=0.01)  # so that a row has the same decimals
            for method, (found, *_) in marks.items():
                error = spelled(aspect, found.se, width) if math.isfinite(found.se) else ""
                value = spelled(aspect, found.value, width)
                entries[at, method] = Entry(value, error, (at, method) in faults)
    legend = "Monte Carlo standard errors are in brackets."
    if any(entry.is_fault for entry in entries.values()):
        legend += " A figure in bold misses its target by more than chance allows."
    words = MEASURES[measure][0].removesuffix(" (%)")
    return _board(study, words[0].upper() + words[1:], legend, entries)


def _board(
    study: Judging, title: str, legend: str, entries: dict[tuple[Scenario, str], Entry]
) -> Board:
    rows = [
        (list(map(value_label, at)), [entries.get((at, m), Entry()) for m in study.methods])
        for at in study.cells
    ]
    return Board(title, legend, study.names, [m or title for m in study.methods], rows)
