"""Text and tables as HTML. All that comes from a run passes through `escaped`."""

import html
from collections.abc import Iterable
from typing import TYPE_CHECKING

from rollbook.errors import RollbookError, counted
from rollbook.query.results import Results
from rollbook.text import printable, written

if TYPE_CHECKING:
    import pandas as pd

_NOTEBOOK_ROWS = 60


def escaped(text: object) -> str:
    return html.escape(printable(str(text)))


def paragraphs(texts: Iterable[str], kind: str = "note") -> str:
    return "".join(f'<p class="{kind}">{escaped(text)}</p>\n' for text in texts)


def table_markup(table: "pd.DataFrame", most: int) -> str:
    first = table.head(most)
    rows = list(first.astype(object).where(first.notna(), None).itertuples(index=False, name=None))
    names = list(map(str, table.columns))
    kinds = [
        ' class="number"' if any(type(row[at]) in (int, float) for row in rows) else ""
        for at in range(len(names))
    ]

    def line(tag: str, texts: Iterable[str]) -> str:
        cells = zip(kinds, map(escaped, texts), strict=True)
        return "<tr>" + "".join(f"<{tag}{kind}>{text}</{tag}>" for kind, text in cells) + "</tr>\n"

    body = "".join(line("td", map(written, row, names)) for row in rows)
    return f"<table>\n<thead>{line('th', names)}</thead>\n<tbody>{body}</tbody></table>\n"


def cut_note(table: "pd.DataFrame", most: int) -> list[str]:
    return [f"These are the first {most} of {len(table):,} rows."] if len(table) > most else []


def notebook_view(results: Results) -> str:
    snapshot = results._snapshot
    about = f"{snapshot.run.experiment}, {snapshot.status}, {counted(snapshot.done, 'round')}"
    try:
        table = results.table()
        notes = [*table.attrs["notes"], *cut_note(table, _NOTEBOOK_ROWS)]
        body = table_markup(table, _NOTEBOOK_ROWS)
    except RollbookError as error:
        notes, body = [str(error)], ""
    heading = f"<p><strong>{escaped(results.name)}</strong>: {escaped(about)}</p>\n"
    # These classes keep a notebook from typesetting what stands between dollar signs.
    return f'<div class="tex2jax_ignore mathjax_ignore">{heading}{paragraphs(notes)}{body}</div>'
