"""Each round's estimate, truth, limits and p-value, from the options of `performance`."""

import functools
import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from rollbook.errors import InputError
from rollbook.query.rows.cells import Cell, memo, own_options, tallier
from rollbook.query.rows.summary import Summary
from rollbook.query.stats.measures import Roles, RoleTallier, Study
from rollbook.query.stats.smooth import Floats
from rollbook.query.tables.quantities import constant, exact_mean, plain_number
from rollbook.rounds.sums import safe_exponent
from rollbook.rounds.tally import Tally

_NAMED = ("estimate", "lower", "upper", "p_value", "se")  # the roles that only a column can have


@dataclass
class Options:
    """Those of `performance` that say what is measured."""

    estimate: str | None = None
    truth: str | float | None = None
    lower: str | None = None
    upper: str | None = None
    p_value: str | None = None
    alpha: str | float | None = None
    se: str | None = None
    df: str | float | None = None
    level: str | float | None = None
    ref: str | float | None = None
    null: str | float | None = None

    def check(self) -> None:
        if not (self.estimate or self.lower or self.upper or self.p_value):
            raise InputError("the table performance needs --estimate COLUMN and --truth VALUE.")
        if self.truth is None and (self.estimate or self.lower or self.upper):
            raise InputError(
                "the table performance needs --truth: a number, a parameter, a column, an "
                "expression of them, or exact."
            )
        for flag, given, needed, other in (
            ("--se", self.se, self.estimate, "--estimate"),
            ("--ref", self.ref, self.estimate, "--estimate"),
            ("--df", self.df, self.se, "--se"),
            ("--null", self.null, self.se or self.p_value, "--se"),
        ):
            if given is not None and not needed:
                raise InputError(f"{flag} goes with {other}. Add that, or drop {flag}.")


