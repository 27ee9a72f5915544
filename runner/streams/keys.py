"""From a seed and a cell's parameters to the key of its streams."""

import hashlib
import json
from collections.abc import Mapping

from rollbook.rounds.columns import Scalar

_COMPACT = json.JSONEncoder(sort_keys=True, separators=(",", ":"))


def identity(params: Mapping[str, Scalar], defaults: Mapping[str, Scalar]) -> str:
    """What tells a cell from any other: its parameters that differ from their defaults."""
    differing = {
        name: value
        for name, value in params.items()
        if name not in defaults or not _is_same(value, defaults[name])
    }
    return _COMPACT.encode(differing)


def _is_same(value: Scalar, default: Scalar) -> bool:
    """As JSON has it: 1 is not 1.0, and NaN is NaN."""
    may_be = value == default or value != value
    return may_be and json.dumps(value) == json.dumps(default)


def cell_key(
    seed: int, params: Mapping[str, Scalar], defaults: Mapping[str, Scalar], *, paired: bool = False
) -> int:
    """128 bits, of which `Stream` uses the low 64."""
    text = f"rollbook:{seed}:{identity({} if paired else params, defaults)}"
    return int.from_bytes(hashlib.sha256(text.encode()).digest()[:16], "big")
