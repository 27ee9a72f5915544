"""What a hand-tuned kernel draws from: the same streams, many rounds at a time."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rollbook.streams.philox import block_draws

TILE_ROUNDS = 4096  # a kernel's arrays stay in cache, and its last, thin passes are few


class Tile(NamedTuple):
    """`size` neighbouring rounds of one cell, as rows 0 to `size - 1`."""

    key: int
    first: int
    size: int

    def draws(self, rows: NDArray[Any], block: int) -> NDArray[np.uint16]:
        """`result[k, j]` is 16-bit draw number `8 * block + k` of row `rows[j]`.

        `Stream.die(n)`, for n up to 4096, gives `(draw * n >> 16) + 1`, but skips a draw whose
        `draw * n & 0xFFFF` is below `65536 % n`. Columns past `len(rows)` are padding.
        """
        blocks = [block_draws(self.key, self.first + int(row), block) for row in rows]
        return np.array(blocks, np.uint16).reshape(-1, 8).T.copy()
