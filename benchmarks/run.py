"""`make bench` runs every suite; `make bench ONLY="games startup"` runs some."""

import importlib
import sys
from pathlib import Path

SUITES = sorted(file.stem for file in Path(__file__).with_name("suites").glob("[a-z]*.py"))

if __name__ == "__main__":
    if unknown := set(sys.argv[1:]) - set(SUITES):
        sys.exit(f"no such suite: {', '.join(unknown)}. Choose from: {', '.join(SUITES)}.")
    for name in sys.argv[1:] or SUITES:
        print(
            f"\n### {name}\n\n| Work | Rollbook | Beside | Ratio | Target |\n|---|---|---|---|---|"
        )
        importlib.import_module(f"suites.{name}").main()
