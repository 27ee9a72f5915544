"""Each input gives a value or our own error."""

import contextlib
from typing import Literal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import rollbook
from rollbook.define.grid import build_grid
from rollbook.define.quantities import parse_count, parse_duration, parse_seed
from rollbook.define.spec import Request
from rollbook.define.study import parse_study
from rollbook.define.sweeps import Typed
from rollbook.limits import MAX_CELLS, MAX_ROUNDS

PIECES = [
    *"0159.,:-+e_ \\٣smh",
    "..",
    "1e999",
    "1e-999",
    "nan",
    "inf",
    "none",
    "yes",
    "\udc80",
    "\0",
]
TEXTS = st.lists(st.sampled_from(PIECES), max_size=7).map("".join) | st.text(max_size=8)
VALUES = (
    TEXTS
    | st.integers()
    | st.floats()
    | st.booleans()
    | st.none()
    | st.lists(st.integers(), max_size=2)
)


@rollbook.experiment
def typed(
    rng,
    n: int = 1,
    p: float = 0.5,
    on: bool = False,
    word: str = "",
    way: Literal["a", "B"] = "a",
    free=None,
):
    return 0


def values(name, text):
    return [cell[name] for cell in build_grid(typed, {name: Typed(text)}).cells]


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("n", "14..18", [14, 15, 16, 17, 18]),
        ("n", "5, 10,30,10", [5, 10, 30]),
        ("n", "1e3,-2..2:2,5..3:-1", [1000, -2, 0, 2, 5, 4, 3]),
        ("p", "0.1..0.5:0.1", [0.1, 0.2, 0.3, 0.4, 0.5]),
        ("p", "1,inf", [1.0, float("inf")]),
        ("p", "0.5,0.05", [0.5, 0.05]),
        ("on", "no,YES", [False, True]),
        ("word", "a\\,b", ["a,b"]),
        ("word", "../x,1..3", ["../x", "1..3"]),
        ("way", "b", ["B"]),
        ("free", "1,2.5,x,none", [1, 2.5, "x", None]),
    ],
)
def test_sweeps(name, text, expected):
    assert repr(values(name, text)) == repr(expected)


@pytest.mark.parametrize("text", ["1e6", "1_000_000", "1,000,000", "1000000", "0.1E7", 1e6, 10**6])
def test_counts(text):
    assert parse_count(text, "n") == 10**6


@pytest.mark.parametrize("text", ["1,00", "10.000", "1.000.000", "1e-1", "-1", "", True, "1e14"])
def test_bad_counts(text):
    with pytest.raises(rollbook.InputError):
        parse_count(text, "n")


@pytest.mark.parametrize(
    ("text", "seconds"), [("90", 90), ("10m", 600), ("1h 30m", 5400), ("5ms", 0.005)]
)
def test_durations(text, seconds):
    assert parse_duration(text, "t") == seconds


def test_an_endless_sweep_is_refused_without_being_listed():
    for sweep in (range(10**18), iter(int, 1)):
        with pytest.raises(rollbook.InputError, match="limit"):
            build_grid(typed, sweep={"n": sweep})


def test_names_that_would_clash_or_pass_the_limit_are_refused(lab):
    for outcome, said in (
        ({"Round": 1}, "is taken"),
        ({f"c{i}": 1 for i in range(1001)}, "1,000 columns"),
    ):
        with pytest.raises(rollbook.InputError, match=said):
            lab.run(lambda rng, outcome=outcome: outcome, jobs=1)


@settings(max_examples=1000)
@given(st.sampled_from(list(typed.parameters)), TEXTS)
def test_fuzz_sweeps(name, text):
    with contextlib.suppress(rollbook.InputError):
        assert 0 < len(values(name, text)) <= MAX_CELLS


@settings(max_examples=1000)
@given(VALUES)
def test_fuzz_counts_seeds_and_durations(value):
    with contextlib.suppress(rollbook.InputError):
        assert 1 <= parse_count(value, "n") <= MAX_ROUNDS
    with contextlib.suppress(rollbook.InputError):
        assert type(parse_seed(value)) is int
    with contextlib.suppress(rollbook.InputError):
        assert 0 < parse_duration(value, "t") < 1e12


KEYS = ["seed", "rounds", "name", "paired", "on_error", "cells", "until_se.x", "params", "sweep"]
KEYS += [f"{part}.{name}" for part in ("params", "sweep") for name in typed.parameters]
TOML_VALUES = [
    "1",
    "-1e9",
    "nan",
    "true",
    "'1..3'",
    "'a'",
    "[]",
    "[1, 'a']",
    "[[1]]",
    "{}",
    "[{n = 2}]",
]
TOML_VALUES += ["[{n = []}]", "1979-05-27", "9" * 5000, "[" * 2000, "{a = 1}", '"\\u0000"']
STUDIES = st.dictionaries(st.sampled_from(KEYS), st.sampled_from(TOML_VALUES), max_size=3).map(
    lambda lines: "\n".join(["experiment = 'x'", *map(" = ".join, lines.items())]).encode()
)


@settings(max_examples=1000)
@given(STUDIES | st.binary(max_size=30))
def test_fuzz_study_files(data):
    with contextlib.suppress(rollbook.InputError):
        study = parse_study(data, "study.toml")
        del study["experiment"]
        grid = build_grid(typed, *(study.pop(part, None) for part in ("params", "sweep", "cells")))
        assert Request.checked({}, grid=grid, **study).grid.cells
