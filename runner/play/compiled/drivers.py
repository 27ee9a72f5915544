"""The compiled loops around a round or a kernel.

numba needs a loop written out for each number of columns and parameters, so these are generated.
Nothing from the user goes into their text but parameter names, which are identifiers.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic, register_jitable

from rollbook.play.compiled import native_stream, native_tile  # noqa: F401  # they teach numba
from rollbook.play.compiled.vector_philox import I64
from rollbook.play.round_marker import ROUND
from rollbook.rounds.columns import Column
from rollbook.streams.tile import TILE_ROUNDS, Tile

GROUP = 64  # rounds whose first draws are made together; `rounds` is padded by as many

_ROUND_LOOP = """\
def drive(key, rounds, first, count, marker, missing, used, {outputs}, {inputs}):
    heads = np.empty({group} * {head_draws}, np.uint16)
    for base in range(first, count, {group}):
        for slot in range(0, {group}, {head_group}):
            fill_heads(key, rounds, base + slot, heads, slot)
        for slot in range(min({group}, count - base)):
            row = base + slot
            mark(marker, rounds[row])
            outcome = play(open_stream(key, rounds[row], heads, slot), {arguments})
            {stores}
"""

_TILE_LOOP = """\
def drive(key, start, count, marker, {inputs}):
    mark(marker, start)
    part = play(Tile(key, start, min({tile}, count)), {arguments})
    {allocations}
    at = 0
    while True:
        {copies}
        at += {tile}
        if at >= count:
            return {outputs}
        mark(marker, start + at)
        part = play(Tile(key, start + at, min({tile}, count - at)), {arguments})
"""


def round_loop(
    play: Any, names: Sequence[str], columns: Sequence[Column]
) -> tuple[str, dict[str, Any]]:
    """`play` returns a row. A text or an array goes into a pool, and its length is the output."""
    outputs, stores = [], []
    for i, column in enumerate(columns):
        value = f"outcome[{i}][0]"
        if is_pooled(column):
            value = f"append_{column.kind}(pool{i}, used, {i}, {value})"
        outputs += [f"out{i}", f"pool{i}"][: 1 + is_pooled(column)]
        stores += [f"out{i}[row] = {value}", f"if outcome[{i}][1]: missing[{i}, row] = True"]
    source = _ROUND_LOOP.format(
        group=GROUP,
        head_draws=native_stream.HEAD_DRAWS,
        head_group=native_stream.HEAD_GROUP,
        outputs=", ".join(outputs),
        stores=f"\n{' ' * 12}".join(stores),
        **_parameters(names),
    )
    streams = {"fill_heads": native_stream.fill_heads, "open_stream": native_stream.open_stream}
    pools = {"append_str": _append_text, "append_array": _append_array}
    return source, streams | pools | {"np": np, "mark": _mark, "play": play}


def is_pooled(column: Column) -> bool:
    return not (column.numeric or column.labels)


def tile_loop(
    play: Any, names: Sequence[str], columns: Sequence[Column]
) -> tuple[str, dict[str, Any]]:
    slots = range(len(columns) + 1)
    source = _TILE_LOOP.format(
        tile=TILE_ROUNDS,
        allocations="; ".join(f"out{i} = np.empty(count, part[{i}].dtype)" for i in slots),
        copies="; ".join(f"copy(part[{i}], out{i}[at : at + {TILE_ROUNDS}])" for i in slots),
        outputs=", ".join(f"out{i}" for i in slots),
        **_parameters(names),
    )
    return source, {"np": np, "mark": _mark, "play": play, "copy": _copy, "Tile": Tile}


def _parameters(names: Sequence[str]) -> dict[str, str]:
    return {
        "inputs": ", ".join(f"value{i}" for i in range(len(names))),
        "arguments": ", ".join(f"{name}=value{i}" for i, name in enumerate(names)),
    }


@intrinsic
def _mark(_: Any, marker: Any, number: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, args: Any) -> None:
        slot = native_stream.address(context, builder, marker, args[0], I64(ROUND))
        # Atomic, or the optimiser would keep only the loop's last store.
        builder.store_atomic(args[1], slot, "monotonic", 8)

    return types.void(marker, types.int64), generate


@register_jitable
def _copy(part: Any, out: Any) -> None:
    if len(part) != len(out):
        raise ValueError("a kernel must return arrays of tile.size")
    for row in range(len(part)):
        out[row] = part[row]


@register_jitable
def _append_text(pool: Any, used: Any, column: int, text: str) -> int:
    """What does not fit is counted all the same, so the caller learns how much room it needs."""
    start, used[column] = used[column], used[column] + len(text)
    if used[column] <= len(pool):
        for at, letter in enumerate(text):
            pool[start + at] = ord(letter)
    return len(text)


@register_jitable
def _append_array(pool: Any, used: Any, column: int, array: Any) -> int:
    start, used[column] = used[column], used[column] + len(array)
    if used[column] <= len(pool):
        for at in range(len(array)):
            pool[start + at] = array[at]
    return len(array)
