"""Which methods miss their targets, and which are nearer to them than others.

Every claim rests on an interval that is widened for the number of claims that could have been
made, so that all of them hold together 95% of the time.
"""

import functools
import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from rollbook.present.panels import in_order, swept_parameter, value_label, varying
from rollbook.query.rows.cells import Cell
from rollbook.query.stats.estimate import FLAT, Estimate
from rollbook.query.stats.estimator import mean_of
from rollbook.query.stats.measures import MEASURES, Roles
from rollbook.query.tables.performance import measures
from rollbook.query.tables.results import Results
from rollbook.query.tables.scores import Scoring

ENOUGH = 30  # with fewer rounds, an interval for a mean rests on the shape of its distribution

_MANY_SCENARIOS = 3
_ROUNDING = 1e-9  # of a figure
_NAMES_OF_METHODS = ("method", "estimator", "procedure", "algorithm", "model", "test")

Scenario = tuple[Any, ...]


class Aspect(NamedTuple):
    """A measure, as it is judged."""

    words: str
    measure: str
    ideal: float | str | None = 0  # or the option that gives it. None if no value is better
    is_duty: bool = False  # to miss the ideal is a fault
    needs: tuple["Aspect", ...] = ()  # the duties without which a lead is no merit


COVERAGE = Aspect("coverage", "coverage", "level", True)
SIZE = Aspect("test size", "rejection_rate", "alpha", True)
BIAS = Aspect("bias", "bias", 0, True)
POWER = Aspect("power", "rejection_rate", 1, needs=(SIZE, COVERAGE))
REJECTIONS = Aspect("rejection rate", "rejection_rate", None)  # where the null may hold or not
ASPECTS = [  # in the order in which they decide
    COVERAGE,
    SIZE,
    BIAS,
    Aspect("relative bias", "relative_bias", 0, True),
    Aspect("median bias", "median_bias", 0, True),
    Aspect("RMSE", "rmse"),
    Aspect("MSE", "mse"),
    Aspect("median absolute error", "median_absolute_error"),
    POWER,
    Aspect("interval width", "width", needs=(COVERAGE,)),
    Aspect("error in the model SE", "model_se_error", 0, True),
    Aspect("empirical SE", "empirical_se", needs=(BIAS,)),
    Aspect("bias-eliminated coverage", "bias_eliminated_coverage", "level", True),
    REJECTIONS,
    Aspect("model SE", "model_se", None),
    Aspect("precision gain", "precision_gain", None),
]
# Judged only when asked for, as each says what another does.
_REPEATS = ("relative_bias", "median_bias", "mse", "model_se", "precision_gain")


class Mark(NamedTuple):
    """One method's figure in one scenario."""

    estimate: Estimate
    ideal: float
    scoring: Scoring

    @property
    def miss(self) -> Estimate:
        return self.estimate.at(self.estimate.value - self.ideal)


@dataclass(frozen=True)
class Contest:
    """By rival, the scenarios in which the leader is surely nearer the ideal, or farther."""

    leader: str
    ahead: dict[str, list[Scenario]]
    behind: dict[str, list[Scenario]]
    scenarios: int

    @property
    def beaten(self) -> list[str]:
        """Those that it leads somewhere and never trails, or leads in most scenarios."""
        return [
            rival
            for rival, ahead in self.ahead.items()
            if len(ahead) > (self.scenarios / 2 if self.behind[rival] else 0)
        ]

    @property
    def disputed(self) -> list[str]:
        return [rival for rival in self.behind if self.behind[rival] and rival not in self.beaten]


