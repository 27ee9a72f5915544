"""Every draw follows SciPy's law, and is the same plain and compiled."""

import functools
import inspect
import itertools
import math

import numba
import numpy as np
import pytest
from scipy import special, stats

import rollbook
from rollbook.play.compiled import native_draws  # noqa: F401  # it teaches numba the draws
from rollbook.play.compiled.cache import CachedDriver
from rollbook.play.compiled.native_stream import HEAD_DRAWS, HEAD_GROUP, fill_heads, open_stream
from rollbook.streams.stream import DRAWS

SUSPICIOUS = 1e-4
SHARES = np.array([1e-5, 1e-4, 1e-3, 0.01, *np.arange(1, 20) / 20, 0.99, 0.999, 0.9999, 0.99999])
NAN, INF = math.nan, math.inf


DRIVER = f"""
def drive(key, given):
    heads = np.empty({HEAD_GROUP * HEAD_DRAWS}, np.uint16)
    fill_heads(key, np.zeros({HEAD_GROUP}, np.int64), 0, heads, 0)
    return play(open_stream(key, 0, heads, 0), given), heads  # which must outlive the stream
"""


@functools.cache
def driver(function, kinds):
    play = numba.njit(inline="always", boundscheck=True)(function)
    scope = {"np": np, "play": play, "fill_heads": fill_heads, "open_stream": open_stream}
    return CachedDriver(DRIVER, scope, [inspect.getsource(function)], (numba.int64, kinds)).function


def play_compiled(function, key, *given):
    """`function(stream, given)` in machine code."""
    return driver(function, numba.typeof(given))(key, given)[0]


REAL_LAWS = ("uniform", "standard_normal", "lognormal", "gamma", "beta", "chisquare", "standard_t")
WHOLE_LAWS = ("binomial", "poisson", "geometric")


def sample(stream, given):
    way, n, a, b, count = given
    reals, wholes = np.zeros(count), np.zeros(count, np.int64)
    for at in range(count):
        if way == 0:
            reals[at] = stream.uniform(a, b)
        elif way == 1:
            reals[at] = stream.standard_normal()
        elif way == 2:
            reals[at] = stream.lognormal(a, b)
        elif way == 3:
            reals[at] = stream.gamma(a, b)
        elif way == 4:
            reals[at] = stream.beta(a, b)
        elif way == 5:
            reals[at] = stream.chisquare(a)
        elif way == 6:
            reals[at] = stream.standard_t(a)
        elif way == 7:
            wholes[at] = stream.binomial(n, a)
        elif way == 8:
            wholes[at] = stream.poisson(a)
        else:
            wholes[at] = stream.geometric(a)
    return reals, wholes


def draw_compiled(name, arguments, count):
    n, arguments = (arguments[0], arguments[1:]) if name == "binomial" else (0, arguments)
    a, b = map(float, (*arguments, 0, 0)[:2])
    way = (REAL_LAWS + WHOLE_LAWS).index(name)
    return play_compiled(sample, 7, way, n, a, b, count)[name in WHOLE_LAWS]


def fit(values, edges, cdf):
    """The p-value of the counts up to each edge, with bins that are too thin joined to the next."""
    edges = np.unique(edges[np.isfinite(edges)])
    expected = np.array([0, *cdf(edges), 1]) * len(values)
    found = np.array([0, *np.searchsorted(np.sort(values), edges, "right"), len(values)])
    kept = [0]
    for at in range(1, len(expected) - 1):
        if min(expected[at] - expected[kept[-1]], expected[-1] - expected[at]) >= 3:
            kept.append(at)
    assert len(kept) > 1
    return stats.chisquare(np.diff(found[[*kept, -1]]), np.diff(expected[[*kept, -1]])).pvalue


def near_normal(mean, variance):
    """For laws too large for SciPy's functions. Their skew is under 1e-5."""
    return stats.norm(mean, math.sqrt(variance))


