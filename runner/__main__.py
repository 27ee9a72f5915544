"""The entry of `rollbook` and `python -m rollbook`."""

import os
import signal
import sys


def main() -> None:
    # Before any slow import, so that an early Ctrl-C shows no traceback either.
    signal.signal(signal.SIGINT, lambda number, _: os._exit(128 + number))
    from rollbook.cli.main import main as run_command

    run_command()


if __name__ == "__main__":
    # As under the `rollbook` command, files in this folder must not shadow libraries.
    sys.path[:1] = [entry for entry in sys.path[:1] if entry != os.getcwd()]  # noqa: PTH109
    main()
