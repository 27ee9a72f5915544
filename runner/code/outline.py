"""A module's top-level statements, sorted by what each of them can change.

A statement that only makes or changes a name matters if the experiment reaches that name. Any other
is an effect, such as `np.seterr(...)`, and always matters. Left out is what loading never runs: the
`__main__` block, and everything from the first `Lab.run` on.
"""

import ast
import builtins
import copy
import re
from collections import defaultdict
from collections.abc import Iterator

from rollbook.code.code_text import parse
from rollbook.code.own_code import Import

DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
_CONTAINERS = (ast.List, ast.Dict, ast.Set, ast.ListComp, ast.DictComp, ast.SetComp)
_DECLARES = {
    "experiment",
    "method",
    "table",
    "plot",
    "finding",
    "exact",
    "check",
    "wide",
    "possible",
}
_ONLY_OUTPUT = {"print", "pprint", "logging", "matplotlib", "seaborn"}
_SETTER = re.compile(r"set.+|seed|config.*|use|update|init.*|.*register.*|overload.*")


class Outline:
    def __init__(self, source: str) -> None:
        self.statements: dict[str, list[ast.stmt]] = defaultdict(list)  # by name
        self.effects: list[ast.stmt] = []
        self.imports: list[Import] = []
        self.about_runs: set[str] = set()  # names of labs, and of what is made from them
        self._starters: set[str] = set()  # functions that start a run
        self._setters: set[str] = set()  # functions that set something outside themselves
        self._libraries: dict[str, str] = {}  # by the name that was imported
        self._private: set[str] = set()  # names whose value no library holds too
        tree, left_out = parse(source), set[ast.AST]()
        left_out.update(tree.body)
        for node in _loaded(tree.body):
            is_about_runs, starts = self._about_runs(node)
            if starts and not isinstance(node, DEFINITIONS):
                break
            if not is_about_runs:
                left_out.discard(node)
            names, has_effect = self._read(node)
            if is_about_runs:
                self.about_runs |= names
                self._starters |= names if starts else set()
            if isinstance(node, DEFINITIONS):
                node = _undeclared(node)
            for name in names:
                self.statements[name].append(node)
            if has_effect and not is_about_runs:
                self.effects.append(node)
        self.statements = dict(self.statements)
        # The names in what loading does not run.
        nodes = (node for statement in left_out for node in ast.walk(statement))
        self.used_later = {node.id for node in nodes if isinstance(node, ast.Name)}

    def _about_runs(self, node: ast.stmt) -> tuple[bool, bool]:
        names, attributes = set(), set()
        for part in ast.walk(node):
            if isinstance(part, ast.Name | ast.alias):
                names.add(part.id if isinstance(part, ast.Name) else part.name)
            elif isinstance(part, ast.Attribute):
                attributes.add(part.attr)
        is_about = not names.isdisjoint(self.about_runs) or any(map(self._is_lab, ast.walk(node)))
        starts = is_about and not attributes.isdisjoint(("run", "resume"))
        return is_about, starts or not names.isdisjoint(self._starters)

    def _is_lab(self, node: ast.AST) -> bool:
        """Ours, and not a model of some other laboratory."""
        match node:
            case ast.Attribute(value=ast.Name(id=root), attr="Lab"):
                return self._libraries.get(root, root) == "rollbook"
            case ast.ImportFrom(module="rollbook"):
                return any(alias.name == "Lab" for alias in node.names)
        return False

    def _read(self, statement: ast.stmt) -> tuple[set[str], bool]:
        """The names that it makes or changes, and whether it may change anything else."""
        names: set[str] = set()
        changed: list[ast.expr] = []
        has_effect = False
        for node in top_level(statement):
            match node:
                case ast.Name(ctx=ast.Store() | ast.Del()):
                    names.add(node.id)
                case ast.Attribute(ctx=ctx) | ast.Subscript(ctx=ctx) if type(ctx) is not ast.Load:
                    changed.append(node)
                case ast.Expr(value=ast.Call() as call):
                    changed += [call] * (_last_name(call) not in _DECLARES)
                case ast.Expr():  # such as a comprehension that is there for its calls
                    has_effect |= any(isinstance(part, ast.Call) for part in ast.walk(node))
                case ast.Assign(value=ast.Call() as call) if is_named_as_a_setter(call):
                    changed.append(call)
                case ast.Call(func=ast.Name(id=name)) if name in self._setters:
                    has_effect = True
                case ast.Assign(targets=[ast.Name(id=name)], value=value):
                    self._private |= {name} if isinstance(value, _CONTAINERS) else set()
                case ast.MatchAs(name=str(name)) | ast.MatchStar(name=str(name)):
                    names.add(name)
                case ast.Import() | ast.ImportFrom():
                    names |= self._read_import(node)
                case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef():
                    names.add(node.name)
                    self._private.add(node.name)
                    changed += [d for d in node.decorator_list if self._changes_something(d)]
                    self._setters |= {node.name} if self._sets_something(node) else set()
                    if isinstance(node, ast.ClassDef):  # its body runs now
                        run_now = (n for n in node.body if not isinstance(n, DEFINITIONS))
                        has_effect |= self._sets_something(ast.Module(list(run_now), []))
        for expression in changed:
            root = root_name(expression)
            is_its_own_call = isinstance(expression, ast.Call) and type(expression.func) is ast.Name
            if root in self._private and not is_its_own_call:
                names.add(root)
            elif self._libraries.get(root, root) not in _ONLY_OUTPUT:
                has_effect = True
        return names, has_effect

    def _sets_something(self, code: ast.AST) -> bool:
        """In a library, or in anything else that is neither its own nor a container of ours."""
        own, changed = {"super", "", *self._private}, set[str]()
        for node in ast.walk(code):
            match node:
                case ast.Name(id=name, ctx=ast.Store()) | ast.arg(arg=name):
                    own.add(name)
                case ast.Attribute(ctx=ast.Store()) | ast.Subscript(ctx=ast.Store()):
                    changed.add(root_name(node))
                case ast.Call(func=ast.Name(id=name)) if name in self._setters:
                    return True
                case ast.Expr(value=ast.Call() as call) if is_named_as_a_setter(call):
                    changed.add(root_name(call))
        roots = {self._libraries.get(name, name) for name in changed - own}
        return bool(roots - _ONLY_OUTPUT - vars(builtins).keys())

    def _changes_something(self, decorator: ast.expr) -> bool:
        """Like `@prize.register`. A plain decorator shows in the values that it makes."""
        root, last = root_name(decorator), _last_name(decorator)
        if root in self._libraries:
            return bool(_SETTER.fullmatch(last))
        return root != last and last not in _DECLARES

    def _read_import(self, node: ast.Import | ast.ImportFrom) -> set[str]:
        names = set()
        for alias in node.names:
            if isinstance(node, ast.Import):
                self.imports.append(Import(alias.name))
            else:
                self.imports.append(Import(node.module or "", node.level, (alias.name,)))
            names.add(name := alias.asname or alias.name.partition(".")[0])
            self._libraries[name] = self.imports[-1].module.partition(".")[0]
        return names


