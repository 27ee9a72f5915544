"""numba's page of errors, cut down to the user's line and the reason."""

import linecache
import re
from collections.abc import Collection
from pathlib import Path

from rollbook.errors import InputError

_PLACE = re.compile(r'File "(.+?)", line (\d+)')
_COLOUR = re.compile(r"\x1b\[[0-9;]*m")
_NOISE = ("Failed in ", "File ", "During:", "- ", "In definition", "Overload ", "With argument")


def explain(error: Exception, name: str, files: Collection[str]) -> InputError:
    text = _COLOUR.sub("", str(error))
    lines = [line.strip() for line in text.splitlines()]
    lines = [line for line in lines if line and not line.startswith(_NOISE)]
    ours = [line for line in lines if line.startswith(("it returns", "the range", "shuffle()"))]
    reason = (ours or lines or [type(error).__name__])[0].removeprefix("TypingError: ")
    if reason.startswith("No implementation") and len(lines) > 1:
        reason = f"it has no {lines[1].removeprefix('>>> ')}"
    by_path = {Path(file).resolve(): file for file in files}
    where = ""
    for path, number in _PLACE.findall(text):
        if file := by_path.get(Path(path).resolve()):
            line = linecache.getline(file, int(number)).strip()
            where = f'  File "{file}", line {number}\n    {line}\n'
            break
    return InputError(
        f"numba cannot compile {name}: {reason[:300]}\n{where}"
        "Change that, or add --no-compile to play the same rounds in plain Python."
    )
