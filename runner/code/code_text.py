"""Code as text that comments and layout do not change."""

import ast
import dis
import functools
import json
import textwrap
from types import CodeType

from rollbook.code import own_code


def describe_bytecode(code: CodeType) -> str:
    """Leaves out line numbers, but differs between versions of Python."""
    lines = [repr(code.co_varnames[: code.co_argcount + code.co_kwonlyargcount])]
    for step in dis.get_instructions(code):
        argument = step.argval
        if isinstance(argument, CodeType):
            argument = describe_bytecode(argument)
        elif isinstance(argument, frozenset):
            argument = sorted(map(repr, argument))
        lines.append(f"{step.opname} {argument!r}")
    return "\n".join([*lines, code.co_exceptiontable.hex()])


@functools.lru_cache(maxsize=32)
def _compiled(source: str) -> tuple[CodeType, ...]:
    flags = ast.PyCF_ALLOW_TOP_LEVEL_AWAIT
    return tuple(own_code.nested_code(compile(source, "", "exec", flags, dont_inherit=True)))


def definition(source: str, code: CodeType) -> ast.AST | None:
    """The syntax tree that `code` was compiled from, if this source still holds it."""
    try:
        twins = [twin for twin in _compiled(source) if twin.co_qualname == code.co_qualname]
    except (SyntaxError, ValueError):
        return None
    wanted = _essence(code)
    lines = {twin.co_firstlineno for twin in twins if _essence(twin) == wanted}
    found: list[ast.AST] = []
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Lambda) and code.co_name == "<lambda>" and node.lineno in lines:
            found.append(node)
        elif isinstance(node, ast.FunctionDef) and node.name == code.co_name:
            first_line = min([node.lineno, *(line.lineno for line in node.decorator_list)])
            node.decorator_list = []  # what they do shows in the objects that they return
            found += [node] * (first_line in lines)
    return found[0] if len(found) == 1 else None


def _essence(code: CodeType) -> list[tuple[str, str]]:
    """A function's steps, less the call shortcuts that depend on the rest of its file."""
    return [
        (step.opname.replace("LOAD_METHOD", "LOAD_ATTR"), repr(step.argval))
        if step.opcode not in dis.hasjrel and not isinstance(step.argval, CodeType)
        else (step.opname, "")
        for part in own_code.nested_code(code)
        for step in dis.get_instructions(part)
        if step.opname not in ("PUSH_NULL", "EXTENDED_ARG", "NOP")
    ]


def _parsed(source: str) -> ast.Module | None:
    try:
        tree = ast.parse(textwrap.dedent(source))
    except (SyntaxError, ValueError):
        return None
    for node in ast.walk(tree):
        if isinstance(node, ast.Module | ast.FunctionDef | ast.ClassDef) and ast.get_docstring(
            node
        ):
            node.body = node.body[1:] or [ast.Pass()]
    return tree


def normalised(source: str) -> str:
    tree = _parsed(source)
    return source if tree is None else ast.unparse(tree)


def tokens(source: str) -> str:
    """The tree's non-empty fields, which later Pythons leave as they are."""
    tree = _parsed(source)

    def flatten(node: object) -> object:
        if isinstance(node, ast.AST):
            fields = {k: flatten(v) for k, v in ast.iter_fields(node) if v is not None and v != []}
            return [type(node).__name__, fields]
        return list(map(flatten, node)) if isinstance(node, list) else repr(node)

    return source if tree is None else json.dumps(flatten(tree), sort_keys=True)
