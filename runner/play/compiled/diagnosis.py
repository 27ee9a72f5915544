"""numba's page of errors, cut down to the user's line and the reason."""

import dis
import linecache
import re
from collections.abc import Collection
from pathlib import Path
from typing import Any

import numba

from rollbook.define.experiment import Experiment
from rollbook.errors import InputError, suggest
from rollbook.streams.stream import DRAWS

_PLACE = re.compile(r'File "(.+?)", line (\d+)|During: .* at (.+?) \((\d+)\)')
_COLOUR = re.compile(r"\x1b\[[0-9;]*m")
_NOISE = ("Failed in ", "File ", "During:", "- ", "In definition", "Overload ", "With argument")
_REFUSAL = "rollbook refuses: "
# numba's words for types and for the steps of a function, and Python's.
_PLAIN_WORDS = {
    r"Literal\[(\w+)\]\((?:[^()]*)\)": r"\1",
    r"(?:readonly )?array\((\w+), (\d)d, \w\)": r"\2-d array of \1",
    r"(?:reflected )?list\((\w+)\)<iv=[^>]*>": r"list of \1",
    r"<iv=[^>]*>": "",
    r"OptionalType\((\w+)\)": r"\1 | None",
    r"Module\(<module '([\w.]+)'.*?>\)": r"module \1",
    r"\bunicode_type\b": "str",
    r"\b(int|float)64\b": r"\1",
    r"\bnone\b": "None",
    r"for '(\w+)\.\d+'": r"for '\1'",
    r",? defined at .*| at 0x\w+|type\(CPUDispatcher\(|\bclone\w+\.": "",
}


class Refusal(numba.TypingError):
    """A sentence for the user, raised while numba works out types. `explain` finds it again."""

    def __init__(self, reason: str) -> None:
        super().__init__(_REFUSAL + reason)


def explain(error: Exception, experiment: Any, files: Collection[str]) -> InputError:
    if isinstance(experiment, str):
        experiment = Experiment(lambda _: None, name=experiment)
    text = _COLOUR.sub("", str(error))
    reason = _reason(text) or type(error).__name__
    for pattern, words in _PLAIN_WORDS.items():
        reason = re.sub(pattern, words, reason)
    return InputError(
        f"numba cannot compile {experiment.name}: {reason[:300]}\n"
        f"{quoted_line(*_place(text, experiment, files))}"
        "Change that, or add --no-compile to play the same rounds in plain Python."
    )


def quoted_line(file: str, number: int) -> str:
    return f'  File "{file}", line {number}\n    {linecache.getline(file, number).strip()}\n'


def _reason(text: str) -> str:
    if refusal := re.search(f"{_REFUSAL}(.*)", text):
        return refusal[1]
    if unknown := re.search(r"Unknown attribute '(\w+)' of type rollbook\.Stream", text):
        return f"a Stream has no {unknown[1]}(). {suggest(unknown[1], DRAWS)}"
    lines = [line.strip().removeprefix("TypingError: ") for line in text.splitlines()]
    lines = [line for line in lines if line and not line.startswith(_NOISE)]
    if not lines or _failed_in_rollbook(text):
        draws = re.findall(r"StreamType'>, '([a-z]\w*)'", text)
        if draws:
            return f"{draws[-1]}() cannot take these arguments"
        return "what it returns cannot be stored. Return the same numbers, flags or texts each time"
    if lines[0].startswith("No implementation") and len(lines) > 1:
        return f"it has no {lines[1].removeprefix('>>> ')}"
    return lines[0]


def _failed_in_rollbook(text: str) -> bool:
    """Whether the innermost place is in a draw, or in the loop around the user's function."""
    places = [file or other for file, _, other, _ in _PLACE.findall(text)]
    ours = Path(__file__).parents[2].resolve()
    return any(
        Path(file).resolve().is_relative_to(ours) or "driver_" in Path(file).name
        for file in places[:1]
    )


def _place(text: str, experiment: Experiment, files: Collection[str]) -> tuple[str, int]:
    """The innermost of the user's lines that numba names, or else the function's last return."""
    by_path = {Path(file).resolve(): file for file in files}
    for place in _PLACE.finditer(text):
        path, number = filter(None, place.groups())
        if file := by_path.get(Path(path).resolve()):
            return file, int(number)
    code = experiment.function.__code__
    returns = [each for each in dis.get_instructions(code) if each.opname.startswith("RETURN")]
    lines = [each.positions.lineno or 0 for each in returns if each.positions]
    return code.co_filename, max([code.co_firstlineno, *lines])