@dataclass(frozen=True, eq=False)
class Scoring:
    cell: Cell
    columns: dict[str, str]  # by role; one that the cell's method lacks is left out
    constants: dict[str, float]
    level: float
    alpha: float
    given: dict[str, Any]  # the options, as they came

    @classmethod
    def of(cls, cell: Cell, **options: Any) -> Self:
        asked = Options(**own_options(cell, options))
        asked.check()
        confidence = 0.95 if asked.level is None else _chance(cell, "--level", asked.level)
        size = 0.05 if asked.p_value else 1 - confidence
        size = size if asked.alpha is None else _chance(cell, "--alpha", asked.alpha)
        options = vars(asked)
        columns = {role: str(options[role]) for role in _NAMED if options[role]}
        constants: dict[str, float] = {}
        for role in ("truth", "df", "null"):
            if (given := options[role]) is None:
                continue
            if isinstance(given, str) and given not in cell.params and _is_column(cell, given):
                columns[role] = given
            elif (number := plain_number(cell, given)) is not None:
                constants[role] = number
            elif role != "df" and given == "exact":
                constants[role] = exact_mean(cell, asked.estimate, f"--{role}")
            else:
                cell, columns[role] = cell.let(**{f"--{role}": str(given)}), f"--{role}"
        if (lower := asked.lower) and lower == asked.upper:
            raise InputError(f"--lower and --upper both name {lower}. Give each limit its column.")
        for role, name in columns.items():
            _check_column(cell, role, name)
        if constants.get("df", 1) <= 0:
            raise InputError(f"--df must be above 0, not {constants['df']:g}.")
        had = {r: name for r, name in columns.items() if name in cell.columns or name in cell.swept}
        # Without these, each measure says how many rounds it left out.
        had |= {role: columns[role] for role in ("truth", "null") if role in columns}
        return cls(cell, had, constants, confidence, size, options)

    @functools.cached_property
    def study(self) -> Study:
        """It is shared with any other scoring of the same rounds and options."""
        return memo(self.cell, [*self.given.values()], self._study)

    @property
    def is_null_true(self) -> bool | None:
        """In every round, or in none. None if it is so in some, or the truth is not known."""
        if self.given["truth"] is None:
            return None
        truths, nulls = self._extremes("truth"), self._extremes("null") or {0.0}
        if len(truths) == len(nulls) == 1:
            return math.isclose(*truths, *nulls, rel_tol=1e-12, abs_tol=1e-15)
        found = self.study.tallier(lambda r: {"": np.abs(r["truth"] - r.get("null", 0))})[""]
        if not (found.minimum and found.maximum):
            return None
        return True if found.maximum.value == 0 else False if found.minimum.value > 0 else None

    def _study(self) -> Study:
        def tallies(function: Callable[..., Roles]) -> Mapping[str, Tally]:
            each = tallier(self.cell, "round", *self.columns.values())
            return each(lambda *arrays: function(self.roles(*arrays)))

        truths, estimates = (self._extremes(role) for role in ("truth", "estimate"))
        largest = max((abs(end) for end in truths | estimates if math.isfinite(end)), default=0)
        return Study(
            tallies, self.alpha, len(truths) > 1, math.ldexp(1, min(safe_exponent(largest), 1023))
        )

    def beside(self, other: "Scoring") -> RoleTallier:
        """Of the roles of both, in the rounds that they share."""
        ours, theirs = (["round", *side.columns.values()] for side in (self, other))

        def tallies(function: Callable[..., Roles]) -> Mapping[str, Tally]:
            def scores(*arrays: Floats) -> Roles:
                one, two = dict(zip(names, arrays, strict=False)), arrays[len(names) :]
                others = dict(zip(names, two, strict=True))
                return function(
                    self.roles(*(one[name] for name in ours)),
                    other.roles(*(others[name] for name in theirs)),
                )

            return tallier(self.cell, *names, beside=other.cell)(scores)

        names = list(dict.fromkeys([*ours, *theirs]))
        return tallies

    def _extremes(self, role: str) -> set[float]:
        if role in self.columns:
            return set(self.cell[self.columns[role]].extremes)
        return {self.constants[role]} if role in self.constants else set()

    def notes(self) -> Iterator[str]:
        """The truth, level and alpha that are used, and a swept one that is not."""
        roles, truths = self.columns.keys(), self._extremes("truth")
        used: dict[str, float | None] = {}
        if self.given["truth"] is not None:
            used["truth"] = truths.pop() if len(truths) == 1 else None
        if "se" in roles and not roles & {"lower", "upper"}:
            used["level"] = self.level
        if roles & {"se", "p_value"}:
            used["alpha"] = self.alpha
        if self.given["null"] is not None:
            used["null"] = None
            if "p_value" in roles:
                yield "--null says what the p-values in a column test. It does not change them."
        words = []
        for option, value in used.items():
            given = value if self.given[option] is None else self.given[option]
            given = f"the parameter {given}" if given in self.cell.params else given
            words.append(f"{option} = {given if isinstance(given, str) else format(given, '.12g')}")
            if isinstance(given, str) and value is not None and not self.cell.swept:
                words[-1] += f" ({value:.6g})"
        if words:
            yield f"The measures use {', '.join(words)}."
        for option in (name for name in ("level", "alpha") if name in used):
            if option in self.cell.swept and self.given[option] is None:
                yield (
                    f"The run sweeps {option}, but every row uses {used[option]:.6g}. If that "
                    f"parameter is the {'test' if option == 'alpha' else 'interval'}'s level, add: "
                    f"--{option} {option}"
                )

    def rounds(self, most: int | None = None) -> Iterator[Roles]:
        """Arrays of estimate, truth, se, lower, upper and p_value, as far as they are known."""
        for arrays in self.cell.numbers("round", *self.columns.values(), most=most):
            with np.errstate(all="ignore"):
                yield self.roles(*arrays)

    def roles(self, numbers: Floats, *arrays: Floats) -> Roles:
        roles = dict(zip(self.columns, arrays, strict=True))
        roles |= {role: np.full(len(numbers), value) for role, value in self.constants.items()}
        swapped = roles.get("lower", -np.inf) > roles.get("upper", np.inf)
        if np.any(swapped):
            raise InputError(
                f"--lower {self.columns['lower']} is above --upper {self.columns['upper']} in "
                f"round {numbers[np.argmax(swapped)]:.0f}. Are they swapped?"
            )
        if not roles.keys() >= {"estimate", "se"}:
            return roles
        from scipy import special

        estimate, se = roles["estimate"], roles["se"]
        df = self.constants.get("df", roles.get("df"))
        if not roles.keys() & {"lower", "upper"}:
            chance = (1 + self.level) / 2
            half = se * (special.ndtri(chance) if df is None else special.stdtrit(df, chance))
            roles |= {"lower": estimate - half, "upper": estimate + half}
        if "p_value" not in roles:
            z = -np.abs((estimate - roles.get("null", 0)) / se)
            roles["p_value"] = 2 * (special.ndtr(z) if df is None else special.stdtr(df, z))
        return roles


def _chance(cell: Cell, flag: str, given: object) -> float:
    if not 0 < (value := constant(cell, flag, given)) < 1:
        raise InputError(
            f"{flag} lies between 0 and 1, as 0.95 and 0.05 do, and {value:g} does not."
        )
    return value


def _is_column(cell: Cell, name: str) -> bool:
    try:
        cell[name]
    except InputError:
        return False
    return True


def _check_column(cell: Cell, role: str, name: str) -> None:
    summary, flag = cell[name], f"--{role.replace('_', '-')}"
    is_flag = summary.kind == "bool" or (role == "p_value" and _is_zero_or_one(summary))
    if is_flag and role not in ("estimate", "truth", "null"):
        raise InputError(
            f"{flag} needs numbers, and {name} is a flag. The table estimates gives its rate."
        )
    lowest, highest = summary.extremes or (math.nan, math.nan)
    wrong = {
        "p_value": (lowest < 0 or highest > 1, "from 0 to 1"),
        "se": (lowest < 0, "of at least 0"),
        "df": (lowest <= 0, "above 0"),
    }
    if role in wrong and wrong[role][0]:
        raise InputError(
            f"{flag} needs values {wrong[role][1]}, and {name} runs from {lowest:.6g} to "
            f"{highest:.6g}. Is it the right column?"
        )


def _is_zero_or_one(summary: Summary) -> bool:
    """As R and Stata store a flag. Nothing else from 0 to 1 varies so much for its mean."""
    if summary.kind == "int":
        return set(summary.extremes) <= {0, 1}
    most = summary.mean * (1 - summary.mean) * summary.n
    return summary.extremes == (0, 1) and math.isclose(summary.variance * (summary.n - 1), most)
