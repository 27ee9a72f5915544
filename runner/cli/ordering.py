"""The commands that keep many runs in order: listing, naming, tagging and stopping them."""

from typing import Annotated

from typer import Argument, Option

from rollbook.api.notices import announce, announced
from rollbook.cli.options import Db, OneRun, open_lab
from rollbook.cli.output import As, Format, print_frame
from rollbook.reporting import say


def runs(
    experiment: Annotated[
        str | None, Option(metavar="NAME", help="Only runs of this experiment.")
    ] = None,
    status: Annotated[
        str | None, Option(metavar="WORD", help="Only running, complete, failed or interrupted.")
    ] = None,
    tag: Annotated[
        list[str] | None, Option("--tag", metavar="TAG", help="Only runs with this tag.")
    ] = None,
    since: Annotated[
        str | None, Option(metavar="WHEN", help="Only runs made since, as in 2025-03-01 or 7d.")
    ] = None,
    db: Db = None,
    form: As = Format.table,
) -> None:
    """List the stored runs, and how far each has got."""
    lab = open_lab(db)
    table = lab.runs(experiment=experiment, status=status, tag=tag, since=since)
    print_frame(announced(table), form)
    if table.empty and (total := lab.runs(limit=0).attrs["total"]):
        announce([f"No run matches. Without filters, 'rollbook runs' lists {total:,}."])
    elif table.empty:
        announce([f"There are no runs in {lab.path} yet. Start one with 'rollbook run'."])


def rename(
    run: OneRun, name: Annotated[str, Argument(metavar="NAME", help="Its new name.")], db: Db = None
) -> None:
    """Give a run another name."""
    lab = open_lab(db)
    found = lab.open(run)
    lab.rename(found.id, name)
    say(f"Renamed {found.name!r} to {name!r}.")


def tag(
    run: OneRun,
    tags: Annotated[list[str], Argument(metavar="TAG...", help="Words to find it by.")],
    remove: Annotated[bool, Option("--remove", help="Take these tags off.")] = False,
    db: Db = None,
) -> None:
    """Tag a run, so that 'runs --tag' finds it."""
    lab = open_lab(db)
    lab.tag(run, *tags, remove=remove)
    info = lab.open(run).info()
    say(f"The tags of {info['name']!r} are now: {info['tags'] or 'none'}.")


def note(
    run: OneRun,
    text: Annotated[str, Argument(metavar="TEXT", help='It replaces the last. "" removes it.')],
    db: Db = None,
) -> None:
    """Keep a note with a run, which 'show' prints."""
    lab = open_lab(db)
    lab.note(run, text)
    say(f"{'Saved' if text.strip() else 'Removed'} the note of {lab.open(run).name!r}.")


def stop(run: OneRun, db: Db = None) -> None:
    """End a live run cleanly, and wait until it has."""
    lab = open_lab(db)
    found = lab.open(run)
    was_running = lab.stop(found.id)
    info = found.info()
    state = f"with {info['rounds_done']:,} of {info['rounds_target']:,} rounds stored"
    say(f"{found.name!r} {'has stopped' if was_running else 'is not running'}, {state}.")
