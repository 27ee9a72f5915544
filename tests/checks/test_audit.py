"""Rounds that go wrong only in a rare branch."""

import pytest

import rollbook

from support import quietly

RARE = """
    import functools, random, time
    import numpy as np

    RULES, CARRY, CACHE = {{"jackpot": 100}}, [0.0], {{}}
    OTHER = np.random.default_rng(0)

    class Count:
        seen = 0

    def rare(rng):
        x, is_rare = rng.random(), rng.random() < 0.001
        {body}
"""


@pytest.mark.parametrize(
    ("body", "said"),
    [
        ("RULES['jackpot'] += is_rare; return RULES['jackpot']", "does not repeat"),
        ("RULES['jackpot'] += is_rare; return RULES['jackpot'] * is_rare", "does not repeat"),
        ("x, CARRY[0] = x + CARRY[0], 5.0 * is_rare; return x", "does not repeat"),
        ("return CACHE.setdefault('x', 2 + x) if is_rare else 0.0", "does not repeat"),
        ("return 1 + np.random.default_rng().random() if is_rare else x", "does not repeat"),
        ("return time.perf_counter() if is_rare else 0.0", "does not repeat"),
        ("return OTHER.random() if is_rare else x", "draws from the generator in OTHER"),
        ("Count.seen += is_rare; return x * 0.99**Count.seen if is_rare else x", "does not repeat"),
        ("return random.random() if is_rare else x", "draws from Python's random module"),
        ("return np.random.random() if is_rare else x", "draws from NumPy's global"),
    ],
)
def test_a_branch_taken_once_in_a_thousand_rounds_stops_the_run(cli, lab, body, said):
    cli.write("rare.py", RARE.format(body=body))
    assert said in cli("run rare.py:rare --rounds 2e4 --seed 1 --jobs 1", code=1).stderr
    assert lab.open().status == "failed"
    assert "does not repeat, so this result" in " ".join(quietly(lab.open().table).attrs["notes"])


@pytest.fixture
def stalled(monkeypatch):
    """A line for a study's top, after which its workers have no time to audit in."""
    monkeypatch.setattr("rollbook.play.checks.audit._LEAST_SECONDS", 0.002)  # it loads here too
    return "import rollbook.play.checks.audit as audit; audit._LEAST_SECONDS = 600"


@pytest.mark.parametrize(
    "body",
    [
        "return CACHE.setdefault('x', 2 + x) if is_rare else 0.0",
        "x, CARRY[0] = x + CARRY[0], 5.0 * is_rare; return x",
        "return 1 + np.random.default_rng().random() if is_rare else x",
    ],
)
def test_a_rare_branch_is_caught_though_a_stall_has_used_up_the_audit_s_time(cli, stalled, body):
    cli.write("rare.py", f"{RARE.format(body=body)}    {stalled}")
    said = cli("run rare.py:rare --rounds 2e4 --seed 1 --jobs 1", code=1).stderr
    assert "does not repeat" in said


def test_every_method_s_witnesses_are_played_again_after_a_stall(cli, stalled):
    cli.write(
        "f.py",
        f"""
        import numpy as np, rollbook
        {stalled}

        @rollbook.experiment
        def f(rng): return rng.random()
        @f.method
        def sound(x): return x
        @f.method
        def unseeded(x): return 1 + np.random.default_rng().random() if x < 0.001 else x
        """,
    )
    said = cli("run f.py:f --rounds 1e4 --seed 1 --jobs 1", code=1).stderr
    assert "method=unseeded does not repeat" in said


def test_the_extremes_of_long_chunks_are_played_again_after_a_stall_too(cli, stalled):
    cli.write(
        "f.py",
        f"""
        import numpy as np, rollbook
        {stalled}

        @rollbook.experiment(batch=1000)
        def f(rng, size):
            x = rng.random(size)
            return np.where(x < 1e-5, 1 + np.random.default_rng().random(), x)
        """,
    )
    said = cli("run f.py --rounds 2e6 --chunk-size 500000 --seed 1 --jobs 1", code=1).stderr
    assert "does not repeat" in said


def test_the_last_audit_counts_a_witness_as_its_whole_batch(cli, stalled):
    cli.write(
        "f.py",
        f"""
        import time, rollbook
        {stalled}

        @rollbook.experiment(batch=10_000)
        def f(rng, size):
            time.sleep(0.02)
            with open("calls", "ab") as log:
                log.write(b".")
            return rng.random(size)
        """,
    )
    cli("run f.py --rounds 2e5 --chunk-size 10000 --seed 1 --jobs 1")
    before_the_run = 2 * 2
    assert 20 < (cli.folder / "calls").stat().st_size <= 20 + before_the_run + 1


