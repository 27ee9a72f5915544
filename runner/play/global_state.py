"""The generators that a whole process shares: seeding them, and noticing draws from them."""

import functools
import hashlib
import pickle
import random
import secrets
import sys
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import Any

import numpy as np

ADVICE = (
    "Draw everything from the function's first argument (for SciPy, pass it as random_state= or "
    "rng=), or let rollbook seed the global generators with --seeding global. To run it as it is, "
    "as for timings, add --unrepeatable."
)
SEEDED_ADVICE = (
    "Make the generator at the top of the file, where it is seeded for each round; or make it from "
    "a parameter called seed, with --seeding argument. To run it as it is, as for timings, add "
    "--unrepeatable."
)
SHARED = (random.random.__self__, np.random.random.__self__)  # type: ignore[attr-defined]
_HARMLESS = {"rollbook", "None"}  # a built-in method has no module, but its object counts
PYTHON, NUMPY, NUMBA = NAMES = (
    "Python's random module",
    "NumPy's global generator (np.random.*)",
    "numba's global generator",
)


seed_wide = random.seed  # Python's own, and not the one that the checks listen to


def seed_all(wide: int, narrow: int) -> None:
    seed_wide(wide)
    seed_narrow(narrow)


def seed_narrow(seed: int) -> None:
    """NumPy and numba take 32 bits, and would give the same numbers for the same seed."""
    np.random.seed(seed)
    if "numba" in sys.modules:
        _in_numba()(seed ^ 0x5BD1E995, seed ^ 0x2545F491)


def out_of_reach(libraries: Collection[str]) -> set[str]:
    """The generators that code has no name for, if it uses only these libraries."""
    others = {name.lstrip("_") for name in libraries} - sys.stdlib_module_names - _HARMLESS
    found = set() if others else {NUMPY, NUMBA}
    if others <= {"numpy"} and not {"random", "_random"} & {*libraries}:
        found.add(PYTHON)
    return found


def seeders(held: Sequence[tuple[str, Any]], key: int) -> list[Callable[[int], None]]:
    """From a round's number to setting these generators of the user's, each by its name."""

    def seed(text: str, set_to: Callable[[int], object], number: int) -> None:
        set_to(int.from_bytes(hashlib.sha256(f"{text}{number}".encode()).digest()))

    places: Counter[str] = Counter()
    found: list[Callable[[int], None]] = []
    for name, generator in held:
        if generator not in SHARED and not isinstance(generator, random.SystemRandom):
            places[name] += 1
            found.append(
                functools.partial(seed, f"{key}:{name}:{places[name]}:", _setter(generator))
            )
    return found


def _setter(generator: Any) -> Callable[[int], object]:
    """It takes 256 bits."""
    if isinstance(generator, random.Random):
        return generator.seed
    bits = getattr(generator, "bit_generator", generator)

    def directly(seed: int) -> None:  # five times as quick as making one
        state = {"state": seed >> 128, "inc": seed % (1 << 128) | 1}
        bits.state = {
            "bit_generator": type(bits).__name__,
            "state": state,
            "has_uint32": 0,
            "uinteger": 0,
        }

    def through_a_new_one(seed: int) -> None:
        bits.state = type(bits)(seed).state

    if isinstance(generator, np.random.RandomState):
        return lambda seed: generator.seed(np.frombuffer(seed.to_bytes(32, "little"), "<u4"))
    return (
        directly if isinstance(bits, np.random.PCG64 | np.random.PCG64DXSM) else through_a_new_one
    )


def unseed(generators: Iterable[Any]) -> None:
    """The global generators, and these.

    Each worker runs the top of the file, so a seed there would make them all play the same rounds.
    """
    seed_all(secrets.randbits(128), secrets.randbits(32))
    for generator in generators:
        if isinstance(generator, np.random.RandomState | random.Random):
            generator.seed()
        else:
            bits = getattr(generator, "bit_generator", generator)
            bits.state = type(bits)().state


def place_of(generator: Any) -> bytes:
    """Where one of the user's own stands."""
    try:
        return pickle.dumps(generator)
    except Exception:  # SystemRandom has no state
        return b""


def in_use() -> tuple[str, ...]:
    return NAMES if "numba" in sys.modules else NAMES[:-1]


def scramble(number: int) -> None:
    """Put them at a known place."""
    seed_all(number, number)


def places() -> dict[str, object]:
    """Where each now stands, told by a draw, since numba offers no other way."""
    draws = [random.random(), np.random.random()]
    if "numba" in sys.modules:
        draws.append(_in_numba()(-1, -1))
    return dict(zip(NAMES, draws, strict=False))


def moved_since(number: int) -> dict[str, object]:
    """The places of those that were used after `scramble(number)`."""
    now = places()
    untouched = _untouched(number, len(now))
    return {name: place for name, place in now.items() if place != untouched[name]}


@functools.cache
def _untouched(number: int, _count: int) -> dict[str, object]:
    scramble(number)
    return places()


@functools.cache
def _in_numba() -> Callable[[int, int], float]:
    """Seeds numba's two generators; or, given -1, draws from both."""

    def seed_or_draw(first: int, second: int) -> float:
        if first < 0:
            return np.random.random() + random.random()
        np.random.seed(first)
        random.seed(second)
        return 0.0

    return sys.modules["numba"].njit("f8(i8, i8)")(seed_or_draw)  # type: ignore[no-any-return]
