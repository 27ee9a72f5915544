"""The command that serves web pages."""

from typing import Annotated

from typer import Option

from rollbook.cli.options import Db
from rollbook.cli.output import data_stream
from rollbook.reporting import say


def serve(
    port: Annotated[
        int, Option(min=0, max=65535, metavar="N", help="The port. 0 picks a free one.")
    ] = 8765,
    host: Annotated[
        str, Option(metavar="ADDRESS", help="Where to listen. 0.0.0.0 shares it with the network.")
    ] = "127.0.0.1",
    code: Annotated[
        list[str] | None,
        Option(
            metavar="FILE.py:FUNCTION",
            help="Load your experiment, for its tables, plots and replays. This runs that file.",
        ),
    ] = None,
    db: Db = None,
) -> None:
    """Watch and explore the runs in a browser."""
    from rollbook.web import hosts, server

    def ready(address: str) -> None:
        print(address, file=data_stream(), flush=True)
        say("Open that address in a browser. Ctrl-C stops the server.")

    if not hosts.is_loopback(host):
        say(
            "warning: there is no password. Anyone who can reach this address can read the whole "
            "database, with the source code that it records."
        )
    for target in code or ():
        say(f"Loading {target}")
    server.serve(db, host, port, code or (), ready)
