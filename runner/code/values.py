"""A value as text that differs whenever the value does, and is the same in every process."""

import copyreg
import enum
import functools
import io
import os
import random
import types
from collections.abc import Callable, Generator, Iterator
from pathlib import PurePath
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from rollbook.code.code_text import short_hash
from rollbook.code.ordered_sets import OrderedFrozenSet, OrderedSet
from rollbook.code.own_code import package_of

_LONGEST = 400
_LARGEST_CSV = 100_000  # cells
_ATOMS = frozenset({type(None), bool, int, float, complex, str, bytes, range})
_NUMBERS = frozenset({type(None), bool, float})
_GENERATORS = (np.random.Generator, np.random.RandomState, np.random.BitGenerator, random.Random)
_NEUTRAL_BASES = ("abc", "typing")

Steps: TypeAlias = Generator[Any, str, str]  # yields the values inside, and is sent their text


class Described(NamedTuple):
    text: str
    is_plain: bool  # built from types that every version of rollbook and Python spells alike


class Describer:
    """It keeps its own stack, so a chain of objects may be of any length."""

    def __init__(
        self,
        code: Callable[[Any], Steps | None],
        is_own: Callable[[type], bool],
        folders: Callable[[str], str],
    ) -> None:
        self._code = code  # for functions, classes and modules
        self._is_own = is_own
        self._folders = folders  # takes out of a path what may move
        self._seen: dict[int, tuple[object, Described]] = {}  # holds it, so its id stays its own
        self._open: dict[int, int] = {}  # by id, the depth of each that is being described
        self._unplain = 0
        self.generators: list[Any] = []  # of random numbers, as they are met

    def __call__(self, value: Any) -> Described:
        stack: list[tuple[Any, Steps, int]] = []
        unplain, text = self._unplain, self._begin(value, stack)
        while stack:
            top, steps, before = stack[-1]
            try:
                text = self._begin(steps.send(text), stack)  # type: ignore[arg-type]
            except StopIteration as end:
                text = _shortened(top, end.value)
                self._seen[id(top)] = top, Described(text, self._unplain == before)
                del stack[-1], self._open[id(top)]
        return Described(str(text), self._unplain == unplain)

    def _begin(self, value: Any, stack: list[tuple[Any, Steps, int]]) -> str | None:
        if type(value) in _ATOMS:
            return self._atom(value)
        if id(value) in self._open:
            self._unplain += 1
            return f"<{len(stack) - self._open[id(value)]} up>"
        if id(value) in self._seen:
            known = self._seen[id(value)][1]
            self._unplain += not known.is_plain
            return known.text
        self._open[id(value)] = len(stack)
        stack.append((value, self._steps(value), self._unplain))
        return None

    def _atom(self, value: Any) -> str:
        if type(value) is int and value.bit_length() > 2000:  # repr may refuse it
            self._unplain += 1
            return _shortened(value, hex(value))
        return _shortened(value, repr(self._folders(value) if type(value) is str else value))

    def _each(self, items: Any) -> Generator[Any, str, list[str]]:
        texts = []
        for item in list(items):
            kind = type(item)
            is_small = kind in _NUMBERS or (kind is int and item.bit_length() < 1000)
            texts.append(repr(item) if is_small else (yield item))
        return texts

    def _steps(self, value: Any) -> Steps:
        kind = type(value)
        if steps := self._code(value):
            self._unplain += not isinstance(value, type)
            return (yield from steps)
        if kind is dict:
            texts = yield from self._each(item for pair in value.items() for item in pair)
            return "{" + ", ".join(map("{}: {}".format, texts[::2], texts[1::2])) + "}"
        if kind in (set, frozenset, OrderedSet, OrderedFrozenSet):
            texts = yield from self._each(sorted(value, key=_rank))
            return "{" + ", ".join(sorted(texts)) + "}"
        if kind in (list, tuple) or (issubclass(kind, tuple) and hasattr(kind, "_fields")):
            return f"{(yield kind)}([{', '.join((yield from self._each(value)))}])"
        if issubclass(kind, enum.Enum) and value.name:
            return f"{(yield kind)}.{value.name}"
        if kind in (np.ndarray, np.memmap) and not value.dtype.hasobject:
            data = np.ascontiguousarray(value).reshape(-1).view(np.uint8).data
            return repr(f"{value.dtype} array {value.shape} {short_hash(data)}")
        if package_of(kind) == "typing" or kind in (types.GenericAlias, types.UnionType):
            self._unplain += 1
            return "an annotation"  # whose class differs between versions
        if all(self._is_own(b) or package_of(b) in _NEUTRAL_BASES for b in kind.__mro__[:-1]):
            state = object.__getstate__(value)
            self._unplain += isinstance(state, tuple) or kind is object
            return f"{(yield kind)}({(yield state or {})})"
        if package_of(kind) == "pandas" and hasattr(kind, "to_csv") and value.size < _LARGEST_CSV:
            return f"{(yield kind)}({short_hash(value.to_csv())!r})"
        self._unplain += 1
        return f"{(yield kind)}({(yield self._contents(value))})"

    def _contents(self, value: Any) -> Any:
        """What an object of a library's type holds."""
        kind = type(value)
        if isinstance(value, PurePath):
            return str(value)
        if isinstance(value, types.MethodType):
            return value.__self__, value.__func__
        if isinstance(value, classmethod | staticmethod):
            return value.__func__
        if isinstance(value, property):
            return value.fget, value.fset, value.fdel
        if isinstance(value, functools.cached_property):
            return value.func
        if isinstance(value, functools.partialmethod):
            return value.func, value.args, value.keywords
        if isinstance(value, types.MappingProxyType):
            return dict(value)
        if isinstance(value, _GENERATORS):
            self.generators.append(value)
        if self._is_own(kind):
            return _reduced(value)
        if _has_nothing_to_compare(value):
            return None
        if (wrapped := wrapped_function(value)) is not None:
            options = getattr(value, "targetoptions", {})  # numba's
            return wrapped, bool(options.get("fastmath")), options.get("error_model")
        if package_of(kind) == "pandas" and hasattr(kind, "to_numpy"):  # its pickle holds caches
            is_frame = hasattr(kind, "columns")
            columns = [column for _, column in value.items()] if is_frame else value.to_numpy()
            return columns, getattr(value, "axes", None)
        return _reduced(value)


