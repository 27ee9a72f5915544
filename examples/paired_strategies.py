"""Two strategies for hiring the best of 100 candidates, tried on the same candidates.

    rollbook run examples/paired_strategies.py skip=37,30 --paired --rounds 1e6 --name hiring
    rollbook compare hiring got_best --by skip

Each lets some candidates pass, then takes the first who beats them all. Skipping 37 wins 37.1% of
the time and skipping 30 wins 36.5%. Pairing shows that small gap with a third of the rounds.
"""

from typing import NamedTuple

import numpy as np

import rollbook


class Hire(NamedTuple):
    got_best: bool


@rollbook.experiment(compile=True)
def hiring(stream: rollbook.Stream, skip: int = 37, candidates: int = 100) -> Hire:
    merits = np.arange(candidates)
    stream.shuffle(merits)  # the same order in every cell, when the run is paired
    bar = merits[:skip].max()
    for merit in merits[skip:]:
        if merit > bar:
            return Hire(merit == candidates - 1)
    return Hire(False)
