"""A table of an SQLite file."""

from pathlib import Path

from rollbook.db import foreign
from rollbook.files.about import About
from rollbook.files.read.sheet import Sheet
from rollbook.files.read.typed import chosen, field_of_objects, numbered_row


def read_sqlite(path: Path, wanted: str | None) -> Sheet:
    with foreign.reading(path) as file:
        usual = "rounds" if "rounds" in file.tables else None
        table = chosen(file.tables, wanted or usual, "table")
        about = About.read(file.about()) if table == "rounds" else None
        columns = file.columns(table, is_ours=about is not None)
    fields = [field_of_objects(*column, numbered_row) for column in columns.items()]
    return Sheet(fields, about=about)
