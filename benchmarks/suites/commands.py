"""Every command and its Python call, on a small study and on a large one.

A command's time includes starting Python. A call is timed in a program that has made it once
already, on the small study. With BEFORE=path/to/another/rollbook, that one is timed instead.
"""

import functools
import json
import os
import re
import shlex
import subprocess
import sys
import time
import urllib.request
from pathlib import Path

import harness

BIN = Path(os.environ["BEFORE"]).parent if "BEFORE" in os.environ else harness.BIN
STUDY = '''
import random


def delivery(stops=5, traffic=1.0, van="small"):
    """A courier's shift."""
    minutes, parcels = 0.0, 0
    for _ in range(stops):
        minutes += traffic * random.expovariate(1 / 12)
        parcels += random.randint(1, 3 if van == "small" else 5)
    weather = random.choice(["dry", "dry", "light rain", "snow"])
    if weather == "snow":
        minutes *= 1.4
    profit = 4.5 * parcels - 0.3 * minutes - stops**2 / 2
    return dict(late=minutes > 90, minutes=minutes, profit=profit, parcels=parcels, weather=weather)
'''
SWEEP = {"stops": [2, 3, 4, 5, 6, 8], "traffic": [0.8, 1.0, 1.5], "van": ["small", "large"]}
SIZES = {  # rounds in each of the 36 cells, other runs in the file, and the searches' precision
    "small": {"rounds": 100, "others": 0, "share": "10%", "distance": 2},
    "large": {
        "rounds": harness.sized(50_000),
        "others": harness.sized(200),
        "share": f"{0.5 / harness.SCALE**0.5:g}%",
        "distance": 0.04 / harness.SCALE**0.5,
    },
}
CODE, SQL = "courier.py:delivery", "select van, weather, avg(profit) from rounds group by all"
# In the order in which they are timed: the command's words, and the call.
STEPS = {
    "new": ("new first", None),
    "list": ("list", "lab.experiments()"),
    "run": (
        "run {code} {words} --rounds {half} --seed 1 --name shifts",
        "lab.run({code!r}, sweep={sweep}, rounds={half}, seed=1, name='shifts').table()",
    ),
    "resume": ("resume shifts --rounds {rounds}", "lab.resume('shifts', rounds={rounds}).table()"),
    "runs": ("runs", "lab.runs()"),
    "show": ("show shifts", "lab['shifts'].info(), lab['shifts'].cells()"),
    "query": (
        "query shifts estimates --by weather",
        "lab['shifts'].table('estimates', by='weather')",
    ),
    "compare": ("compare shifts profit --by van", "lab['shifts'].compare('profit', 'van')"),
    "rounds": (
        "rounds shifts --where 'minutes > 300'",
        "lab['shifts'].rounds(where='minutes > 300')",
    ),
    "replay": (
        "replay shifts {half} stops=4 traffic=1.5 van=large",
        "lab['shifts'].replay({half}, dict(stops=4, traffic=1.5, van='large'))",
    ),
    "sql": ("sql --run shifts {sql!r}", "lab['shifts'].sql({sql!r})"),
    "plot": ("plot shifts --out plot.png", "lab['shifts'].plot(out='plot.png')"),
    "report": ("report shifts --out report.html", "lab['shifts'].report('report.html')"),
    "serve": ("serve --port 0 --no-token", None),
    "bundle": ("bundle shifts --out study.zip", "lab['shifts'].bundle('study.zip')"),
    "export": ("export shifts --out rounds.csv", "lab['shifts'].export('rounds.csv')"),
    "verify": ("verify", "assert lab.verify()['ok'].all()"),
    "backup": ("backup --out copy.sqlite", "lab.backup('copy.sqlite')"),
    "merge": ("merge copy.sqlite --db merged.sqlite", "Lab('merged.sqlite').merge('copy.sqlite')"),
    "import": (
        "import rounds.csv --name back --by stops,traffic,van",
        "lab.import_rounds('rounds.csv', name='back', by='stops,traffic,van').table()",
    ),
    "rename": ("rename back again", "lab.rename('back', 'again')"),
    "tag": ("tag again checked", "lab.tag('again', 'checked')"),
    "note": ("note again 'From a file.'", "lab.note('again', 'From a file.')"),
    "delete": ("delete again --yes", "lab.delete('again')"),
    "solve": (
        "solve {code} --for traffic=0.5..4.0 --target late=0.5 stops=4,6 --within {share} --seed 1",
        "lab.solve({code!r}, for_=dict(traffic=(0.5, 4.0)), target=dict(late=0.5), "
        "sweep=dict(stops=[4, 6]), within={share!r}, seed=1).table()",
    ),
    "best": (
        "best {code} stops=2..13 van=small,large --max profit --within {distance} --seed 1",
        "lab.best({code!r}, sweep=dict(stops=range(2, 14), van=['small', 'large']), "
        "max='profit', within={distance}, seed=1).table()",
    ),
    "stop": ("stop shifts", "assert lab.stop('shifts')"),
}
# One Python session. It runs each line that it is sent, and answers with the seconds that it took.
SESSION = """
import json, os, sys, time, warnings
import pandas as pd
from rollbook import Lab, ResultWarning

warnings.simplefilter("ignore", ResultWarning)
for line in sys.stdin:
    began = time.perf_counter()
    exec(json.loads(line))
    print(time.perf_counter() - began, flush=True)
"""