def _loaded(body: list[ast.stmt]) -> Iterator[ast.stmt]:
    """With a statement for each imported name, so that importing one more changes no other."""
    for node in body:
        if isinstance(node, ast.If) and _is_main_guard(node.test):
            yield from _loaded(node.orelse)
        elif isinstance(node, ast.Import | ast.ImportFrom):
            for alias in node.names:
                single = copy.copy(node)
                single.names = [alias]
                yield single
        else:
            yield node


def _is_main_guard(test: ast.expr) -> bool:
    if isinstance(test, ast.BoolOp) and isinstance(test.op, ast.And):
        return any(map(_is_main_guard, test.values))
    forms = ("__name__ == '__main__'", "'__main__' == __name__")
    return isinstance(test, ast.Compare) and ast.unparse(test) in forms


def top_level(statement: ast.stmt) -> Iterator[ast.AST]:
    """Its nodes, but for those in a scope of their own."""
    pending: list[ast.AST] = [statement]
    while pending:
        yield (node := pending.pop())
        if isinstance(node, ast.comprehension):
            pending += [node.iter, *node.ifs]
        elif not isinstance(node, (*DEFINITIONS, ast.Lambda)):
            pending += reversed(list(ast.iter_child_nodes(node)))


def _undeclared(node: ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef) -> ast.stmt:
    """Without our decorators, whose options are compared by what they mean."""
    bare = copy.copy(node)
    bare.decorator_list = [d for d in node.decorator_list if _last_name(d) not in _DECLARES]
    return bare


def is_named_as_a_setter(call: ast.Call) -> bool:
    name = _last_name(call)
    return bool(_SETTER.fullmatch(name)) or (name == "set" and type(call.func) is ast.Attribute)


def root_name(node: ast.expr) -> str:
    while isinstance(node, ast.Attribute | ast.Subscript | ast.Call):
        node = node.func if isinstance(node, ast.Call) else node.value
    return getattr(node, "id", "")


def _last_name(node: ast.expr) -> str:
    while isinstance(node, ast.Call):
        node = node.func
    return str(getattr(node, "attr", None) or getattr(node, "id", ""))
