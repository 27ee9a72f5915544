"""`--shard K/N`: a run that plays a fixed share of every cell."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from rollbook.db import ranges
from rollbook.db.records import MAX_SHARDS, CellRecord, ChunkRef, RunRecord
from rollbook.db.shards import share_of
from rollbook.define.fingerprint import short_hash
from rollbook.errors import InputError, brief
from rollbook.limits import MAX_NAME

_SHARD = re.compile(r"\s*(\d{1,9})\s*/\s*(\d{1,9})\s*", re.ASCII)


class Shard(NamedTuple):
    number: int
    of: int

    def __str__(self) -> str:
        return f"{self.number}/{self.of}"


def parse_shard(value: object) -> Shard:
    """From "3/16" or (3, 16)."""
    found = _SHARD.fullmatch("/".join(map(str, value)) if isinstance(value, tuple) else str(value))
    if not found or not 1 <= int(found[1]) <= int(found[2]) <= MAX_SHARDS:
        raise InputError(
            f"--shard takes K/N, such as 3/16, with K from 1 to N and N up to {MAX_SHARDS:,}, "
            f"not {brief(value)}."
        )
    return Shard(int(found[1]), int(found[2]))


def default_name(experiment: str, seed: int) -> str:
    """The same in every shard's file, and each time that a job is started."""
    digits = str(seed)
    return (
        f"{experiment[: MAX_NAME - 50]}-seed-{digits if len(digits) <= 40 else short_hash(digits)}"
    )


def with_shares(
    run: RunRecord, cells: list[CellRecord], stored: Sequence[ChunkRef] = ()
) -> tuple[RunRecord, list[CellRecord]]:
    """Cuts the cells of a shard down to its share of `run.rounds`."""
    settings = run.settings
    if not settings.shard:
        return run, cells
    if run.rounds < settings.shards:
        raise InputError(
            f"{settings.shards:,} shards need at least as many --rounds, not {run.rounds:,}. "
            "Use fewer shards."
        )
    totals = [*(total for total in settings.shard_totals if total < run.rounds), run.rounds]
    share = share_of(settings.shard, settings.shards, totals)
    if ranges.subtract((chunk.span for chunk in stored), share):
        raise InputError(
            f"{run.name!r} holds rounds outside its share of {run.rounds:,}, so --rounds cannot go "
            "down to that. Ask for more, or start the shard again in another --db."
        )
    size = sum(map(len, share))
    run = replace(run, settings=replace(settings, shard_totals=totals))
    return run, [replace(cell, target=size, share=share) for cell in cells]
