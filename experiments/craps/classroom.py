"""`rollbook-craps`: the classroom dialogue, with the dice of Python's own `random.randint`."""

import argparse
import contextlib
import os
import random
import sys
from collections.abc import Iterator
from itertools import chain
from typing import Any

import rollbook
from rollbook.experiments.craps.rules import craps

_WORDS_AT_ONCE = 1 << 14
# `randint(1, 6)` takes the top three bits of a 32-bit word, and draws again on 6 or 7.
_FACES = bytes((byte >> 5) + 1 for byte in range(256))
_REDRAWN = bytes(range(6 << 5, 256))


class ClassroomDice:
    """As much of a `Stream` as craps uses. It gives the dice of `randint(1, 6)`, made in bulk."""

    def __init__(self, generator: random.Random) -> None:
        def batches() -> Iterator[bytes]:
            while True:
                yield generator.randbytes(4 * _WORDS_AT_ONCE)[3::4].translate(_FACES, _REDRAWN)

        self._faces = chain.from_iterable(batches())

    def die(self, sides: int) -> int:
        return next(self._faces)

    def note(self, *_: object) -> None:
        pass


def ask(prompt: str) -> str:
    print(prompt, end="", flush=True)
    answer = sys.stdin.readline()
    if not answer:
        raise EOFError
    return answer.strip()


def ask_integer(prompt: str) -> int:
    while True:
        with contextlib.suppress(ValueError):
            return int(ask(prompt))
        print("Please enter an integer.", file=sys.stderr)


def converse(db: str | None) -> None:
    print("This program simulates the dice game of craps.")
    seed = None
    if ask("Do you want to set the seed? Enter y for yes, anything else for no: ") in ("y", "Y"):
        seed = ask_integer("Enter an int for the initial seed: ")
    rounds = max(ask_integer("Enter the number of rounds to run: "), 0)

    dice: Any = ClassroomDice(random.Random(seed))
    play, kept = craps.function, bytearray()
    wins = longest = 0
    for _ in range(rounds):
        outcome = won, rolls, _point = play(dice)
        wins += won
        if rolls > longest:
            longest = rolls
        if db:
            kept.extend(outcome)  # a round of over 255 rolls has a chance of 1 in 10**32
    print(f"Player won {wins} time{'s' * (wins != 1)} in {rounds} round{'s' * (rounds != 1)}.")
    print(f"Maximum number of rolls in a round = {longest}", flush=True)
    if db and rounds:
        store(kept, db, seed)


def store(kept: bytearray, db: str, seed: int | None) -> None:
    import numpy as np
    import pandas as pd

    table = pd.DataFrame(
        np.frombuffer(kept, np.uint8).reshape(-1, 3), columns=["won", "rolls", "point"]
    )
    run = rollbook.Lab(db).import_rounds(table.astype({"won": bool}), experiment="craps", seed=seed)
    print(f"Stored as {run.name!r} in {db}.", file=sys.stderr)


def main() -> int:
    parser = argparse.ArgumentParser(prog="rollbook-craps", description="Play craps, as in class.")
    parser.add_argument(
        "--db", metavar="PATH", help="also store the rounds here, as a recorded run"
    )
    db = parser.parse_args().db
    sys.stdin.reconfigure(errors="replace")  # type: ignore[union-attr]
    try:
        if db:
            rollbook.Lab(db).runs()  # refuses a wrong file before anyone has waited for rounds
        converse(db)
    except EOFError:
        print()
    except KeyboardInterrupt:
        print()
        return 130
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    except rollbook.RollbookError as error:
        print(f"error: {error}", file=sys.stderr)
        return 2 if isinstance(error, rollbook.InputError) else 1
    return 0
