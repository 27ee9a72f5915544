"""The entry of `rollbook` and `python -m rollbook`."""

import os
import signal
import sys


def main() -> None:
    # Before any slow import, so that an early Ctrl-C shows no traceback either.
    signal.signal(signal.SIGINT, lambda number, _: os._exit(128 + number))
    # OpenBLAS's idle threads would spin for a tenth of a second, on the cores that workers need.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")
    from rollbook.cli.main import main as run_command

    run_command()


if __name__ == "__main__":
    # As under the `rollbook` command, files in this folder must not shadow libraries.
    sys.path[:1] = [entry for entry in sys.path[:1] if entry != os.getcwd()]  # noqa: PTH109
    main()
