"""Real schedulers and workers, as processes on loopback, far from the user's files."""

import contextlib
import json
import multiprocessing
import os
import signal
import socket
import subprocess
import sys

import distributed
import psutil
import pytest

import rollbook
from rollbook.code import loading, preparing
from rollbook.pools.dask import client, environment_check

from support import Shell, are_gone, digest, quietly, rounds_done, wait_for

LOOPBACK = "--host 127.0.0.1 --no-dashboard --dashboard-address 127.0.0.1:0"
STUDY = """
    import os, random, time, warnings
    import rollbook
    from scipy.special import erf
    from sizes import SIZE

    def noisy(rng, shift: float = 0.0) -> float:
        import late
        x = rng.normal(size=SIZE).mean()
        if x > 0.3:
            warnings.warn("high")
        time.sleep(0.0005)  # lets other threads in
        return late.twice(erf(x)) + shift

    def slow(rng) -> float:
        time.sleep(0.01)
        return rng.random()

    def setting(rng) -> dict:
        return {"blas": os.environ["OPENBLAS_NUM_THREADS"], "hash": hash("a"), "pid": os.getpid()}

    def sometimes_global(rng) -> float:
        return random.random() if rng.random() < 0.002 else 0.0

    def hangs(rng) -> float:
        x = rng.random()
        if x < 0.002:
            time.sleep(600)
        return x

    def crashes(rng) -> float:
        x = rng.random()
        if x < 0.002:
            os._exit(3)
        return x
"""


class Cluster:
    def __init__(self, shell):
        self.shell = shell
        file = shell.folder / "scheduler.json"
        self.scheduler = self._start(f"scheduler --port 0 --scheduler-file {file}")
        self.address = json.loads(
            wait_for(lambda: file.exists() and file.read_text().endswith("}") and file.read_text())
        )["address"]
        self.client = distributed.Client(self.address, set_as_default=False)

    def _start(self, words, env=None):
        env = {"DASK_TEMPORARY_DIRECTORY": str(self.shell.folder), **(env or {})}
        quiet = dict.fromkeys(("stdout", "stderr"), subprocess.DEVNULL)
        return self.shell.start(f"{words} {LOOPBACK}", program="dask", env=env, **quiet)

    def add_worker(self, options="--nthreads 1 --no-nanny", env=None):
        before = self.client.nthreads().keys()
        worker = self._start(f"worker {self.address} {options}", env)
        wait_for(lambda: self.client.nthreads().keys() - before)
        return worker

    def tasks(self):
        return self.client.run_on_scheduler(lambda dask_scheduler: list(dask_scheduler.tasks))


@contextlib.contextmanager
def started(tmp_path_factory):
    with Shell(tmp_path_factory.mktemp("cluster")) as shell:
        cluster = Cluster(shell)
        try:
            yield cluster
        finally:
            cluster.client.close()


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """One worker as `dask worker` starts it: under a nanny, with several threads."""
    with started(tmp_path_factory) as cluster:
        cluster.add_worker("--nthreads 2", env={"OPENBLAS_NUM_THREADS": "4", "PYTHONHASHSEED": "1"})
        yield cluster


@pytest.fixture
def empty_cluster(tmp_path_factory):
    with started(tmp_path_factory) as cluster:
        yield cluster


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    shell = Shell(tmp_path_factory.mktemp("study"))
    shell.write("sizes.py", "SIZE = 7")
    shell.write("late.py", "def twice(x): return 2 * x")
    return shell.write("far_study.py", STUDY)


def players(cluster):
    """The processes that the one worker has started."""
    (pid,) = cluster.client.run(os.getpid).values()
    return psutil.Process(pid).children(recursive=True)


def read_until(child, text):
    lines = []
    while text not in "".join(lines):
        lines.append(child.stderr.readline())
        assert lines[-1], "".join(lines)
    return "".join(lines)


def test_a_built_in_gives_the_rounds_of_a_local_run(cluster, lab):
    def state():
        return dict(os.environ), multiprocessing.current_process().daemon

    same, before = {"rounds": 300_000, "seed": 1}, cluster.client.run(state)
    lab.run("craps", name="here", **same)
    lab.run("craps", name="there", scheduler=cluster.address, chunk_size=7_001, **same)
    assert digest(lab, "there") == digest(lab, "here")
    assert cluster.client.run(state) == before
    assert all(is_daemon and "MALLOC_TRIM_THRESHOLD_" in env for env, is_daemon in before.values())
    wait_for(lambda: not players(cluster))


