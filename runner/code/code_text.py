"""Code as text and as a hash, which comments, layout and the version of Python do not change."""

import ast
import bisect
import contextlib
import dis
import hashlib
import warnings
from collections import defaultdict
from functools import cached_property, lru_cache
from types import CodeType

from rollbook.code.own_code import nested_code

Function = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda


def short_hash(data: str | bytes | memoryview) -> str:
    data = data.encode(errors="backslashreplace") if isinstance(data, str) else data
    return hashlib.sha256(data).hexdigest()[:32]


def parse(source: str) -> ast.Module:
    """Without docstrings. Empty if it is not Python."""
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(source)
    except (SyntaxError, ValueError, RecursionError):
        return ast.Module([], [])
    for node in ast.walk(tree):
        if isinstance(body := getattr(node, "body", None), list) and body:
            kept = [line for line in body if not _is_bare_constant(line)]
            body[:] = kept or [ast.copy_location(ast.Pass(), body[0])] * (node is not tree)
    return tree


def _is_bare_constant(node: ast.AST) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)


def compiled(code: str | ast.Module) -> CodeType | None:
    with contextlib.suppress(SyntaxError, ValueError), warnings.catch_warnings(action="ignore"):
        flags = ast.PyCF_ALLOW_TOP_LEVEL_AWAIT
        return compile(code, "", "exec", flags, dont_inherit=True)  # type: ignore[no-any-return]
    return None


def tree_hash(*trees: ast.AST) -> str:
    """Of the fields that are not empty, since later Pythons add only empty ones."""
    words, pending = [], list[object](trees)
    while pending:
        item = pending.pop()
        if isinstance(item, ast.AST):
            fields = {k: v for k, v in ast.iter_fields(item) if v is not None and v != []}
            fields.pop("kind", None)
            if isinstance(item, ast.JoinedStr):  # Python 3.12 adds empty pieces
                fields["values"] = [v for v in item.values if getattr(v, "value", None) != ""]
            words.append(f"{type(item).__name__}({' '.join(fields)})")
            pending += fields.values()
        elif isinstance(item, list):
            words.append(f"[{len(item)}]")
            pending += item
        else:
            words.append(hex(item) if type(item) is int else ascii(item))
    return short_hash(" ".join(words))


def shown(*trees: ast.AST) -> str:
    try:
        return "\n".join(map(ast.unparse, trees))
    except (RecursionError, ValueError):
        return ""


@lru_cache(maxsize=1 << 10)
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


class Definitions:
    """The functions in a source, to be found by their code objects."""

    def __init__(self, source: str) -> None:
        self._source = source
        self._nodes: dict[tuple[str, int], list[Function]] = defaultdict(list)
        for node in ast.walk(parse(source)):
            if isinstance(node, ast.Lambda):
                self._nodes["<lambda>", node.lineno].append(node)
            elif isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
                line = min([node.lineno, *(decorator.lineno for decorator in node.decorator_list)])
                node.decorator_list = []  # what they do shows in the objects that they return
                self._nodes[node.name, line].append(node)

    @cached_property
    def _codes(self) -> dict[str, dict[CodeType, CodeType]]:
        found: dict[str, dict[CodeType, CodeType]] = defaultdict(dict)
        whole = compiled(self._source)
        for code in nested_code(whole) if whole else ():
            found[code.co_qualname][code] = code
        return found

    def find(self, code: CodeType) -> Function | None:
        """None if the source does not hold it, as when it was edited after its import."""
        twins = self._codes[code.co_qualname]
        twin = twins.get(code)
        if twin is None:  # its lines have moved, or a notebook compiled it on its own
            wanted = _essence(code)
            nearest = sorted(twins, key=lambda t: abs(t.co_firstlineno - code.co_firstlineno))
            twin = next((other for other in nearest if _essence(other) == wanted), None)
        if twin is None:
            return None
        nodes = self._nodes[twin.co_name, twin.co_firstlineno]
        return max(nodes, key=lambda node: _fit(node, twin), default=None)


def _fit(node: Function, code: CodeType) -> tuple[int, int]:
    """Of several lambdas on one line, the right one is the last to begin that holds its steps."""
    if not isinstance(node, ast.Lambda):
        return 0, 0
    body = node.body
    start, end = (body.lineno, body.col_offset), (body.end_lineno, body.end_col_offset)
    spans = (span for span in code.co_positions() if None not in span)
    return sum(start <= (a, c) and (b, d) <= end for a, b, c, d in spans), body.col_offset


def _essence(code: CodeType) -> list[object]:
    """A function's steps, less the call shortcuts that depend on the rest of its file."""
    essence: list[object] = []
    for part in nested_code(code):
        skipped = ("PUSH_NULL", "EXTENDED_ARG", "NOP")
        steps = [step for step in dis.get_instructions(part) if step.opname not in skipped]
        offsets = [step.offset for step in steps]
        essence.append(part.co_varnames)
        for step in steps:
            argument = step.argval
            if step.opcode in dis.hasjrel:
                argument = bisect.bisect_left(offsets, argument)
            elif isinstance(argument, frozenset):
                argument = sorted(map(repr, argument))
            text = "" if isinstance(argument, CodeType) else repr(argument)
            essence.append((step.opname.replace("LOAD_METHOD", "LOAD_ATTR"), text))
    return essence