def test_a_draw_from_numba_s_generator_is_named_with_its_round(cli, lab):
    cli.write(
        "tie.py",
        """
        import numba, numpy as np

        @numba.njit("b1()")
        def coin():
            return np.random.randint(2) == 1

        def tie(rng):
            one, other = rng.integers(1000, size=2)
            return coin() if one == other else bool(one > other)
        """,
    )
    said = cli("run tie.py:tie --rounds 1e4 --seed 1 --jobs 1", code=1).stderr
    ties = lab.run(
        lambda rng: bool(len(set(rng.integers(1000, size=2))) == 1), rounds=1e4, seed=1, jobs=1
    )
    assert f"round {ties.rounds(where='value')['round'][0]} draws from numba's global" in said


def caught(cli, lab, stored):
    """A run that was caught with so many rounds stored, whatever the machine's speed."""
    cli.write("rare.py", RARE.format(body="return random.random() if is_rare else x"))
    words = "run rare.py:rare --seed 1 --jobs 1 --chunk-size 5000 --name r --rounds"
    if stored:
        cli(f"{words} {stored}")
    cli(f"{words} 5000", code=1)
    assert lab.runs()["rounds_done"].tolist() == [stored]
    return f"{words} 5000"


@pytest.mark.parametrize("stored", [0, 1000])
def test_a_run_that_was_caught_goes_on_only_as_unrepeatable(cli, lab, stored):
    words = caught(cli, lab, stored)
    assert "cannot be trusted" in cli("resume r", code=2).stderr
    assert "cannot be trusted" in cli(words, code=2).stderr
    cli(f"{words} --unrepeatable")
    assert lab["r"].status == "complete"


def test_a_run_that_was_caught_with_no_rounds_starts_afresh_once_it_is_fixed(cli, lab):
    caught(cli, lab, 0)
    cli.write("rare.py", RARE.format(body="return 1 / 0"))
    assert "ZeroDivisionError" in cli("resume r --jobs 1", code=1).stderr
    cli.write("rare.py", RARE.format(body="return x"))
    assert "does not repeat" not in cli("resume r --jobs 1").stderr
    assert lab["r"].status == "complete" and not lab["r"].table().attrs["notes"]


def test_a_run_that_was_caught_with_no_rounds_starts_afresh_with_other_seeding(cli, lab):
    cli.write(
        "f.py",
        """
        import random
        def f(rng=None):
            return random.random() if not rng or rng.random() < 0.001 else 0.5
        """,
    )
    words = "run f.py --rounds 5000 --chunk-size 5000 --seed 1 --jobs 1 --name r"
    assert "--seeding global" in cli(words, code=1).stderr
    assert "does not repeat" not in cli(f"{words} --seeding global").stderr
    assert lab["r"].status == "complete"


def test_a_run_that_was_caught_when_compiled_starts_afresh_in_plain_python(cli, lab):
    cli.write(
        "f.py",
        """
        import numpy as np, rollbook

        @rollbook.experiment(compile=True)
        def f(rng) -> float:  # NumPy adds in pairs, and numba from left to right
            return float(np.full(10_000, 0.1, np.float32).sum()) if rng.die(2000) == 1 else 0.0
        """,
    )
    words = "run f.py --rounds 1e6 --chunk-size 1000000 --seed 1 --jobs 1 --name r"
    assert "--no-compile" in cli(words, code=1).stderr
    assert "cannot be trusted" in cli("resume r", code=2).stderr
    assert "does not repeat" not in cli("resume r --no-compile --rounds 99 --jobs 1").stderr


def test_redoing_every_cell_does_not_clear_code_that_was_caught(cli, lab):
    text = RARE.replace("(rng)", "(rng, n=1)")
    cli.write("rare.py", text.format(body="return random.random() if is_rare else x"))
    cli("run rare.py:rare --rounds 50 --seed 1 --jobs 1 --name r")
    cli("resume r --rounds 5000 --jobs 1", code=1)
    before = lab.runs()["rounds_done"].tolist()
    assert "cannot be trusted" in cli("resume r --redo n=1 --rounds 50", code=2).stderr
    assert lab.runs()["rounds_done"].tolist() == before
    cli.write("rare.py", text.format(body="return x"))
    assert "does not repeat" not in cli("resume r --redo n=1 --jobs 1").stderr


def test_a_cache_that_changes_no_round_is_fine_and_few_rounds_are_played_twice(cli, tmp_path):
    cli.write(
        "honest.py",
        """
        import functools, os, time

        @functools.cache
        def square(n):
            return n * n

        def honest(rng):
            time.sleep(0.002)
            with open("calls", "ab") as log:
                log.write(b".")
            return square(int(rng.integers(50)))
        """,
    )
    cli("run honest.py:honest --rounds 1000 --seed 1 --jobs 1")
    before_the_run = 2 * 64
    assert 1000 < (tmp_path / "calls").stat().st_size <= 1000 + before_the_run + 45


