"""Rolling any expression in dice notation."""

from typing import Annotated, Any, NamedTuple

import numpy as np

import rollbook
from rollbook.experiments.dice.notation import parse
from rollbook.experiments.dice.program import ADD, MULTIPLY, NEGATE, NUMBER, ROLL, Program, Step

NEARLY_64_BITS = 9e18  # short of 2**63 by far more than a float's rounding


class Roll(NamedTuple):
    total: int


@rollbook.experiment(compile=True, version=1)
def dice(
    dice: rollbook.Stream,
    expr: Annotated[Program, rollbook.Parsed(parse)] = "4d6kh3",  # type: ignore[assignment]
) -> Roll:
    """Roll an expression in dice notation, such as 4d6kh3, 3d6+2 or 8d10>=7."""
    stack, top = np.empty(len(expr), np.int64), -1
    for step in expr:
        if step["action"] == ROLL:
            top += 1
            stack[top] = roll_pool(dice, step)
        elif step["action"] == NUMBER:
            top += 1
            stack[top] = step["number"]
        elif step["action"] == NEGATE:
            dice.note("-({}) = {}.", stack[top], -stack[top])
            stack[top] = -stack[top]
        else:
            top -= 1
            stack[top] = calculate(dice, step["action"], stack[top], stack[top + 1])
    return Roll(int(stack[0]))


def roll_pool(dice: rollbook.Stream, pool: Step) -> int:
    """Reroll, explode, keep or drop, then add up or count: always in that order."""
    total = roll_and_choose(dice, pool) if pool["is_sorted"] else roll_all(dice, pool)
    if counts_successes(pool):
        dice.note("Successes in {}: {}.", pool["name"], total)
    else:
        dice.note("{} comes to {}.", pool["name"], total)
    return total


def roll_all(dice: rollbook.Stream, pool: Step) -> int:
    total, waiting = 0, pool["count"]
    while waiting:
        value, earns_another = roll_die(dice, pool)
        waiting += earns_another - 1
        total += worth(pool, value)
    return total


def roll_and_choose(dice: rollbook.Stream, pool: Step) -> int:
    rolled, waiting = 0, pool["count"]
    values = np.empty(waiting, np.int64)  # from the lowest up
    while waiting:
        if rolled == len(values):
            values = enlarged(values)
        while waiting and rolled < len(values):  # a loop of its own is spared reference counting
            value, earns_another = roll_die(dice, pool)
            waiting += earns_another - 1
            place = rolled
            while place > 0 and values[place - 1] > value:
                values[place] = values[place - 1]
                place -= 1
            values[place] = value
            rolled += 1
    first, stop = kept_places(pool, rolled)
    total = 0
    for place in range(rolled):
        if first <= place < stop:
            total += worth(pool, values[place])
        else:
            dice.note("Drop the {}.", values[place])
    return total


def roll_die(dice: rollbook.Stream, pool: Step) -> tuple[int, bool]:
    """Its value, and whether it explodes into a new die."""
    value = face = throw(dice, pool)
    while pool["compounds"] and explodes(pool, face):
        face = throw(dice, pool)
        value += face
        dice.note("That die now stands at {}.", value)
    return value, explodes(pool, face)


def throw(dice: rollbook.Stream, pool: Step) -> int:
    """The face that stands after any rerolls."""
    may_reroll = True
    while True:
        face: int = dice.die(pool["sides"]) + pool["shift"]
        if not (may_reroll and pool["reroll_from"] <= face < pool["reroll_to"]):
            break
        dice.note("{}: a die shows {}, and is rerolled.", pool["name"], face)
        may_reroll = not pool["rerolls_once"]
    if explodes(pool, face):
        dice.note("{}: a die shows {}, and explodes.", pool["name"], face)
    else:
        dice.note("{}: a die shows {}.", pool["name"], face)
    return face


def explodes(pool: Step, face: int) -> Any:
    return pool["explode_from"] <= face < pool["explode_to"]


def kept_places(pool: Step, rolled: int) -> tuple[int, int]:
    """Which of the dice count, as a range of places from the lowest die up."""
    if pool["keep_highest"]:
        return rolled - pool["keep_highest"], rolled
    if pool["keep_lowest"]:
        return 0, pool["keep_lowest"]
    return pool["drop_lowest"], rolled - pool["drop_highest"]


def counts_successes(pool: Step) -> Any:
    return pool["success_from"] < pool["success_to"]


def worth(pool: Step, value: int) -> int:
    is_success = (pool["success_from"] <= value) & (value < pool["success_to"])
    return int(is_success) if counts_successes(pool) else value


def calculate(dice: rollbook.Stream, action: int, left: int, right: int) -> int:
    # The parser refuses what could overflow, but nothing caps a run of explosions.
    one, other = abs(float(left)), abs(float(right))
    if (one * other if action == MULTIPLY else one + other) > NEARLY_64_BITS:
        raise OverflowError("the dice exploded past what 64 bits can hold")
    if action == MULTIPLY:
        dice.note("{} * {} = {}.", left, right, left * right)
        return left * right
    if action == ADD:
        dice.note("{} + {} = {}.", left, right, left + right)
        return left + right
    dice.note("{} - {} = {}.", left, right, left - right)
    return left - right


def enlarged(values: Any) -> Any:
    larger = np.empty(2 * len(values) + 8, np.int64)
    for place in range(len(values)):  # a slice assignment takes numba seconds to compile
        larger[place] = values[place]
    return larger
