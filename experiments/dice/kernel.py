"""A tile of rounds at once, for expressions that throw the same dice in every round."""

from typing import Any

import numpy as np

import rollbook
from rollbook.experiments.dice.program import ADD, MULTIPLY, NEGATE, NUMBER, ROLL, Program, Step
from rollbook.experiments.dice.rules import dice, kept_places, worth
from rollbook.experiments.lanes import below, is_skipped

MOST_SIDES = 4096  # a larger die takes more than one draw
MOST_SORTED = 100  # so that a pool's faces stay in the cache


@dice.kernel
def play_tile(tile: rollbook.Tile, expr: Program) -> tuple[Any, ...]:
    size, depth = tile.size, stack_depth(expr)
    rows, left = np.empty(size, np.uint16), np.empty(size, np.bool_)
    stack = np.empty((max(depth, 1), size), np.int64)
    for row in range(size):
        rows[row], left[row], stack[0, row] = row, depth == 0, 0
    if depth == 0:
        return stack[0], left
    drawn, top = 0, -1
    for step in expr:
        if step["action"] == NEGATE:
            for row in range(size):
                stack[top, row] = -stack[top, row]
        elif step["action"] in (NUMBER, ROLL):
            top += 1
            total, number = stack[top], step["number"]
            for row in range(size):
                total[row] = number
            count = step["count"]
            faces = np.empty((count if step["is_sorted"] else 1, size), np.uint16)
            for die in range(count):
                if drawn % 8 == 0:
                    draws = tile.draws(rows, drawn // 8)
                throw(draws[drawn % 8], step["sides"], faces[die % len(faces)], left)
                drawn += 1
                if step["is_sorted"]:
                    sink(faces, die)
                else:
                    add_die(step, faces[0], total)
            if step["is_sorted"]:
                first, stop = kept_places(step, count)
                for place in range(first, stop):
                    add_die(step, faces[place], total)
        else:
            top -= 1
            calculate(step["action"], stack[top], stack[top + 1])
    return stack[0], left


def stack_depth(expr: Program) -> int:
    """0 for an expression that is left to the plain function."""
    depth = deepest = 0
    for step in expr:
        varies = (
            step["reroll_from"] < step["reroll_to"] or step["explode_from"] < step["explode_to"]
        )
        if varies or step["sides"] > MOST_SIDES or step["is_sorted"] * step["count"] > MOST_SORTED:
            return 0
        if step["action"] != NEGATE:
            depth += 1 if step["action"] in (NUMBER, ROLL) else -1
        deepest = max(deepest, depth)
    return deepest


def throw(draw: Any, sides: int, face: Any, left: Any) -> None:
    """Faces count from 0 here."""
    bound, spare = np.uint16(sides), np.uint16(65536 % sides)
    for row in range(len(face)):
        face[row] = below(draw[row], bound)
        left[row] |= is_skipped(draw[row], bound, spare)


def sink(faces: Any, newest: int) -> None:
    """Move each round's newest die to its place among the others, which are in order."""
    for place in range(newest, 0, -1):
        lower, upper = faces[place - 1], faces[place]
        for row in range(len(lower)):
            one, other = lower[row], upper[row]
            lower[row], upper[row] = min(one, other), max(one, other)


def add_die(pool: Step, face: Any, total: Any) -> None:
    lowest = pool["shift"] + 1
    for row in range(len(total)):
        total[row] += worth(pool, lowest + face[row])


def calculate(action: int, left: Any, right: Any) -> None:
    """With no explosions, the parser's limit rules out an overflow."""
    sign = 1 if action == ADD else -1
    for row in range(len(left)):
        one, other = left[row], right[row]
        left[row] = one * other if action == MULTIPLY else one + sign * other
