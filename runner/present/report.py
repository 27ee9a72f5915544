"""One page about a run, which needs no other file, no script and no network."""

import base64
import functools
from collections.abc import Callable
from pathlib import Path

from rollbook.errors import DamageError, InputError, RollbookError, counted
from rollbook.output_files import whole_file
from rollbook.present import canvas
from rollbook.present.finding import finding
from rollbook.present.markup import cut_note, escaped, paragraphs, table_markup
from rollbook.present.measure import pick_column
from rollbook.present.page import page
from rollbook.present.plots import draw, explaining, plots_of
from rollbook.present.recipe import recipe
from rollbook.query import overview
from rollbook.query.results import Results, options_of, tables_of
from rollbook.text import written

MOST_ROWS = 200
MOST_COLUMNS = 4  # that get plots of their own
_OPEN_ROWS = 25  # a longer table starts folded
_MOST_SVG_BYTES = 500_000
_FACTS = ("experiment", "status", "parameters", "swept", "columns", "seed", "settings", "failure")
_FACTS_OF_CODE = ("created", "fingerprint", "versions")


def write_report(results: Results, out: Path, *, force: bool) -> list[str]:
    """Returns what its reader must know: the run's notes, and the parts that were skipped."""
    if out.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"a report is a web page, which {out} is not. End its name in .html.")
    with whole_file(out, force=force, database=results._snapshot.database.path) as scratch:
        report = _Report(results)
        scratch.write_text(page(results.name, report.body()), encoding="utf-8")
    return report.notes + report.skipped


class _Report:
    def __init__(self, results: Results) -> None:
        self.results, self.snapshot = results, results._snapshot
        self.notes = self.snapshot.notes()
        self.skipped: list[str] = []

    def body(self) -> str:
        snapshot, experiment = self.snapshot, self.results._experiment
        about = (
            ((experiment and experiment.__doc__) or "").strip().partition("\n")[0].replace("`", "")
        )
        size = counted(snapshot.done, "round")
        size += f" in {len(snapshot.cells):,} cells" * (len(snapshot.cells) > 1)
        parts = [
            f"<h1>{escaped(self.results.name)}</h1>\n",
            paragraphs([f"{snapshot.run.experiment}, {size}. {about}".strip()], "about"),
            paragraphs(self.notes, "warning"),
            self._attempt("the finding", self._finding),
        ]
        if any(cell.rounds for cell in self.results.cells):
            parts += ["<h2>Plots</h2>\n", *self._plots()]
        if self.results.cells:
            parts += ["<h2>Tables</h2>\n", *self._tables()]
        return "".join([*parts, "<h2>How to reproduce it</h2>\n", self._recipe()])

    def _attempt(self, what: str, make: Callable[[], str]) -> str:
        try:
            return make()
        except DamageError:
            raise
        except RollbookError as error:
            self.skipped.append(f"The report leaves out {what}: {error}")
            return paragraphs(self.skipped[-1:])

    def _own(self, notes: list[str]) -> str:
        """The run's notes stand once, at the top."""
        return paragraphs(note for note in dict.fromkeys(notes) if note not in self.notes)

    def _finding(self) -> str:
        sentence, notes = finding(self.results)
        return paragraphs([sentence], "finding") + self._own(notes)

    def _plots(self) -> list[str]:
        results, experiment = self.results, self.results._experiment
        own = list(experiment.declared.plots) if experiment else []
        general = [name for name in plots_of(results) if name not in own]
        columns = list(dict.fromkeys([pick_column(results, None).name, *results.columns]))
        wanted: list[tuple[str, dict[str, object]]] = [(name, {}) for name in own]
        if not own:
            wanted += [(general[0], {"column": column}) for column in columns[:MOST_COLUMNS]]
            wanted += [("histogram", {})] * (general[0] != "histogram")
        wanted += [("convergence", {})] * ("convergence" in general)
        parts = [
            self._attempt(f"the plot {name}", functools.partial(self._plot, name, options))
            for name, options in wanted
        ]
        if not own and len(columns) > MOST_COLUMNS:
            sentence = f"{MOST_COLUMNS} of {len(columns):,} columns are drawn."
            parts.append(paragraphs([f"{sentence} 'rollbook plot --column' draws any other."]))
        return parts

    def _plot(self, name: str, options: dict[str, object]) -> str:
        figure, notes = draw(self.results, name, options, {}, viewer_has_fonts=True)
        with explaining(f"save the plot {name}"):
            kind, data = "svg+xml", canvas.render(figure, "svg")
            if len(data) > _MOST_SVG_BYTES:
                kind, data = "png", canvas.render(draw(self.results, name, options, {})[0], "png")
        words = " ".join(" ".join(text.get_text().split()) + "." for text in figure.texts[:1])
        source = f"data:image/{kind};base64,{base64.b64encode(data).decode()}"
        alt = escaped(" ".join([f"The plot {name}.", words, *notes]))
        return f'<figure><img alt="{alt}" src="{source}"></figure>\n'

    def _tables(self) -> list[str]:
        experiment = self.results._experiment
        specs = tables_of(experiment)
        names = [
            *(experiment.declared.tables if experiment else ()),
            "estimates",
            "tally",
            "errors",
        ]
        return [
            self._attempt(f"the table {name}", functools.partial(self._table, name))
            for name in dict.fromkeys(names)
            if not any(option.required for option in options_of(specs[name].function).values())
        ]

    def _table(self, name: str) -> str:
        table = self.results.table(name)
        notes = table.attrs["notes"]
        if cut := cut_note(table, MOST_ROWS):
            notes = [*notes, f"{cut[0]} 'rollbook query' prints them all."]
        if table.empty:
            return self._own(notes)
        is_open = len(table) <= _OPEN_ROWS or name == next(
            iter(tables_of(self.results._experiment))
        )
        return (
            f"<details{' open' * is_open}><summary>{escaped(name)} "
            f"<span>{counted(len(table), 'row')}</span></summary>\n"
            f'<div class="scroll" tabindex="0">{table_markup(table, MOST_ROWS)}</div>\n'
            f"{self._own(notes)}</details>\n"
        )

    def _recipe(self) -> str:
        steps = (
            f"<p>{escaped(step.sentence)}</p>\n"
            + (f"<pre><code>{escaped(step.code)}</code></pre>\n" if step.code else "")
            for step in recipe(self.results)
        )
        info = overview.description(self.snapshot)
        facts = (
            f"<dt>{name}</dt><dd>{escaped(written(info[name], name))}</dd>\n"
            for name in (*_FACTS, *_FACTS_OF_CODE)
            if info[name]
        )
        return f"{''.join(steps)}<dl>\n{''.join(facts)}</dl>\n"
