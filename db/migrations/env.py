"""Alembic's entry: rollbook hands in its open transaction, and the `alembic` command gets one."""

import contextlib
from typing import Any

from alembic import context
from sqlalchemy import Connection

from rollbook.db.connections import default_path
from rollbook.db.models import AnyValue, Base
from rollbook.db.store import NoDatabase, Store
from rollbook.db.transactions import Transactions


def _types_differ(_: Any, __: Any, ___: Any, stored: Any, model: Any) -> bool | None:
    return str(stored) != "BLOB" if isinstance(model, AnyValue) else None


def _migrate(connection: Connection) -> None:
    context.configure(
        connection=connection,
        target_metadata=Base.metadata,
        render_as_batch=True,
        compare_type=_types_differ,
    )
    context.run_migrations()


if given := context.config.attributes.get("connection"):
    _migrate(given)
else:
    with contextlib.suppress(NoDatabase), Store(default_path()):
        pass  # refuses another program's file
    file = Transactions(default_path(), write=True)
    with contextlib.closing(file), file.writing() as opened:
        _migrate(opened)
