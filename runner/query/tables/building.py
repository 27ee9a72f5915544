"""The rows, headers and notes of a table, from what its function yields for each cell."""

import contextlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from rollbook.define.tables import TableSpec
from rollbook.errors import RollbookError
from rollbook.query.rows.cells import Cell, Note, Rows
from rollbook.rounds.columns import Params

MOST_NOTES = 20
# Columns that a table gained after its release. They give way to a parameter of the same name.
_ADDED = {
    "performance": ("rounds_used", "rounds_failed", "rounds_excluded"),
    "errors": ("share", "total", "total_share"),
}


def own_names(name: str, spec: TableSpec, leading: Sequence[str]) -> list[str]:
    return [f"{c}_" if c in leading and c in _ADDED.get(name, ()) else c for c in spec.columns]


def leading_names(swept: Sequence[str], spec: TableSpec) -> list[str]:
    """The parameters that get a column before the table's own."""
    return [name for name in swept if name not in (*spec.shows, spec.across)]


def headers(columns: Sequence[str], leading: Sequence[str], own: Sequence[str]) -> list[str]:
    """A parameter called n must not be taken for the table's own n."""
    found = []
    for name in leading:
        header, prefix = name, "by_" if name in columns else "param_"
        while header in own or (header != name and header in leading):
            header = prefix + header
        found.append(header)
    return [*found, *own]


def without_prefixes(given: Mapping[str, object], swept: Sequence[str]) -> dict[str, object]:
    """Values by parameter, where they may be given by such a header as param_n."""
    names = {f"param_{name}": name for name in swept if name not in given}
    return {key if key in swept else names.get(key, key): value for key, value in given.items()}


def placed(
    found: Iterable[tuple[Params, Rows]], leading: Sequence[str]
) -> tuple[list[tuple[Any, ...]], list[str]]:
    """The rows and the notes of each cell, led by its values of these parameters."""
    rows, notes = [], []
    for swept, own in found:
        values = tuple([swept[name] for name in leading])
        for row in own:
            if isinstance(row, Note):
                where = ", ".join(f"{name}={swept[name]}" for name in leading)
                notes.append(f"With {where}: {row.text}" if where else row.text)
            else:
                rows.append((*values, *row))
    return rows, list(dict.fromkeys(notes))


def at_most(notes: Sequence[str], most: int) -> list[str]:
    more = len(notes) - most
    return [*notes[:most], f"And {more:,} more notes."] if more > 0 else list(notes)


@contextlib.contextmanager
def explaining(task: str) -> Iterator[None]:
    """Round a call of a table's or a plot's function, which may raise anything."""
    try:
        yield
    except (RollbookError, MemoryError):
        raise
    except Exception as error:
        raise RollbookError(f"cannot {task}: {type(error).__name__}: {error}") from error


def checked_rows(spec: TableSpec, group: list[Cell], options: Mapping[str, object]) -> Rows:
    for row in spec.function(group if spec.across else group[0], **options):
        if not isinstance(row, Note) and len(row) != len(spec.columns):
            raise ValueError(f"a row has {len(row)} values, for {len(spec.columns)} columns")
        yield row