class Judging:
    def __init__(
        self,
        results: Results,
        study: Mapping[str, Any],
        asked: Sequence[str] = (),
        across: str | None = None,
    ) -> None:
        """`across` is the parameter whose values are the methods."""
        self.across = swept_parameter(results, across) if across else methods_of(results)
        results._split_by_estimand(study)
        self.names = varying(results, self.across)
        self.cells: dict[Scenario, dict[str, Cell]] = defaultdict(dict)
        self.marks: dict[Aspect, dict[Scenario, dict[str, Mark]]] = {}
        self.methods = list(dict.fromkeys(map(self._method, results.cells)))
        asked = asked or [name for name in MEASURES if name not in _REPEATS]
        duties = [duty.measure for a in ASPECTS if a.measure in asked for duty in a.needs]
        wanted = list(dict.fromkeys([*asked, *duties]))
        for cell in in_order(results.cells, self.names):
            scenario, method = tuple(cell.swept[name] for name in self.names), self._method(cell)
            self.cells[scenario][method], scoring = cell, Scoring.of(cell, **study)
            for name, found in measures(scoring, wanted).items():
                if math.isfinite(found.value):
                    aspect = _aspect(name, scoring)
                    ideal = aspect.ideal
                    ideal = getattr(scoring, ideal) if isinstance(ideal, str) else ideal or 0
                    marks = self.marks.setdefault(aspect, {}).setdefault(scenario, {})
                    marks[method] = Mark(found, ideal, scoring)
        self.aspects = [
            aspect for aspect in ASPECTS if aspect in self.marks and aspect.measure in asked
        ]
        self._claims = sum(
            len(marks) * aspect.is_duty + math.comb(len(marks), 2)
            for aspect in self.marks
            for marks in self.marks[aspect].values()
        )
        self._pairs = functools.cache(_paired_errors)
        self.faults = functools.cache(self._faults)

    def _method(self, cell: Cell) -> str:
        if self.across is None:
            return ""
        return f"{self.across}={value_label(cell.swept[self.across])}".removeprefix("method=")

    def entrants(self, aspect: Aspect) -> list[str]:
        return [m for m in self.methods if any(m in own for own in self.marks[aspect].values())]

    def _faults(self, aspect: Aspect, method: str) -> list[Scenario]:
        """Where it surely misses its target."""
        found = self.marks.get(aspect, {}) if aspect.is_duty else {}
        return [at for at, own in found.items() if method in own and self._side(own[method].miss)]

    def outclassed(self, aspect: Aspect, contest: Contest) -> list[str]:
        """The rivals that miss the target in most scenarios, if the leader misses it in none.

        No single scenario may tell them from the leader, where together they do.
        """
        if self.faults(aspect, contest.leader):
            return []
        most = max(contest.scenarios / 2, _MANY_SCENARIOS)
        rivals = (rival for rival in contest.ahead if rival not in contest.beaten)
        return [rival for rival in rivals if len(self.faults(aspect, rival)) > most]

    def neglected(self, aspect: Aspect, method: str) -> Aspect | None:
        """A duty that it fails in, and which a lead on this measure needs."""
        return next((duty for duty in aspect.needs if self.faults(duty, method)), None)

    def contest(
        self, aspect: Aspect, methods: Sequence[str], favourite: str = ""
    ) -> Contest | None:
        """Between those of these methods that have the measure. `favourite` leads in a tie."""
        methods = [method for method in self.entrants(aspect) if method in methods]
        if len(methods) < 2 or aspect.ideal is None:
            return None
        ranks: dict[str, list[int]] = {method: [] for method in methods}
        for marks in self.marks[aspect].values():
            misses = {m: abs(marks[m].miss.value) for m in methods if m in marks}
            for method, miss in misses.items():
                ranks[method].append(sum(other < miss for other in misses.values()))
        first = min(methods, key=lambda method: sum(ranks[method]) / len(ranks[method]))
        found = self._led_by(first, aspect, methods)
        better = [rival for rival in found.disputed if not found.ahead[rival]]
        if favourite in found.ahead and not (found.ahead[favourite] or found.behind[favourite]):
            better.append(favourite)
        return self._led_by(better[0], aspect, methods) if better else found

    def _led_by(self, leader: str, aspect: Aspect, methods: Sequence[str]) -> Contest:
        rivals = [method for method in methods if method != leader]
        found = Contest(
            leader, {r: [] for r in rivals}, {r: [] for r in rivals}, len(self.marks[aspect])
        )
        for scenario, marks in self.marks[aspect].items():
            for rival in (rival for rival in rivals if {leader, rival} <= marks.keys()):
                if lead := self._lead(aspect.measure, marks[leader], marks[rival]):
                    (found.ahead if lead > 0 else found.behind)[rival].append(scenario)
        return found

    def _lead(self, measure: str, ours: Mark, theirs: Mark) -> int:
        """1 if ours is surely nearer, and -1 if farther: |b| > |a| where (b - a)(b + a) > 0."""
        a, b = ours.miss, theirs.miss
        if math.isclose(abs(a.value), abs(b.value), rel_tol=_ROUNDING):
            return 0
        one, other = ours.scoring.cell, theirs.scoring.cell
        if not one.is_paired(other):
            return self._side(b.less(a)) * self._side(b.less(a.at(-a.value, -1)))
        (a_near, a_far), (b_near, b_far) = self._distances(a), self._distances(b)
        if a_far < b_near or b_far < a_near:  # which holds however they are correlated
            return 1 if a_far < b_near else -1
        if one.conditional or one.stored != other.stored:
            return 0
        errors = self._pairs(ours.scoring, theirs.scoring)
        if f"{measure} gap" not in errors:
            return 0
        gap, total = errors[f"{measure} gap"], errors[f"{measure} sum"]
        scale = abs(a.value) + abs(b.value) + a.se + b.se
        gap, total = gap.at(b.value - a.value), total.at(b.value + a.value)
        is_real = min(abs(gap.value), abs(total.value)) > _ROUNDING * scale
        return self._side(gap) * self._side(total) if is_real and min(a.n, b.n) >= ENOUGH else 0

    def _interval(self, found: Estimate) -> tuple[float, float]:
        if found.n < ENOUGH:
            return math.nan, math.nan
        # The width of an interval with a known variance varies only by rounding.
        if found.doubt == FLAT or max(found.reach) < _ROUNDING * abs(found.value):
            return found.value, found.value
        return found.widened(max(self._claims, 1)).interval

    def _side(self, found: Estimate) -> int:
        """Of 0, where that is sure."""
        low, high = self._interval(found)
        is_rounding = found.doubt == FLAT and abs(found.value) < _ROUNDING
        return 0 if is_rounding else (low > 0) - (high < 0)

    def _distances(self, miss: Estimate) -> tuple[float, float]:
        """The least and the most that it may be from 0."""
        low, high = self._interval(miss)
        return (0.0, math.inf) if math.isnan(low + high) else (max(low, -high, 0), max(-low, high))


def methods_of(results: Results) -> str | None:
    names = (name for word in _NAMES_OF_METHODS for name in results.swept if name.lower() == word)
    return next(names, None)


def _aspect(measure: str, scoring: Scoring) -> Aspect:
    if measure == "rejection_rate":
        return {True: SIZE, False: POWER, None: REJECTIONS}[scoring.is_null_true]
    return next(aspect for aspect in ASPECTS if aspect.measure == measure)


def _paired_errors(ours: Scoring, theirs: Scoring) -> dict[str, Estimate]:
    """Of each measure's gap between two methods that saw the same data, and of its sum."""

    def pulls(scoring: Scoring, roles: Roles) -> Roles:
        found, rounds = scoring.study.measures(), scoring.cell.stored
        influences = scoring.study.influences(roles).items()
        return {name: pull * (rounds / max(found[name].n, 1)) for name, pull in influences}

    def scores(one: Roles, other: Roles) -> Roles:
        a, b = pulls(ours, one), pulls(theirs, other)
        gaps = {f"{name} gap": b[name] - a[name] for name in a if name in b}
        return gaps | {f"{name} sum": b[name] + a[name] for name in a if name in b}

    return {name: mean_of(tally) for name, tally in ours.beside(theirs)(scores).items()}
