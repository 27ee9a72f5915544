"""Functions that were written with no thought of a Generator."""

import random

import numpy as np
import pytest

import rollbook
from rollbook.play import global_state
from rollbook.play.calls import round_seed
from rollbook.streams.keys import cell_key

from support import digest

SERIES = """
    import random

    def series(throws=24):
        return any(random.randint(1, 6) + random.randint(1, 6) == 12 for _ in range(throws))
"""


def test_global_seeding_gives_the_same_rounds_however_they_are_played(cli, lab):
    cli.write("dice.py", SERIES)
    (row,) = cli.json("run dice.py:series --seeding global --rounds 4000 --seed 1 --name a")
    assert abs(row["mean"] - 0.4914038761) < 3.5 * row["se"]
    cli.write("b.toml", "experiment = 'dice.py:series'\nseeding = 'global'\nseed = 1\nrounds = 900")
    cli("run b.toml --chunk-size 77 --jobs 2")
    cli("resume b --rounds 4000")
    assert digest(lab, "a") == digest(lab, "b")
    assert "matches the stored round" in cli("replay b 3210").stderr
    assert "with --seeding global" in cli("run b.toml --seeding generator", code=2).stderr


@pytest.mark.parametrize(
    ("text", "code", "flag"),
    [
        ("import random\ndef series(n): return random.randint(1, n)", 1, "--seeding global"),
        ("import random\ndef series(seed): return random.Random(seed).random()", 1, "argument"),
        ("import random\ndef series(n=1, seed=0): return random.Random(seed).random()", 2, "argum"),
    ],
)
def test_without_the_flag_the_error_names_it(cli, text, code, flag):
    cli.write("dice.py", text)
    assert flag in cli("run dice.py:series --jobs 1", code=code).stderr


def test_every_global_generator_is_seeded_each_with_other_numbers(cli, lab):
    cli.write(
        "every.py",
        """
        import random, numba, numpy as np, rollbook

        @numba.njit
        def jitted():
            return np.random.random(), random.random()

        @rollbook.experiment(seeding="global")
        def every():
            return random.random(), np.random.random(), *jitted()
        """,
    )
    cli("run every.py --rounds 300 --seed 1 --name a --jobs 1")
    assert len(set(lab["a"].rounds().filter(like="value_").to_numpy().flat)) == 1200
    assert lab.verify(replay=1)["ok"].all()


@pytest.mark.parametrize("name", ["seed", "random_state"])
def test_a_seed_is_passed_by_name_and_is_no_parameter(cli, lab, name):
    cli.write(
        "model.py",
        f"""
        import numpy as np

        def model(n=3, {name}=None, **unused):
            np.random.seed({name})
            return {{"given": {name}, "x": np.random.random(n).sum()}}
        """,
    )
    cli("run model.py:model n=1,2 --seeding argument --rounds 500 --seed 1 --chunk-size 99")
    rounds = lab.open().rounds()
    assert rounds["given"].is_unique and rounds["given"].between(0, 2**32 - 1).all()
    last = rounds.iloc[-1]
    assert last["x"] == np.random.RandomState(int(last["given"])).random(2).sum()
    assert "no parameter" in cli(f"run model.py:model {name}=1 --seeding argument", code=2).stderr


def test_no_two_rounds_of_a_cell_share_a_seed():
    key = random.Random(1).getrandbits(128)
    numbers = [*range(200_000), *range(2**32 - 1000, 2**32), *range(2**18, 2**32 - 1000, 2**16)]
    assert len({round_seed(key, number) for number in numbers}) == len(numbers)


def test_what_seeding_cannot_do_is_refused(lab):
    with pytest.raises(rollbook.InputError, match="seed or random_state"):
        lab.run(lambda n=1: 0, seeding="argument")
    with pytest.raises(rollbook.InputError, match="4,294,967,296 rounds"):
        lab.run(lambda: 0, seeding="global", rounds=2**32 + 1)
    with pytest.raises(rollbook.InputError, match="draws from its Stream"):
        lab.run("craps", seeding="global")


def test_the_advised_flag_mends_the_run_that_failed(cli):
    cli.write(
        "f.py", "import random\ndef f(seed=None, n=2): return random.Random(seed).random() * n"
    )
    assert "--seeding argument" in cli("run f.py --name a --rounds 9", code=1).stderr
    assert cli.json("run f.py --name a --seeding argument")[0]["n"] == 9


def test_a_library_that_draws_beside_the_seed_still_repeats(cli, lab):
    text = "def f(seed): return np.random.RandomState(seed).rand(), np.random.rand()"
    cli.write("f.py", f"import numpy as np\n{text}")
    cli("run f.py --seeding argument --rounds 100 --jobs 1")
    assert lab.verify(replay=1)["ok"].all() and lab.open().rounds(where="value_0 = value_1").empty


ONLY_PYTHON, ONLY_NUMPY = "random.random()", "np.random.random()"
PEEKING = "(s := np.random.get_state(), np.random.random(), np.random.set_state(s))[1]"


@pytest.mark.parametrize(
    ("usual", "rare"),
    [
        (ONLY_PYTHON, "draw()"),
        (ONLY_NUMPY, ONLY_NUMPY),
        (ONLY_NUMPY, "draw()"),
        (ONLY_NUMPY, "statistics.NormalDist().samples(1)[0]"),
        (ONLY_PYTHON, PEEKING),
        (ONLY_PYTHON, "pydoc.locate('numpy.random.random')()"),
    ],
)
def test_a_generator_that_only_a_rare_branch_uses_is_seeded_for_that_round(cli, lab, usual, rare):
    text = (
        "import pydoc, random, statistics\nimport numpy as np\nfrom random import random as draw\n"
    )
    text += f"def f():\n  x = {usual}\n  return {rare} if x < 0.002 else x"
    cli.write("f.py", text)
    cli("run f.py:f --seeding global --rounds 3000 --seed 1 --name a")
    key, names, expected = cell_key(1, {}, {}), {}, []
    exec(text, names)
    for number in range(3000):
        random.seed(key >> 64 << 32 | number)
        np.random.seed(round_seed(key, number))
        expected.append(names["f"]())
    assert lab["a"].rounds()["value"].tolist() == expected


@pytest.mark.parametrize(
    ("libraries", "spared"),
    [
        ({"random", "math"}, {global_state.NUMPY, global_state.NUMBA}),
        ({"numpy", "math"}, {global_state.PYTHON}),
        ({"numpy", "random"}, set()),
        ({"scipy"}, set()),
    ],
)
def test_only_generators_that_the_code_cannot_name_go_unseeded(libraries, spared):
    assert global_state.out_of_reach(libraries) == spared


def test_parameters_reach_a_function_of_any_signature(cli):
    text = "def f(rng, a, b=2, unlisted=(3,), c=4, *, d=5, e=6):\n"
    cli.write("f.py", text + "  return int(''.join(map(str, (a, b, *unlisted, c, d, e))))")
    rows = cli.json("run f.py:f a=1 c=7,8 e=9 --rounds 3")
    assert [row["mean"] for row in rows] == [123759, 123859]
