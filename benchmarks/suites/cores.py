"""Many workers on a small machine, and from what their tasks cost, how many one run could feed."""

import os
import time
from dataclasses import dataclass
from unittest import mock

import distributed
from suites import cluster, stages

import rollbook
from rollbook.db.records import CellRecord, Policy, RunRecord
from rollbook.launch.coordinator import Coordinator
from rollbook.launch.plan import Plan
from rollbook.limits import MAX_CHUNK_ROUNDS

import harness

OWN = harness.HERE / "own_experiments.py"
WORKERS, NAP_SECONDS = 64, 0.01
PROCESSES = int(os.environ.get("PROCESSES", "8"))  # of Dask, which share the 64 threads
NAPS = harness.sized(WORKERS * 6000)
CORES = 1000
SUMMARY_BYTES = 70 / MAX_CHUNK_ROUNDS  # a round, as they travel


def seconds_at_work(naps: int, where: str) -> float:
    """From each worker's first round until the command has ended, on average."""
    with harness.scratch() as folder:
        line = f"{OWN}:nap folder={folder} --rounds {naps} --jobs {WORKERS} {where}"
        (row,), ended = harness.fresh_run(line).json, time.time()
        harness.check_near(row["mean"], 0.5, row["se"])
        signed = sorted((file.name.split() for file in folder.iterdir()), reverse=True)
        starts = [float(began) for began in dict(signed).values()]
    return ended - sum(starts) / len(starts)


def beside_the_ideal(place: str, where: str) -> None:
    ideal, title = NAPS * NAP_SECONDS / WORKERS, f"{WORKERS} workers whose rounds sleep, {place}"
    long, short = (seconds_at_work(naps, where) for naps in (NAPS, NAPS // 4))
    harness.print_value(f"{title}, to the end", ideal / long, "of the ideal", at_least=0.93)
    harness.print_value(f"{title}, in mid-run", 0.75 * ideal / (long - short), "of the ideal")


@dataclass(frozen=True)
class Load:
    """What a run's tasks cost. Heartbeats and waiting are counted in."""

    tasks: int
    bytes: int
    scheduler: float  # CPU seconds
    writer: float  # and for the writer, any more that it waited for the disk
    task_cost: float  # as the run itself saw it, at its end


def load_of(client: distributed.Client, experiment: str, **options: object) -> Load:
    def seconds() -> tuple[float, float]:
        return client.run_on_scheduler(time.process_time), time.process_time()

    sizes, take, play, found = [], Coordinator._take, Coordinator._loop, []

    def counted(self, task, played):
        sizes.append(sum(len(row[3]) for stretch in played.chunks for row in stretch.rows))
        take(self, task, played)

    def timed(self):
        before, own = seconds(), time.thread_time()
        play(self)
        scheduler, writer = (b - a for a, b in zip(before, seconds(), strict=True))
        waited = max(self._busy - (time.thread_time() - own), 0)
        found.extend([scheduler, writer + waited, self._task_cost])

    with harness.scratch() as folder, mock.patch.multiple(Coordinator, _take=counted, _loop=timed):
        lab = rollbook.Lab(folder / "weighed.sqlite")
        lab.run(experiment, seed=1, scheduler=client, progress=False, **options)
    return Load(len(sizes), sum(sizes), *found)


def project(client: distributed.Client) -> None:
    with harness.scratch() as folder:
        small = load_of(client, f"{OWN}:nap", params={"folder": str(folder)}, rounds=NAPS // 4)
    craps = stages.Game("craps")
    a_summary = stages.writer_nanoseconds(craps, "summaries") * craps.size / 1e9
    harness.print_value("The writer: a chunk's summary", 1e6 * a_summary, "µs")
    heavy = load_of(client, f"{OWN}:three_floats", rounds=harness.sized(3 * 10**7), jobs=2)
    costs = {}
    for who in ("scheduler", "writer"):
        a_task = getattr(small, who) / small.tasks
        a_byte = (getattr(heavy, who) - a_task * heavy.tasks) / heavy.bytes
        costs[who] = a_task, a_summary * (who == "writer"), a_byte
        harness.print_value(f"The {who}: a task", 1e3 * a_task, "ms")
        harness.print_value(f"The {who}: a megabyte", 1e9 * a_byte, "ms")
    for title, seconds, size, keep in (
        ("10 ms rounds, three floats", 1e-2, 24, "rounds"),
        ("1 ms rounds, three floats", 1e-3, 24, "rounds"),
        ("100 µs rounds, a flag", 1e-4, 1 / 8, "rounds"),
        ("100 µs rounds, three floats", 1e-4, 24, "rounds"),
        ("The coverage study", 2e-5, 8, "rounds"),
        ("The coverage study, summaries", 2e-5, SUMMARY_BYTES, "summaries"),
        ("Craps, summaries", 9e-9, SUMMARY_BYTES, "summaries"),
        ("Craps", 1.2e-8, 0.71, "rounds"),
    ):
        plan = Plan(RunRecord("", "", 1, 1, (), policy=Policy(keep=keep)))
        plan.add([(CellRecord({}, 1, 1, id=1), [range(10**18)])])
        plan.observe(1, seconds)
        plan.pace(CORES, small.task_cost, 1e9, 1e9)
        pieces = [plan.take(CORES) for _ in range(20)][-1]
        rounds = sum(map(len, pieces))
        busiest = max(
            t + c * (rounds // MAX_CHUNK_ROUNDS) + b * rounds * size for t, c, b in costs.values()
        )
        title = f"{title}, in tasks of {rounds * seconds:.2g} s: projected"
        harness.print_value(title, rounds * seconds / busiest, "cores", at_least=CORES)


def main() -> None:
    beside_the_ideal("locally", "")
    with cluster.started(PROCESSES, WORKERS // PROCESSES) as dask:
        beside_the_ideal("on Dask", f"--scheduler {dask.address}")
        with distributed.Client(dask.address) as client:
            project(client)
