"""The coordinator, with a real file and a pool that plays in this process and fails to order."""

import pytest

import rollbook
from rollbook.code import loading, preparing
from rollbook.db.store import Store
from rollbook.launch.coordinator import Coordinator
from rollbook.launch.plan import Plan
from rollbook.launch.signals import Interruptions
from rollbook.launch.workers import RoundFailed, Workers
from rollbook.play import worker
from rollbook.play.tasks import Lost
from rollbook.reporting import Reporter

from support import digest, quietly

TIMEOUT = {"cause": "did not return within 1 s", "final": True}


class FaultyPool:
    """Answers the newest task first. One that holds round `at` is lost, `times` times."""

    workers = 2

    def __init__(self, package, at, times, fault):
        self.package, self.at, self.times, self.fault = package, at, times, fault
        self.tasks, self.most = [], 0

    in_flight = property(lambda self: len(self.tasks))

    def grow(self, workers, tasks): ...

    def submit(self, task):
        self.tasks.append(task)
        self.most = max(self.most, len(self.tasks))

    def collect(self, timeout):
        task = self.tasks.pop()
        for piece in task.pieces:
            if self.times and piece.start <= self.at < piece.stop:
                self.times -= 1
                return [(task, Lost(at=(piece.cell_id, self.at), **self.fault))]
        return [(task, worker.work(self.package, task))]


def extend(lab, times=0, on_error="stop", **fault):
    """Plays rounds 10 to 999 of a run, of which round 500 may go wrong."""
    options = {"seed": 1, "compile": False, "on_error": on_error, "jobs": 1}
    lab.run("craps", rounds=10, name="r", **options)
    lab.resume("r", rounds=1000, max_time=1e-9)
    package, _ = preparing.prepare(loading.load("craps"), lab.path, compiled=False)
    pool = FaultyPool(package, 500, times, fault)
    with Store(lab.path, write=True) as store:
        with store.reading() as db:
            run = db.run("r")
        workers = Workers(pool, package, Interruptions(None), Reporter(enabled=False))
        Coordinator(store, run, workers, Plan(run, chunk_size=64)).play()
    return pool


def test_answers_out_of_order_and_lost_tasks_change_no_round(lab):
    pool = extend(lab, times=2, cause="killed its worker")
    lab.run("craps", rounds=1000, seed=1, name="undisturbed")
    assert digest(lab, "r") == digest(lab, "undisturbed")
    assert pool.times == 0 and pool.most <= 3 * pool.workers


@pytest.mark.parametrize("fault", [TIMEOUT, {"cause": "killed its worker"}])
def test_a_round_to_blame_is_named_and_those_just_before_it_are_kept(lab, fault):
    with pytest.raises(RoundFailed) as raised:
        extend(lab, times=99, **fault)
    assert raised.value.failure.round == 500
    assert list(quietly(lab["r"].rounds, 490, 501)["round"]) == list(range(490, 500))


def test_a_timeout_can_be_recorded_and_is_never_played_again_unasked(lab):
    extend(lab, times=99, on_error="record", **TIMEOUT)
    assert lab["r"].status == "complete"
    assert quietly(lab["r"].table, "errors").loc[:, :"round"].values.tolist() == [
        ["RoundTimeout", TIMEOUT["cause"], 1, 500]
    ]
    assert quietly(lab.verify, replay=1)["ok"].all()
    assert quietly(lab.resume("r", retry_failed=True).table, "errors").empty


def test_a_timeout_among_the_first_rounds_is_recorded_too(lab):
    def hangs(rng):
        import time

        x = rng.random()
        return time.sleep(60) if x < 0.03 else x

    run = lab.run(hangs, rounds=60, seed=1, round_timeout=1, on_error="record", name="h")
    x = lab.run(lambda rng: rng.random(), rounds=60, seed=1).rounds()["value"]
    assert quietly(run.rounds)["value"].equals(x.mask(x < 0.03)) and (x < 0.03).any()
    with pytest.raises(rollbook.RunFailed, match="did not return"):
        lab.run(hangs, rounds=60, seed=1, round_timeout=1, name="stopped", jobs=1)
    first = (x < 0.03).argmax()  # a task beyond it may have been finished too
    assert list(quietly(lab["stopped"].rounds, 0, first + 1)["value"]) == list(x[:first])
    resumed = lab.resume("stopped", code=hangs, on_error="record")  # with the stored limit
    assert quietly(resumed.rounds)["value"].equals(x.mask(x < 0.03))
