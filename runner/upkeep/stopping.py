"""`Lab.stop`: ending a live run from another process."""

from pathlib import Path

from rollbook.db.store import Store


def stop(path: Path, run: str | int) -> bool:
    """Waits until it has stopped. False if it was not running."""
    with Store(path) as store:
        with store.reading() as db:
            record = db.run(run)
        if not store.is_held(record.id):
            return False
        store.stop(record)
    return True
