"""The options that a table or a plot declares: its function's parameters."""

import inspect
import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from rollbook.define.annotations import resolved_hints, slots_of
from rollbook.define.parameters import Parameter, read_parameters
from rollbook.errors import InputError, brief, suggest
from rollbook.query.rows.narrowing import is_list


def options_of(function: Callable[..., Any], leading: int = 1) -> dict[str, Parameter]:
    """Those after the `leading` ones, which the runner fills."""
    slots = slots_of(function)[leading:]
    return read_parameters(slots, resolved_hints(function, [slot.name for slot in slots]))


def declare(function: Callable[..., Any], slots: Iterable[inspect.Parameter]) -> None:
    """For a function that takes some of its options as `**rest`."""
    function.__signature__ = inspect.Signature(list(slots))  # type: ignore[attr-defined]


def option_help(function: Callable[..., Any]) -> dict[str, str]:
    """From the lines of its docstring that read `name: text`."""
    return dict(re.findall(r"^(\w+): (.+)", inspect.getdoc(function) or "", re.MULTILINE))


def checked_options(
    what: str, known: Mapping[str, Parameter], given: Mapping[str, object]
) -> dict[str, Any]:
    options = {}
    for option, value in given.items():
        if option not in known:
            hint = suggest(option, known) if known else "It takes none."
            raise InputError(f"{what} has no option {brief(option)}. {hint}")
        if is_list(value) and known[option].kind in (None, "str"):
            value = with_commas(value)
        stored = known[option].stored(value)
        if (
            isinstance(stored, bool)
            and isinstance(value, str)
            and not (known[option].kind or known[option].is_guessed)
        ):
            stored = value  # where text is welcome, true may be a column's name
        options[option] = known[option].argument(stored)
    for option, parameter in known.items():
        if parameter.required and option not in options:
            raise InputError(f"{what} needs a value for its option {option}.")
    return options


def with_commas(values: Any) -> str:
    """A list or a mapping, as the command line spells it."""
    if isinstance(values, Mapping):
        return ",".join(f"{name}={value}" for name, value in values.items())
    return ",".join(map(str, values))


def items_of(text: str | None) -> list[str]:
    """What stands between the commas that are in no brackets."""
    items: list[str] = []
    for piece in () if text is None else text.split(","):
        if items and items[-1].count("(") > items[-1].count(")"):
            items[-1] += "," + piece
        else:
            items.append(piece.strip())
    return items
