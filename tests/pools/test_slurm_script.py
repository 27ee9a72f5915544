"""examples/slurm_array.sh under plain bash, with the signals that Slurm would send."""

import os
import signal

import pytest

import rollbook

from support import BIN, ROOT, digest, rounds_done, wait_for

STUDY = """
    import os, time

    def f(rng) -> float:
        time.sleep(0.05 * os.path.exists("hold"))
        return rng.random()
"""


@pytest.fixture
def task(shell):
    shell.write("study.py", STUDY)
    (shell.folder / "node disk").mkdir()

    def start(**env):
        env |= {"SLURM_ARRAY_TASK_ID": "1", "SHARDS": "2", "PATH": f"{BIN}:/usr/bin:/bin"}
        env["SLURM_TMPDIR"] = str(shell.folder / "node disk")
        words = "study.py:f --rounds 3000 --seed 3 --name s"
        return shell.start(words, program=ROOT / "examples/slurm_array.sh", env=env)

    return start


def test_a_shard_survives_the_loss_of_its_node_and_the_end_of_its_time(shell, lab, task):
    parts, node = shell.folder / "parts", shell.folder / "node disk"
    kept = rollbook.Lab(parts / "part-1.sqlite")
    hold = shell.write("hold", "")

    lost = task(COPY_SECONDS="3")
    wait_for(lambda: rounds_done(kept, "s"))
    os.killpg(lost.pid, signal.SIGKILL)
    shell.finish(lost, -9)
    (stranded,) = node.iterdir()

    warned, copied = task(), kept.path.stat().st_ino
    assert "Continuing" in warned.stderr.readline() + warned.stderr.readline()
    warned.send_signal(signal.SIGUSR1)
    assert "submit it again with --array=1" in shell.finish(warned, 143).stderr
    assert kept.path.stat().st_ino != copied and kept["s"].status == "interrupted"

    hold.unlink()
    shell.finish(task())
    assert "already complete" in shell.finish(task()).stderr
    assert [file.name for file in parts.glob("part*")] == ["part-1.sqlite"]
    assert list(node.iterdir()) == [stranded]
    study, same = f"{shell.folder}/study.py:f", {"rounds": 3000, "seed": 3}
    rollbook.Lab(parts / "part-2.sqlite").run(study, name="s", shard="2/2", **same)
    lab.merge(sorted(parts.glob("part*")))
    lab.run(study, name="whole", **same)
    assert digest(lab, "s") == digest(lab, "whole")


def test_a_shard_that_cannot_be_copied_back_stays_on_the_node(shell, task):
    hold = shell.write("hold", "")
    child = task()
    child.stderr.readline()
    (shell.folder / "parts").rmdir()
    hold.unlink()
    said = shell.finish(child, 1).stderr
    (left,) = (shell.folder / "node disk").glob("*/part-1.sqlite")
    assert f"Its rounds are in {left}" in said and rollbook.Lab(left)["s"].status == "complete"
