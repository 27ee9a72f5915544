import numpy as np


def picked(rng, pick):
    return float(pick(rng.random((2, 2))))


def test_values_named_in_the_call_serve_the_rest_of_the_process(lab):
    lab.run(picked, sweep={"pick": {"max": np.max, "mid": np.median}}, rounds=3, jobs=1)
    assert lab.resume(rounds=4, jobs=1).status == "complete"
