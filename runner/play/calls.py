"""From a round's number to the call of a user's function, with that round's random numbers."""

import functools
import hashlib
import sys
from collections.abc import Callable, Collection, Mapping
from types import FunctionType
from typing import Any, TypeAlias, TypeVar

from rollbook.define.calling import GENERATOR_NAME, METHOD, SEED_NAMES, asked_by, seed_name
from rollbook.define.experiment import Experiment
from rollbook.define.methods import function_of
from rollbook.play import global_state
from rollbook.play.copying import Constants, constants_of, own_copy
from rollbook.play.tasks import Piece
from rollbook.streams.generator import RoundGenerator
from rollbook.streams.stream import Stream

Result = TypeVar("Result")
Call: TypeAlias = Callable[[int], Any]
MethodCall: TypeAlias = Callable[[Callable[[Constants], Any], int], Any]  # gets its own data
Sources: TypeAlias = Callable[[int], Call]  # from a key, and then a round, to its random stream

_OTHER_KEY = 0x9E3779B97F4A7C15F39CC0605CEDC834  # so that they do not repeat the seed's numbers
SEED_RANGE = 1 << 62  # of a seed for twins, which leaves room to add to it
_LOW_32 = (1 << 32) - 1


def generators(key: int) -> Call:
    return RoundGenerator(key).at


def streams(key: int) -> Call:
    return lambda number: Stream(key, number)


def round_seed(key: int, number: int) -> int:
    """Below 2^32. Each step can be undone, so no two rounds of a cell share a seed."""
    seed = (number + key) * 0x9E3779B1 & _LOW_32
    seed = ((seed ^ seed >> 16) + (key >> 32)) * 0x85EBCA6B & _LOW_32
    seed = ((seed ^ seed >> 13) + (key >> 64)) * 0xC2B2AE35 & _LOW_32
    return seed ^ seed >> 16


def function_call(
    experiment: Experiment,
    key: int,
    arguments: Mapping[str, Any],
    sources: Sources,
    size: int = 0,
    spared: Collection[str] = (),
) -> Call:
    """`arguments` are read at each call, so a round's inputs can be put there.

    The global generators in `spared` are not seeded, so call it through `unless_it_draws`.
    """
    function: Callable[..., Any] = experiment.function
    told = [size or experiment.size] if experiment.size else []
    if experiment.is_twinned and experiment.seeding != "generator":
        return _drawing_from_twins(experiment, arguments, sources(key))
    if not (experiment.inputs or experiment.is_twinned):  # twins are put among its own defaults
        function, arguments = _with_defaults(function, arguments)
    if experiment.seeding == "global":
        seed = _seeder(key, experiment, spared)
        if spared and not arguments:
            return lambda number: seed(number) or function()
        return _seeded(lambda _: function(*told, **arguments), seed)
    if experiment.seeding == "argument":
        name = seed_name(function)
        # Libraries such as scikit-learn draw from the global generators wherever they get no seed.
        return _seeded(
            lambda number: function(*told, **arguments, **{name: round_seed(key, number)}),
            _seeder(key ^ _OTHER_KEY, experiment, spared),
        )
    source = sources(key)
    if told or arguments:
        return lambda number: function(source(number), *told, **arguments)
    return lambda number: function(source(number))


def _with_defaults(
    function: Callable[..., Any], arguments: Mapping[str, Any]
) -> tuple[Callable[..., Any], Mapping[str, Any]]:
    """A copy that has these as its defaults, and those that are left. Keywords cost up to 1 µs."""
    if type(function) is not FunctionType:
        return function, arguments
    code, left, defaults = function.__code__, dict(arguments), [*(function.__defaults__ or ())]
    for back, name in enumerate(code.co_varnames[: code.co_argcount][::-1], 1):
        if name in left:
            defaults[-back : len(defaults) - back + 1] = [left.pop(name)]
        elif back > len(defaults):
            break
    copy = FunctionType(code, function.__globals__, None, tuple(defaults), function.__closure__)
    copy.__kwdefaults__ = function.__kwdefaults__
    return copy, left


