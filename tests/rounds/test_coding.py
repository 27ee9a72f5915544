from collections import Counter

import numpy as np
import pytest

from rollbook.limits import MAX_DISTINCT
from rollbook.play.compiled import coding_loops
from rollbook.rounds.coding import ESCAPE, PLAIN, code_outcomes
from rollbook.rounds.columns import Column
from rollbook.rounds.tally import JOINT, add_tallies, joint_counts, tally_rounds
from rollbook.rounds.values import Rounds, Values, narrowed

from outcomes import rounds_of, rows_of

CHOICES = [
    [0],
    [0, 255],
    [-128, 127],
    [-3, -2, 5],
    [1000, 1001],
    [0, 65535],
    [7, 10**6, 10**12],
    [-(2**63), 0, 2**63 - 1],
    range(256),
    range(-20, 20),
    range(0, 70_000, 9),
]


def random_rounds(rng, size, choices):
    columns = tuple(Column(f"c{n}", "int") for n in range(len(choices)))
    values = {}
    for column, items in zip(columns, choices, strict=True):
        missing = rng.random(size) < 0.1 if rng.random() < 0.3 else None
        values[column.name] = Values(narrowed(rng.choice(np.array(items), size)), missing)
    return Rounds(11, 11 + size, values), columns


def check(rounds, columns, loops=PLAIN):
    rows, coding = rows_of(rounds, columns), code_outcomes(rounds, columns, loops)
    assert (coding is None) == (len(set(rows)) > MAX_DISTINCT)
    if coding:
        tallies = tally_rounds(rounds, columns, coding=coding)
        assert tallies.pop(JOINT).counts == Counter(rows)
        assert tallies == tally_rounds(rounds, columns)
        listed, codes, rare = coding.ranked()
        places = codes.astype(int)
        places[codes == ESCAPE] = rare
        assert [rows[row] for row in listed[places]] == rows
    return coding


def test_a_coding_is_exact_for_columns_of_any_range():
    rng, found = np.random.default_rng(1), Counter()
    for size in [1, 2, 300, 300, 6000] * 24:
        choices = [CHOICES[n] for n in rng.integers(len(CHOICES), size=rng.integers(1, 6))]
        coding = check(*random_rounds(rng, size, choices))
        found[coding and coding.repeats] += 1
    assert min(found[True], found[False], found[None]) > 3


def test_outcomes_that_first_occur_late_are_found():
    data = np.zeros(140_001, np.int64)
    data[[20_000, 135_000, -1]] = 10**9, 5, -5
    assert len(check(Rounds(0, len(data), {"a": Values(data)}), [Column("a", "int")]).firsts) == 4


@pytest.mark.parametrize("last", [range(3), [0, 300]])
def test_the_compiled_passes_do_the_same(last, monkeypatch):
    monkeypatch.setattr(coding_loops, "_WORTH_LOADING", 0)
    rounds, columns = random_rounds(np.random.default_rng(1), 20_003, [range(200), last])
    assert len(check(rounds, columns, coding_loops.LOOPS).firsts) > ESCAPE


def test_joint_counts_are_absent_from_a_sum_if_any_part_lacks_them():
    columns = (Column("won", "bool"), Column("say", "str"))

    def tallied(*rows):
        rounds = rounds_of(rows, columns=columns)
        return tally_rounds(rounds, columns, coding=code_outcomes(rounds, columns))

    short, long = tallied((True, "a"), (None, None)), tallied((True, "a" * 999))
    assert joint_counts(add_tallies({}, short, short)) == {(True, "a"): 2, (None, None): 2}
    assert joint_counts(add_tallies(short, long)) is joint_counts(add_tallies(long, short)) is None
