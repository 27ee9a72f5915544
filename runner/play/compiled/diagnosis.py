"""numba's page of errors, cut down to the user's line and the reason."""

import dis
import linecache
import re
from collections.abc import Collection
from pathlib import Path
from types import CodeType

import numba

from rollbook import streams
from rollbook.define.experiment import Experiment
from rollbook.errors import InputError, suggest
from rollbook.streams.stream import DRAWS

_PLACE = re.compile(r'File "(.+?)", line (\d+)|(?:During: .* at|Raised from) (.+?) \((\d+)\)')
_COLOUR = re.compile(r"\x1b\[[0-9;]*m")
_NOISE = ("Failed in ", "File ", "During:", "- ", "In definition", "Overload ", "With argument")
_OURS = {Path(file).resolve().parent for file in (__file__, streams.__file__)}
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
    r"rollbook\.Stream, |,? defined at .*|\.* Raised from .*": "",
    r" at 0x\w+|type\(CPUDispatcher\(|\bclone\w+\.": "",
}


class Refusal(numba.TypingError):
    """A sentence for the user, raised while numba works out types. `explain` finds it again."""

    def __init__(self, reason: str) -> None:
        super().__init__(_REFUSAL + reason)


def explain(error: Exception, experiment: Experiment, files: Collection[str]) -> InputError:
    text = _COLOUR.sub("", str(error))
    places = [(file or other, int(a or b)) for file, a, other, b in _PLACE.findall(text)]
    by_path = {Path(file).resolve(): file for file in files}
    theirs = [(own, line) for file, line in places if (own := by_path.get(Path(file).resolve()))]
    code = experiment.function.__code__
    if places and not theirs:  # so it failed in the loop that stores the outcome
        reason = "what it returns cannot be stored. Return the same columns and types every time"
        theirs = [(code.co_filename, _last_return(code))]
    else:
        reason = _reason(text, places) or type(error).__name__
    if refusal := re.search(f"{_REFUSAL}(.*)", text):
        reason = refusal[1]
    for pattern, words in _PLAIN_WORDS.items():
        reason = re.sub(pattern, words, reason)
    return InputError(
        f"numba cannot compile {experiment.name}: {reason[:300]}\n"
        f"{quoted_line(*theirs[0]) if theirs else ''}"
        "Change that, or add --no-compile to play the same rounds in plain Python."
    )


def quoted_line(file: str, number: int) -> str:
    return f'  File "{file}", line {number}\n    {linecache.getline(file, number).strip()}\n'


def _reason(text: str, places: list[tuple[str, int]]) -> str:
    if unknown := re.search(r"Unknown attribute '(\w+)' of type rollbook\.Stream", text):
        return f"a Stream has no {unknown[1]}(). {suggest(unknown[1], DRAWS)}"
    draws = re.findall(r"StreamType'>, '([a-z]\w*)'", text)
    if draws and places and Path(places[0][0]).resolve().parent in _OURS:
        return f"{draws[-1]}() cannot take these arguments"
    lines = [line.strip().removeprefix("TypingError: ") for line in text.splitlines()]
    lines = [line for line in lines if line and not line.startswith(_NOISE)]
    if len(lines) > 1 and lines[0].startswith("No implementation"):
        return f"it has no {lines[1].removeprefix('>>> ')}"
    return lines[0] if lines else ""


def _last_return(code: CodeType) -> int:
    returns = [each for each in dis.get_instructions(code) if each.opname.startswith("RETURN")]
    lines = [each.positions.lineno or 0 for each in returns if each.positions]
    return max([code.co_firstlineno, *lines])
