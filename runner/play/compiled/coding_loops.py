"""The passes that code a chunk's outcomes, as machine code. rounds/coding.py explains them."""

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
# All that it reads is narrow: one 64-bit number would make the vectors four times as short.
_BY_BLOCKS = """\
def drive({arguments}, radices, {digits}):
    {first}
    entries = np.empty({block}, np.{dtype})
    lane = (np.arange({block}) & 3).astype(np.{dtype})
    {radices}
    for start in range(0, len(digits0), {block}):
        {parts}
        size = len(part0)
        for at in range(size):
            key = {key}
            entries[at] = {entry}
        for group in range(size // 4):
{four}
        for at in range(size // 4 * 4, size):
{one}
    {last}
"""

# Four counts for each index, or a common outcome would wait for its own last count to be stored.
# They begin at -1, so that the processor's increment also tells of a first time.
_COUNT = {
    "arguments": "counts, firsts",
    "first": "lanes = np.full(4 * len(counts), -1, np.int32)",
    "entry": "4 * key + lane[at]",
    "each": """\
            place = entries[{at}]
            lanes[place] = seen = np.int32(lanes[place] + 1)
            if seen == 0:
                firsts[place >> 2] = min(firsts[place >> 2], start + np.int64({at}))""",
    "last": "for at in range(len(lanes)): counts[at >> 2] += lanes[at] + 1",
}

_RECODE = {
    "arguments": "ranks, codes, rare",
    "first": "escaped = 0",
    "entry": "key",
    "each": f"""\
            rank = ranks[entries[{{at}}]]
            codes[np.uint64(start) + {{at}}] = rank
            if rank >= {ESCAPE}:
                codes[np.uint64(start) + {{at}}], rare[escaped] = {ESCAPE}, rank
                escaped += 1""",
    "last": "",
}


@functools.cache
def _source(counting: bool, columns: int, dtype: str) -> str:
    parts, slots, key = _COUNT if counting else _RECODE, range(columns), "part0[at]"
    for i in slots[1:]:
        key = f"np.{dtype}({key}) * radix{i} + part{i}[at]"
    each = parts["each"].format
    return _BY_BLOCKS.format(
        digits=", ".join(f"digits{i}" for i in slots),
        radices="; ".join(f"radix{i} = radices[{i}]" for i in slots),
        parts="; ".join(f"part{i} = digits{i}[start : start + {_BLOCK}]" for i in slots),
        key=key,
        block=_BLOCK,
        dtype=dtype,
        four="\n".join(each(at=f"np.uint64(4 * group + {n})") for n in range(4)),
        one=each(at="np.uint64(at)"),
        **parts,
    )


@functools.cache
def _compiled(source: str, signature: tuple[Any, ...]) -> Any:
    return CachedDriver(source, {"np": np}, (), signature).function


def _loop(counting: bool, plain: Callable[..., None]) -> Callable[..., None]:
    def loop(index: Index, *arrays: Integers) -> None:
        if len(index) < _WORTH_LOADING:
            plain(index, *arrays)
            return
        dtype = "uint16" if index.size < 1 << 14 else "uint32"
        source = _source(counting, len(index.digits), dtype)
        arguments = (*arrays, np.array(index.radices, dtype), *index.digits)
        _compiled(source, tuple(map(numba.typeof, arguments)))(*arguments)

    return loop


LOOPS = Loops(_loop(True, PLAIN.count), _loop(False, PLAIN.recode))
