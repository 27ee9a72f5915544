"""The `rollbook` command in a real process, forked from one that has made its imports."""

import concurrent.futures
import functools
import multiprocessing
import os
import signal
import sys
from multiprocessing import forkserver
from pathlib import Path
from unittest import mock

import cloudpickle

_CONTEXT = multiprocessing.get_context("forkserver")


@functools.cache
def _start_server():
    _CONTEXT.set_forkserver_preload(["forked", "warmed_up"])
    with mock.patch.dict(os.environ, PYTHONPATH=str(Path(__file__).parent)):
        forkserver.ensure_running()


class Forked:
    """As much of a `subprocess.Popen` as tests use. It has a session of its own."""

    def __init__(self, words, cwd, env, preexec_fn=None):
        _start_server()
        self.args = words
        (stdin, ours), (out, stdout), (err, stderr) = (_CONTEXT.Pipe(duplex=False) for _ in "012")
        ready, saying_ready = _CONTEXT.Pipe(duplex=False)
        first = cloudpickle.dumps(preexec_fn)
        self._process = _CONTEXT.Process(
            target=_command, args=(words, cwd, env, first, (stdin, stdout, stderr), saying_ready)
        )
        self._process.start()
        self.pid = self._process.pid
        self.stdin, self.stdout, self.stderr = (
            os.fdopen(os.dup(end.fileno()), mode)
            for end, mode in zip((ours, out, err), "wrr", strict=True)
        )
        for end in (stdin, ours, out, stdout, err, stderr, saying_ready):
            end.close()
        with ready:
            ready.recv()

    def poll(self):
        return self._process.exitcode

    returncode = property(poll)

    def wait(self, timeout=240):
        self._process.join(timeout)
        assert self.returncode is not None, "timed out"
        return self.returncode

    def send_signal(self, number):
        if self.poll() is None:
            os.kill(self.pid, number)

    def kill(self):
        self.send_signal(signal.SIGKILL)

    def communicate(self, input=None, timeout=240):
        threads = concurrent.futures.ThreadPoolExecutor(2)
        texts = threads.map(_read_all, (self.stdout, self.stderr), timeout=timeout)
        threads.shutdown(wait=False)
        if input:
            self.stdin.write(input)
        self.stdin.close()
        self.wait(timeout)
        return tuple(texts)


def _read_all(stream):
    if stream.closed:  # by an earlier call
        return ""
    with stream:
        return stream.read()


def _command(words, cwd, env, first, streams, ready):
    from rollbook.__main__ import main

    os.setsid()
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(env)
    for descriptor, stream in enumerate(streams):
        os.dup2(stream.fileno(), descriptor)
        stream.close()
    sys.stdin, sys.argv = os.fdopen(0, closefd=False), ["rollbook", *words]
    sys.stdout = sys.__stdout__ = os.fdopen(1, "w", closefd=False)
    sys.stderr = sys.__stderr__ = os.fdopen(2, "w", 1, errors="backslashreplace", closefd=False)
    if prepare := cloudpickle.loads(first):
        prepare()
    with ready:
        ready.send(True)
    main()
