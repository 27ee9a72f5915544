"""What an experiment's rounds depend on, as text that can be hashed and compared.

It follows the names that the function uses, and does not read whole files. So a script may change
its call of `Lab.run` or its plots, while a changed helper, constant or data array is noticed.
"""

import ast
import difflib
import enum
import functools
import hashlib
import inspect
import json
import linecache
import os
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path, PurePath
from types import FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

from rollbook.code import own_code
from rollbook.code.code_text import definition, describe_bytecode, normalised, tokens
from rollbook.define.experiment import Experiment

_LONGEST_SHOWN = 400
_BY_ANY_NAME = {"getattr", "attrgetter", "getmembers", "vars", "__dict__", "eval"}


@dataclass(frozen=True)
class Fingerprint:
    parts: dict[str, str]  # by name: code without comments or layout, and values
    modules: dict[str, ModuleType]  # local modules that a worker may have to import
    sources: dict[str, str]  # by file, as written

    @property
    def digest(self) -> str:
        # Parsed again, since `ast.unparse` lays code out differently in different Pythons.
        parts = {name: tokens(text) for name, text in self.parts.items()}
        return short_hash(json.dumps(parts, sort_keys=True))


def fingerprint(experiment: Experiment, *, compiled: bool) -> Fingerprint:
    plain = inspect.unwrap(experiment.function)
    file = plain.__globals__.get("__file__")
    walk = _Walk(own_code.package_of(plain), str(Path(file).parent.absolute()) if file else "")
    walk.parts["(form)"] = f"compile = {compiled}\nbatch = {experiment.batch}"
    walk.parts["(columns)"] = "\n".join(
        f"{column.name}: {column.kind} = {column.labels}" for column in experiment.columns or ()
    )
    parsers = [p.parsed.parse for p in experiment.parameters.values() if p.parsed]
    for function in (experiment.function, experiment.declared.kernel, *parsers):
        walk.describe(function)
    walk.follow_modules()
    modules = own_code.imported_modules(walk.modules.values())
    for name, module in modules.items():
        if source := own_code.module_source(module):
            walk.parts[f"module {name}"] = normalised(source)
            walk.sources[str(module.__file__)] = source
    return Fingerprint(walk.parts, modules, walk.sources)


def difference(before: Mapping[str, str], after: Mapping[str, str]) -> str:
    """A unified diff of the parts that changed; empty if none did."""
    lines: list[str] = []
    for name in sorted({*before, *after}):
        old, new = normalised(before.get(name, "")), normalised(after.get(name, ""))
        changes = list(difflib.unified_diff(old.splitlines(), new.splitlines(), lineterm="", n=2))
        if changes:
            lines += [f"in {name}:", *(f"  {c}" for c in changes[2:] if not c.startswith(""))]
    return "\n".join(lines[:80] + ["  ..."] * (len(lines) > 80))


def short_hash(text: str | bytes) -> str:
    data = text.encode(errors="backslashreplace") if isinstance(text, str) else text
    return hashlib.sha256(data).hexdigest()[:32]


def describe_value(value: object) -> str:
    """Text that differs whenever the value does."""
    walk = _Walk()
    return walk.describe(value) + json.dumps(walk.parts, sort_keys=True)


