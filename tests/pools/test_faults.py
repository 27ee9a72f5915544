"""Real processes and files, going wrong. Each run must end with an undisturbed one's rounds."""

import concurrent.futures
import contextlib
import logging
import os
import random
import resource
import shutil
import signal
import subprocess
import textwrap
import time

import psutil
import pytest

import rollbook
from rollbook.db.store import ChunkWriter
from rollbook.pools.local import LocalPool
from rollbook.streams.keys import cell_key

from support import BIN, are_gone, digest, execute_sql, quietly, rounds_done, wait_for, workers_of

# Its rounds never depend on the files that hold it up or hurt it.
STUDY = """
    import itertools, os, pathlib, signal, time

    def study(rng) -> int:
        x = int(rng.integers(1 << 40))
        if x % 300 == 0:
            trouble(x)
        return x

    def trouble(x):
        while os.path.exists("hold") and time.sleep(0.01) is None:
            pathlib.Path("held").touch()
        if os.path.exists("spin"):
            pathlib.Path("held").touch()
            sum(itertools.repeat(0))  # never lets go of the interpreter's lock
        if os.path.exists("crash"):
            os.kill(os.getpid(), signal.SIGKILL)
        if os.path.exists("memory"):
            os.unlink("memory") if os.path.exists("memory") else None
            raise MemoryError
"""
RUN = "run study.py:study --rounds 3000 --seed 4 --name s --jobs 2 --chunk-size 50"


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory):
    """The digest, and the rounds that can be made to go wrong."""
    folder = tmp_path_factory.mktemp("undisturbed")
    (folder / "study.py").write_text(textwrap.dedent(STUDY))
    lab = rollbook.Lab(folder / "rollbook.sqlite")
    run = lab.run(f"{folder}/study.py:study", rounds=3000, seed=4, name="s", jobs=1)
    risky = list(run.rounds(where="value % 300 = 0")["round"])
    assert risky[0] > 64  # past the rounds that are tried first
    return digest(lab, "s"), risky


@pytest.fixture(autouse=True)
def study(cli):
    cli.write("study.py", STUDY)


def start_stuck(cli, lab, how="hold"):
    cli("run study.py:study --rounds 60 --seed 4 --name s --jobs 1")
    (cli.folder / how).touch()
    child = cli.start(RUN)
    wait_for(lambda: (cli.folder / "held").exists() or child.poll() is not None)
    assert child.poll() is None, child.communicate()
    return child


@pytest.mark.parametrize(
    ("signals", "whole_group", "how", "code"),
    [
        ([signal.SIGKILL], False, "spin", -9),
        ([signal.SIGTERM], False, "hold", 143),
        ([signal.SIGTERM], True, "hold", 143),
        ([signal.SIGHUP], True, "hold", 129),
        ([signal.SIGINT, signal.SIGINT], True, "spin", 130),
    ],
)
def test_a_stopped_run_reads_interrupted_and_resumes(
    cli, lab, undisturbed, signals, whole_group, how, code
):
    child = start_stuck(cli, lab, how)
    workers = psutil.Process(child.pid).children(recursive=True)
    for number in signals:
        with contextlib.suppress(ProcessLookupError):  # the first signal may have been enough
            (os.killpg if whole_group else os.kill)(child.pid, number)
        time.sleep(0.02)
    child.wait()
    assert lab["s"].status == "interrupted"
    wait_for(lambda: are_gone(workers))
    said = cli.finish(child, code).stderr
    assert code < 0 or said.endswith("To finish it: rollbook resume s\n")
    (cli.folder / how).unlink()
    lab.resume(jobs=1)
    assert digest(lab, "s") == undisturbed[0]


