"""Reading type annotations, for parameters and outcomes alike."""

import contextlib
import enum
import inspect
import sys
import types
import typing
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Any, Literal, Union

import numpy as np

from rollbook.rounds.columns import Kind

_KINDS: tuple[tuple[Kind, Any], ...] = (
    ("bool", (bool, np.bool_)),
    ("int", (int, np.integer)),
    ("float", (float, np.floating)),
    ("str", str),
)


@dataclass(frozen=True)
class Annotation:
    kind: Kind | None  # None when it is not a type that can be stored
    choices: tuple[Any, ...] = ()  # the members of an Enum or the values of a Literal
    optional: bool = False
    marks: tuple[object, ...] = ()  # the extras of Annotated
    is_object: bool = False  # a collection or a function, for which no typed word can stand


def kind_of(python_type: object) -> Kind | None:
    if not isinstance(python_type, type):
        return None
    if issubclass(python_type, enum.Enum):
        return "str"
    return next((kind for kind, bases in _KINDS if issubclass(python_type, bases)), None)


def plain_value(value: Any) -> Any:
    """How a choice is stored. An Enum member goes by its value if that is text, else its name."""
    if isinstance(value, enum.Enum):
        return value.value if isinstance(value.value, str) else value.name
    return value.item() if isinstance(value, np.generic) else value


def read_annotation(hint: Any) -> Annotation:
    origin, arguments = typing.get_origin(hint), typing.get_args(hint)
    if origin is Annotated:
        inner = read_annotation(arguments[0])
        return replace(inner, marks=inner.marks + arguments[1:])
    if origin in (Union, types.UnionType):
        others = [argument for argument in arguments if argument is not type(None)]
        if others in ([int, float], [float, int]):
            others = [float]
        inner = read_annotation(others[0]) if len(others) == 1 else Annotation(None)
        return replace(inner, optional=type(None) in arguments)
    if origin is Literal:
        choices = tuple(choice for choice in arguments if choice is not None)
        kinds = {kind_of(type(choice)) for choice in choices}
        return Annotation(kinds.pop() if len(kinds) == 1 else None, choices, None in arguments)
    if isinstance(hint, type) and issubclass(hint, enum.Enum):
        return Annotation("str", tuple(hint))
    base = origin or hint
    is_object = base is Callable or (isinstance(base, type) and issubclass(base, Collection))
    return Annotation(kind_of(hint), is_object=is_object and not kind_of(hint))


# From Python 3.14, annotations are evaluated when asked for, which may raise NameError.
_LENIENT: dict[str, Any] = {}
if sys.version_info >= (3, 14):
    import annotationlib

    _LENIENT = {"annotation_format": annotationlib.Format.FORWARDREF}


def slots_of(function: Callable[..., Any]) -> list[inspect.Parameter]:
    """Its parameters, without any *args and **kwargs."""
    slots = inspect.signature(function, **_LENIENT).parameters.values()
    return [slot for slot in slots if slot.kind not in (slot.VAR_POSITIONAL, slot.VAR_KEYWORD)]


def resolved_hints(function: Callable[..., Any], names: Sequence[str]) -> dict[str, Any]:
    """Resolved one at a time, so that a name imported only for type checkers does no harm."""
    signature = inspect.signature(function, **_LENIENT)
    written = {name: slot.annotation for name, slot in signature.parameters.items()}
    written["return"] = signature.return_annotation
    scope = getattr(inspect.unwrap(function), "__globals__", {})
    hints: dict[str, Any] = {}
    for name in names:
        if written[name] is not signature.empty:
            holder = type("Holder", (), {"__annotations__": {name: written[name]}})
            with contextlib.suppress(NameError):
                hints |= typing.get_type_hints(holder, scope, {}, include_extras=True)
    return hints