LAWS = [
    ("uniform", (-3, 1e-3), stats.uniform(-3, 3.001)),
    ("standard_normal", (), stats.norm()),
    ("lognormal", (1, 0.5), stats.lognorm(0.5, scale=math.e)),
    ("lognormal", (0, 150), stats.lognorm(150)),
    *(("gamma", (k, 3), stats.gamma(k, scale=3)) for k in (1e-3, 0.3, 0.999, 1, 2.5, 400, 1e5)),
    ("gamma", (1e20, 1), near_normal(1e20, 1e20)),
    *(
        ("beta", ab, stats.beta(*ab))
        for ab in [(1e-3, 2e-3), (0.5, 0.5), (0.05, 30), (4, 0.4), (1, 1), (2, 5), (3, 1e9)]
    ),
    ("beta", (1e14, 1e14), near_normal(0.5, 1 / 8e14)),
    *(("chisquare", (df,), stats.chi2(df)) for df in (0.01, 1, 7, 1e4)),
    *(("standard_t", (df,), stats.t(df)) for df in (0.1, 1, 2, 4.5, 1e15)),
    ("standard_t", (INF,), stats.norm()),
    *(
        ("binomial", np_, stats.binom(*np_))
        for np_ in [(1, 0.3), (10, 0.5), (59, 0.5), (60, 0.5), (100, 0.69), (3000, 0.01)]
    ),
    *(("binomial", np_, stats.binom(*np_)) for np_ in [(10**6, 0.3), (10**6, 1 - 1e-6), (5, 1e-5)]),
    ("binomial", (10**18, 3e-18), stats.poisson(3)),
    ("binomial", (10**18, 5e-17), stats.poisson(50)),
    ("binomial", (2**63 - 1, 0.25), near_normal(2.0**61, 0.75 * 2.0**61)),
    *(("poisson", (lam,), stats.poisson(lam)) for lam in (1e-4, 0.7, 9, 29.9, 30, 123.4, 1e5)),
    *(("poisson", (lam,), near_normal(lam, lam)) for lam in (1e13, 9e18)),
    *(("geometric", (p,), stats.geom(p)) for p in (0.9999, 0.5, 0.03, 1e-15)),
]


@pytest.mark.parametrize(("name", "arguments", "law"), LAWS, ids=[f"{n}{a}" for n, a, _ in LAWS])
def test_a_draw_follows_its_law_into_the_tails(name, arguments, law):
    values = draw_compiled(name, arguments, 500_000)
    with np.errstate(all="ignore"):
        edges = law.ppf(SHARES)
    if name in ("gamma", "beta", "chisquare"):  # floats are too coarse next to 0 and 1
        edges = edges[(edges > 1e-300) & (abs(edges - 1) > 1e-12)]
    assert fit(values, edges, law.cdf) > SUSPICIOUS
    plain = getattr(rollbook.Stream(7), name)(*arguments, size=150)
    assert plain.tolist() == values[:150].tolist() and plain.dtype == values.dtype


def test_the_fit_fails_a_law_that_is_slightly_off():
    law = stats.gamma(2.52)
    assert fit(draw_compiled("gamma", (2.5, 1), 500_000), law.ppf(SHARES), law.cdf) < SUSPICIOUS


@pytest.mark.parametrize(("name", "arguments"), [("poisson", (9e18,)), ("binomial", (2**62, 0.3))])
def test_a_huge_count_is_random_to_its_last_digit(name, arguments):
    assert stats.chisquare(np.bincount(draw_compiled(name, arguments, 20_000) % 64)).pvalue > 1e-4


@pytest.mark.parametrize(
    ("name", "arguments", "only"),
    [
        ("uniform", (2, 2), {2}),
        ("lognormal", (0, 0), {1}),
        ("lognormal", (800, 1), {INF}),
        ("lognormal", (-800, 1), {0}),
        ("gamma", (0, 1), {0}),
        ("gamma", (5e-324, 1), {0}),
        ("gamma", (2, 0), {0}),
        ("gamma", (INF, 1), {INF}),
        ("gamma", (NAN, 1), {"nan"}),
        ("beta", (5e-324, 5e-324), {0, 1}),
        ("beta", (1e308, 1e308), {0.5}),
        ("beta", (NAN, 1), {"nan"}),
        ("standard_t", (1e-300,), {INF, -INF}),
        ("binomial", (0, 0.5), {0}),
        ("binomial", (9, 0), {0}),
        ("binomial", (2**63 - 1, 1), {2**63 - 1}),
        ("poisson", (0,), {0}),
        ("geometric", (1,), {1}),
        ("geometric", (5e-324,), {2**63 - 1}),
    ],
)
def test_the_ends_of_a_parameter_s_range(name, arguments, only):
    plain = getattr(rollbook.Stream(7), name)(*arguments, size=50)
    for values in (plain, draw_compiled(name, arguments, 50)):
        assert {value if value == value else "nan" for value in values.tolist()} == only


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        *(("uniform", bounds) for bounds in [(0, INF), (NAN, 1), (-1e308, 1e308)]),
        ("lognormal", (0, -1)),
        *(("gamma", pair) for pair in [(-1, 1), (1, -1)]),
        *(("beta", pair) for pair in [(0, 1), (1, -2)]),
        ("chisquare", (0,)),
        ("standard_t", (0,)),
        *(("binomial", pair) for pair in [(-1, 0.5), (3, 1.1), (3, -0.1), (3, NAN)]),
        *(("poisson", (lam,)) for lam in (-1, NAN, 1e19)),
        *(("geometric", (p,)) for p in (0, 1.5, NAN)),
        ("uniform", (1, 0)),
    ],
)
def test_bad_parameters_are_refused_as_numpy_refuses_them(name, arguments):
    with pytest.raises((ValueError, OverflowError)) as numpy_s:
        getattr(np.random.default_rng(1), name)(*arguments)
    with pytest.raises(numpy_s.type, match=name):
        getattr(rollbook.Stream(), name)(*arguments)
    with pytest.raises(numpy_s.type, match=name):
        draw_compiled(name, arguments, 1)