def start(*words: object, cwd: Path | None = None) -> subprocess.Popen:
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    return subprocess.Popen(list(map(str, words)), cwd=cwd, text=True, **pipes)


def call(session: subprocess.Popen, line: str) -> float:
    print(json.dumps(line), file=session.stdin, flush=True)
    return float(session.stdout.readline() or sys.exit(f"{line}:\n{session.stderr.read()}"))


def page(words: list[str], folder: Path) -> harness.Timing:
    """The first view of the run's page."""
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with start(BIN / "rollbook", *words, cwd=folder) as server:
        try:
            address = server.stdout.readline().strip()
            began = time.perf_counter()
            opener.open(address + "runs/1").read()
            return harness.Timing(time.perf_counter() - began, 0, "")
        finally:
            server.terminate()


def timings(session: subprocess.Popen, size: dict, *, as_calls: bool) -> dict[str, harness.Timing]:
    words = " ".join(f"{name}={','.join(map(str, values))}" for name, values in SWEEP.items())
    blanks = dict(size, code=CODE, sql=SQL, sweep=SWEEP, words=words, half=size["rounds"] // 2)
    do, found = functools.partial(call, session), {}
    with harness.scratch() as folder:
        (folder / "courier.py").write_text(STUDY)
        do(f"os.chdir({str(folder)!r}); lab = Lab()")
        for name, (command, python) in STEPS.items():
            if name == "runs":
                for _ in range(size["others"]):
                    do("lab.import_rounds(pd.DataFrame(dict(x=[0.5])))")
            if name == "stop":  # the limit on time ends it, should this suite fail first
                more = ("resume", "shifts", "--rounds", 10**9, "--max-time", 60)
                live = start(BIN / "rollbook", *more, cwd=folder)
                do("while lab['shifts'].info()['rounds_target'] < 10**9: time.sleep(0.1)")
                time.sleep(1)
            typed = shlex.split(command.format(**blanks))
            if as_calls and python:
                found[name] = harness.Timing(do(python.format(**blanks)), 0, "")
            elif not as_calls and name == "serve":
                found[name] = page(typed, folder)
            elif not as_calls:
                found[name] = harness.timed(BIN / "rollbook", *typed, cwd=folder)
        live.communicate()
        do("os.chdir('..')")
    return found


def main() -> None:
    listed = harness.timed(BIN / "rollbook", "--help").stdout.partition("Commands:")[2]
    commands = re.findall(r"^  (\w+)", listed, re.MULTILINE)
    if set(commands) != set(STEPS):
        raise SystemExit(f"not in both --help and STEPS: {sorted(set(commands) ^ set(STEPS))}")
    with start(BIN / "python", "-c", SESSION) as session:
        timings(session, SIZES["small"], as_calls=True)
        columns = [
            timings(session, size, as_calls=as_calls)
            for size in SIZES.values()
            for as_calls in (False, True)
        ]
    print("\n| Command | Small, s | Its call, s | Large, s | Its call, s | Large, MB |")
    print("|---|--:|--:|--:|--:|--:|")
    for name in commands:
        seconds = [f"{column[name].seconds:.2f}" if name in column else "" for column in columns]
        peak = columns[2][name].megabytes
        print(f"| `{name}` | {' | '.join(seconds)} | {f'{peak:,.0f}' if peak else ''} |")
