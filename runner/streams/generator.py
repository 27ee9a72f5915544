"""A real NumPy Generator that can be moved to the start of any round."""

from typing import Any

import numpy as np
from numpy.random.bit_generator import ISpawnableSeedSequence

LOW_64 = (1 << 64) - 1


class _RoundSeeds(ISpawnableSeedSequence):
    """Makes `rng.spawn()`, which SciPy's QMC engines call, depend on the round alone."""

    spawn_key = ()
    pool_size = 4

    def __init__(self, key: int) -> None:
        self.key = key
        self.round_number = -1  # none yet
        self.n_children_spawned = 0

    @property
    def entropy(self) -> int:
        """Every bit depends on the round, so that any part of it can seed another library."""
        return int.from_bytes(self.generate_state(4).astype("<u4").tobytes(), "little")

    @property
    def pool(self) -> Any:
        return np.random.SeedSequence(self.entropy).pool

    @property
    def state(self) -> dict[str, Any]:
        names = ("entropy", "spawn_key", "pool_size", "n_children_spawned")
        return {name: getattr(self, name) for name in names}

    def generate_state(self, n_words: int, dtype: Any = np.uint32) -> Any:
        if self.round_number < 0:  # Philox asks as it is made, for a state that is replaced
            return np.zeros(n_words, dtype)
        seeds = np.random.SeedSequence(self.key, spawn_key=(self.round_number,))
        return seeds.generate_state(n_words, dtype)

    def spawn(self, n_children: int) -> list[Any]:
        first = self.n_children_spawned
        self.n_children_spawned += n_children
        high, low = divmod(self.round_number, 1 << 32)
        return [
            np.random.SeedSequence(self.key, spawn_key=(high, low, child))
            for child in range(first, self.n_children_spawned)
        ]


class RoundGenerator:
    """NumPy's own Philox (4x64-10), keyed by the cell, with the round in its counter."""

    def __init__(self, key: int, kind: type[np.random.Generator] = np.random.Generator) -> None:
        self._seeds = _RoundSeeds(key)
        self._bits = np.random.Philox(self._seeds)  # type: ignore[arg-type]
        self._generator = kind(self._bits)
        self._counter = [0, 0, 0, 0]
        self._state: Any = {
            "bit_generator": "Philox",
            "state": {"counter": self._counter, "key": [key & LOW_64, key >> 64]},
            "buffer": [0, 0, 0, 0],
            "buffer_pos": 4,
            "has_uint32": 0,
            "uinteger": 0,
        }

    def at(self, round_number: int) -> np.random.Generator:
        # Word 2 is left alone because `Philox.jumped()` advances it.
        self._counter[3] = self._seeds.round_number = round_number
        self._seeds.n_children_spawned = 0
        self._bits.state = self._state
        return self._generator
