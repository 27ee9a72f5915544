"""The command that starts an experiment of one's own."""

from typing import Annotated

from typer import Argument

from rollbook.cli.options import Force
from rollbook.reporting import say
from rollbook.text import command_line


def new(
    name: Annotated[str, Argument(metavar="NAME", help="Of the function, and of its file.")],
    force: Force = False,
) -> None:
    """Write a small working experiment to start from."""
    from rollbook.define import starter

    path = starter.new(name, force=force)
    say(f"Wrote {path}. Try: {command_line('run', path, 'n=10,30,100', '--rounds', 10000)}")
