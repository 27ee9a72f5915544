"""What the parser refuses, and a fuzz of it."""

import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import rollbook
from rollbook.experiments.dice import dice, kernel
from rollbook.experiments.dice.notation import Expression, parse


@pytest.mark.parametrize(
    ("expr", "column", "words"),
    [
        ("", 1, "expected dice"),
        ("3d", 3, "number of sides"),
        ("3d6+", 5, "not the end"),
        ("3d6 / 2", 5, "not '/'"),
        ("3d6**2", 5, "not '*'"),
        ("1 0d6", 3, "not '0'"),
        ("1.5*d6", 2, "not '.'"),
        ("2(d6)", 2, "not '('"),
        ("(d4)d6", 5, "not 'd'"),
        ("2*(d6+1", 3, "never closed"),
        ("d6)", 3, "not ')'"),
        ("d6\n+1", 3, r"not '\n'"),
        ("d\N{ARABIC-INDIC DIGIT SIX}", 2, "number of sides"),
        ("2d6\N{KELVIN SIGN}h1", 4, "expected +"),
        ("__import__('os')", 1, "not '_'"),
        ("4d6k5", 4, "keeps more"),
        ("8d6 d4", 5, "+ to add dice"),
        ("4d6d", 4, "dl1 to drop"),
        ("0d6", 1, "from 1 to 10,000"),
        ("d0", 2, "from 1 to 1,000,000"),
        ("4d6kh0", 4, "from 1 to"),
        ("4d6kh5", 4, "keeps more"),
        ("4d6!!kl5", 6, "keeps more"),
        ("4d6dl4", 4, "drops every die"),
        ("4d6dl2dh2", 4, "drops every die"),
        ("4d6kh3dl1", 7, "Only dh and dl"),
        ("4d6dl1kh3", 7, "Only dh and dl"),
        ("9d6dl1dh1dl1", 10, "dl already"),
        ("d6r1r2", 5, "r<3"),
        ("d6!!!", 5, "already"),
        ("d6>2>3", 5, "already"),
        ("d6>=", 5, "a number after >="),
        ("d6r7", 4, "no face"),
        ("d6!>6", 4, "no face"),
        ("4dFr-1", 5, "=-1"),
        ("2d6>=7", 4, "each die, not the sum"),
        ("d6!!6>" + "9" * 30, 6, "each die, not the sum"),
        ("d20+5>=15", 6, "at_least"),
        ("d1!", 3, "never end"),
        ("d1!!", 3, "never end"),
        ("d6!>0", 3, "never end"),
        ("d6r<7", 3, "never end"),
        ("d1r", 3, "never end"),
        ("dFr<2", 3, "never end"),
        ("d6r<6!", 6, "never end"),
        ("d2!r1", 3, "never end"),
        ("d6ro<7!<7", 7, "never end"),
        ("10001d6", 1, "10,000"),
        ("9" * 900 + "d6", 1, "10,000"),
        ("5000d6+5001d6", 8, "10,001 throws"),
        ("9000d6!", 1, "10,800 throws"),
        ("d1000000r>1", 1, "1,000,000 throws"),
        ("d1000000!!>1", 1, "1,000,000 throws"),
        ("d1000r>20!<20+d10000r>2!1", 15, "11,000 throws"),
        ("d1000001", 2, "1,000,000"),
        ("1001d6kh1", 7, "1,000"),
        ("900d6!kh1", 7, "1,080 dice"),
        ("1000000000000000001", 1, "10^18"),
        ("d1000000*d1000000*d1000000*2", 27, "10^18"),
        ("-1000000000000000000-d2", 21, "10^18"),
        ("0*(10000000000*10000000000)", 15, "10^18"),
        ("d2!*100000000000000000", 4, "10^18"),
        ("(" * 21 + "1" + ")" * 21, 21, "20 levels"),
        ("1+" * 500 + "1", 1001, "1,000 characters"),
    ],
    ids=lambda value: ascii(value)[:30],
)
def test_a_refusal_points_at_the_column_and_gives_the_cause(expr, column, words):
    with pytest.raises(ValueError, match=f"^column {column} of .*{re.escape(words)}"):
        parse(expr)


@pytest.mark.parametrize(
    ("expr", "total"),
    [
        ("10000d1", 10_000),
        ("1000d1kh999", 999),
        ("0*d1000000", 0),
        ("-1000000000*1000000000", -(10**18)),
        ("(1+1*" * 20 + "1" + ")" * 20, 21),
        ("-" * 999 + "1", -1),
        ("1+" * 499 + "10", 509),
    ],
    ids=lambda value: str(value)[:30],
)
def test_an_expression_at_a_limit_is_played(expr, total):
    assert dice(rollbook.Stream(), parse(expr)).total == total


