"""Taking a run's lock, or saying who has it."""

from pathlib import Path

from sqlalchemy import Connection

from rollbook.db import run_store
from rollbook.db.locks import RunLock, try_lock
from rollbook.db.records import RunRecord
from rollbook.errors import RollbookError


def hold(path: Path, connection: Connection, run: RunRecord) -> RunLock:
    if lock := try_lock(path, run.id):
        return lock
    holder = "another process"
    for launch in run_store.read_launches(connection, run)[-1:]:
        holder = f"process {launch.pid} on {launch.host}, since {launch.started_at}"
    raise RollbookError(
        f"{run.name!r} is running: it is held by {holder}. Wait for it to finish, or stop it."
    )
