"""`Lab.delete`: removing runs, or some cells of one, and giving their space back."""

from pathlib import Path

from rollbook.db.store import Store


def delete(path: Path, run_id: int) -> None:
    with Store(path, write=True) as store:
        with store.writing() as db:
            run = db.run(run_id)
            db.hold(run)
            db.delete_run(run)
        store.shrink()
