"""`--shard K/N`: a run that plays a fixed share of every cell."""

from collections.abc import Sequence
from dataclasses import replace

from rollbook.code.fingerprint import short_hash
from rollbook.db.records import CellRecord, ChunkRef, RunRecord
from rollbook.errors import InputError
from rollbook.launch.shards import share_of
from rollbook.limits import MAX_NAME
from rollbook.rounds import ranges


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
    run = run.with_settings(shard_totals=totals)
    return run, [replace(cell, target=size, share=share) for cell in cells]
