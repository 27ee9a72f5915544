"""The answer so far, in a few words, for the progress display."""

import itertools
import math
from collections.abc import Iterable, Mapping

from rollbook.db.records import CellRecord, RunRecord
from rollbook.define.goals import figures_of
from rollbook.launch.advice import cell_name
from rollbook.query.stats.estimator import error_of
from rollbook.rounds.tally import Tallies

_MOST_CELLS = 1_000  # that are looked at, several times a second


def running_estimate(
    run: RunRecord, cells: Iterable[CellRecord], tallies: Mapping[int, Tallies]
) -> str:
    """Of the first cell in play that has one, in the column that the run cares most about."""
    numbers = [column.name for column in run.columns if column.numeric]
    declared = [*figures_of(run.policy.goal), *map(run.policy.analysis.get, ("column", "estimate"))]
    names = [str(name) for name in declared if name in numbers] + numbers
    for cell in itertools.islice((cell for cell in cells if cell.done < cell.target), _MOST_CELLS):
        for name in names:
            if (tally := tallies.get(cell.id, {}).get(name)) and tally.n > 1:
                where = cell_name(run, cell)
                value = _with_error(tally.mean, error_of(tally))
                return f"{name} {value}" + f" at {where}" * bool(where)
    return ""


def _with_error(mean: float, se: float) -> str:
    if not (1e-9 < se < 1e9 and abs(mean) < 1e12):
        return f"{mean:.6g} ± {se:.2g}"
    digits = max(1 - math.floor(math.log10(se)), 0)
    return f"{mean:,.{digits}f} ± {se:,.{digits}f}"
