"""Putting twins where ordinary code looks for its generators, so that it draws from a `Stream`."""

import contextlib
import functools
import random
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from rollbook.define.experiment import Experiment
from rollbook.play.global_state import SHARED
from rollbook.play.reaching import Holder, holders
from rollbook.streams.stream import Stream
from rollbook.streams.twins.numpy_random import Generator, RandomState
from rollbook.streams.twins.python_random import Random
from rollbook.streams.twins.twin import Twin

KINDS: dict[type, type[Twin]] = {
    random.Random: Random,
    np.random.RandomState: RandomState,
    np.random.Generator: Generator,
}
_MODULES = dict(zip((random, np.random), SHARED, strict=True))
_DEFAULT_RNG = np.random.default_rng
_LOOSE = (np.random.seed, np.random.sample, np.random.ranf)  # they are functions, not methods


class Twins:
    """One for each generator that outlives a round. The first is for a function that takes one."""

    def __init__(
        self, experiment: Experiment, adapt: Callable[[type[Twin]], type[Twin]] = lambda kind: kind
    ) -> None:
        """`adapt` may give a subclass in place of a kind of twin, as `replay` does to listen in."""
        self._kinds = {original: adapt(kind) for original, kind in KINDS.items()}
        self.reached = holders(experiment)
        self._generator = self._kinds[np.random.Generator]
        self.held = [self._generator()]
        self._by_id: dict[int, Twin] = {}
        shared = [
            Holder(name, vars(module)[name], functools.partial(setattr, module, name))
            for module in _MODULES
            for name in module.__all__
        ]
        self._swaps = [
            (holder.put, holder.value, twin)
            for holder in (*shared, *self.reached)
            if holder.put and (twin := self.of(holder.value))
        ]

    def of(self, value: Any) -> Any:
        """The twin of a generator, of one of its methods or of what makes one. Otherwise None."""
        if type(value) in self._kinds:
            if id(value) not in self._by_id:
                self.held.append(self._by_id.setdefault(id(value), self._kinds[type(value)]()))
            return self._by_id[id(value)]
        if value is _DEFAULT_RNG:
            return self.default_rng
        if isinstance(value, type):
            return self._kinds.get(value)
        owner = getattr(value, "__self__", None)
        if any(value is loose for loose in _LOOSE):
            owner = _MODULES[np.random]
        return getattr(self.of(owner), value.__name__, None) if type(owner) in KINDS else None

    def default_rng(self, seed: Any = None) -> Twin:
        return seed if isinstance(seed, Twin) else self._generator(seed)

    def sources(self, key: int) -> Callable[[int], Twin]:
        def begin(number: int) -> Twin:
            Twin.round_stream = Stream(key, number)
            for twin in self.held:
                Twin.seed(twin)
            return self.held[0]

        return begin

    @contextlib.contextmanager
    def in_place(self) -> Iterator[None]:
        for put, _, twin in self._swaps:
            put(twin)
        try:
            yield
        finally:
            for put, original, _ in self._swaps:
                put(original)
