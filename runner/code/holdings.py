"""What a function or a class holds beside its code, by name."""

import dataclasses
import enum
import functools
import inspect
from types import FunctionType
from typing import Any

from rollbook.code.own_code import closure_values, package_of
from rollbook.define.experiment import Experiment

_GENERATED = {"_abc_impl", "_is_protocol", "_is_runtime_protocol", "_make", "_replace", "_asdict"}
_MAKE_SLOTS = ("builtins", "collections", "_collections", "enum")
_EXPERIMENT = frozenset(vars(Experiment(lambda _: 0)))


def of_function(function: FunctionType) -> dict[str, Any]:
    code, defaults = function.__code__, function.__defaults__ or ()
    names = code.co_varnames[: code.co_argcount]
    held = dict(zip(reversed(names), reversed(defaults), strict=False))
    held |= (function.__kwdefaults__ or {}) | closure_values(function)
    held.pop("__classdict__", None)
    return held | attributes(function)


def attributes(thing: FunctionType | Experiment) -> dict[str, Any]:
    """Those that were set on it after it was made."""
    usual = _EXPERIMENT if isinstance(thing, Experiment) else ()
    return {k: v for k, v in vars(thing).items() if not k.startswith("__") and k not in usual}


def of_class(kind: type) -> dict[str, Any]:
    held = members(kind) | {"(bases)": kind.__bases__, "(type)": type(kind)}
    held["(compares)"] = [name for name in ("__eq__", "__lt__", "__hash__") if vars(kind).get(name)]
    if issubclass(kind, enum.Enum):
        held["(members)"] = {name: member.value for name, member in kind.__members__.items()}
    if fields := _fields(kind):
        held["(fields)"] = fields
    return held


def members(kind: type) -> dict[str, Any]:
    """What its author put in a class, without what Python and libraries generate."""
    found = {}
    for name, member in vars(kind).items():
        function = member.__func__ if isinstance(member, classmethod | staticmethod) else member
        if name.startswith("__") and name.endswith("__"):
            is_theirs = isinstance(function, FunctionType) and _is_written(function, kind, name)
        elif issubclass(kind, enum.Enum) and (name[0] == name[-1] == "_" or type(member) is kind):
            is_theirs = False
        else:
            is_slot = inspect.isdatadescriptor(member) and package_of(type(member)) in _MAKE_SLOTS
            is_theirs = name not in _GENERATED and (isinstance(member, property) or not is_slot)
        if is_theirs:
            found[name] = member
    return found


def is_defined_in(kind: type, name: str, member: Any) -> bool:
    """True of a method that the class statement itself made."""
    if isinstance(member, property | functools.cached_property | functools.singledispatchmethod):
        member = getattr(member, "fget", None) or getattr(member, "func", None)
    return callable(getattr(member, "__func__", member)) and (
        getattr(member, "__qualname__", "") == f"{kind.__qualname__}.{name}"
    )


def _is_written(function: FunctionType, kind: type, name: str) -> bool:
    """Of a special method: a generated one was compiled outside the class, under its own name."""
    code = getattr(inspect.unwrap(function), "__code__", function.__code__)
    if "annotate" in name or "annotate" in code.co_name:
        return False
    home = function.__globals__.get("__name__")
    is_assigned = code.co_name != name and home in (kind.__module__, "__main__")
    return is_assigned or code.co_qualname.endswith(f"{kind.__name__}.{name}")


def _fields(kind: type) -> list[Any]:
    """Defaults and rules that dataclasses, attrs and pydantic keep outside the class's members."""
    if dataclasses.is_dataclass(kind):
        return [
            (field.name, [v for v in given if v is not dataclasses.MISSING])
            for field in dataclasses.fields(kind)
            for given in [(field.default, field.default_factory)]
        ]
    if hasattr(kind, "__attrs_attrs__"):
        return [(f.name, f.default, f.converter, f.validator) for f in kind.__attrs_attrs__]
    if any(package_of(base) == "pydantic" for base in kind.__mro__):
        fields = getattr(kind, "model_fields", {})
        return [(name, f.default, f.default_factory, f.metadata) for name, f in fields.items()]
    return []
