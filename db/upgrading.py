"""Bringing a file to the current format, in one transaction."""

import contextlib
import threading
from pathlib import Path

from sqlalchemy import Connection

from rollbook.db import identity
from rollbook.db.backup import write_backup
from rollbook.db.connections import driver, side_file
from rollbook.db.locks import held_runs
from rollbook.db.transactions import Transactions
from rollbook.errors import InputError, RollbookError
from rollbook.reporting import say

MOST_BYTES_SAVED = 32 << 20  # a larger file gets no copy, which could fill the disk
# What the migrations make of nothing. Importing Alembic would add an eighth to a small run.
NEW_FILE = identity.MIGRATIONS / "new_file.sql"
_ONE_MIGRATION = threading.Lock()  # Alembic keeps its connection in a module's globals


def upgrade(path: Path, revision: str | None) -> None:
    """`revision` is what it was a moment ago. None makes a new file."""
    if revision is not None:
        _check_unused(path)  # before its journal is changed, too
    kept = ""
    with contextlib.closing(Transactions(path, write=True)) as file, file.writing() as connection:
        revision = identity.revision_in(driver(connection), path)
        if revision == identity.HEAD:
            return  # another process got here first
        if revision is None:
            for statement in NEW_FILE.read_text().split(";"):
                driver(connection).execute(statement)
            return
        _check_unused(path)
        if path.stat().st_size <= MOST_BYTES_SAVED:
            copy = side_file(path, f".format-{revision}")
            write_backup(file, path, copy, force=True)
            kept = f" A copy in the old format is {copy.name}."
        _migrate(connection)
    say(f"Upgraded {path} to format {identity.HEAD}, which older rollbooks cannot open.{kept}")


def _check_unused(path: Path) -> None:
    if held_runs(path):
        raise RollbookError(
            f"{path} is in an older format, and a run in it is live. "
            "Let that finish or stop it, then try again."
        )
    if path.stat().st_nlink > 1:
        raise InputError(
            f"{path} is in an older format, and has a hard link, beside which there may be rounds "
            "that this name does not see. Remove the link, or go on in a 'rollbook backup'."
        )


def _migrate(connection: Connection) -> None:
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(identity.MIGRATIONS).replace("%", "%%"))
    with _ONE_MIGRATION:
        command.upgrade(config, "head")