class _Walk:
    def __init__(self, package: str = "", folder: str = "") -> None:
        self.package = package
        self.folder = folder  # the experiment's, which may move
        self.names: set[str] = set()  # that the code so far uses
        self.parts: dict[str, str] = {}
        self.modules: dict[str, ModuleType] = {}
        self.sources: dict[str, str] = {}
        self._seen: dict[int, tuple[object, str]] = {}  # holds the object, so its id stays its own

    def follow_modules(self) -> None:
        """A module's file does not show what it has loaded, or what was set in it since."""
        while members := [
            (part, value)
            for module in self.modules.values()
            for name, value in sorted(vars(module).items())
            if not name.startswith("__") and (name in self.names or self.names & _BY_ANY_NAME)
            if (part := f"{module.__name__}.{name}") not in self.parts
        ]:
            for part, value in members:
                self.parts[part] = f"{part} = {self.describe(value)}"

    def describe(self, value: Any) -> str:
        is_path = self.folder and (type(value) is str or isinstance(value, PurePath))
        if is_path and f"{value}{os.sep}".startswith(self.folder + os.sep):
            value = "(its folder)" + str(value).removeprefix(self.folder)
        if value is None or type(value) in (bool, int, float, complex, str, bytes, range):
            text = repr(value)
        elif id(value) in self._seen:
            return self._seen[id(value)][1]
        else:
            self._seen[id(value)] = (value, _name_of(value))
            text = self._describe_object(value)
        if len(text) > _LONGEST_SHOWN:
            text = repr(f"{type(value).__name__} {short_hash(text)}")
        self._seen[id(value)] = (value, text)
        return text

    def _describe_object(self, value: Any) -> str:
        if isinstance(value, ModuleType):
            if own_code.is_local(value):
                self.modules[value.__name__] = value
            return value.__name__
        if isinstance(value, Experiment):
            added = _attributes(value, vars(Experiment(lambda _: 0)))
            return self.describe((value.function, added) if added else value.function)
        if isinstance(value, FunctionType | type):
            return self._describe_code(value)
        if isinstance(value, MethodType):
            return f"{self.describe(value.__self__)}.{value.__name__}"
        if isinstance(value, functools.partial):
            return f"partial{self.describe((value.func, value.args, value.keywords))}"
        if isinstance(value, property | functools.cached_property):
            return self.describe(getattr(value, "fget", None) or getattr(value, "func", None))
        for inner in ("__wrapped__", "pyfunc"):  # caches, numba's decorators, np.vectorize
            if isinstance(getattr(value, inner, None), FunctionType):
                return self.describe(getattr(value, inner))
        return self._describe_data(value)

    def _describe_data(self, value: Any) -> str:
        if isinstance(value, enum.Enum):
            return f"{self.describe(type(value))}.{value.name}"
        if isinstance(value, dict):
            pairs = (f"{self.describe(k)}: {self.describe(v)}" for k, v in value.items())
            return "{" + ", ".join(pairs) + "}"
        if isinstance(value, set | frozenset):
            return "{" + ", ".join(sorted(map(self.describe, value))) + "}"
        if isinstance(value, list | tuple):
            return f"{self.describe(type(value))}([{', '.join(map(self.describe, value))}])"
        if type(value) is np.ndarray and not value.dtype.hasobject:
            return repr(f"{value.dtype} array {value.shape} {short_hash(value.tobytes())}")
        kind = self.describe(type(value))
        if own_code.is_own(type(value).__module__, self.package) and hasattr(value, "__dict__"):
            return f"{kind}({self.describe(vars(value))})"
        if type(value).__module__ == "pandas" and hasattr(value, "to_csv"):
            return f"{kind}({short_hash(value.to_csv())!r})"  # its pickle holds caches
        from rollbook.code.object_hash import ObjectHasher

        try:
            return f"{kind}({ObjectHasher(self.describe).hash(value)!r})"
        except Exception:  # it refuses to be pickled
            return kind

    def _describe_code(self, value: FunctionType | type) -> str:
        is_function = isinstance(value, FunctionType)
        home = value.__globals__.get("__name__") if isinstance(value, FunctionType) else None
        if not own_code.is_own(home if is_function else value.__module__, self.package):
            if is_function and hasattr(value, "__wrapped__"):  # a library's decorator
                return self.describe(value.__wrapped__)
            return f"{own_code.package_of(value)}.{value.__name__}"
        name = _name_of(value)
        if isinstance(value, FunctionType):
            code = self._function_text(value)
            self.names |= own_code.names_used(value.__code__)
            uses = own_code.global_values(value) | own_code.closure_values(value)
            uses |= {f"{name}.{key}": item for key, item in _attributes(value).items()}
            uses |= {
                slot.name: slot.default
                for slot in inspect.signature(value, follow_wrapped=False).parameters.values()
                if slot.default is not slot.empty
            }
        else:
            code = f"class {value.__name__}({', '.join(map(self.describe, value.__bases__))}): ..."
            uses = _members(value)
        described = {used: self.describe(uses[used]) for used in uses}
        text = "\n".join([code, *(f"{k} = {v}" for k, v in described.items() if k != v)])
        while self.parts.setdefault(name, text) != text:
            name += "_"
        return name

    def _function_text(self, function: FunctionType) -> str:
        code = function.__code__
        linecache.checkcache(code.co_filename)
        source = "".join(linecache.getlines(code.co_filename, function.__globals__))
        node = definition(source, code)
        if node is None:  # typed at a prompt, or edited since it was imported
            return f"bytecode = {short_hash(describe_bytecode(code))!r}"
        self.sources[code.co_filename] = source
        text = normalised(ast.unparse(node))
        for module in own_code.local_imports(text, function.__globals__.get("__package__")):
            self.modules[module.__name__] = module
        return text


def _name_of(value: Any) -> str:
    name = value.__name__ if isinstance(value, FunctionType | type) else type(value).__name__
    return name.replace("<lambda>", "anonymous")


def _attributes(value: object, usual: Collection[str] = ()) -> dict[str, Any]:
    """Those set on a function or an experiment after it was made."""
    return {k: v for k, v in vars(value).items() if not k.startswith("__") and k not in usual}


def _members(kind: type) -> dict[str, Any]:
    """What its author put in a class, without what Python generates."""
    if issubclass(kind, enum.Enum):
        members = {member.name: member.value for member in kind}
    else:
        members = {"fields": tuple(inspect.get_annotations(kind))}
        members |= getattr(kind, "_field_defaults", {})
    for name, member in vars(kind).items():
        function = getattr(member, "__func__", member)
        if isinstance(function, FunctionType):
            is_written_in = function.__code__.co_qualname.startswith(kind.__qualname__ + ".")
            home = function.__globals__.get("__name__")
            is_assigned = function.__name__ != name or not name.startswith("_")
            is_assigned &= home is not None and own_code.is_own(home, "")
            if is_written_in or is_assigned:
                members[name] = function
        elif not (name.startswith("__") or name in members or issubclass(kind, enum.Enum)):
            generated = name in ("_abc_impl", "_fields", "_field_defaults")
            if (not generated and not inspect.isdatadescriptor(member)) or type(member) is property:
                members[name] = member
    return members
