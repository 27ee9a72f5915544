"""The lowest and highest totals of an expression."""

import itertools
import operator

import rollbook
from rollbook.experiments.dice import program
from rollbook.experiments.dice.program import Program, Step

_OPERATIONS = {
    program.ADD: operator.add,
    program.SUBTRACT: operator.sub,
    program.MULTIPLY: operator.mul,
}


def span(expr: Program) -> rollbook.Between:
    """No total is outside it. Rerolls are ignored, and exploding dice leave it open."""
    stack: list[tuple[int, ...]] = []
    for step in expr:
        if step["explode_from"] < step["explode_to"]:
            return rollbook.Between()
        if step["action"] == program.ROLL:
            ends = _pool_ends(step)
        elif step["action"] == program.NUMBER:
            ends = [int(step["number"])]
        elif step["action"] == program.NEGATE:
            ends = [-end for end in stack.pop()]
        else:
            pairs = itertools.product(stack.pop(-2), stack.pop())
            ends = list(itertools.starmap(_OPERATIONS[step["action"]], pairs))
        stack.append((min(ends), max(ends)))
    return rollbook.Between(*stack[0])


def _pool_ends(pool: Step) -> list[int]:
    left = pool["count"] - pool["drop_highest"] - pool["drop_lowest"]
    kept = int(min(pool["count"], pool["keep_highest"] or pool["keep_lowest"] or left))
    if pool["success_from"] < pool["success_to"]:
        return [0, kept]
    return [kept * int(face + pool["shift"]) for face in (1, pool["sides"])]