def test_a_second_ctrl_c_while_it_is_stopping_still_says_how_to_finish(cli, lab):
    again = """
    import rollbook.launch.advice as advice

    def command_for(*words, real=advice.command_for):
        signal.raise_signal(signal.SIGINT)
        return real(*words)

    advice.command_for = command_for
    """
    cli.write("study.py", STUDY + again)
    (cli.folder / "hold").touch()
    child = cli.start(RUN)
    wait_for((cli.folder / "held").exists)
    os.kill(child.pid, signal.SIGINT)
    assert cli.finish(child, 130).stderr.endswith("To finish it: rollbook resume s\n")
    assert lab["s"].status == "interrupted"


def test_kills_while_the_database_is_being_made_lose_nothing(cli, lab):
    words, delays = "run craps --rounds 2e7 --seed 1 --name k --jobs 1", random.Random(1)
    for longest in (0.0, 0.01, 0.1, 0.5, 2):
        for file in cli.folder.glob("rollbook.sqlite*") if longest < 0.5 else ():
            file.unlink()
        child = cli.start(words)
        wait_for(lab.path.exists)
        time.sleep(delays.uniform(0, longest))
        with contextlib.suppress(ProcessLookupError):  # it may have finished by now
            os.killpg(child.pid, signal.SIGKILL)
        child.communicate()
        assert set(lab.runs()["status"]) <= {"interrupted", "complete"}
        lab.run("craps", rounds=5, name=f"after {longest}")
    lab.run("craps", rounds=2e7, seed=1, name="k")
    lab.run("craps", rounds=2e7, seed=1, name="undisturbed")
    assert digest(lab, "k") == digest(lab, "undisturbed")


def test_killed_workers_chunks_are_played_again(cli, lab, undisturbed):
    child = start_stuck(cli, lab)
    for process in workers_of(child.pid):
        process.kill()
    (cli.folder / "hold").unlink()
    assert "played again" in cli.finish(child).stderr
    assert digest(lab, "s") == undisturbed[0]


def test_running_out_of_memory_is_not_recorded_against_the_round(cli, lab, undisturbed):
    cli.write("memory", "")
    cli(f"{RUN} --on-error record --jobs 1")
    assert digest(lab, "s") == undisturbed[0] and not (cli.folder / "memory").exists()


@pytest.mark.parametrize(
    ("how", "flag", "said"),
    [
        ("crash", "", "killed its worker 3 times"),
        ("spin", "--round-timeout 0.5s", "did not return within 0.5 s"),
    ],
)
def test_a_round_that_kills_or_hangs_its_worker_is_named(cli, lab, undisturbed, how, flag, said):
    cli.write(how, "")
    told = cli(f"{RUN} --jobs 1 {flag}", code=1).stderr
    assert any(f"round {number} {said}" in told for number in undisturbed[1])
    assert lab["s"].status == "failed"
    (cli.folder / how).unlink()
    lab.resume(jobs=1)
    assert digest(lab, "s") == undisturbed[0]


def test_a_leak_that_fills_each_worker_is_blamed_on_no_round(cli, lab):
    cli.write(
        "leaky.py",
        """
        import os, resource, psutil

        def f(rng) -> float:
            if not hasattr(os, "leaked"):
                os.leaked, used = [], psutil.Process().memory_info().vms
                resource.setrlimit(resource.RLIMIT_AS, (used + (3 << 30), -1))
            os.leaked.append(bytes(10 << 20))  # never touched, so it takes no real memory
            return rng.random()
        """,
    )
    said = cli("run leaky.py:f --rounds 1500 --seed 1 --jobs 2").stderr
    assert said.count("worker was lost") == 1
    assert lab.open().status == "complete" and len(lab.open().rounds().dropna()) == 1500


def test_a_compiled_round_that_never_returns_is_named(lab):
    @rollbook.experiment(compile=True)
    def endless(dice: rollbook.Stream) -> int:
        stuck = dice.integers(5000) == 0
        while stuck and dice.die(6) < 7:
            pass
        return 1

    first = next(n for n in range(10**6) if _stream(n).integers(5000) == 0)
    with pytest.raises(rollbook.RunFailed, match=f"round {first} did not return"):
        lab.run(endless, rounds=first + 99, seed=1, round_timeout=0.5, jobs=1)


