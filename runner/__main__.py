import sys
from pathlib import Path

from rollbook.cli.main import main

if __name__ == "__main__":
    # As under the `rollbook` command, files in this folder must not shadow libraries.
    sys.path[:1] = [entry for entry in sys.path[:1] if Path(entry) != Path.cwd()]
    main()
