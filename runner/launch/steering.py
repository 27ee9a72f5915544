"""Between a run and its driver: reading the figures at a look, and saying what comes next."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import Protocol

import numpy as np

from rollbook.db.records import BEST, CAPPED, DROPPED, MET, OPEN, CellRecord, RunRecord
from rollbook.define.experiment import Experiment
from rollbook.define.goals import Best, Goal, Precision, Solve
from rollbook.drivers import precise, solving
from rollbook.drivers.selecting import Contest, Rules
from rollbook.errors import InputError, counted
from rollbook.launch.advice import cell_name
from rollbook.query.rows.cells import Cell
from rollbook.query.rows.parts import as_floats
from rollbook.query.rows.selection import Selection
from rollbook.query.rows.snapshot import Snapshot
from rollbook.query.stats.crossing import Axis
from rollbook.query.stats.estimator import FEW_UNITS
from rollbook.query.stats.local_cubic import Floats
from rollbook.query.tables.figures import Figure
from rollbook.query.tables.results import Results


class Driver(Protocol):
    so_far: str  # for the progress display

    def look(self, snapshot: Snapshot, cells: Sequence[CellRecord]) -> list[CellRecord]:
        """These open cells have met their targets. Gives cells with new ones, or with a verdict.

        One without an id is to be added.
        """


def driver_for(
    goal: Goal, run: RunRecord, cells: Sequence[CellRecord], experiment: Experiment
) -> Driver:
    """Refuses a goal that the run's columns cannot serve."""
    params = [cell.params for cell in cells]
    figures = [Figure.named(text, goal.flag, run, params) for text in goal.figures]
    for figure in figures:
        if run.policy.keep == "summaries" and (isinstance(goal, Best) or not figure.is_stored):
            raise InputError(
                f"{goal.flag} {figure.text} is worked out round by round, so it does not go with "
                "--keep summaries. Drop that."
            )
    if isinstance(goal, Precision):
        return _ToPrecision(goal, figures, run, experiment)
    if isinstance(goal, Solve):
        return _ToCrossing(goal, figures[0], run, experiment)
    return _ToBest(goal, figures[0])


def _least(asked: int | None, usual: int, run: RunRecord) -> int:
    """With few batches, rounds that depend on each other could pass for independent."""
    return max(asked or usual, FEW_UNITS * run.identity.batch)


def _read(snapshot: Snapshot, cells: Sequence[CellRecord], experiment: Experiment) -> list[Cell]:
    return Results(snapshot, experiment, None, Selection(snapshot, cells, (), {}, ())).cells


def _groups(
    everything: Sequence[CellRecord], cells: Sequence[CellRecord], goal: Solve | Best
) -> dict[str, list[CellRecord]]:
    """The searches or contests that these cells are in, whole."""
    groups = defaultdict(list)
    for cell in everything:
        groups[goal.group_of(cell.params)].append(cell)
    return {key: groups[key] for key in (goal.group_of(cell.params) for cell in cells)}


class _ToPrecision:
    so_far = ""

    def __init__(
        self, goal: Precision, figures: list[Figure], run: RunRecord, experiment: Experiment
    ) -> None:
        self._figures, self._experiment = figures, experiment
        are_flags = all(figure.is_flag for figure in figures)
        first = goal.min_rounds or precise.usual_first(are_flags=are_flags)
        units = run.identity.units
        first = precise.next_look((FEW_UNITS - 1) * units.batch + 1, first)
        self._rule = precise.Stopping(list(goal.errors.values()), first, bool(units.replicates))

    def look(self, snapshot: Snapshot, cells: Sequence[CellRecord]) -> list[CellRecord]:
        rule = self._rule
        due = [cell for cell in cells if rule.is_look(cell.done) or cell.done >= cell.asked]
        met = {
            record.id
            for record, cell in zip(due, _read(snapshot, due, self._experiment), strict=True)
            if rule.is_met([figure.reading(cell) for figure in self._figures])
        }
        changed = []
        for cell in cells:
            if cell.id in met or cell.done >= cell.asked:
                changed.append(replace(cell, verdict=MET if cell.id in met else CAPPED))
            else:
                changed.append(replace(cell, target=min(rule.after(cell.done), cell.asked)))
        return changed


