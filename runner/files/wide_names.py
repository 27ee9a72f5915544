"""The headers of a wide file with no declared layout, such as `covered[n=10,method=t]`."""

import re

from rollbook.files.spelling import cell_text
from rollbook.rounds.columns import Params

_PART = r"(\w+)=((?:[^\\,\[\]]|\\.)*)"
_HEADER = re.compile(rf"(.+?)\[({_PART}(?:,{_PART})*)\]", re.DOTALL)


def wide_name(column: str, swept: Params) -> str:
    escaped = {name: re.sub(r"([\\,\[\]])", r"\\\1", cell_text(v)) for name, v in swept.items()}
    cell = ",".join(f"{name}={text}" for name, text in escaped.items())
    return f"{column}[{cell}]" if cell else column


def split_wide_name(header: str) -> tuple[str, dict[str, str]] | None:
    """The column, and the text of each parameter."""
    if not header.endswith("]") or not (found := _HEADER.fullmatch(header)):
        return None
    parts = re.findall(_PART, found[2], re.DOTALL)
    return found[1], {name: re.sub(r"(?s)\\(.)", r"\1", text) for name, text in parts}