def test_a_search_takes_the_path_of_a_local_one(cluster, lab):
    same = {"for_": "throws=1..99", "target": "(boxcars > 0)=0.5", "within": "5%", "seed": 1}
    here = lab.solve("boxcars", name="here", compile=False, **same)
    there = lab.solve("boxcars", name="there", compile=False, scheduler=cluster.address, **same)
    assert there.table().equals(here.table()) and digest(lab, "there") == digest(lab, "here")


def test_a_users_file_and_its_imports_reach_workers_that_keep_each_rounds_warnings(
    cluster, lab, study
):
    same = {"sweep": {"shift": [0.0, 1.0]}, "seed": 2}
    here = lab.run(f"{study}:noisy", name="here", rounds=600, jobs=1, **same)
    lab.run(f"{study}:noisy", name="there", rounds=100, jobs=1, **same)
    there = lab.resume("there", rounds=600, scheduler=cluster.client, chunk_size=50)
    assert digest(lab, "there") == digest(lab, "here")
    assert len(quietly(here.table, "errors"))
    assert quietly(there.table, "errors").equals(quietly(here.table, "errors"))
    assert cluster.client.status == "running"
    wait_for(lambda: not players(cluster) and not cluster.tasks())


def test_jobs_caps_the_processes_which_are_set_up_as_local_ones(cluster, lab, study):
    same = {"rounds": 200, "unrepeatable": True, "jobs": 1, "chunk_size": 10}
    here = quietly(lab.run(f"{study}:setting", **same).rounds)
    there = quietly(lab.run(f"{study}:setting", scheduler=cluster.client, **same).rounds)
    assert there["pid"].nunique() == 1
    assert set(there["blas"]) == {"1"}
    assert set(there["hash"]) == set(here["hash"])


def test_a_rare_draw_from_a_global_generator_is_caught(cluster, lab, study):
    with pytest.raises(rollbook.RunFailed, match="draws from Python's random module"):
        lab.run(f"{study}:sometimes_global", rounds=5000, seed=1, scheduler=cluster.client, jobs=1)


@pytest.mark.parametrize(
    ("function", "timeout", "says"),
    [("hangs", 1, "did not return within 1 s"), ("crashes", None, "killed its worker 3 times")],
)
def test_a_round_that_hangs_or_crashes_is_named_and_the_cluster_lives(
    cluster, lab, study, function, timeout, says
):
    workers = cluster.client.nthreads()
    options = {"scheduler": cluster.client, "jobs": 1, "round_timeout": timeout}
    with pytest.raises(rollbook.RunFailed, match=rf"round \d+ {says}"):
        lab.run(f"{study}:{function}", rounds=5000, seed=1, **options)
    assert cluster.client.nthreads() == workers
    wait_for(lambda: not players(cluster))


def test_a_large_package_is_not_sent_with_every_task(cluster, lab):
    table = os.urandom(3_000_000)

    def look_up(rng) -> int:
        return table[rng.integers(len(table))]

    def count_bytes(dask_scheduler):
        from distributed.diagnostics.plugin import SchedulerPlugin

        class Counter(SchedulerPlugin):
            def update_graph(self, scheduler, *, tasks, **_):
                import pickle

                specs = (scheduler.tasks[key].run_spec for key in tasks)
                scheduler.sizes |= {spec.key: len(pickle.dumps(spec)) for spec in specs}

        dask_scheduler.sizes = {}
        dask_scheduler.add_plugin(Counter(), name="counter")

    cluster.client.run_on_scheduler(count_bytes)
    lab.run(look_up, rounds=300, chunk_size=1, scheduler=cluster.client, jobs=1)
    cluster.client.unregister_scheduler_plugin("counter")
    sizes = cluster.client.run_on_scheduler(lambda dask_scheduler: dask_scheduler.sizes)
    assert len(sizes) > 3
    assert len(table) < sum(sizes.values()) < 2 * len(table)


def test_an_adaptive_cluster_is_asked_to_grow_for_as_long_as_a_run_lasts(cluster, cli, study):
    def target():
        return cluster.client.sync(cluster.client.scheduler.adaptive_target)

    with Shell(cli.folder) as shell:
        child = shell.start(f"run {study}:slow --rounds 1e6 --scheduler {cluster.address}")
        wait_for(lambda: target() >= 8)
        child.send_signal(signal.SIGINT)
        shell.finish(child, code=130)
    wait_for(lambda: not cluster.tasks() and target() <= 1)


