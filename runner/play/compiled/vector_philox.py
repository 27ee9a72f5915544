"""Philox as explicit LLVM vectors.

Left to itself the optimiser vectorises this only on some CPUs. Written out, it becomes the widest
instructions that each CPU has, and gives the same bits on all of them.
"""

from typing import Any

from llvmlite import binding, ir

from rollbook.streams.philox import KEY_STEPS, MULTIPLIERS, PASSES, WORD

I16, I32, I64 = ir.IntType(16), ir.IntType(32), ir.IntType(64)

# Blocks made together: enough to hide a product's latency, and few enough to stay in registers.
LANES = 32 if binding.get_host_cpu_features().get("avx512f") else 8


def constants(values: list[int], kind: Any = I64) -> Any:
    return ir.Constant(ir.VectorType(kind, len(values)), values)


def spread(builder: Any, scalar: Any, lanes: int) -> Any:
    empty = ir.Constant(ir.VectorType(scalar.type, lanes), ir.Undefined)
    first = builder.insert_element(empty, scalar, I32(0))
    return builder.shuffle_vector(first, empty, constants([0] * lanes, I32))


def load(builder: Any, address: Any, kind: Any) -> Any:
    return builder.load(builder.bitcast(address, kind.as_pointer()), align=1)


def store(builder: Any, value: Any, address: Any) -> None:
    builder.store(value, builder.bitcast(address, value.type.as_pointer()), align=1)


def declared(module: Any, kind: Any, name: str) -> Any:
    return module.globals.get(name) or ir.Function(module, kind, name)


def philox_words(builder: Any, key: Any, rounds: Any, blocks: Any) -> list[Any]:
    """Four vectors of 64-bit lanes. Each lane's low half is a word; its high half is junk."""
    lanes = rounds.type.count
    low, half = constants([WORD] * lanes), constants([32] * lanes)
    a, b, c, d = rounds, builder.lshr(rounds, half), blocks, builder.lshr(blocks, half)
    keys = [key, builder.lshr(key, I64(32))]
    for _ in range(PASSES):
        first = builder.mul(builder.and_(a, low), constants([MULTIPLIERS[0]] * lanes))
        second = builder.mul(builder.and_(c, low), constants([MULTIPLIERS[1]] * lanes))
        a = builder.xor(builder.lshr(second, half), builder.xor(b, spread(builder, keys[0], lanes)))
        c = builder.xor(builder.lshr(first, half), builder.xor(d, spread(builder, keys[1], lanes)))
        b, d = second, first
        keys = [builder.add(part, I64(step)) for part, step in zip(keys, KEY_STEPS, strict=True)]
    return [a, b, c, d]


def store_blocks(builder: Any, words: list[Any], address: Any) -> None:
    """Write each lane's 16 bytes after the previous lane's."""
    lanes = words[0].type.count
    low, half = constants([WORD] * lanes), constants([32] * lanes)
    front = builder.or_(builder.and_(words[0], low), builder.shl(words[1], half))
    back = builder.or_(builder.and_(words[2], low), builder.shl(words[3], half))
    order = [lane + side for lane in range(lanes) for side in (0, lanes)]
    store(builder, builder.shuffle_vector(front, back, constants(order, I32)), address)


def store_planes(builder: Any, words: list[Any], address: Any, stride: Any) -> None:
    """Write draw 0 of every lane, then `stride` places on draw 1, and so on to draw 7."""
    lanes = words[0].type.count

    def pick(halves: Any, *order: int) -> Any:
        return builder.shuffle_vector(halves, halves, constants([*order], I32))

    for index, word in enumerate(words):
        halves = _settled(builder, builder.trunc(word, ir.VectorType(I32, lanes)))
        planes = _settled(builder, pick(halves, *range(0, 2 * lanes, 2), *range(1, 2 * lanes, 2)))
        for side in (0, 1):
            offset = builder.mul(stride, I64(2 * index + side))
            plane = pick(planes, *range(side * lanes, (side + 1) * lanes))
            store(builder, plane, builder.gep(address, [offset]))


def _settled(builder: Any, vector: Any) -> Any:
    """Its bits as 16-bit lanes, behind a fence that costs no instruction.

    The optimiser would merge the shuffles on either side into one, which AVX2 does more slowly.
    """
    count = vector.type.count * vector.type.element.width // 32
    floats = ir.VectorType(ir.FloatType(), count)
    name = f"llvm.arithmetic.fence.v{count}f32"
    fence = declared(builder.module, ir.FunctionType(floats, [floats]), name)
    fenced = builder.call(fence, [builder.bitcast(vector, floats)])
    return builder.bitcast(fenced, ir.VectorType(I16, 2 * count))