def test_a_setting_of_the_caller_s_that_does_not_travel_is_noticed(lab, monkeypatch):
    monkeypatch.setattr("string.digits", "0")  # as a library's own configuration would be

    def configured(rng):
        import string

        return len(string.digits)

    with pytest.raises(rollbook.InputError, match="here, round 0 gives value = 1, not 10"):
        lab.run(configured, jobs=1)
    assert lab.runs().empty


def test_the_caller_s_own_order_in_a_set_is_no_difference(lab):
    def ordered(rng):
        return {name: rng.random() for name in {f"name {n}" for n in range(50)}}["name 0"]

    assert lab.run(ordered, rounds=10, jobs=1).status == "complete"


def test_importing_numba_in_a_round_is_no_draw(cli):
    cli.write("f.py", "def f(rng):\n    import numba\n    return rng.random()")
    assert cli.json("run f.py --rounds 50 --jobs 1")[0]["n"] == 50


def test_a_stored_round_that_is_slower_than_a_new_timeout_does_not_stop_resume(cli, lab):
    cli.write(
        "f.py", "import os, time\ndef f(rng): return time.sleep(9 * os.path.isdir('.cache')) or 1"
    )
    cli("run f.py --rounds 1 --jobs 1 --name f")
    (cli.folder / ".cache").mkdir()  # which is not watched
    cli("resume f --rounds 2 --round-timeout 0.3s --on-error record --jobs 1")
    assert list(quietly(lab["f"].table, "errors")["round"]) == [1]


def test_a_leak_is_noticed_though_rounds_are_too_slow_to_audit(cli):
    text = "import itertools, time\nCALLS = itertools.count()\n"
    cli.write("f.py", text + "def f(rng): return time.sleep(0.55) or next(CALLS)")
    assert "rounds change CALLS" in cli("run f.py --rounds 4 --jobs 2", code=1).stderr


def test_an_unrepeatable_run_plays_no_round_twice_for_a_seed_at_the_top(cli, lab):
    text = "import numpy as np\nnp.random.seed(42)\nOWN = np.random.default_rng(0)\n"
    cli.write("f.py", text + "def f(rng): return np.random.random(), OWN.random()")
    cli("run f.py --rounds 200 --unrepeatable --name f --jobs 1")
    cli("resume f --rounds 400 --jobs 1")
    rounds = quietly(lab["f"].rounds)
    assert rounds["value_0"].is_unique and rounds["value_1"].is_unique


@pytest.mark.parametrize(
    ("top", "rare", "said"),
    [
        ("G = [random.Random(1)]", "G[0].random() < 2", "draws from the generator in G"),
        ("G = (n > 3 for n in itertools.count())", "next(G)", "does not repeat"),
        ("G = collections.defaultdict(lambda: 0)", "add(G) > 3", "does not repeat"),
        ("G = np.zeros(100_000)", "bool(add(G) > 3)", "does not repeat"),
    ],
)
def test_a_rare_leak_is_caught_though_its_outcome_looks_ordinary(cli, top, rare, said):
    cli.write(
        "f.py",
        f"import collections, itertools, random\nimport numpy as np\n{top}\n"
        "def add(held):\n    held[0] += 1\n    return held[0]\n"
        f"def f(rng): return {rare} if (x := rng.random()) < 0.001 else x < 0.5",
    )
    assert said in cli("run f.py:f --rounds 3000 --seed 1 --jobs 1", code=1).stderr


def test_a_generator_that_each_round_seeds_is_no_leak_even_beside_a_failure(cli):
    cli.write(
        "f.py",
        """
        import random
        G = random.Random()
        def f(rng):
            if (x := rng.random()) < 0.05 and not G.seed(x) and G.random() < 2 and x < 0.004:
                raise ValueError
            return x
        """,
    )
    assert "raised ValueError" in cli("run f.py --rounds 999 --seed 1 --jobs 1", code=1).stderr


def test_a_round_that_now_fails_in_another_way_is_a_difference(cli):
    text = "def f(rng):\n    if rng.random() < 0.5: raise {}(id(rng))\n    return 1"
    cli.write("f.py", text.format("ValueError"))
    cli("run f.py --rounds 20 --seed 1 --jobs 1 --on-error record --name f")
    cli.write("f.py", text.format("KeyError"))
    assert "but had failed with ValueError" in cli("resume f --accept-change", code=1).stderr
