"""Refusing to continue a run with what would make it another study."""

from collections.abc import Sequence

from rollbook.db.records import CellRecord, RunRecord
from rollbook.define.grid import Grid
from rollbook.define.inputs import Inputs
from rollbook.define.quantities import Shard
from rollbook.define.spec import RunSpec
from rollbook.errors import InputError
from rollbook.launch.advice import not_continued
from rollbook.text import spelled


def check_same_study(run: RunRecord, spec: RunSpec) -> None:
    if spec.seed not in (None, run.seed):
        raise not_continued(run, f"with seed {run.seed}, not {spec.seed}", "Drop --seed")
    if spec.paired not in (None, run.identity.paired):
        was, fix = ("without", "Drop it") if spec.paired else ("with", "Add it")
        raise not_continued(run, f"{was} --paired", fix)
    shard = Shard(run.identity.shard, run.identity.shards)
    if spec.shard not in (None, shard):
        was = f"shard {shard}" if shard.number else "a whole run"
        raise InputError(
            f"{run.name!r} is {was} in this file, not shard {spec.shard}. "
            "Give each shard a --db of its own."
        )


def check_same_inputs(run: RunRecord, inputs: Inputs) -> None:
    was, now = Inputs.stored_in(run.identity).flags, inputs.flags
    if was != now:
        lost, added = (
            [flag for flag in a if flag not in b][:3] for a, b in ((was, now), (now, was))
        )
        how = f"with {' '.join(lost)}" if lost else f"without {' '.join(added)}"
        raise not_continued(run, how)


def check_fixed_values(run: RunRecord, cells: Sequence[CellRecord], grid: Grid) -> None:
    for name, stored in cells[0].params.items():
        values = list(dict.fromkeys(params[name] for params in grid.cells))
        if name not in run.swept and stored not in values:
            asked = ",".join(map(spelled, values[:5]))
            what = "another file as " + name if asked == spelled(stored) else f"{name}={asked}"
            was = f"with {name}={spelled(stored)}, not {what}"
            raise not_continued(run, was, "Give the same value")
