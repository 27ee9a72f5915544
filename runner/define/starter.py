"""A small working experiment to start from."""

import keyword
import os
from pathlib import Path

from rollbook.errors import InputError, brief
from rollbook.output_files import whole_file

_TEMPLATE = '''\
"""Run it with: rollbook run {file} n=10,30,100 --rounds 10000"""

from typing import NamedTuple

import numpy as np

import rollbook


class Outcome(NamedTuple):
    """What each round stores: any mix of bool, int, float, str, Enum and Literal."""

    estimate: float
    covered: bool


@rollbook.experiment
def {function}(rng: np.random.Generator, n: int = 10) -> Outcome:
    """How often does the usual 95% interval cover the mean of skewed data?"""
    sample = rng.exponential(size=n)  # draw only from rng, so that each round can be played again
    half_width = 1.96 * sample.std(ddof=1) / n**0.5
    return Outcome(sample.mean(), abs(sample.mean() - 1) < half_width)
'''
_TAKEN = ("np", "numpy", "rollbook", "typing", "abs", "int", "Outcome", "NamedTuple")


def new(name: str | os.PathLike[str], *, force: bool = False) -> Path:
    """Write `NAME.py`, holding an experiment of that name, and give its path."""
    path = Path(os.fspath(name).removesuffix(".py") + ".py").expanduser()
    function = path.stem.replace("-", "_").replace(" ", "_")
    if not function.isidentifier() or keyword.iskeyword(function) or function in _TAKEN:
        raise InputError(f"{brief(path.stem)} cannot name a function. Try a name such as my_study.")
    with whole_file(path, force=force) as scratch:
        scratch.write_text(_TEMPLATE.format(file=path.name, function=function), encoding="utf-8")
    return path
