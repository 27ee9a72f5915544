"""The coverage study under other harnesses: METHOD ROUNDS JOBS. Prints the share covered."""

import os
import sys

os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"

import numpy as np

TASK = 10_000  # rounds in a task, so that no harness pays for each round


def coverage(rng, n=10):
    x = rng.exponential(size=n)
    half = 1.96 * x.std(ddof=1) / n**0.5
    return abs(x.mean() - 1) < half, 2 * half


def plain_task(seed, rounds):
    rng = np.random.default_rng(seed)
    return sum(bool(coverage(rng)[0]) for _ in range(rounds))


def psweep_task(pset):
    return {"covered": plain_task(pset["seed"], TASK)}


def with_psweep(rounds, jobs):
    """Stores a count for each task."""
    import psweep

    tasks = psweep.plist("seed", range(rounds // TASK))
    return psweep.run(psweep_task, tasks, poolsize=jobs)["covered"].sum()


class Sampler:
    def compiled_sampler_for_task(self, task):
        self.rng = np.random.default_rng()
        return self

    def handles_throttling(self):
        return False

    def sample(self, suggested_shots):
        import sinter

        misses = sum(not coverage(self.rng)[0] for _ in range(suggested_shots))
        return sinter.AnonTaskStats(shots=suggested_shots, errors=misses)


def with_sinter(rounds, jobs):
    """Stores running counts, in its resume file."""
    import sinter
    import stim

    (stats,) = sinter.collect(
        num_workers=jobs,
        tasks=[sinter.Task(circuit=stim.Circuit(), decoder="coverage")],
        custom_decoders={"coverage": Sampler()},
        max_shots=rounds,
        max_batch_size=TASK,
        save_resume_filepath="stats.csv",
    )
    return rounds * (1 - stats.errors / stats.shots)


if "sinter" in sys.argv[1:2]:  # its workers import this file again, and check the sampler's class
    import sinter

    sinter.Sampler.register(Sampler)

if __name__ == "__main__":
    rounds, jobs = map(int, sys.argv[2:])
    print(globals()[f"with_{sys.argv[1]}"](rounds, jobs) / rounds)
