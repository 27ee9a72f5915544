import random

import pytest

from rollbook.experiments.craps.classroom import ClassroomDice

from support import digest

OPENING = (
    "This program simulates the dice game of craps.\n"
    "Do you want to set the seed? Enter y for yes, anything else for no: "
)
SEED, ROUNDS = "Enter an int for the initial seed: ", "Enter the number of rounds to run: "
LONGEST = "\nMaximum number of rolls in a round = "


@pytest.mark.parametrize(
    ("answers", "dialogue"),
    [
        ("y\n1212\n10000\n", f"{SEED}{ROUNDS}Player won 4935 times in 10000 rounds.{LONGEST}30\n"),
        (
            "y\r\nx\n1.5\n 0 \n\n1",
            f"{SEED * 3}{ROUNDS * 2}Player won 0 times in 1 round.{LONGEST}4\n",
        ),
        ("Y\n5\n1\n", f"{SEED}{ROUNDS}Player won 1 time in 1 round.{LONGEST}6\n"),
        ("n\n-4\n", f"{ROUNDS}Player won 0 times in 0 rounds.{LONGEST}0\n"),
        ("y\n", f"{SEED}\n"),
    ],
)
def test_the_dialogue(shell, answers, dialogue):
    assert shell("", program="rollbook-craps", input=answers).stdout == OPENING + dialogue
    assert not list(shell.folder.iterdir())


@pytest.mark.parametrize("seed", [0, -7, 10**40])
def test_its_dice_are_those_of_randint(seed):
    dice, student = ClassroomDice(random.Random(seed)), random.Random(seed)
    assert all(dice.die(6) == student.randint(1, 6) for _ in range(40_000))


def test_it_can_store_its_rounds_as_a_recorded_run(shell, cli, lab):
    shell("--db rollbook.sqlite", program="rollbook-craps", input="y\n1212\n10000\n")
    run = lab.open()
    assert (run.table()["wins"][0], run.table("max-rolls")["max_rolls"][0], run.seed) == (
        4935,
        30,
        1212,
    )
    assert digest(lab, run.name) and "recorded" in cli("resume 1", code=2).stderr
