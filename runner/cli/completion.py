"""What Tab offers in a shell. It only reads, and never loads a user's file."""

import contextlib
import typing
import warnings
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import typer

from rollbook.cli.options import open_lab, open_run
from rollbook.errors import RollbookError

ASKED = "_ROLLBOOK_COMPLETE"  # the variable that a shell's script sets


def add_to(command: Callable[..., None]) -> None:
    """An argument is completed by what its help calls it."""
    for hint in typing.get_type_hints(command, include_extras=True).values():
        for declared in getattr(hint, "__metadata__", ()):
            word = (getattr(declared, "metavar", None) or "").partition(" ")[0].strip("[].")
            if word in _CHOICES:
                declared.autocompletion = _completer(_CHOICES[word])


def _completer(choices: Callable[[dict[str, Any], str], Iterable[str]]) -> Any:
    def complete(context: typer.Context, incomplete: str) -> list[str]:
        with contextlib.suppress(RollbookError, OSError), warnings.catch_warnings(action="ignore"):
            # A shell would split any other name, or run parts of it.
            return [word for word in choices(context.params, incomplete) if _is_plain(word)]
        return []

    return complete


def _is_plain(word: str) -> bool:
    return all(letter.isalnum() or letter in "-_./+@=" for letter in word)


def _runs(given: dict[str, Any], _: str) -> Iterable[str]:
    return list(open_lab(given.get("db")).runs()["name"])


def _experiments(_: dict[str, Any], typed: str) -> Iterable[str]:
    from rollbook.code.loading import installed_names

    folder = typed[: typed.rfind("/") + 1]
    files = [file for file in Path(folder).iterdir() if not file.name.startswith((".", "__"))]
    wanted = (file for file in files if file.is_dir() or file.suffix in (".py", ".toml"))
    return [*installed_names(), *sorted(folder + f.name + "/" * f.is_dir() for f in wanted)]


_CHOICES: dict[str, Callable[[dict[str, Any], str], Iterable[str]]] = {
    "RUN": _runs,
    "EXPERIMENT": _experiments,
    "TABLE": lambda given, _: open_run(given.get("db"), given.get("run")).tables,
    "PLOT": lambda given, _: open_run(given.get("db"), given.get("run")).plots,
}
