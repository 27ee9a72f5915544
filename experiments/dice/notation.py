"""Parsing an expression. All that is refused is refused here, before a die is thrown.

sum     = product {("+" | "-") product}
product = signed {"*" signed}
signed  = {"+" | "-"} (number | pool | "(" sum ")")
"""

from fractions import Fraction
from typing import NamedTuple

import numpy as np

from rollbook.experiments.dice import program
from rollbook.experiments.dice.cursor import Cursor
from rollbook.experiments.dice.limits import MAX_LENGTH, MAX_NESTING, MAX_THROWS, MAX_TOTAL
from rollbook.experiments.dice.modifiers import COMPARISONS, PoolReader
from rollbook.experiments.dice.program import Program

OPERATORS = {"+": program.ADD, "-": program.SUBTRACT, "*": program.MULTIPLY}


class Bounds(NamedTuple):
    reach: int  # no value is further from zero
    most_values: int


def parse(text: str) -> Program:
    return np.array(Expression(text).steps, program.STEP)


class Expression:
    """Raises ValueError, with the column, for text that is no expression or is past a limit."""

    def __init__(self, text: str) -> None:
        self.steps: list[program.Step] = []
        self.remarks: list[str] = []
        self._cursor = Cursor(text)
        self._throws = Fraction()
        if len(text) > MAX_LENGTH:
            self._cursor.refuse(MAX_LENGTH, f"the limit is {MAX_LENGTH:,} characters. Shorten it.")
        self.bounds = self._sum(nesting=0)
        if self._cursor.next:
            self._stray("+, -, * or the end")

    def _sum(self, nesting: int) -> Bounds:
        left = self._product(nesting)
        while self._cursor.next in ("+", "-"):
            at, sign = self._cursor.at, self._cursor.take("+", "-")
            left = self._operation(at, sign, left, self._product(nesting))
        return left

    def _product(self, nesting: int) -> Bounds:
        left = self._signed(nesting)
        while self._cursor.next == "*":
            at, sign = self._cursor.at, self._cursor.take("*")
            left = self._operation(at, sign, left, self._signed(nesting))
        return left

    def _signed(self, nesting: int) -> Bounds:
        is_negative = False
        while sign := self._cursor.take("+", "-"):
            is_negative ^= sign == "-"
        bounds = self._bracket(nesting) if self._cursor.next == "(" else self._number_or_pool()
        if is_negative:
            self.steps.append(program.step(program.NEGATE))
        return bounds

    def _bracket(self, nesting: int) -> Bounds:
        cursor, at = self._cursor, self._cursor.at
        if nesting == MAX_NESTING:
            cursor.refuse(at, f"the limit is {MAX_NESTING} levels of brackets. Use fewer.")
        cursor.take("(")
        bounds = self._sum(nesting + 1)
        if not cursor.next:
            cursor.refuse(at, "this bracket is never closed. Add a ).")
        if not cursor.take(")"):
            self._stray("+, -, * or )")
        return bounds

    def _number_or_pool(self) -> Bounds:
        cursor, at = self._cursor, self._cursor.at
        number = cursor.take_number()
        if cursor.take("d"):
            return self._pool(at, 1 if number is None else number)
        if number is None:
            cursor.expected("dice such as 3d6, a number or (")
        bounds = self._checked(at, number, 1)
        self.steps.append(program.step(program.NUMBER, number=number))
        return bounds

    def _pool(self, at: int, count: int) -> Bounds:
        reader = PoolReader(self._cursor, at, count)
        self._throws += reader.pool.mean_throws
        if self._throws > MAX_THROWS:
            self._cursor.refuse(
                at,
                f"with these dice a round takes about {round(self._throws):,} throws, and the "
                f"limit is {MAX_THROWS:,}. Roll, reroll or explode fewer.",
            )
        self.steps.append(program.roll_step(reader.pool))
        self.remarks += reader.remarks
        return self._checked(at, reader.pool.reach, reader.pool.most_values)

    def _operation(self, at: int, sign: str, left: Bounds, right: Bounds) -> Bounds:
        self.steps.append(program.step(OPERATORS[sign]))
        reach = left.reach * right.reach if sign == "*" else left.reach + right.reach
        return self._checked(at, reach, left.most_values * right.most_values)

    def _checked(self, at: int, reach: int, most_values: int) -> Bounds:
        if reach > MAX_TOTAL:
            self._cursor.refuse(at, "this could pass the limit of 10^18. Use smaller numbers.")
        return Bounds(reach, min(most_values, 2 * reach + 1))

    def _stray(self, wanted: str) -> None:
        cursor = self._cursor
        if cursor.next in COMPARISONS:
            cursor.refuse(
                cursor.at,
                "a comparison counts dice, and goes straight after them, as in 8d10>=7. For the "
                "chance of a total, leave it out and read the column at_least.",
            )
        cursor.expected(wanted)
