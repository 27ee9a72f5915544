"""A file with several names is written through one of them, its home.

The journal and the runs' locks stand beside a name, and cannot be seen from the others.
"""

import contextlib
import os
from pathlib import Path

from sqlalchemy import Connection

from rollbook.db.connections import driver
from rollbook.errors import DamageError, InputError


def home_of(connection: Connection, path: Path) -> Path:
    """The name that it was last written through, if that is still another name of it."""
    with contextlib.suppress(OSError, ValueError):
        if path.stat().st_nlink > 1:
            for (name,) in driver(connection).execute("SELECT CAST(home AS BLOB) FROM bookkeeping"):
                home = Path(os.fsdecode(name))
                if home.samefile(path) and not _is_one_name(home.resolve(), path.resolve()):
                    return home
    return path


def _is_one_name(one: Path, other: Path) -> bool:
    return one.name == other.name and one.parent.samefile(other.parent)


def check_is_home(path: Path, home: Path) -> None:
    if home != path:
        raise InputError(
            f"{path} is a hard link to {home}, and writing through both could lose rounds. "
            f"Use --db {home}, or make a separate copy with 'rollbook backup'."
        )


def settle_home(connection: Connection, path: Path) -> None:
    """Call it as a transaction begins."""
    opened, name = driver(connection), os.fsencode(path.resolve())
    stored = opened.execute("SELECT home, typeof(last_chunk_id) FROM bookkeeping").fetchall()
    if [kind for _, kind in stored] != ["integer"]:
        raise DamageError(f"{path} has lost its bookkeeping. Merge it into a new file.")
    if stored[0][0] != name:
        check_is_home(path, home_of(connection, path))
        opened.execute("UPDATE bookkeeping SET home = ?", (name,))
