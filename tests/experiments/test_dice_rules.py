"""What each piece of notation means, on scripted dice."""

import pytest

from rollbook.experiments.dice import dice
from rollbook.experiments.dice.notation import parse

from support import Scripted


class Narrated(Scripted):
    def __init__(self, *values):
        super().__init__(*values)
        self.said, self.sides = [], []

    def die(self, sides=6):
        self.sides.append(sides)
        return super().die(sides)

    def note(self, template, *values):
        self.said.append(template.format(*values))


def played(expr, *throws):
    stream = Narrated(*throws)
    stream.total = dice(stream, parse(expr)).total
    assert not stream.left
    return stream


@pytest.mark.parametrize(
    ("expr", "throws", "total"),
    [
        ("d20", [17], 17),
        ("3d6+2", [1, 4, 6], 13),
        ("2d%", [100, 1], 101),
        ("4dF", [1, 1, 2, 3], -1),
        ("7", [], 7),
        ("2+3*d4", [4], 14),
        ("(2+3)*d4", [4], 20),
        ("10-d4-d6", [1, 2], 7),
        ("10-(d4-d6)", [1, 2], 11),
        ("-2d6+1", [3, 4], -6),
        ("2*-d4", [3], -6),
        ("1--d4", [3], 4),
        ("-+-d4", [3], 3),
        ("-(d4+1)*2", [3], -8),
        ("2*d6", [5], 10),
        ("d6*d6", [5, 2], 10),
        ("4d6kh3", [2, 6, 1, 5], 13),
        ("4d6kh3", [3, 3, 3, 3], 9),
        ("4d6kl3", [2, 6, 1, 5], 8),
        ("4d6dl1", [2, 6, 1, 5], 13),
        ("4d6dh2", [2, 6, 1, 5], 3),
        ("2d20kh", [4, 15], 15),
        ("2d20kh2", [4, 15], 19),
        ("5d6dh1dl2", [6, 1, 4, 2, 5], 9),
        ("3dFkl1", [3, 1, 2], -1),
        ("d6!", [5], 5),
        ("2d6!", [6, 6, 1, 3], 16),
        ("d6!", [6] * 500 + [2], 3002),
        ("d6!1", [1, 6], 7),
        ("d6!>=5", [5, 6, 4], 15),
        ("d6!>5", [5], 5),
        ("d6!-1", [6, 2], 7),
        ("dF!", [3, 3, 1], 1),
        ("d6r", [1, 1, 4], 4),
        ("d6r6", [6, 1], 1),
        ("d6r<3", [2, 1, 3], 3),
        ("d6r<=3", [3, 4], 4),
        ("2d6ro<3", [1, 2, 2, 5], 7),
        ("d6ro<7", [6, 2], 2),
        ("dFr=-1", [1, 2], 0),
        ("dFr0", [2, 1], -1),
        ("4d10>=7", [7, 6, 10, 1], 2),
        ("4d10>7", [7, 6, 10, 1], 1),
        ("4d10<=6", [7, 6, 10, 1], 2),
        ("4d10<6", [7, 6, 10, 1], 1),
        ("4d10=10", [7, 6, 10, 1], 1),
        ("3dF>-1", [1, 2, 3], 2),
        ("2d10>=7+1", [7, 7], 3),
        # An explosion is a new die, which keeps and counts see; with !! it adds to the old one.
        ("2d6!kh1", [6, 4, 5], 6),
        ("2d6!!kh1", [6, 4, 5], 10),
        ("2d6!dl1", [6, 1, 5], 11),
        ("2d6!kh3", [2, 5], 7),
        ("2d6!kl3", [2, 5], 7),
        ("2d6!kl2", [6] * 40 + [2, 3], 5),
        ("2d10>=7!", [10, 8, 3], 2),
        ("2d10!10>=7", [10, 8, 3], 2),
        ("2d10!>=9>=7", [9, 8, 7], 3),
        ("2d10!>=7", [7, 2, 3], 12),
        ("2d6>=8!!", [6, 2, 6, 1], 1),
        # A face that is rerolled neither counts nor explodes, and new dice are rerolled too.
        ("2d10r10>=7", [10, 2, 8], 1),
        ("d6ro6!", [6, 6, 6, 2], 8),
        ("d6r1!", [6, 1, 3], 9),
        ("d6!!r1", [6, 1, 3], 9),
        ("4d6kh2>=4", [4, 5, 6, 1], 2),
        ("3d6kh2r1", [1, 6, 2, 3], 9),
    ],
)
def test_an_expression_means_what_players_mean_by_it(expr, throws, total):
    assert played(expr, *throws).total == total


def test_dice_are_thrown_from_left_to_right():
    assert played("d4+d%*(dF-2d8)", 1, 1, 1, 1, 1).sides == [4, 100, 3, 8, 8]


def test_explosions_past_64_bits_fail_the_round_and_never_wrap():
    expr = "d2!*4000000000000000"
    assert played(expr, *[2] * 1000, 1).total == 2001 * 4 * 10**15
    with pytest.raises(OverflowError):
        played(expr, *[2] * 1200, 1)
    with pytest.raises(OverflowError):
        played("d2!*2000000000000000+d2!*2000000000000000", *([2] * 1200 + [1]) * 2)


def test_every_throw_drop_and_sum_is_narrated():
    assert played("2d6 r1 ! kh2 - -dF>0 * 3", 1, 6, 2, 4, 3).said == [
        "2d6r1!kh2: a die shows 1, and is rerolled.",
        "2d6r1!kh2: a die shows 6, and explodes.",
        "2d6r1!kh2: a die shows 2.",
        "2d6r1!kh2: a die shows 4.",
        "Drop the 2.",
        "2d6r1!kh2 comes to 10.",
        "dF>0: a die shows 1.",
        "Successes in dF>0: 1.",
        "-(1) = -1.",
        "-1 * 3 = -3.",
        "10 - -3 = 13.",
    ]
