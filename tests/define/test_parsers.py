"""Valid input is read rightly, and any other gives our own error."""

import contextlib
import json
from typing import Literal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import rollbook
from rollbook.define.grid import build_grid
from rollbook.define.quantities import parse_count, parse_duration, parse_seed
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


@settings(max_examples=400)
@given(st.sampled_from(list(typed.parameters)), TEXTS)
def test_fuzz_sweeps(name, text):
    with contextlib.suppress(rollbook.InputError):
        assert 0 < len(values(name, text)) <= MAX_CELLS


@settings(max_examples=400)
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


@settings(max_examples=400)
@given(STUDIES | st.binary(max_size=30))
def test_fuzz_study_files(data):
    with contextlib.suppress(rollbook.InputError):
        study = parse_study(data, "study.toml")
        assert build_grid(typed, study.params, study.sweep, study.cells).cells


WHOLES = st.integers(-(10**6), 10**6)
WORDS = st.from_regex("[abc,.=é]([abc ,.=é]{0,4}[abc,.=é])?", fullmatch=True)


@given(st.lists(WHOLES, min_size=1, max_size=5, unique=True), st.sampled_from([",", " , "]))
def test_any_list_of_whole_numbers_is_read(numbers, comma):
    assert values("n", comma.join(map(str, numbers))) == numbers


@given(WHOLES, st.integers(0, 40), st.integers(-9, 9).filter(bool))
def test_any_range_is_read_with_both_ends(first, steps, step):
    expected = [first + step * index for index in range(steps + 1)]
    assert values("n", f"{first}..{expected[-1]}:{step}") == expected
    assert values("p", f"{first}e-2..{expected[-1]}e-2:{step}e-2") == [n / 100 for n in expected]


@given(st.lists(WORDS, min_size=1, max_size=4, unique=True))
def test_any_text_is_read_with_its_commas_escaped(words):
    assert values("word", ",".join(word.replace(",", "\\,") for word in words)) == words


@given(st.integers(1, MAX_ROUNDS), st.sampled_from(["{}", "{:,}", "{:_}", " {}.0 ", "{}e0"]))
def test_any_count_is_read_however_it_is_grouped(count, style):
    assert parse_count(style.format(count), "n") == count


@given(st.integers(-(10**900), 10**900))
def test_any_seed_is_read_exactly(seed):
    assert parse_seed(str(seed)) == seed


@given(st.integers(0, 99), st.integers(0, 99), st.integers(1, 99))
def test_any_duration_adds_up(hours, minutes, seconds):
    text = f"{hours}h {minutes}m{seconds}s"
    assert parse_duration(text, "t") == 3600 * hours + 60 * minutes + seconds


@given(
    WHOLES,
    st.integers(1, 10**9),
    WORDS,
    st.lists(WHOLES, min_size=1, max_size=4, unique=True),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    st.sampled_from(["\n", "\r\n"]),
)
def test_any_valid_study_is_read(seed, rounds, word, sweep, encoding, newline):
    lines = ["experiment = 'x'", f"seed = {seed}", f"rounds = {rounds:_}"]
    lines += [
        "[params]",
        f"word = {json.dumps(word, ensure_ascii=False)}",
        "[sweep]",
        f"n = {sweep}",
    ]
    study = parse_study(newline.join(lines).encode(encoding), "study.toml")
    cells = build_grid(typed, study.params, study.sweep).cells
    assert (study.seed, study.rounds) == (seed, rounds)
    assert [(cell["word"], cell["n"]) for cell in cells] == [(word, n) for n in sweep]