@pytest.mark.parametrize(
    ("short", "long"),
    [
        ("4d6k3", "4d6kh3"),
        ("2d20k1", "2d20kh1"),
        ("4d6d1", "4d6dl1"),
        ("5D6d1dh1+2", "5d6dl1dh1+2"),
    ],
)
def test_k_keeps_the_highest_and_d_drops_the_lowest(short, long):
    assert [s.item()[:-1] for s in parse(short)] == [s.item()[:-1] for s in parse(long)]


@pytest.mark.parametrize(
    ("expr", "starts"),
    [
        ("2d6ro<2", ["2d6ro<2 rerolls 1, and not 2."]),
        ("d6r<3+d8r>4", ["d6r<3 rerolls 1 and 2, and not 3.", "d8r>4 rerolls 5 to 8, and not 4."]),
        ("8d10!>9>6", ["8d10!>9>6 explodes on 10, and not 9.", "8d10!>9>6 counts 7 to 10, and"]),
        ("2d6ro<=2+d6r1+d6ro<7", []),
    ],
)
def test_a_strict_comparison_says_which_faces_it_takes(expr, starts):
    remarks = Expression(expr).remarks
    assert len(remarks) == len(starts) and all(map(str.startswith, remarks, starts))


def listed(*choices):
    return st.sampled_from(choices)


def joined(*parts):
    return st.tuples(*parts).map("".join)


SMALL = st.integers(1, 6).map(str)
COMPARISON = joined(listed(">=", "<=", ">", "<", "="), SMALL)
TRIGGER = st.just("") | SMALL | COMPARISON
PLAIN_POOL = joined(
    listed("", "2", "5", "9"),
    listed("d1", "d6", "d10", "d%", "dF", "d4000"),
    listed("", "kh", "kl2", "dh1", "dl", "dh1dl2"),
    st.just("") | COMPARISON,
)
POOL = joined(
    PLAIN_POOL,
    st.just("") | joined(listed("r", "ro"), TRIGGER),
    st.just("") | joined(listed("!", "!!"), TRIGGER),
)
TOKENS = listed(*"dD610%F+-*()k!r><= ", "kh", "kl", "dh", "dl", "ro", "4d6", "d2", "999999999")


def arithmetic(terms):
    return st.recursive(
        terms,
        lambda inner: (
            joined(inner, listed("+", "-", "*"), inner)
            | joined(listed("(", "-(", "+("), inner, st.just(")"))
        ),
        max_leaves=6,
    )


@st.composite
def mistyped(draw):
    text = draw(arithmetic(POOL | SMALL))
    at = draw(st.integers(0, len(text)))
    return text[:at] + draw(TOKENS | st.text(max_size=1)) + text[at + draw(st.integers(0, 2)) :]


def accepted(text):
    """The expression, or None after checking that its refusal is one line that points into it."""
    try:
        return Expression(text)
    except ValueError as error:
        found = re.fullmatch(r"column (\d+) of .+: .+\.", str(error))
        assert found and 1 <= int(found[1]) <= len(text) + 1
        assert str(error).isprintable()
        return None


@settings(max_examples=400)
@given(st.text() | st.lists(TOKENS).map("".join) | mistyped() | arithmetic(POOL | SMALL))
def test_any_text_is_refused_with_a_column_or_plays_within_its_bounds(text):
    if expression := accepted(text):
        total = dice(rollbook.Stream(1, len(text)), parse(text)).total
        assert abs(total) <= expression.bounds.reach <= 10**18


@given(arithmetic(POOL | SMALL), st.randoms(use_true_random=True))
def test_letter_case_and_spaces_change_nothing(text, chance):
    pieces = (
        chance.choice((piece.upper(), piece.lower())) + chance.choice(("", " ", " \t"))
        for piece in re.findall(r"^|\d+|.", text)
    )
    plain, spaced = accepted(text), accepted("".join(pieces))
    assert bool(plain) == bool(spaced)
    if plain:
        assert [s.item()[:-1] for s in plain.steps] == [s.item()[:-1] for s in spaced.steps]


@given(arithmetic(st.integers(-99, 99).map(str)))
def test_arithmetic_agrees_with_python(text):
    assert dice(rollbook.Stream(), parse(text)).total == eval(text)


@given(arithmetic(PLAIN_POOL | SMALL))
def test_the_kernel_agrees_with_the_plain_function(text):
    if accepted(text):
        program = parse(text)
        with np.errstate(over="ignore"):
            totals, left = kernel.play_tile(rollbook.Tile(7, 100, 3), program)
        for row in np.flatnonzero(~left).tolist():
            assert totals[row] == dice(rollbook.Stream(7, 100 + row), program).total