def _drawing_from_twins(experiment: Experiment, arguments: Mapping[str, Any], begin: Call) -> Call:
    function = experiment.function
    seeds = [seed_name(function)] if experiment.seeding == "argument" else []

    def call(number: int) -> Any:
        twin = begin(number)
        return function(**arguments, **{name: twin._below(SEED_RANGE) for name in seeds})

    return call


def _seeder(key: int, experiment: Experiment, spared: Collection[str] = ()) -> Call:
    """Sets the generators that outlive a round."""
    high, held = key >> 64 << 32, global_state.seeders(experiment.generators, key)
    has_python, has_numpy = global_state.PYTHON not in spared, global_state.NUMPY not in spared

    def seed(number: int) -> None:
        if has_python:
            global_state.seed_wide(high | number)
        if has_numpy:
            global_state.seed_narrow(round_seed(key, number))
        for seed_held in held:
            seed_held(number)

    return seed


def _seeded(play: Call, seed: Call) -> Call:
    modules = sys.modules

    def call(number: int) -> Any:
        had_numba = "numba" in modules
        seed(number)
        outcome = play(number)
        # A round that imports numba has drawn from it before it could be seeded.
        return outcome if had_numba or "numba" not in modules else call(number)

    return call


def has_only_shared_generators(experiment: Experiment) -> bool:
    """Whether `unless_it_draws` sees all that the function can draw from."""
    has_others = experiment.is_twinned or experiment.methods or experiment.generators
    return experiment.seeding == "global" and not has_others


def to_spare(experiment: Experiment) -> set[str]:
    """The global generators that its rounds most likely leave alone. Seeding one takes long."""
    is_seeded = experiment.seeding != "generator" and not experiment.is_twinned
    if not is_seeded or experiment.batch or experiment.methods:
        return set()
    if experiment.inputs and has_only_shared_generators(experiment):
        return {*global_state.NAMES}
    if experiment.libraries is None:
        return set()
    return global_state.out_of_reach(experiment.libraries)


def unless_it_draws(
    play: Callable[[], Result], spared: Collection[str] = global_state.NAMES
) -> Result | None:
    """What it gives if these are not seeded for each round. None if that was needed after all."""
    global_state.scramble(1)
    in_use, result = global_state.in_use(), play()
    has_drawn = global_state.in_use() != in_use or global_state.moved_since(1).keys() & spared
    return None if has_drawn else result


def method_call(
    experiment: Experiment, piece: Piece, arguments: Mapping[str, Any], sources: Sources
) -> MethodCall:
    """Its random numbers depend on its function's name, and on no other method."""
    name = str(piece.params[METHOD])
    method = experiment.methods[name]
    fed, arguments = arguments, {**arguments, **experiment.method_values[name]}
    text = f"{piece.key}:{function_of(name)}"
    key = int.from_bytes(hashlib.sha256(text.encode()).digest()[:16], "big")
    seed, asked = _seeder(key ^ _OTHER_KEY, experiment), asked_by(method, arguments)
    inputs = [name for name in asked if name in experiment.inputs.laws]
    given = {name: arguments[name] for name in asked if name in arguments and name not in inputs}
    draws: dict[str, Call] = dict.fromkeys(SEED_NAMES, lambda number: round_seed(key, number))
    draws[GENERATOR_NAME] = sources(key)
    draws = {name: draw for name, draw in draws.items() if name in asked and name not in arguments}
    constants = functools.cache(lambda: constants_of(method, given.values()))

    def call(copy_data: Callable[[Constants], Any], number: int) -> Any:
        data = copy_data(constants())
        if experiment.seeding != "generator":
            seed(number)
        drawn = {name: fed[name] for name in inputs}
        return method(
            data, **given, **drawn, **{name: draw(number) for name, draw in draws.items()}
        )

    return call


def round_call(
    experiment: Experiment, piece: Piece, arguments: Mapping[str, Any], sources: Sources
) -> Call:
    """One cell's round, or its batch, from start to outcome."""
    make = function_call(experiment, piece.key, arguments, sources)
    if not experiment.methods:
        return make
    method = method_call(experiment, piece, arguments, sources)
    return lambda number: method(
        functools.partial(own_copy, make(number), lambda: make(number)), number
    )
