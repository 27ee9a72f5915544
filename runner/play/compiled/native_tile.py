"""`Tile.draws` as numba sees it."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, overload_method

from rollbook.play.compiled import vector_philox as vector
from rollbook.play.compiled.native_stream import address
from rollbook.play.compiled.vector_philox import I64, LANES
from rollbook.streams.tile import Tile


@intrinsic
def _fill(_: Any, key: Any, first: Any, rows: Any, at: Any, block: Any, out: Any, to: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, args: Any) -> None:
        source = address(context, builder, rows, args[2], args[3])
        numbers = vector.load(builder, source, ir.VectorType(source.type.pointee, LANES))
        if rows.dtype.bitwidth < 64:
            numbers = builder.zext(numbers, ir.VectorType(I64, LANES))
        numbers = builder.add(numbers, vector.spread(builder, args[1], LANES))
        words = vector.philox_words(
            builder, args[0], numbers, vector.spread(builder, args[4], LANES)
        )
        target = cgutils.create_struct_proxy(out)(context, builder, value=args[5])
        stride = builder.extract_value(target.shape, 1)
        vector.store_planes(builder, words, builder.gep(target.data, [args[6]]), stride)

    whole = types.int64
    return types.void(whole, whole, rows, whole, whole, out, whole), generate


@overload_method(types.NamedUniTuple, "draws")
def _draws(tile: Any, rows: Any, block: Any) -> Any:
    is_rows = isinstance(rows, types.Array) and (rows.ndim, rows.layout) == (1, "C")
    if tile.instance_class is not Tile or not is_rows or rows.dtype not in types.integer_domain:
        return None

    def draws(tile: Any, rows: Any, block: Any) -> Any:
        whole = len(rows) // LANES * LANES
        out = np.empty((8, whole + LANES), np.uint16)
        for at in range(0, whole, LANES):
            _fill(tile.key, tile.first, rows, at, block, out, at)
        if whole < len(rows):
            last = np.zeros(LANES, rows.dtype)
            for at in range(whole, len(rows)):
                last[at - whole] = rows[at]
            _fill(tile.key, tile.first, last, 0, block, out, whole)
        return out

    return draws
