"""`Lab.delete`: removing runs, or some cells of one, and giving their space back."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from rollbook.db.records import DROPPED, OPEN, CellRecord, RunRecord
from rollbook.db.store import Store, Writer
from rollbook.define.goals import search_of
from rollbook.errors import InputError, brief, counted, suggest
from rollbook.query.rows.narrowing import chosen_values
from rollbook.rounds.widening import columns_in_use
from rollbook.text import command_line, shown

Asked = Mapping[str, object]  # values of parameters


class Deletion(NamedTuple):
    run: RunRecord
    cells: list[CellRecord]
    of: int  # how many cells the run has
    is_live: bool

    @property
    def is_whole(self) -> bool:
        return len(self.cells) == self.of

    def __str__(self) -> str:
        rounds = counted(sum(cell.done for cell in self.cells), "round")
        if self.is_whole:
            return f"{self.run.name!r}, with its {rounds}"
        return f"{len(self.cells):,} of the {self.of:,} cells of {self.run.name!r}, with {rounds}"


def planned(path: Path, runs: Sequence[str | int], params: Asked) -> list[Deletion]:
    """What would go. It changes nothing."""
    if params and len(runs) > 1:
        raise InputError("cells are deleted from one run at a time. Name just one.")
    with Store(path) as store, store.reading() as db:
        found = {record.id: record for record in map(db.run, runs)}
        return [
            Deletion(run, _chosen(run, cells, params), len(cells), store.is_held(run.id))
            for run in found.values()
            for cells in [db.cells(run)]
        ]


def delete(path: Path, runs: Sequence[str | int], params: Asked) -> None:
    """All of them, or none."""
    run_ids = [deletion.run.id for deletion in planned(path, runs, params)]
    with Store(path, write=True) as store:
        with store.writing() as db:
            for run in map(db.run, run_ids):
                if store.is_held(run.id):  # nobody can take it during this transaction
                    db.hold(run)  # says who has it
                if params:
                    _delete_cells(db, run, params)
                else:
                    db.delete_run(run)
        store.shrink()


def _delete_cells(db: Writer, run: RunRecord, params: Asked) -> None:
    gone = _chosen(run, db.cells(run), params)
    db.delete_cells(gone)
    if search := search_of(run.policy.goal):  # its answer may have rested on them
        shaken = {search.group_of(cell.params) for cell in gone if cell.verdict != DROPPED}
        rest = (cell for cell in db.cells(run) if search.group_of(cell.params) in shaken)
        db.save_cells(run, [replace(cell, verdict=OPEN) for cell in rest])
    if run.identity.paired_by and not run.identity.recorded:  # a method takes its columns along
        cells = db.cells(run)
        tallies = db.tallies(run, cells)
        if columns := tuple(columns_in_use(run.columns, (tallies.get(c.id) for c in cells))):
            db.widen(run, columns)
            run = replace(run, columns=columns)
    if not run.evidence.does_not_repeat and all(c.is_finished for c in db.cells(run)):
        run = replace(run, failure=None)  # it was in a cell that is gone
    # Those cells may come back with other code. The next launch plays new witnesses.
    db.update_run(run.with_evidence(witnesses={}))


def _chosen(run: RunRecord, cells: list[CellRecord], params: Asked) -> list[CellRecord]:
    chosen = cells
    for name, given in params.items():
        if name not in cells[0].params:
            hint = suggest(str(name), run.swept or cells[0].params)
            raise InputError(f"{run.name!r} has no parameter {brief(name)}. {hint}")
        stored = [shown(cell.params.get(name)) for cell in cells]
        wanted = chosen_values(name, given, stored, flag="")
        chosen = [cell for cell in chosen if shown(cell.params.get(name)) in wanted]
    if not chosen:
        raise InputError(f"no cell of {run.name!r} has all those values. See 'rollbook show'.")
    if params and len(chosen) == len(cells):
        raise InputError(
            f"that is every cell of {run.name!r}. To delete the run: "
            + command_line("delete", run.name)
        )
    return chosen