def _stream(number):
    return rollbook.Stream(cell_key(1, {}, {}), number)


def test_slow_rounds_are_committed_one_by_one(cli, lab):
    run = lab.run(lambda rng: time.sleep(0.6) or 1, rounds=4, jobs=2)
    assert run.status == "complete"
    assert execute_sql(lab.path, "SELECT max(stop - start) FROM chunks") == [(1,)]


def test_a_live_run_is_refused_to_others_who_are_told_who_has_it(cli, lab, undisturbed):
    child = start_stuck(cli, lab)
    assert f"held by process {child.pid}" in cli("resume s", code=1).stderr
    with pytest.raises(rollbook.RollbookError, match="is running"):
        lab.delete("s")
    (cli.folder / "hold").unlink()
    cli.finish(child)
    assert digest(lab, "s") == undisturbed[0]
    assert [file.name for file in cli.folder.glob("rollbook.sqlite*")] == ["rollbook.sqlite"]


def test_a_disk_that_fills_leaves_a_file_that_resumes(cli, lab):
    def small_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (12 << 20, 12 << 20))

    lab.run("craps", rounds=3e7, seed=1, name="roomy")
    full = rollbook.Lab(cli.folder / "full.sqlite")
    words = "run craps --rounds 3e7 --seed 1 --name tight --db full.sqlite --jobs 1"
    assert "Make room" in cli(words, code=1, preexec_fn=small_disk).stderr
    assert full["tight"].status == "interrupted" and quietly(full.verify)["ok"].all()
    full.resume()
    assert digest(full, "tight") == digest(lab, "roomy")


def test_a_target_that_cannot_fit_is_announced(cli):
    child = cli.start("run craps --rounds 1e13")
    assert any("the disk has" in line for line in child.stderr)


def test_eight_runs_start_together_on_a_new_file(cli, lab):
    rollbook.Lab(cli.folder / "warm.sqlite").run("craps", rounds=1)
    children = [cli.start(f"run craps --rounds 1e5 --chunk-size 5000 --seed {n}") for n in range(8)]
    for child in children:
        cli.finish(child)
    assert list(lab.runs()["status"]) == ["complete"] * 8 and lab.verify()["ok"].all()


def test_readers_get_consistent_labelled_answers_while_the_run_goes_on(cli, lab):
    child = cli.start("run craps --rounds 1e11 --name live --jobs 1")
    wait_for(lambda: rounds_done(lab, "live"))
    run = lab["live"]
    stalled = quietly(run.batches)
    stalled.read_next_batch()  # a reader that never finishes
    with pytest.warns(rollbook.ResultWarning, match="still running"):
        table, counted = run.table(), run.sql("SELECT count(*) AS n FROM rounds")
    for answer, n in ((table, table["rounds"][0]), (counted, counted["n"][0])):
        assert f"with {n:,} of" in answer.attrs["notes"][0]
    lab.backup(cli.folder / "during.sqlite")
    grown = lab.path.stat().st_size + 10_000_000
    while lab.path.stat().st_size < grown:
        assert child.poll() is None
        quietly(run.table, "lengths")
    os.killpg(child.pid, signal.SIGKILL)
    child.communicate()
    lab.backup(cli.folder / "after.sqlite")
    checked = [
        quietly(rollbook.Lab(cli.folder / f"{n}.sqlite").verify) for n in ("during", "after")
    ]
    assert checked[0]["ok"][0] and checked[1]["ok"][0]
    assert 0 < checked[0]["rounds"][0] < checked[1]["rounds"][0] == rounds_done(lab, "live")


