"""Files that appear whole or not at all."""

import contextlib
import os
import secrets
from collections.abc import Iterator
from pathlib import Path

from rollbook.errors import InputError, RollbookError


@contextlib.contextmanager
def whole_file(path: Path, *, force: bool, database: Path | None = None) -> Iterator[Path]:
    """Yield a scratch path beside `path`, which takes its place if all goes well."""
    if path.is_dir():
        raise InputError(f"{path} is a folder. Give --out the name of a file.")
    if not path.parent.is_dir():
        raise InputError(f"the folder {path.parent} does not exist. Create it, or change --out.")
    if database and path.exists() and path.samefile(database):
        raise InputError(f"{path} is the database itself. Give --out another name.")
    if path.exists() and not force:
        raise InputError(f"{path} already exists. Add --force to replace it.")
    scratch = path.with_name(f".{secrets.token_hex(6)}.partial{path.suffix}")
    try:
        scratch.touch(exist_ok=False)
    except OSError as error:
        raise InputError(f"cannot write in {path.parent}: {error.strerror}.") from None
    try:
        yield scratch
        with scratch.open("r+b") as written:
            os.fsync(written.fileno())
        scratch.replace(path)
    except OSError as error:
        raise RollbookError(f"cannot write {path}: {error.strerror or error}.") from error
    finally:
        scratch.unlink(missing_ok=True)
