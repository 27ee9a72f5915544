"""How a run's end is told, with the commands that come next."""

from pathlib import Path

from rollbook.db.connections import default_path
from rollbook.db.records import CellRecord, RunRecord
from rollbook.play.tasks import Failure
from rollbook.text import assignments, command_line


def command_for(verb: str, run: RunRecord, path: Path, *words: object) -> str:
    elsewhere = [] if path.resolve() == default_path().resolve() else ["--db", path]
    name = run.id if run.name.startswith("-") or not run.name.isprintable() else run.name
    return command_line(verb, name, *words, *elsewhere)


def cell_words(run: RunRecord, cell: CellRecord) -> list[str]:
    return assignments({name: cell.params[name] for name in run.swept})


def round_name(run: RunRecord, cell: CellRecord, number: int) -> str:
    words = " ".join(cell_words(run, cell))
    return f"round {number} of the cell {words}" if words else f"round {number}"


def failure_text(run: RunRecord, cell: CellRecord, failure: Failure, path: Path) -> str:
    replay = command_for("replay", run, path, failure.round, *cell_words(run, cell))
    lines = [
        f"{run.name!r} failed: {round_name(run, cell, failure.round)} {failure.summary}",
        failure.frames,
        f"Finished rounds are kept. To play that round again (--pdb debugs it): {replay}",
        failure.advice,
    ]
    return "\n".join(filter(None, lines))
