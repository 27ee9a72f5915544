"""The passes that code a chunk's outcomes, as machine code. rounds/coding.py says what each does."""

import functools
from collections.abc import Callable
from typing import Any

import numba
import numpy as np

from rollbook.play.compiled.cache import CachedDriver
from rollbook.rounds.coding import ESCAPE, PLAIN, Index, Integers, Loops

_WORTH_LOADING = 1 << 18  # rounds; so a short run never waits for these to compile
_BLOCK = 4096

# The indexes of a block are worked out in a loop of their own, which becomes vector code.
_BY_BLOCKS = """\
def drive({arguments}, radices, {digits}):
    {first}
    keys = np.empty({block}, np.{dtype})
    {radices}
    for start in range(0, len(digits0), {block}):
        {parts}
        size = len(part0)
        for at in range(size):
            keys[at] = {key}
{each}
    {last}
"""

# Four counts for each index, or a common outcome would wait for its own last count to be stored.
_COUNT = {
    "arguments": "counts, firsts",
    "first": "lanes = np.zeros(4 * len(counts), np.uint32)",
    "each": """\
        for group in range(size // 4):
            for lane in range(4):
                at = np.uint64(4 * group + lane)
                place = np.uint64(4 * np.int64(keys[at]) + lane)
                seen = lanes[place]
                lanes[place] = seen + 1
                if seen == 0:
                    firsts[keys[at]] = min(firsts[keys[at]], start + 4 * group + lane)
        for at in range(size // 4 * 4, size):
            counts[keys[at]] += 1
            firsts[keys[at]] = min(firsts[keys[at]], start + at)""",
    "last": "for at in range(len(lanes)): counts[at >> 2] += lanes[at]",
}

_RECODE = {
    "arguments": "ranks, codes, rare",
    "first": "escaped = 0",
    "each": f"""\
        out = codes[start : start + size]
        for at in range(size):
            rank = ranks[keys[at]]
            out[at] = rank
            if rank >= {ESCAPE}:
                out[at], rare[escaped] = {ESCAPE}, rank
                escaped += 1""",
    "last": "",
}


def _source(parts: dict[str, str], columns: int, dtype: str) -> str:
    slots, key = range(columns), "part0[at]"
    for i in slots[1:]:
        key = f"np.{dtype}({key}) * radix{i} + part{i}[at]"
    return _BY_BLOCKS.format(
        digits=", ".join(f"digits{i}" for i in slots),
        radices="; ".join(f"radix{i} = np.{dtype}(radices[{i}])" for i in slots),
        parts="; ".join(f"part{i} = digits{i}[start : start + {_BLOCK}]" for i in slots),
        key=key,
        block=_BLOCK,
        dtype=dtype,
        **parts,
    )


@functools.cache
def _compiled(source: str, signature: tuple[Any, ...]) -> Any:
    return CachedDriver(source, {"np": np}, (), signature).function


def _loop(parts: dict[str, str], plain: Callable[..., None]) -> Callable[..., None]:
    def loop(index: Index, *arrays: Integers) -> None:
        if len(index) < _WORTH_LOADING:
            plain(index, *arrays)
            return
        source = _source(parts, len(index.digits), "uint16" if index.size < 1 << 16 else "uint32")
        arguments = (*arrays, np.array(index.radices), *index.digits)
        _compiled(source, tuple(map(numba.typeof, arguments)))(*arguments)

    return loop


LOOPS = Loops(_loop(_COUNT, PLAIN.count), _loop(_RECODE, PLAIN.recode))
