"""The compiled loops around a round or a kernel.

numba needs a loop written out for each number of columns and parameters, so these are generated.
Nothing from the user goes into their text but parameter names, which are identifiers.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numba import types
from numba.core.errors import TypingError
from numba.extending import intrinsic, overload, register_jitable

from rollbook.define.annotations import plain_value
from rollbook.play.compiled import native_stream, native_tile  # noqa: F401  # they teach numba
from rollbook.play.compiled.native_stream import INLINE
from rollbook.play.compiled.vector_philox import I64
from rollbook.play.convert import OutcomeError
from rollbook.play.round_marker import ROUND
from rollbook.rounds.columns import Column
from rollbook.streams.tile import TILE_ROUNDS, Tile

GROUP = 64  # rounds whose first draws are made together; `rounds` is padded by as many

_ROUND_LOOP = """\
def drive(key, rounds, first, count, marker, missing, {outputs}, {inputs}):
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
    slots = range(len(columns))
    source = _ROUND_LOOP.format(
        group=GROUP,
        head_draws=native_stream.HEAD_DRAWS,
        head_group=native_stream.HEAD_GROUP,
        outputs=", ".join(f"out{i}" for i in slots),
        stores="; ".join(f"store{i}(out{i}, missing, row, field{i}(outcome))" for i in slots),
        **_parameters(names),
    )
    scope = {f"store{i}": _storer(column, i) for i, column in enumerate(columns)}
    scope |= {f"field{i}": _getter(columns, i) for i in slots}
    streams = {"fill_heads": native_stream.fill_heads, "open_stream": native_stream.open_stream}
    return source, scope | streams | {"np": np, "mark": _mark, "play": play}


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
        slots = context.make_array(marker)(context, builder, args[0]).data
        # Atomic, or the optimiser would keep only the loop's last store.
        builder.store_atomic(args[1], builder.gep(slots, [I64(ROUND)]), "monotonic", 8)

    return types.void(marker, types.int64), generate


@register_jitable
def _copy(part: Any, out: Any) -> None:
    if len(part) != len(out):
        raise ValueError("a kernel must return arrays of tile.size")
    for row in range(len(part)):
        out[row] = part[row]


def _getter(columns: Sequence[Column], index: int) -> Any:
    name, names = columns[index].name, [column.name for column in columns]

    def field(outcome: Any) -> Any: ...

    @overload(field, jit_options=INLINE, strict=False)
    def choose(outcome: Any) -> Any:
        if isinstance(outcome, types.DictType | types.LiteralStrKeyDict):
            return lambda outcome: outcome[name]
        fields = list(getattr(outcome, "fields", ["value"]))
        if fields != names:
            raise TypingError(f"it returns {', '.join(fields)}, but the run has {', '.join(names)}")
        if isinstance(outcome, types.BaseNamedTuple):
            return lambda outcome: outcome[index]
        return lambda outcome: outcome

    return field


def _storer(column: Column, index: int) -> Any:
    def store(out: Any, missing: Any, row: Any, value: Any) -> None: ...

    def skip(out: Any, missing: Any, row: Any, value: Any) -> None:
        missing[index, row] = True

    @overload(store, jit_options=INLINE, strict=False)
    def choose(out: Any, missing: Any, row: Any, value: Any) -> Any:
        if isinstance(value, types.NoneType):
            return skip
        if not isinstance(value, types.Optional):
            return _store_present(column, types.unliteral(value))

        def store_optional(out: Any, missing: Any, row: Any, value: Any) -> None:
            if value is None:
                missing[index, row] = True
            else:
                store(out, missing, row, _present(value))

        return store_optional

    return store


@intrinsic
def _present(_: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        context.nrt.incref(builder, value.type, args[0])  # the caller releases what it is returned
        return args[0]

    return value.type(value.type), generate


def _store_present(column: Column, kind: Any) -> Any:
    numbers = {"bool": types.Boolean, "int": types.Integer, "float": (types.Float, types.Integer)}
    labels = column.labels

    def store_number(out: Any, missing: Any, row: Any, value: Any) -> None:
        out[row] = value

    def store_label(out: Any, missing: Any, row: Any, value: Any) -> None:
        for code, label in enumerate(labels):
            if value == label:
                out[row] = code
                return
        raise OutcomeError("returned a text that is none of its Literal's values")

    def store_text(out: Any, missing: Any, row: Any, value: Any) -> None:
        out[row, 0] = len(value)
        for at in range(min(len(value), out.shape[1] - 1)):
            out[row, at + 1] = ord(value[at])

    if (
        isinstance(kind, types.EnumMember)
        and tuple(map(plain_value, kind.instance_class)) == labels
    ):
        members = tuple(member.value for member in kind.instance_class)

        def store_member(out: Any, missing: Any, row: Any, value: Any) -> None:
            code = 0
            for place, member in enumerate(members):
                code += place * (value.value == member)
            out[row] = code

        return store_member
    if column.kind == "str" and kind == types.unicode_type:
        return store_label if labels else store_text
    if isinstance(kind, numbers.get(column.kind, ())):
        return store_number
    raise TypingError(f"it returns {column.name} as {kind}, in a column of {column.kind}")
