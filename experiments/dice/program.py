"""An expression as steps for a stack, in an array, so that one compilation serves them all."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from rollbook.experiments.dice.pool import Pool

NUMBER, ROLL, NEGATE, ADD, SUBTRACT, MULTIPLY = range(6)

NAME_LENGTH = 32
_AS_IN_POOL = (
    *("count", "rerolls_once", "compounds", "is_sorted"),
    *("keep_highest", "keep_lowest", "drop_highest", "drop_lowest"),
)
_WHOLES = (
    *("action", "number", "sides", "shift", *_AS_IN_POOL),
    # Each is a range, without its end. One that ends where it starts is not in use.
    *("reroll_from", "reroll_to", "explode_from", "explode_to", "success_from", "success_to"),
)
STEP = np.dtype([*((field, np.int64) for field in _WHOLES), ("name", f"U{NAME_LENGTH}")])

Program = NDArray[np.void]
Step = Any  # one row of a Program


def step(action: int, **fields: object) -> Step:
    row = np.zeros((), STEP)
    for field, value in {"action": action, **fields}.items():
        row[field] = value
    return row


def roll_step(pool: Pool) -> Step:
    fields = {field: getattr(pool, field) for field in _AS_IN_POOL}
    ranges = {"reroll": pool.rerolled, "explode": pool.exploding, "success": pool.successes}
    for kind, values in ranges.items():
        fields |= {f"{kind}_from": values.start, f"{kind}_to": values.stop}
    name = pool.name if len(pool.name) <= NAME_LENGTH else pool.name[: NAME_LENGTH - 3] + "..."
    return step(ROLL, sides=len(pool.faces), shift=pool.faces[0] - 1, name=name, **fields)
