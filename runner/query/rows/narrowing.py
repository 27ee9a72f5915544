"""What `--where`, `--by`, `--only` and `--let` ask for."""

import bisect
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

from rollbook.define.calling import METHOD
from rollbook.define.methods import meant_methods
from rollbook.define.parameters import Parameter
from rollbook.define.sweeps import Typed, sweep_values
from rollbook.errors import InputError, brief, suggest
from rollbook.query.rows.labels import meant
from rollbook.rounds.columns import Scalar
from rollbook.text import spelled

NARROWING = ("where", "by", "only", "let")


@dataclass(frozen=True)
class Narrowing:
    where: tuple[str, ...] = ()
    by: tuple[str, ...] = ()
    only: tuple[tuple[str, object], ...] = ()
    let: dict[str, str] = field(default_factory=dict)
    among: frozenset[int] | None = None  # the ids of the cells that a report has room for

    def further(self, where: Any, by: Any, only: Any, let: Any, columns: Collection[str]) -> Self:
        for name, given in (("only", only), ("let", let)):
            if not isinstance(given, Mapping | None) or any(
                type(k) is not str for k in given or ()
            ):
                raise InputError(f"{name} takes a mapping from names, not {brief(given)}.")
        for name in self.let.keys() & (let or {}).keys():
            raise InputError(f"--let {name}: that name is taken. Choose another.")
        listed = [(name, list(v) if is_list(v) else v) for name, v in (only or {}).items()]
        return type(self)(
            self.where + (() if where is None else (where,)),
            tuple(dict.fromkeys([*self.by, *listed_names(by, "--by", columns)])),
            (*self.only, *listed),
            self.let | dict(let or {}),
            self.among,
        )

    def __str__(self) -> str:
        derived = [f"{name} = {text}" for name, text in self.let.items()]
        return "; ".join([*derived, *(f"where {text}" for text in self.where)])


def derived_columns(words: Iterable[str]) -> dict[str, str]:
    """From what is typed after each `--let`."""
    found: dict[str, str] = {}
    for word in words:
        if not (parts := re.fullmatch(r"\s*([^\W\d][\w.]*)\s*=(?!=)(.*)", word, re.DOTALL)):
            raise InputError(
                f"--let needs a name for its column, which {brief(word)} lacks. Put one word and = "
                f'before it, as in: --let "name={word[:60]}"'
            )
        if parts[1] in found:
            raise InputError(f"--let {parts[1]} is given twice. Give it once.")
        found[parts[1]] = parts[2]
    return found


def listed_names(given: object, flag: str, known: Collection[str] = ()) -> list[str]:
    """From a list, or from text with commas. A known name may itself hold one."""
    if isinstance(given, str):
        given = [given] if given in known else [name.strip() for name in given.split(",")]
    if not isinstance(given, Iterable | None):
        raise InputError(f"{flag} takes names, as in a,b, not {brief(given)}.")
    names = [str(name) for name in (() if given is None else given)]
    if len(set(names)) < len(names):
        raise InputError(f"{flag} has a name twice, in {brief(','.join(names))}. Give it once.")
    return names


def chosen_values(
    name: str, given: object, stored: Sequence[Scalar], flag: str = "--only: "
) -> set[Scalar]:
    """The experiment's code may not be loaded, so the stored values tell the parameter's type."""
    stored = list(dict.fromkeys(stored))
    known = set(stored)
    kinds: set[Any] = {type(value).__name__ for value in stored if value is not None}
    parameter = Parameter(name, kinds.pop() if len(kinds) == 1 else None, optional=None in stored)
    try:
        is_many = isinstance(given, Typed) or is_list(given)
        wanted = set(map(parameter.given, sweep_values(parameter, given) if is_many else [given]))
        if name == METHOD:
            wanted = set(meant_methods(wanted, stored))
        floats = sorted(value for value in stored if isinstance(value, float))
        for value in [value for value in wanted - known if isinstance(value, float)]:
            at = bisect.bisect(floats, value)
            wanted.remove(value)
            wanted.add(meant(name, value, floats[max(at - 2, 0) : at + 2]))
    except InputError as error:
        raise InputError(f"{flag}{error}") from None
    for absent in wanted - known:
        raise InputError(
            f"{flag}none of the cells has {name}={spelled(absent)}. "
            + suggest(str(absent) if isinstance(absent, str) else "", map(spelled, stored))
        )
    return wanted


def is_list(given: object) -> bool:
    return isinstance(given, Iterable) and not isinstance(given, str)
