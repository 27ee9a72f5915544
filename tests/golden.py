"""What the golden vectors are of. Stored runs depend on them, so they never change."""

import rollbook
from rollbook.code.loading import load
from rollbook.streams.generator import RoundGenerator
from rollbook.streams.keys import cell_key

from support import plain_rounds

ROUNDS = [*range(12), 900_000_000, 10**12]
CELLS = {
    "craps": [{}],
    "boxcars": [{}, {"throws": 250}],
    "blackjack": [{}, {"hit": 14, "player_hit": 17, "decks": 6}],
    "d20": [{}, {"advantage": True}],
    "bankroll": [{}, {"start": 100}],
}


def stream_vector():
    stream, cards = rollbook.Stream(cell_key(1212, {}, {}), 10**12), list(range(10))
    stream.shuffle(cards)
    normals = [stream.normal() for _ in range(20_000)]
    exponentials = [stream.exponential() for _ in range(20_000)]
    return {
        "shuffle": cards,
        "normal": [*normals[:3], min(normals), max(normals)],
        "exponential": [*exponentials[:3], max(exponentials)],
        "die": [stream.die(sides) for sides in (2, 6, 20, 100, 4096, 4097)],
        "integers": [stream.integers(-5, 5), stream.integers(1 << 62)],
        "random": [stream.random(), stream.random()],
        "choice": stream.choice("abcdef"),
    }


def vectors():
    key = cell_key(-(10**30), {"p": 0.1, "way": "é", "on": True, "n": 3}, {"n": 3})
    return {
        "keys": [f"{cell_key(1212, {}, {}):032x}", f"{key:032x}"],
        "stream": stream_vector(),
        "generator": RoundGenerator(key).at(10**12).bit_generator.random_raw(3).tolist(),
    } | {
        f"{name} {params}": [
            list(row) for row in plain_rounds(load(name).experiment, 1212, ROUNDS, **params)
        ]
        for name, cells in CELLS.items()
        for params in cells
    }
