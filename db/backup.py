"""One whole copy of a database, with what is still in its log."""

from pathlib import Path

from rollbook.db.connections import connect, driver, explained, side_file
from rollbook.errors import InputError
from rollbook.output_files import whole_file


def write_backup(path: Path, out: Path, *, force: bool = False) -> None:
    if side_file(out, "-wal").exists() and out.resolve() != path.resolve():
        # SQLite would apply that log to the new file.
        raise InputError(f"{out} is a database that is open or was not closed. Pick another name.")
    engine = connect(path, write=False)
    try:
        with (
            whole_file(out, force=force, database=path) as scratch,
            explained(path),
            engine.connect() as connection,
        ):
            driver(connection).execute("PRAGMA query_only = OFF")  # it would bar the copy too
            driver(connection).execute("VACUUM INTO ?", (str(scratch.resolve()),))
    finally:
        engine.dispose()
