"""Generators with no seed, and with a constant one."""

import re

import pytest

from support import quietly

TOP = "import os, random, secrets\nimport numpy as np, rollbook\nSEED = 42\n"


def run(cli, text, flags="", code=0):
    cli.write("f.py", TOP + text)
    return cli(f"run f.py:f --seed 1 --jobs 1 --rounds 2000 {flags}", code=code).stderr


@pytest.mark.parametrize(
    "coin",
    [
        "np.random.default_rng().random() < 0.5",
        "random.Random().random() < 0.5",
        "secrets.randbelow(2) < 1",
    ],
)
def test_an_unseeded_coin_in_a_rare_branch_is_refused_though_it_looks_like_any_round(cli, coin):
    text = f"def f(rng):\n  x = rng.random()\n  return {coin} if x < 0.001 else x < 0.5"
    said = run(cli, text, code=1)
    assert "makes an unseeded generator" in said and "line 6" in said


def test_a_rare_call_of_seed_with_nothing_is_refused(cli):
    text = "def f():\n  if random.random() < 0.002: random.seed()\n  return random.random() < 0.5"
    said = run(cli, text, code=1)
    assert "makes an unseeded generator" in said and "line 5" in said


def test_a_rare_seed_from_the_clock_is_refused(cli):
    text = "import time\ndef f(rng):\n  x = rng.random()\n"
    text += "  return random.Random(time.time_ns()).random() if x < 0.001 else x"
    assert "reads the clock" in run(cli, text, code=1)


def test_entropy_that_is_taken_and_never_used_is_no_fault(cli):
    text = """
def f(rng):
    own, x = random.Random(), rng.random()
    own.seed(x)
    return np.random.RandomState(int(1e6 * x)).rand() if x < 0.01 else own.random()
"""
    run(cli, text)


@pytest.mark.parametrize(
    ("text", "flags"),
    [
        ("def f():\n  random.seed(42)\n  return random.random()", "--seeding global"),
        ("def f():\n  random.seed(42)\n  return random.random()", "--compile"),
        (
            "def f():\n  np.random.seed(SEED + 1)\n  return np.random.rand() < 0.5",
            "--seeding global",
        ),
        (
            "def f(seed):\n  own = random.Random(0)\n  return own.randint(1, 6)",
            "--seeding argument",
        ),
        ("def f(rng):\n  return np.random.default_rng(7).normal()", ""),
        ("def g(seed=3):\n  return np.random.RandomState(seed).rand()\ndef f(rng): return g()", ""),
        (
            "def f(rng, k=0):\n  return rng.random() if not k else (\n"
            "    np.random.default_rng(1).random())",
            "k=0,1",
        ),
        (
            "@rollbook.experiment(batch=8)\ndef f(_, n): return np.random.default_rng(1).random(n)",
            "",
        ),
    ],
)
def test_a_function_that_seeds_itself_with_a_constant_is_refused_with_its_line(
    cli, lab, text, flags
):
    said = run(cli, text, flags, code=2)
    assert "seeds itself with a constant" in said and lab.runs().empty
    number = int(re.search(r"Line (\d+) of \S*f.py", said)[1])
    line = (TOP + text).splitlines()[number - 1].strip()
    assert line in said and re.search(r"(seed|Random|RandomState|rng)\([0-9Ss]", line)


DESIGN = "np.random.default_rng(0).normal(size=20).mean()"


@pytest.mark.parametrize(
    ("text", "flags"),
    [
        (f"def f(rng): return {DESIGN} + rng.normal() > 9", ""),
        ("def f(): return random.Random(1).random() + random.random() > 9", "--compile"),
        (f"def f(rng, sd=0): return {DESIGN} + rng.normal(0, sd)", ""),
        (f"def f(rng, sd=0): return {DESIGN} + (sd and rng.normal())", "sd=0,1"),
        (
            "def f():\n  x = random.random()\n  random.seed(1)\n  return x + random.random() > 9",
            "--seeding global",
        ),
        (
            f"def f(seed): return {DESIGN} + np.random.default_rng(seed).normal() > 9",
            "--seeding argument",
        ),
        ("def f(rng): return 1.5\nif __name__ == '__main__': random.seed(1)", ""),
    ],
)
def test_a_fixed_design_and_a_cell_that_is_constant_by_nature_still_run(cli, lab, text, flags):
    run(cli, text, f"{flags} --rounds 300")
    assert quietly(lab.open().table)["se"][0] < 1e-12


@pytest.mark.parametrize(
    ("top", "deck", "name"),
    [
        ("DECK = list(range(52))", "DECK", "DECK"),
        ("class Table:\n  deck = list(range(52))", "Table.deck", "Table.deck"),
    ],
)
def test_shuffling_a_deck_at_the_top_of_the_file_is_refused_by_its_name(cli, top, deck, name):
    text = f"{top}\ndef f():\n  random.shuffle({deck})\n  return {deck}[0] < 13"
    said = run(cli, text, "--seeding global", code=2)
    assert f"rounds change {name}:" in said and f"copy.deepcopy({name})" in said
