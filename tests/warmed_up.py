"""Imported by the process that `forked` commands come from, to do what each would do first."""

import contextlib
import io
import os
import tempfile

from rollbook.cli import main

os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # or its table would show in some test's output
with (
    tempfile.TemporaryDirectory() as folder,
    contextlib.redirect_stdout(io.StringIO()),
    contextlib.redirect_stderr(io.StringIO()),
):
    main._dispatch(["run", "craps", "--rounds", "1", "--db", f"{folder}/warm.sqlite"])
