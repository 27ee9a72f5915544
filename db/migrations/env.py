"""Alembic's entry: rollbook hands in its open transaction, and the `alembic` command gets one."""

from typing import Any

from alembic import context
from sqlalchemy import Connection

from rollbook.db.connections import connect, default_path, transaction
from rollbook.db.identity import stored_revision
from rollbook.db.models import AnyValue, Base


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
    stored_revision(default_path())  # refuses another program's file
    engine = connect(default_path(), write=True)
    with transaction(engine, default_path(), write=True) as opened:
        _migrate(opened)
    engine.dispose()
