"""A run shares a program with its caller, and a round may have pools of its own."""

import concurrent.futures
import gc
import locale
import logging
import multiprocessing
import os
import signal

import psutil
import pytest

from rollbook.code.loading import load

from support import are_gone, digest, wait_for

NESTED = """
    import multiprocessing, os, pathlib, subprocess, itertools
    import joblib

    def square(x):
        return x * x

    def plain(rng):
        return sum(map(square, rng.random(3)))

    def with_joblib(rng):
        return sum(joblib.Parallel(2)(joblib.delayed(square)(x) for x in rng.random(3)))

    def with_pool(rng):
        with multiprocessing.Pool(2) as pool:
            return sum(pool.map(square, rng.random(3)))

    def stuck(rng):
        subprocess.Popen(["sleep", "200"], start_new_session=True)
        with multiprocessing.Pool(1):
            pathlib.Path("held").touch()
            sum(itertools.repeat(0))  # never lets go of the interpreter's lock
"""


def test_a_library_call_leaves_the_process_as_it_found_it(shell):
    script = """
import multiprocessing, os, signal, sys, threading, warnings
import psutil, rollbook

def state():
    return (
        [signal.getsignal(number) for number in signal.valid_signals()],
        signal.pthread_sigmask(signal.SIG_BLOCK, []),
        dict(os.environ), os.getcwd(), list(sys.warnoptions), sys.stdout,
        multiprocessing.get_start_method(allow_none=True),
        threading.enumerate(),
        {child.pid for child in psutil.Process().children(recursive=True)},
    )

def same_after(experiment):
    before = state()
    rollbook.Lab().run(experiment, rounds=100, jobs=2)
    assert state() == before, [(a, b) for a, b in zip(before, state()) if a != b]

signal.signal(signal.SIGTERM, print)
same_after(lambda rng: rng.random())
same_after("craps")

import joblib
pids = lambda: set(joblib.Parallel(2)(joblib.delayed(os.getpid)() for _ in range(4)))
own = pids()
with joblib.parallel_config(backend="threading", n_jobs=3, verbose=99, require="sharedmem"):
    same_after(lambda rng: rng.random())
    assert joblib.effective_n_jobs(None) == 3
assert pids() <= state()[-1] and own <= state()[-1]
"""
    assert shell(["-c", script], program="python").stdout == ""


def test_threads_run_their_own_code_at_once(lab, cli):
    files = [cli.write(f"by_{n}.py", f"def f(rng): return {n} * rng.random()") for n in (1, 2, 3)]

    def run(file, name):
        return lab.run(f"{file}:f", rounds=200, seed=1, jobs=2, name=name)

    with concurrent.futures.ThreadPoolExecutor(3) as threads:
        runs = list(threads.map(run, files, "abc"))
    values = [run.rounds()["value"] for run in runs]
    assert values[1].equals(2 * values[0]) and values[2].equals(3 * values[0])


@pytest.mark.parametrize("function", ["with_joblib", "with_pool"])
def test_a_round_may_use_a_pool_of_its_own(lab, cli, function):
    cli.write("nested.py", NESTED)
    for name in ("plain", function):
        said = cli(f"run nested.py:{name} --rounds 3 --seed 1 --jobs 1 --name {name}").stderr
        assert "Warning" not in said
    assert digest(lab, function) == digest(lab, "plain")


def test_no_process_outlives_a_killed_command(cli):
    cli.write("nested.py", NESTED)
    child = cli.start("run nested.py:stuck --jobs 1")
    wait_for((cli.folder / "held").exists)
    family = psutil.Process(child.pid).children(recursive=True)
    assert "sleep" in [process.name() for process in family]
    os.killpg(child.pid, signal.SIGKILL)
    cli.finish(child, -9)  # its pipes close
    wait_for(lambda: are_gone(family), 10)


def test_loading_a_file_undoes_what_it_sets_in_the_standard_library(cli):
    def state():
        os.umask(mask := os.umask(0o77))
        method = multiprocessing.get_start_method(allow_none=True)
        return mask, method, gc.isenabled(), logging.root.manager.disable, locale.getlocale()

    file = cli.write(
        "f.py",
        """
        import gc, locale, logging, multiprocessing, os
        os.umask(0o7), gc.disable(), logging.disable(), locale.setlocale(locale.LC_ALL, "C")
        multiprocessing.set_start_method("spawn", force=True)
        def f(rng): return 1
        """,
    )
    before = state()
    load(str(file))
    assert state() == before