def test_a_slow_writer_holds_the_workers_back(lab, monkeypatch):
    handed_out, backlog = [], []
    submit, add = LocalPool.submit, ChunkWriter.add

    def counting_submit(pool, task):
        handed_out.extend(task.pieces if task.action.__name__ == "play" else ())
        submit(pool, task)

    def slow_add(writer, connection, chunks):
        time.sleep(0.15)
        add(writer, connection, chunks)
        backlog.append(sum(map(len, handed_out)) - sum(writer.done.values()))

    monkeypatch.setattr(LocalPool, "submit", counting_submit)
    monkeypatch.setattr(ChunkWriter, "add", slow_add)
    lab.run("craps", rounds=1e8, jobs=1, chunk_size=1 << 22)
    assert len(backlog) > 5 and max(backlog) <= 3 << 22


def test_threads_may_run_and_lock_like_processes(lab):
    with concurrent.futures.ThreadPoolExecutor() as pool:
        runs = list(pool.map(lambda seed: lab.run("craps", rounds=1e5, seed=seed), [1, 1, 2]))
    assert digest(lab, runs[0].name) == digest(lab, runs[1].name) != digest(lab, runs[2].name)


def test_workers_use_one_thread_and_only_the_usable_cores(cli):
    cli.write(
        "f.py",
        "import os, time\ndef f(rng): time.sleep(0.01); return os.environ['OMP_NUM_THREADS']",
    )
    one_core = {min(os.sched_getaffinity(0))}
    told = cli("run f.py:f --rounds 120", preexec_fn=lambda: os.sched_setaffinity(0, one_core))
    assert "on 1 job" in told.stderr
    assert cli.json("query tally")[0]["value"] == "1"


def test_odd_paths_work_and_a_read_only_folder_can_be_read(cli, tmp_path):
    folder = tmp_path / "50% done? #é 名"
    folder.mkdir()
    lab = rollbook.Lab(folder / "a%20b?mode=ro.sqlite")
    lab.run("craps", rounds=100, seed=1)
    assert [file.name for file in folder.iterdir()] == [lab.path.name]
    lab.path.chmod(0o444)
    folder.chmod(0o555)
    # Permissions bind root only once it has given up the right to override them.
    restrain = ["setpriv", "--bounding-set=-dac_override"] * (os.geteuid() == 0)
    if restrain and not shutil.which("setpriv"):
        pytest.skip("root ignores permissions")

    def command(*words):
        line = [*restrain, BIN / "rollbook", *words, "--db", lab.path]
        return subprocess.run(line, capture_output=True, text=True, stdin=subprocess.DEVNULL)

    try:
        assert command("query").returncode == command("verify").returncode == 0
        refusal = command("run", "craps")
        assert refusal.returncode == 2 and "read-only" in refusal.stderr
    finally:
        folder.chmod(0o755)


@pytest.mark.parametrize("step", ["_collect_notes", "build_app"])
def test_ctrl_c_while_the_command_starts_shows_no_traceback(shell, step):
    script = f"""
import signal, rollbook.cli.main as cli
cli.{step} = lambda *_: signal.raise_signal(signal.SIGINT)
cli.main()
"""
    shell(["-c", script], program="python", code=130)


def test_a_signal_that_lands_in_a_finaliser_still_stops_the_command(shell):
    script = """
import signal, time, rollbook.cli.main as cli
class Doomed:
    def __del__(self): signal.raise_signal(signal.SIGTERM)
cli.build_app = lambda _: (bool(Doomed()), time.sleep(20))
cli.main()
"""
    assert shell(["-c", script], program="python", code=143).stderr == "Interrupted.\n"


def test_a_signal_that_a_library_turns_into_another_error_reads_interrupted(
    cli, monkeypatch, caplog
):
    def interrupted_library(_):
        try:
            signal.raise_signal(signal.SIGTERM)
        finally:
            logging.getLogger("library").exception("closing")
            raise AssertionError

    monkeypatch.setattr("rollbook.cli.main.build_app", interrupted_library)
    assert cli("runs", code=143).stderr == "Interrupted.\n" and not caplog.records