def wrapped_function(value: Any) -> Any:
    """The function under a cache, numba's decorators or `np.vectorize`."""
    names = getattr(value, "__dict__", {})
    return next((names[key] for key in ("__wrapped__", "py_func", "pyfunc") if key in names), None)


def _has_nothing_to_compare(value: Any) -> bool:
    """A generator's state is left out: a round that draws from one is caught as it does so."""
    home = str(type(value).__module__)
    return (
        isinstance(value, (*_GENERATORS, Iterator, io.IOBase))
        or value is os.environ
        or home.partition(".")[0] in ("logging", "threading", "multiprocessing")
        or is_a_lab(value)
    )


def is_a_lab(value: Any) -> bool:
    """Or one of its runs."""
    return str(type(value).__module__).startswith("rollbook.api")


def _reduced(value: Any) -> Any:
    """What pickle would save."""
    try:
        reduce = copyreg.dispatch_table.get(type(value))
        reduced: Any = reduce(value) if reduce else value.__reduce_ex__(4)
    except Exception:  # such as a lock
        return getattr(value, "__dict__", None)
    if isinstance(reduced, str):
        return reduced
    make, arguments, state, items, pairs = (*reduced, None, None, None)[:5]
    if isinstance(value, set | frozenset):
        arguments = set(value)
    if type(state) is dict:  # docstrings differ between versions
        state = {key: item for key, item in state.items() if key != "__doc__"}
    name = make if isinstance(make, type) else None  # another's name is a library's own business
    return name, arguments, state, list(items or ()), list(pairs or ())


def _rank(item: Any) -> str:
    """An order for a set's items that depends on no hash and no address."""
    if type(item) in _ATOMS:
        return repr(item)
    if isinstance(item, tuple | frozenset):
        ranks = list(map(_rank, item))
        return str(ranks if isinstance(item, tuple) else sorted(ranks))
    if isinstance(item, types.FunctionType | type):
        return f"{item.__qualname__} {getattr(getattr(item, '__code__', 0), 'co_firstlineno', 0):9}"
    state = object.__getstate__(item) if type(item).__module__ != "builtins" else None
    parts = state if isinstance(state, tuple) else (state,)
    fields = [pair for part in parts if isinstance(part, dict) for pair in part.items()]
    return str([type(item).__name__, [(k, v) for k, v in fields if type(v) in _ATOMS]])


def _shortened(value: Any, text: str) -> str:
    return repr(f"{type(value).__name__} {short_hash(text)}") if len(text) > _LONGEST else text