def test_a_run_outlasts_its_workers_and_then_its_scheduler(empty_cluster, lab, cli, study):
    cluster = empty_cluster
    line = f"run {study}:slow --rounds 1e6 --seed 3 --name long --scheduler {cluster.address}"
    waiting = cli.start(line)
    read_until(waiting, "no workers, so the run is waiting")
    waiting.send_signal(signal.SIGINT)
    assert cli.finish(waiting, 130).stderr.strip().endswith(f"--scheduler {cluster.address}")

    running = cli.start(f"resume long --scheduler {cluster.address}")
    read_until(running, "waiting")
    first = cluster.add_worker()
    wait_for(lambda: rounds_done(lab, "long"))
    orphans = psutil.Process(first.pid).children(recursive=True)
    first.kill()
    read_until(running, "waiting")
    before = rounds_done(lab, "long")
    wait_for(lambda: are_gone(orphans))
    cluster.add_worker()
    wait_for(lambda: rounds_done(lab, "long") > before + 50)

    cluster.client.close()
    cluster.scheduler.kill()
    said = cli.finish(running, 1).stderr.strip()
    assert f"scheduler at {cluster.address} was lost" in said
    assert said.endswith("rollbook resume long")
    assert lab["long"].status == "interrupted"
    rounds = int(quietly(lab["long"].rounds)["round"].max()) + 10
    lab.resume("long", rounds=rounds, jobs=1)
    lab.run(lambda rng: {"value": rng.random()}, rounds=rounds, seed=3, name="here", jobs=1)
    assert list(lab["long"].rounds().iloc[:, 1]) == list(lab["here"].rounds()["value"])


def test_a_worker_with_other_versions_is_named_and_gets_no_work(empty_cluster, lab, cli, study):
    cluster = empty_cluster
    odd = cluster.shell.write(
        "odd/numpy-1.0.dist-info/METADATA", "Metadata-Version: 2.1\nName: numpy\nVersion: 1.0\n"
    ).parents[1]
    good = cluster.add_worker()
    running = cli.start(
        f"run {study}:setting --unrepeatable --rounds 1e9 --chunk-size 10 --name mixed "
        f"--scheduler {cluster.address}"
    )
    wait_for(lambda: rounds_done(lab, "mixed"))
    path = os.pathsep.join(filter(None, [str(odd), os.getenv("PYTHONPATH")]))
    cluster.add_worker("--nthreads 1 --no-nanny --name stray", env={"PYTHONPATH": path})
    said = read_until(running, "so it gets no work")
    assert "'stray' at tcp://127.0.0.1:" in said
    assert "1.0 installed" in said
    before = rounds_done(lab, "mixed")
    wait_for(lambda: rounds_done(lab, "mixed") > before + 10_000)
    good.kill()
    assert "'stray'" in cli.finish(running, 1).stderr
    assert quietly(lab["mixed"].rounds)["pid"].nunique() == 1

    with pytest.raises(rollbook.RollbookError, match=r"no worker would .* 'stray'"):
        lab.run("craps", name="never", scheduler=cluster.client)
    assert "never" not in lab


def test_only_the_libraries_that_an_experiment_uses_must_match(cli):
    file = cli.write(
        "libraries_study.py",
        """
        import matplotlib
        from scipy.special import erf

        def f(rng) -> float:
            import zstandard
            return erf(rng.random())
        """,
    )
    loaded = loading.load(f"{file}:f")
    package = preparing.prepare(loaded, cli.folder, compiled=False)[0]
    needs = environment_check.Needs.of(package)
    used = {"matplotlib", "scipy", "zstandard"}
    assert set(needs.versions) == {"python", "rollbook", "numpy", *used}
    assert environment_check.shortfall(needs) == ""
    assert environment_check.shortfall(environment_check.Needs(needs.versions, "craps", -1)) == (
        "no craps at rules version -1"
    )


def test_an_address_where_nothing_answers_is_an_error_that_writes_nothing(lab, cli, monkeypatch):
    monkeypatch.setattr(client, "_CONNECT_SECONDS", 0.3)
    with socket.socket() as refusing, socket.socket() as silent:
        for reserved in (refusing, silent):
            reserved.bind(("127.0.0.1", 0))
        silent.listen()
        for address in [f"tcp://127.0.0.1:{s.getsockname()[1]}" for s in (refusing, silent)]:
            (line,) = cli(f"run craps --scheduler {address}", code=1).stderr.splitlines()
            assert line.startswith(f"error: no Dask scheduler answers at {address}")
    assert not lab.path.exists()


@pytest.mark.parametrize("address", ["", "127.0.0.1", "what://127.0.0.1:1", "127.0.0.1:99999", 7])
def test_what_is_no_address_is_refused(lab, address):
    with pytest.raises(rollbook.InputError, match="--scheduler takes an address"):
        lab.run("craps", scheduler=address)
    assert not lab.path.exists()


def test_without_dask_the_error_names_the_install_command(lab, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(rollbook.InputError, match=r"pip install 'rollbook\[dask\]'"):
        lab.run("craps", scheduler="")
