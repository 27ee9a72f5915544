"""Chunks kept as digests, richer tallies, and tags and notes. No blob is read or moved."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def _owned_by(table: str, column: str, owner: str) -> sa.ForeignKeyConstraint:
    name = f"fk_{table}_{column}"
    return sa.ForeignKeyConstraint([column], [f"{owner}.id"], name=name, ondelete="CASCADE")


def upgrade() -> None:
    op.add_column("runs", sa.Column("note", sa.Text))
    op.add_column("runs", sa.Column("rate", sa.Double))
    op.add_column("tallies", sa.Column("extra", sa.Text))
    op.add_column("cells", sa.Column("size", sa.Integer))
    op.execute(
        "UPDATE cells SET size = "
        "(SELECT coalesce(sum(length(data)), 0) FROM chunks WHERE cell_id = cells.id)"
    )
    op.create_table(
        "chunk_digests",
        sa.Column("chunk_id", sa.Integer, primary_key=True),
        sa.Column("digest", sa.LargeBinary, nullable=False),
        _owned_by("chunk_digests", "chunk_id", "chunks"),
    )
    op.create_table(
        "run_tags",
        sa.Column("run_id", sa.Integer, primary_key=True),
        sa.Column("tag", sa.Text, primary_key=True),
        _owned_by("run_tags", "run_id", "runs"),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "bookkeeping",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("home", sa.LargeBinary, nullable=False),
        sa.Column("last_chunk_id", sa.Integer, nullable=False),
    )
    op.execute("INSERT INTO bookkeeping SELECT 1, x'', coalesce(max(id), 0) FROM chunks")
