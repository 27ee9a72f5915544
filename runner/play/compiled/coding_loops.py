"""The passes that code a chunk's outcomes, as machine code. rounds/coding.py explains them.

They are given their tables ready filled, since filling an array in numba is slow to compile.
"""

import functools
from typing import Any

import numba
import numpy as np

from rollbook.play.compiled.cache import CachedDriver
from rollbook.rounds.coding import ESCAPE, PLAIN, Index, Integers, Loops

_WORTH_LOADING = 1 << 18  # rounds; so a short run never waits for these to compile
_BLOCK = 4096

# The indexes of a block are worked out in a loop of their own, which becomes vector code.
# All that it reads is narrow: one 64-bit number would make the vectors a quarter as long.
_BY_BLOCKS = """\
def drive({arguments}, lane, radices, {digits}):
    entries, escaped = np.empty({block}, np.{dtype}), 0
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
"""

_COUNT = (
    "lanes, firsts",
    "4 * key + lane[at]",
    """\
            place = entries[{at}]
            lanes[place] = seen = np.int32(lanes[place] + 1)
            if seen == 0:
                firsts[place] = start + np.int64({at})""",
)

_RECODE = (
    "ranks, codes, rare",
    "key",
    f"""\
            rank = ranks[entries[{{at}}]]
            codes[np.uint64(start) + {{at}}] = rank
            if rank >= {ESCAPE}:
                codes[np.uint64(start) + {{at}}], rare[escaped] = {ESCAPE}, rank
                escaped += 1""",
)


def _count(index: Index, counts: Integers, firsts: Integers) -> None:
    if len(index) < _WORTH_LOADING:
        return PLAIN.count(index, counts, firsts)
    # Four counts for each index, or a common outcome would wait for its last count to be stored.
    # They begin at -1, so that the processor's increment also tells of a first time.
    lanes, rows = (np.full((len(counts), 4), first, np.int32) for first in (-1, len(index)))
    _run(_COUNT, index, lanes.ravel(), rows.ravel())
    counts[:], firsts[:] = sum(lanes.T) + 4, functools.reduce(np.minimum, rows.T)


def _recode(index: Index, ranks: Integers, codes: Integers, rare: Integers) -> None:
    if len(index) < _WORTH_LOADING:
        return PLAIN.recode(index, ranks, codes, rare)
    _run(_RECODE, index, ranks, codes, rare)


LOOPS = Loops(_count, _recode)


def _run(loop: tuple[str, str, str], index: Index, *arrays: Integers) -> None:
    dtype = "uint16" if index.size < 1 << 14 else "uint32"
    lane = np.arange(_BLOCK, dtype=dtype) & 3
    arguments = (*arrays, lane, np.array(index.radices, dtype), *index.digits)
    _compiled(loop, len(index.digits), dtype, tuple(map(numba.typeof, arguments)))(*arguments)


@functools.cache
def _compiled(loop: tuple[str, str, str], columns: int, dtype: str, signature: Any) -> Any:
    (arguments, entry, each), slots, key = loop, range(columns), "part0[at]"
    for i in slots[1:]:
        key = f"np.{dtype}({key}) * radix{i} + part{i}[at]"
    source = _BY_BLOCKS.format(
        arguments=arguments,
        digits=", ".join(f"digits{i}" for i in slots),
        radices="; ".join(f"radix{i} = radices[{i}]" for i in slots),
        parts="; ".join(f"part{i} = digits{i}[start : start + {_BLOCK}]" for i in slots),
        block=_BLOCK,
        dtype=dtype,
        key=key,
        entry=entry,
        four="\n".join(each.format(at=f"np.uint64(4 * group + {n})") for n in range(4)),
        one=each.format(at="np.uint64(at)"),
    )
    return CachedDriver(source, {"np": np}, (), signature).function
