"""Runs, cells, chunks, their tallies, and views for other SQLite clients."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

VIEWS = {
    "run_progress": """
        SELECT r.id, r.name, r.experiment, r.seed,
          (SELECT coalesce(sum(k.stop - k.start), 0)
           FROM cells c JOIN chunks k ON k.cell_id = c.id WHERE c.run_id = r.id) AS rounds_done,
          (SELECT sum(c.target) FROM cells c WHERE c.run_id = r.id) AS rounds_target
        FROM runs r""",
    "cell_progress": """
        SELECT r.name AS run, c.id AS cell, c.params,
          (SELECT coalesce(sum(k.stop - k.start), 0) FROM chunks k WHERE k.cell_id = c.id)
            AS rounds_done,
          c.target AS rounds_target
        FROM runs r JOIN cells c ON c.run_id = r.id""",
    "value_counts": """
        SELECT p.run, p.cell, p.params, v.column_name, v.value, v.count,
          p.rounds_done, p.rounds_target
        FROM cell_progress p JOIN counts v ON v.cell_id = p.cell""",
    "column_moments": """
        SELECT p.run, p.cell, p.params, t.column_name, t.n, t.mean, t.variance, t.minimum,
          t.maximum, p.rounds_done, p.rounds_target
        FROM cell_progress p JOIN tallies t ON t.cell_id = p.cell
        WHERE t.column_name NOT IN ('_error', '_warning') AND instr(t.column_name, char(9)) = 0""",
}


def _required(kind: Any, *names: str) -> list[sa.Column[Any]]:
    return [sa.Column(name, kind, nullable=False) for name in names]


def _owned_by(table: str, column: str, owner: str) -> list[Any]:
    return [
        *_required(sa.Integer, column),
        sa.ForeignKeyConstraint(
            [column], [f"{owner}.id"], name=f"fk_{table}_{column}", ondelete="CASCADE"
        ),
    ]


def upgrade() -> None:
    op.execute("PRAGMA application_id = 1380729419")  # "RLBK"
    op.create_table(
        "runs",
        sa.Column("id", sa.Integer, primary_key=True),
        *_required(sa.Text, "name", "experiment"),
        sa.Column("seed", sa.Text),
        *_required(sa.Integer, "rounds"),
        *_required(sa.Text, "columns", "swept", "defaults", "settings"),
        sa.Column("failure", sa.Text),
        *_required(sa.Text, "created_at"),
        sa.UniqueConstraint("name", name="uq_runs_name"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "launches",
        sa.Column("id", sa.Integer, primary_key=True),
        *_owned_by("launches", "run_id", "runs"),
        *_required(sa.Text, "started_at", "host"),
        *_required(sa.Integer, "pid"),
        *_required(sa.Text, "command", "fingerprint", "origin", "versions", "code", "sources"),
    )
    op.create_index("ix_launches_run_id", "launches", ["run_id"])
    op.create_table(
        "cells",
        sa.Column("id", sa.Integer, primary_key=True),
        *_owned_by("cells", "run_id", "runs"),
        *_required(sa.Text, "params", "key"),
        *_required(sa.Integer, "target"),
        sa.Column("share", sa.Text),
        sqlite_autoincrement=True,
    )
    op.create_index("ix_cells_run_id", "cells", ["run_id"])
    op.create_table(
        "chunks",
        sa.Column("id", sa.Integer, primary_key=True),
        *_owned_by("chunks", "cell_id", "cells"),
        *_required(sa.Integer, "start", "stop", "checksum"),
        *_required(sa.LargeBinary, "data"),
        sa.UniqueConstraint("cell_id", "start", "stop", name="uq_chunks_cell_id"),
    )
    op.create_table(
        "tallies",
        *_owned_by("tallies", "cell_id", "cells"),
        *_required(sa.Text, "column_name"),
        *_required(sa.Integer, "n", "nan", "above", "below"),
        *_required(sa.Text, "total", "squares"),
        sa.Column("mean", sa.Double),
        sa.Column("variance", sa.Double),
        sa.Column("minimum", sa.BLOB),
        sa.Column("minimum_round", sa.Integer),
        sa.Column("maximum", sa.BLOB),
        sa.Column("maximum_round", sa.Integer),
        *_required(sa.Boolean, "counted"),
        *_required(sa.Integer, "checksum"),
        sa.PrimaryKeyConstraint("cell_id", "column_name", name="pk_tallies"),
    )
    op.create_table(
        "counts",
        *_owned_by("counts", "cell_id", "cells"),
        *_required(sa.Text, "column_name"),
        *_required(sa.BLOB, "value"),
        *_required(sa.Integer, "count"),
        sa.PrimaryKeyConstraint("cell_id", "column_name", "value", name="pk_counts"),
        sqlite_with_rowid=False,
    )
    for name, query in VIEWS.items():
        op.execute(f"CREATE VIEW {name} AS {query}")
