"""Writes a release's file of interrupted runs: `python write_files.py FORMAT CHECKOUT`.

CHECKOUT is a folder that holds that release. Format 0001 is commit 284da9e, 0002 is 24a7b79, and
0003 is 0d588f3. The release itself finishes a copy of each run, and so gives the digests.
"""

import contextlib
import json
import lzma
import os
import shutil
import sqlite3
import subprocess
import sys
import tempfile
import textwrap
from pathlib import Path

HERE = Path(__file__).parent

# In each, 100 stands once, and an edit of it changes the rounds.
STUDIES = {
    "plain": """
        from prizes import prize

        def plain(rng, sides=6):
            roll = int(rng.integers(sides))
            return {"roll": roll, "won": prize(roll) * rng.random(), "kind": "ab"[roll % 2]}
        ---
        PRIZES = [0, 100]

        def prize(roll):
            return PRIZES[roll == 1]
        """,
    "batch": """
        import rollbook

        @rollbook.experiment(batch=16)
        def batch(rng, size, sides=6):
            return {"roll": rng.integers(sides, size=size), "won": 100 * rng.random(size)}
        """,
    "compiled": """
        import rollbook

        PRIZE = 100

        def prize(roll):
            return PRIZE if roll == 1 else 0

        @rollbook.experiment(compile=True)
        def compiled(stream, sides=6):
            roll = stream.die(sides)
            return {"roll": roll, "won": prize(roll) * stream.random()}
        """,
    "script": """
        import rollbook

        class Wheel:
            top = 100

            def spin(self, rng):
                return int(rng.integers(self.top))

        WHEEL = Wheel()

        def script(rng, sides=6):
            return WHEEL.spin(rng) % sides

        if __name__ == "__main__":
            rollbook.Lab().run(
                script, sweep={"sides": [4, 6]}, rounds=480, seed=1, name="script", chunk_size=16
            )
        """,
    "seeded": """
        import random

        import numpy as np

        def seeded(sides=6):
            return {"roll": random.randint(1, sides), "won": 100 * np.random.random()}
        """,
    "methods": """
        import rollbook

        @rollbook.experiment
        def methods(rng, sides=6):
            return rng.integers(sides, size=5)

        @methods.method
        def largest(data):
            return {"estimate": int(data.max())}

        @methods.method
        def jittered(data, rng):
            return {"estimate": int(data.sum()) + 100 * rng.random()}
        """,
}
SINCE_0002 = ("seeded", "methods")

# Runs a command or a script, on a machine with no name. With $DIES, it dies in a commit.
PROGRAM = """
import os, platform, runpy, sqlite3, sys
platform.node = lambda: "host"
chunks, committed, connect = 0, 0, sqlite3.connect

def watch(statement):
    global chunks, committed
    if statement.startswith("COMMIT"):
        committed = chunks
    if statement.startswith("INSERT INTO chunks"):
        chunks += 1
        if committed > 8:
            os._exit(9)

def watched(*args, **kwargs):
    connection = connect(*args, **kwargs)
    connection.set_trace_callback(watch)
    return connection

if "DIES" in os.environ:
    sqlite3.connect = sqlite3.dbapi2.connect = watched
del sys.argv[0]
if sys.argv[0] == "rollbook":
    from rollbook.__main__ import main
    main()
runpy.run_path(os.path.abspath(sys.argv[0]), run_name="__main__")
"""
# In every process. Rounds then seem slow, so they are stored in many commits.
FAST_CLOCKS = """
import os, time
if "DIES" in os.environ:
    time.perf_counter = lambda clock=time.perf_counter: 2000 * clock()
    time.monotonic = lambda clock=time.monotonic: 20 * clock()
"""


def write_study(folder, name, prize=100):
    text = textwrap.dedent(STUDIES[name]).replace("100", str(prize))
    study, _, helper = text.partition("---\n")
    (folder / f"{name}_study.py").write_text(study)
    if helper:
        (folder / "prizes.py").write_text(helper)


def main(revision, checkout):
    with tempfile.TemporaryDirectory() as top, tempfile.TemporaryDirectory() as library:
        folder, package = Path(top), Path(library, "rollbook")
        shutil.copytree(Path(checkout, "runner"), package)
        for part in ("db", "experiments"):
            shutil.copytree(Path(checkout, part), package / part)
        Path(library, "sitecustomize.py").write_text(FAST_CLOCKS)

        def call(words, code=0, **more):
            command = [sys.executable, "-P", "-c", PROGRAM, *words.split()]
            environment = os.environ | {"PYTHONPATH": library} | more
            done = subprocess.run(command, cwd=folder, env=environment, stdout=subprocess.PIPE)
            assert done.returncode == code, words
            return done.stdout

        names = [name for name in STUDIES if revision > "0001" or name not in SINCE_0002]
        for name in names:
            write_study(folder, name)
            words = f"rollbook run {name}_study.py:{name} sides=4,6 --rounds 480 --seed 1"
            words += f" --name {name} --chunk-size 16 --jobs 1" + " --seeding global" * (
                name == "seeded"
            )
            call("script_study.py" if name == "script" else words, 9, DIES="1")
        with contextlib.closing(sqlite3.connect(folder / "rollbook.sqlite")) as database:
            database.execute("VACUUM")  # which takes in the journal that the last death left
        stored = (folder / "rollbook.sqlite").read_bytes()
        (HERE / f"{revision}.sqlite.xz").write_bytes(lzma.compress(stored))
        for name in names:
            call(f"rollbook resume {name}")
        rows = json.loads(call("rollbook verify --format json"))
        digests = {name: row["digest"] for name, row in zip(names, rows, strict=True)}
        (HERE / f"{revision}.json").write_text(json.dumps(digests, indent=2) + "\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
