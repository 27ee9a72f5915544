"""The store's former calls."""

from typing import Any

from sqlalchemy import delete

from rollbook.db.models import Cell
from rollbook.db.reader import Reader
from rollbook.db.records import check_run_name, status_of
from rollbook.db.writer import Writer

__all__ = ["check_run_name", "status_of"]
list_runs: Any = Reader.runs
run_named: Any = Reader.run_named
find_run: Any = Reader.run
read_cells: Any = Reader.cells
read_launches: Any = Reader.launches
last_launch: Any = Reader.last_launch
count_fingerprints: Any = Reader.count_fingerprints
add_run: Any = Writer.add_run
update_run: Any = Writer.update_run
delete_run: Any = Writer.delete_run
save_cells: Any = Writer.save_cells
add_launch: Any = Writer.add_launch
forget_launches: Any = Writer.forget_launches


def delete_cells_after(connection: Any, run: Any, cell_id: int) -> None:
    connection.execute(delete(Cell).where(Cell.run_id == run.id, Cell.id > cell_id))