class _ToCrossing:
    def __init__(self, goal: Solve, figure: Figure, run: RunRecord, experiment: Experiment) -> None:
        if figure.is_flag and not 0 < goal.target < 1:
            raise InputError(
                f"--target: {figure.text} is a share of the rounds, so it can cross only a number "
                f"between 0 and 1, and not {goal.target:g}."
            )
        self._goal, self._figure, self._experiment = goal, figure, experiment
        self.so_far = ""
        usual = solving.usual_least(is_flag=figure.is_flag)
        self._search = solving.Search(
            Axis(goal.low, goal.high, goal.is_whole),
            goal.target,
            goal.within,
            goal.is_relative,
            figure.is_flag,
            _least(goal.min_rounds, usual, run),
            run.identity.batch or 1,
        )

    def look(self, snapshot: Snapshot, cells: Sequence[CellRecord]) -> list[CellRecord]:
        goal, search, run = self._goal, self._search, snapshot.run
        groups = _groups(snapshot.cells, cells, goal).values()
        played = [cell for group in groups for cell in group if cell.done]
        read = {c._record.id: c for c in _read(snapshot, played, self._experiment)}
        changed = []
        for group in reversed(groups):  # so that the first is the one on show
            by_value = {cell.params[goal.unknown]: cell for cell in group}
            inside = [read[c.id] for x, c in by_value.items() if c.done and goal.holds(x)]
            curve = search.curve(self._figure.points(inside, goal.unknown))
            cap = max(cell.asked for cell in group)
            room = cap - sum(cell.done for cell in group)
            wanted = search.wanted(curve)
            targets = search.capped(curve, wanted, room)
            verdict = OPEN if targets else CAPPED if wanted else MET
            for x in sorted(targets.keys() - by_value.keys()):
                params = self._experiment.complete(group[0].params | {goal.unknown: x})
                by_value[x] = CellRecord(params, run.key_of(params), 0, asked=cap)
            for value, cell in by_value.items():
                target = targets.get(value, cell.target)  # type: ignore[arg-type]
                changed.append(replace(cell, target=target, verdict=verdict))
            if targets and (root := curve.root):
                others = tuple(name for name in run.swept if name != goal.unknown)
                where = cell_name(replace(run, swept=others), group[0])
                self.so_far = f"{goal.unknown} {root.value:.4g} ± {root.reach:.2g}"
                self.so_far += f" at {where}" * bool(where)
        return changed


class _ToBest:
    def __init__(self, goal: Best, figure: Figure) -> None:
        if not figure.column:
            raise InputError(
                f"{goal.flag}: cells are compared round by round, which {figure.text} cannot be. "
                'Give the score of one round, as in "(est - 1)^2".'
            )
        self._goal, self._figure, self._column = goal, figure, figure.column
        self._contests: dict[str, Contest] = {}
        self.so_far = ""

    def look(self, snapshot: Snapshot, cells: Sequence[CellRecord]) -> list[CellRecord]:
        self._records = records = {cell.id: cell for cell in snapshot.cells}
        self._selection = Selection(snapshot, snapshot.cells, (), self._figure.let, ())
        changed = []
        for key, group in reversed(_groups(snapshot.cells, cells, self._goal).items()):
            if key not in self._contests:
                ids = [cell.id for cell in group]
                self._contests[key] = Contest(ids, self._rules(snapshot.run, group), self._values)
            contest = self._contests[key]
            wanted = contest.advance(lambda cell: records[cell].done)
            for cell in group:
                target = max(cell.done, wanted.get(cell.id, 0))
                changed.append(replace(cell, target=target, verdict=_verdict(contest, cell.id)))
            if wanted and len(contest.rivals) < len(group):
                leader = cell_name(snapshot.run, records[contest.leader])
                self.so_far = f"{leader} leads, of {counted(len(contest.rivals), 'cell')} left"
        return changed

    def _rules(self, run: RunRecord, group: list[CellRecord]) -> Rules:
        goal, is_flag = self._goal, self._figure.is_flag
        first = _least(goal.min_rounds, solving.usual_least(is_flag=is_flag), run)
        cap = max(cell.asked for cell in group)
        return Rules(goal.within, goal.confidence, first, cap, is_flag, run.identity.units)

    def _values(self, cell_id: int, span: range) -> Floats:
        cell = self._records[cell_id]
        parts = self._selection.stream(cell, (), span.start, span.stop)
        values = np.concatenate([as_floats(rounds, self._column) for rounds in parts])
        if np.isinf(values).any():
            raise InputError(
                f"{self._goal.flag}: {self._figure.text} is infinite in some rounds of "
                f"{cell_name(self._selection.snapshot.run, cell)}, so its mean cannot be ranked. "
                f'Bound it, as in "least({self._figure.text}, 1000)".'
            )
        return values * self._goal.sign


def _verdict(contest: Contest, cell: int) -> str:
    if contest.is_won:
        return BEST if cell == contest.leader else DROPPED
    if cell not in contest.rivals:
        return DROPPED
    return CAPPED if contest.is_over else OPEN
