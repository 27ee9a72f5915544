"""The pieces of a fingerprint, and how a launch's record holds them."""

import ast
from collections.abc import Mapping
from dataclasses import dataclass

from rollbook.code import code_text
from rollbook.code.code_text import short_hash

# A part's name says what it is. With no such ending, it is the statements that make a name.
VALUE, CODE, EFFECTS = " (value)", " (code)", "(top-level statements)"
FORM, SETTINGS = "(form)", "(settings)"
NAMED = "(what is named)"  # the root of a method's or a named value's scope


@dataclass(frozen=True)
class Part:
    digest: str
    shown: str = ""  # for a reader of the difference
    is_plain: bool = False  # every version of rollbook and Python spells its value alike
    module: str = ""  # that a worker imports it from; not stored


Parts = dict[tuple[str, str], Part]  # by scope and name


def written(*nodes: ast.AST) -> Part:
    return Part(code_text.tree_hash(*nodes), code_text.shown(*nodes))


def title(name: str) -> str:
    return name.removesuffix(VALUE).removesuffix(CODE)


def digest_of(parts: Parts) -> str:
    return short_hash(repr(sorted((key, part.digest) for key, part in parts.items())))


def stored_parts(parts: Parts) -> dict[str, str]:
    return {
        f"{scope}\t{name}": f"{part.digest}{' plain' * part.is_plain}\n{part.shown}"
        for (scope, name), part in parts.items()
    }


def read_parts(stored: Mapping[str, str]) -> Parts:
    """Empty for a record that version 0.1 wrote."""
    parts = {}
    for key, text in stored.items():
        scope, tab, name = key.rpartition("\t")
        head, _, shown = text.partition("\n")
        if tab:
            parts[scope, name] = Part(head.removesuffix(" plain"), shown, head.endswith(" plain"))
    return parts
