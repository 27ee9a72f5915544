"""The commands that draw."""

from rollbook.cli.options import Code, Db, Force, Out, RunName, open_run


def plot(
    out: Out, run: RunName = None, force: Force = False, code: Code = None, db: Db = None
) -> None:
    """Draw a plot, as PNG, SVG or PDF."""
    open_run(db, run, code).plot(out=out, force=force)  # type: ignore[attr-defined]


def report(
    out: Out, run: RunName = None, force: Force = False, code: Code = None, db: Db = None
) -> None:
    """Write one self-contained HTML page about a run."""
    open_run(db, run, code).report(out, force=force)  # type: ignore[attr-defined]
