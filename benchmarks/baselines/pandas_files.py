"""pandas_files.py write|read|import FILE: the seconds that one step takes, start-up aside."""

import json
import sys
import time
import warnings

import pandas as pd

step, path = sys.argv[1:]
if step == "write":
    table = pd.read_parquet(path)
    began = time.perf_counter()
    table.to_parquet("pandas.parquet")
    seconds, wins = time.perf_counter() - began, table["won"].sum()
elif step == "read":
    pd.read_csv(path, nrows=10)
    began = time.perf_counter()
    table = pd.read_csv(path)
    seconds, wins = time.perf_counter() - began, table["won"].sum()
else:
    import rollbook

    warnings.simplefilter("ignore", rollbook.ResultWarning)
    pd.read_csv(path, nrows=10).to_csv("small.csv", index=False)
    rollbook.Lab("warm.sqlite").import_rounds("small.csv")  # loads the modules
    began = time.perf_counter()
    run = rollbook.Lab("new.sqlite").import_rounds(path)
    seconds = time.perf_counter() - began
    wins = run.table("tally").query("column == 'won' and value == True")["count"].sum()
print(json.dumps({"seconds": seconds, "wins": int(wins)}))
