"""The parts of a tally that have no column of their own, as JSON. Reading trusts nothing."""

import json
from collections.abc import Sequence
from dataclasses import asdict
from fractions import Fraction
from typing import Any

import numpy as np

from rollbook.rounds.batch_sums import BatchSums, OpenBatch, Sums
from rollbook.rounds.columns import Column
from rollbook.rounds.curve import Curve
from rollbook.rounds.tally import JOINT, Tally
from rollbook.rounds.units import Units

_TYPES = {"bool": bool, "int": int, "str": str}
_CURVE = ("<i8", "<f8", "<f8", "<f8", "<f8")


def write_extra(tally: Tally, name: str) -> str | None:
    if name == JOINT:
        return json.dumps({"outcomes": list((tally.counts or {}).items())})
    if batches := tally.batches:
        parts = [(number, *part) for number, part in batches.parts.items()]
        found = asdict(batches.units) | {"sums": batches.whole, "parts": parts}
        return json.dumps(found, default=str)
    if curve := tally.curve:
        arrays = zip(curve.arrays, _CURVE, strict=True)
        texts = [array.astype(kind).tobytes().hex() for array, kind in arrays]
        return json.dumps({"shortest": curve.shortest, "indices": texts})
    return None


def with_extra(tally: Tally, text: str, name: str, columns: Sequence[Column]) -> Tally:
    """Raises one of Python's usual errors if the text is not what `write_extra` gives."""
    extra = json.loads(text)
    if name == JOINT:
        return tally._replace(counts=_outcomes(extra["outcomes"], columns))
    if "batch" in extra:
        return tally._replace(batches=_batches(extra, tally.n))
    texts = zip(extra.get("indices") or extra["curve"], _CURVE, strict=False)
    arrays = [np.frombuffer(bytes.fromhex(text), kind) for text, kind in texts]
    if "indices" not in extra:  # as earlier releases wrote it: with squares, and no extremes
        unknown = np.full(len(arrays[0]), np.nan)
        arrays[2:] = [np.sqrt(np.abs(arrays[2])), unknown, unknown]
    if len(set(map(len, arrays))) > 1 or not 0 <= extra["shortest"] <= len(arrays[0]):
        raise ValueError("not a curve")
    return tally._replace(curve=Curve(int(extra["shortest"]), *arrays))


def fraction(text: str) -> Fraction:
    """`Fraction(text)` would work out a stranger's 1e999999999."""
    above, _, below = text.partition("/")
    return Fraction(int(above), int(below)) if below else Fraction(int(above))


def _outcomes(listed: Any, columns: Sequence[Column]) -> dict[tuple[Any, ...], int]:
    counts = {tuple(outcome): int(count) for outcome, count in listed}
    for column, items in zip(columns, zip(*counts, strict=True), strict=True):
        present = set(items) - {None}
        if not set(map(type, present)) <= {_TYPES[column.kind]}:
            raise ValueError("an outcome is of the wrong type")
        if column.labels and not present <= set(column.labels):
            raise ValueError("an outcome is none of the labels")
    return counts


def _batches(extra: Any, n: int) -> BatchSums:
    read: list[Any] = [*map(int, extra["sums"][:4]), *map(fraction, extra["sums"][4:])]
    whole = Sums(**dict(zip(Sums._fields, read, strict=True)))
    parts = {int(at): OpenBatch(int(r), int(m), fraction(t)) for at, r, m, t in extra["parts"]}
    batches = BatchSums(Units(int(extra["batch"]), int(extra.get("replicates", 0))), whole, parts)
    sums = batches.sums
    if not (sums.n == n <= sums.nn <= n * n and (sums.batches > 1) == (sums.nn < n * n)):
        raise ValueError("the batches do not hold the values")
    return batches
