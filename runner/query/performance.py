"""How well an estimator does, with the Monte Carlo errors of Morris, White and Crowther (2019)."""

import math
from collections import defaultdict
from collections.abc import Iterator
from typing import Annotated

import numpy as np
from numpy.typing import NDArray

from rollbook.define.parameters import Between
from rollbook.errors import InputError, brief, counted, suggest
from rollbook.query.cells import Cell, Note
from rollbook.query.scanning import as_floats, exact_column, tally_floats
from rollbook.rounds.tally import Tally
from rollbook.rounds.values import Rounds

Floats = NDArray[np.float64]


def performance(
    cell: Cell,
    estimate: str | None = None,
    truth: str | float | None = None,
    lower: str | None = None,
    upper: str | None = None,
    p_value: str | None = None,
    alpha: Annotated[float, Between(0, 1)] = 0.05,
) -> Iterator[tuple[str, float, float] | Note]:
    if not (estimate or lower or upper or p_value):
        raise InputError("the table performance needs --estimate COLUMN and --truth VALUE.")
    if truth is None and (estimate or lower or upper):
        raise InputError("the table performance needs --truth: a number or a parameter's name.")
    named = {"estimate": estimate, "lower": lower, "upper": upper, "p_value": p_value}
    columns = {role: exact_column(cell, str(name)) for role, name in named.items() if name}
    tallies: dict[str, Tally] = defaultdict(Tally)
    for rounds in cell._read():
        values = {role: as_floats(rounds, column) for role, column in columns.items()}
        with np.errstate(all="ignore"):
            scores = _scores(values, _truth(cell, truth, rounds), alpha)
        for name, score in scores.items():
            tallies[name] += tally_floats(score)

    if estimate:
        errors, squares = tallies["error"], tallies["squared"]
        spread, rmse = math.sqrt(tallies["estimate"].variance), math.sqrt(squares.mean)
        yield "bias", errors.mean, _se(errors)
        yield "empirical_se", spread, spread / math.sqrt(2 * max(errors.n - 1, 1))
        yield "mse", squares.mean, _se(squares)
        yield "rmse", rmse, _se(squares) / (2 * rmse) if rmse else 0.0
    for name in ("coverage", "rejection_rate"):
        if name in tallies:
            rate = tallies[name].mean
            yield name, rate, math.sqrt(rate * (1 - rate) / max(tallies[name].n, 1))
    for name, what in (
        ("error", "the estimate's measures"),
        ("coverage",) * 2,
        ("rejection_rate",) * 2,
    ):
        if name in tallies and (gaps := cell.rounds - tallies[name].n):
            yield Note(f"Left out of {what}: {counted(gaps, 'round')} with a missing value or NaN.")


def _se(tally: Tally) -> float:
    return math.sqrt(tally.variance / max(tally.n, 1))


def _scores(values: dict[str, Floats], truth: Floats | float, alpha: float) -> dict[str, Floats]:
    """What each round adds to each measure; NaN where it cannot say."""
    scores: dict[str, Floats] = {}
    if "estimate" in values:
        error = values["estimate"] - truth
        scores |= {"estimate": values["estimate"], "error": error, "squared": error * error}
    if values.keys() & {"lower", "upper"}:  # one of them alone makes a one-sided interval
        lower, upper = values.get("lower", -np.inf), values.get("upper", np.inf)
        unknown = np.isnan(lower) | np.isnan(upper) | np.isnan(truth)
        scores["coverage"] = np.where(unknown, np.nan, (lower <= truth) & (truth <= upper))
    if "p_value" in values:
        p_value = values["p_value"]
        scores["rejection_rate"] = np.where(np.isnan(p_value), np.nan, p_value <= alpha)
    return scores


def _truth(cell: Cell, truth: str | float | None, rounds: Rounds) -> Floats | float:
    if not isinstance(truth, str):
        return math.nan if truth is None else float(truth)
    columns = [column.name for column in cell._snapshot.run.columns]
    if isinstance(cell.params.get(truth), int | float):
        return float(cell.params[truth])
    if truth in columns:
        return as_floats(rounds, exact_column(cell, truth))
    numbers = [name for name, value in cell.params.items() if isinstance(value, int | float)]
    raise InputError(
        f"--truth takes a number, a numeric parameter or a column, not {brief(truth)}. "
        + suggest(truth, [*numbers, *columns])
    )