@pytest.mark.parametrize(
    "draw",
    [
        lambda s: s.choice(0),
        lambda s: s.choice(3, p=[0.5, 0.5]),
        lambda s: s.choice(2, p=[0.5, 0.6]),
        lambda s: s.choice(2, p=[1.5, -0.5]),
        lambda s: s.choice(2, 3, p=[NAN, 1]),
        lambda s: s.choice(2, p=[[0.5, 0.5]]),
        lambda s: s.choice(3, 4, replace=False),
        lambda s: s.choice(3, 3, replace=False, p=[0.5, 0.5, 0]),
        lambda s: s.random(-1),
        lambda s: s.random(2.5),
        lambda s: s.poisson([1, 2], size=3),
        lambda s: s.gamma("2"),
    ],
)
def test_bad_items_and_sizes_are_refused_as_numpy_refuses_them(draw):
    with pytest.raises((ValueError, TypeError)):
        draw(np.random.default_rng(1))
    with pytest.raises((ValueError, TypeError)):
        draw(rollbook.Stream())


@pytest.mark.parametrize("name", sorted(set(DRAWS) - {"shuffle", "permutation"}))
def test_an_array_holds_what_single_draws_give(name):
    known = {"die": (), "integers": (9,), "random": (), "normal": (), "exponential": ()}
    arguments = ({each: given for each, given, _ in LAWS} | known | {"choice": (5,)})[name]
    one_by_one = getattr(rollbook.Stream(3), name)
    array = getattr(rollbook.Stream(3), name)(*arguments, size=(2, 3))
    assert array.tolist() == [[one_by_one(*arguments) for _ in range(3)] for _ in range(2)]
    assert getattr(rollbook.Stream(3), name)(*arguments, size=0).shape == (0,)


def arrays_and_choices(s, given=()):
    rows = np.arange(6).reshape(3, 2)
    return (
        (s.die(size=3), s.integers(2, 9, (2, 2)), s.random(size=2)),
        (s.uniform(-rows, np.array([0.2, 0.9])), s.uniform(high=[1.0, 50.0], size=(3, 2))),
        (s.choice(7), s.choice("abc", p=(0.5, 0.5, 0)), s.choice(range(3, 30, 4)), s.choice(rows)),
        (s.choice(10**15, 4, False), s.choice([1.5, 2.5, 4.0], 2, False, p=[0.2, 0.3, 0.5])),
        (s.permutation(5), s.permutation(rows)),
    )


def test_arrays_and_choices_are_the_same_when_compiled():
    for key in range(20):
        plain = arrays_and_choices(rollbook.Stream(key))
        assert repr(play_compiled(arrays_and_choices, key)) == repr(plain)
    assert plain[1][0].shape == plain[1][1].shape == plain[4][1].shape == (3, 2)


@pytest.mark.parametrize(
    ("draw", "chance"),
    [
        (lambda s: s.permutation(3), lambda *_: 1 / 6),
        (lambda s: s.choice(3, 2, replace=False), lambda *_: 1 / 6),
        (
            lambda s: s.choice(4, 2, replace=False, p=[0.1, 0.3, 0.6, 0]),
            lambda i, j: (0.1, 0.3, 0.6)[i] * (0.1, 0.3, 0.6)[j] / (0.9, 0.7, 0.4)[i],
        ),
    ],
)
def test_every_order_has_its_chance(draw, chance):
    stream = rollbook.Stream(1)
    found = [tuple(draw(stream)[:2]) for _ in range(2000)]
    orders = list(itertools.permutations(range(3), 2))
    counts = [found.count(order) for order in orders]
    assert stats.chisquare(counts, [2000 * chance(*order) for order in orders]).pvalue > SUSPICIOUS


def test_a_weighted_choice_follows_its_chances_alone_or_in_an_array():
    p = special.softmax(np.arange(7, dtype=np.float32) / 3)
    stream = rollbook.Stream(1)
    single = [stream.choice("abcdefg", p=p) for _ in range(2000)]
    assert single == rollbook.Stream(1).choice("abcdefg", 2000, p=p).tolist()
    counts = [single.count(letter) for letter in "abcdefg"]
    assert stats.chisquare(counts, 2000 * p.astype(float) / p.astype(float).sum()).pvalue > 1e-4
