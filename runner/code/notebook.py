"""A notebook's experiment as one file: the statements that made it, in the order they were run.

It holds what was typed and no value, so nothing that was read from elsewhere is stored.
"""

import ast
import linecache
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from types import ModuleType
from typing import Any

import numpy as np

from rollbook.code.code_text import compiled, parse
from rollbook.code.outline import DEFINITIONS, is_named_as_a_setter, root_name, top_level
from rollbook.code.own_code import nested_code, package_of, references

FILE = "notebook.py"  # its name among a launch's sources

_SURE_TO_BIND = (ast.Assign, ast.AnnAssign, ast.Import, ast.ImportFrom, *DEFINITIONS)
_PLAIN_DATA = ("builtins", "numpy", "pandas")  # whose methods mostly only show or give something
_IN_PLACE = re.compile(
    r"add|append|clear|discard|extend|fill.*|insert|pop.*|put|remove|resize|reverse|shuffle|sort"
)
_GENERATORS = (np.random.Generator, np.random.RandomState)


@dataclass(frozen=True, eq=False)
class _Statement:
    text: str
    binds: set[str]  # afresh, whatever they were before
    changes: set[str]
    reads: set[str]
    reads_later: set[str]  # in the functions that it defines


def as_file(
    names: Mapping[str, Any], wanted: Iterable[str], cells: Iterable[str], *, with_sweep: bool
) -> str:
    """`names` are the notebook's, and `cells` the files under which its functions were compiled."""
    history = _history(names, list(cells))
    if with_sweep and (sweep := sweep_statement(history)):
        history, wanted = [*history, sweep], [*wanted, "named_values"]
    statements = [found for cell in history for found in _statements(cell, names)]
    late: set[str] = set()
    while True:  # a function reads the names that stand when it is called
        kept = _needed(statements, set(wanted), late)
        if late >= (more := {name for statement in kept for name in statement.reads_later}):
            return "\n\n".join(statement.text for statement in kept) + "\n" if kept else ""
        late |= more


def sweep_statement(texts: Iterable[str]) -> str:
    """The sweep of the last run that they start, as a dict where loading finds its named values."""
    calls = (node for text in texts for node in ast.walk(parse(text)) if isinstance(node, ast.Call))
    runs = [call for call in calls if getattr(call.func, "attr", "") in ("run", "solve", "best")]
    sweeps = [given.value for call in runs for given in call.keywords if given.arg == "sweep"]
    return f"named_values = {ast.unparse(sweeps[-1])}" if sweeps else ""


def _history(names: Mapping[str, Any], cells: list[str]) -> list[str]:
    """IPython lists its cells as `In`. Others leave them with linecache, under like names."""
    if isinstance(listed := names.get("In"), list):
        return [cell for cell in listed if isinstance(cell, str)]
    stems = tuple({re.split(r"\d", cell)[0] for cell in cells})
    cached = [name for name in list(linecache.cache) if str(name).startswith(stems)]
    return ["".join(linecache.getlines(name)) for name in cached]


def _needed(statements: list[_Statement], wanted: set[str], late: set[str]) -> list[_Statement]:
    functions = {name for found in statements if found.reads_later for name in found.binds}
    needed, kept = wanted | late | {"*"}, []
    for statement in reversed(statements):
        if needed & (statement.binds | statement.changes):
            kept.append(statement)
            needed = (needed - statement.binds) | statement.reads
            if not (statement.reads.isdisjoint(functions) or statement.reads_later):
                needed |= late - statement.binds
    return kept[::-1]


def _statements(cell: str, names: Mapping[str, Any]) -> Iterator[_Statement]:
    lines = cell.split("\n")
    for node in parse(cell).body:
        match node:  # IPython's %time and %%time
            case ast.Expr(ast.Call(args=[ast.Constant("time"), *_, ast.Constant(str(timed))])):
                yield from _statements(timed, names)
                continue
        if not (code := compiled(ast.Module([node], []))):
            continue
        inner = [each for each in nested_code(code) if each is not code]
        reads, later = ({c[0] for c in references(of).chains} for of in ([code], inner))
        if not isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
            reads |= later  # a comprehension or a class's body runs now
        bound, changes = _written(node, names)
        changes |= {name for name in reads if isinstance(names.get(name), _GENERATORS)}
        text = ast.get_source_segment(cell, node) or ""
        if isinstance(node, DEFINITIONS) and node.decorator_list:
            text = "\n".join(lines[node.decorator_list[0].lineno - 1 : node.end_lineno])
        binds = bound - {"*"} if isinstance(node, _SURE_TO_BIND) else set()
        is_definition = isinstance(node, DEFINITIONS) or "lambda" in text
        yield _Statement(text, binds, changes | bound, reads, later if is_definition else set())


def _written(statement: ast.stmt, names: Mapping[str, Any]) -> tuple[set[str], set[str]]:
    """The names that it assigns, and those whose values it may change."""
    bound, changed = set(), set()
    for node in top_level(statement):
        match node:
            case ast.Name(ctx=ast.Store()):
                bound.add(node.id)
            case ast.Attribute(ctx=ctx) | ast.Subscript(ctx=ctx) if type(ctx) is not ast.Load:
                changed.add(root_name(node))
            case ast.Expr(value=ast.Call(func=ast.Attribute()) as call):
                changed |= _changed_by(call, names)
            case ast.ImportFrom(module="__future__"):
                bound.add("*")
            case ast.alias():
                dotted = node.asname is None and "." in node.name  # adds to its package
                (changed if dotted else bound).add(node.asname or node.name.partition(".")[0])
            case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef():
                bound.add(node.name)
                owners = {root_name(d) for d in node.decorator_list if "." in ast.unparse(d)}
                changed |= {name for name in owners if not isinstance(names.get(name), ModuleType)}
    return bound, changed


def _changed_by(call: ast.Call, names: Mapping[str, Any]) -> set[str]:
    """For a method's call that stands alone. One such as `table.plot()` is left out."""
    root, method = root_name(call), getattr(call.func, "attr", "")
    is_in_place = _IN_PLACE.fullmatch(method) or any(k.arg == "inplace" for k in call.keywords)
    changed = (
        set(map(root_name, call.args[:1])) if method in ("shuffle", "fill_diagonal") else set()
    )
    if isinstance(value := names.get(root), ModuleType):
        return changed | ({root} if is_named_as_a_setter(call) else set())
    if is_in_place or is_named_as_a_setter(call) or package_of(type(value)) not in _PLAIN_DATA:
        return changed | {root}
    return changed
