from hypothesis import given, settings

from rollbook.db import codec
from rollbook.rounds import digest
from rollbook.rounds.columns import ERROR
from rollbook.rounds.values import Rounds, Values, first_difference, join_rounds

from outcomes import COLUMNS, ROWS, rounds_of, rows_of


def digest_of(*parts):
    cell = digest.CellDigest(COLUMNS)
    for part in parts:
        cell.add(codec.decode(codec.encode(part, COLUMNS), part.start, part.stop, COLUMNS))
    return cell.finish()


@settings(max_examples=50)
@given(ROWS, ROWS)
def test_the_digest_depends_on_the_rounds_and_not_on_the_chunks(first, second):
    start = digest.WINDOW - 3
    whole = digest_of(rounds_of(first + second, start))
    assert whole == digest_of(rounds_of(first, start), rounds_of(second, start + len(first)))
    assert whole != digest_of(rounds_of(first, start), rounds_of(second, start + len(first) + 1))
    is_same = repr(second + first) == repr(first + second)
    assert (whole == digest_of(rounds_of(second + first, start))) == is_same


@settings(max_examples=50)
@given(ROWS, ROWS)
def test_a_chunk_s_digest_and_first_difference_see_every_change(first, second):
    one, other = rounds_of(first + second), rounds_of(second + first)
    joined = join_rounds([rounds_of(first), rounds_of(second, len(first))], COLUMNS)
    assert repr(rows_of(joined)) == repr(first + second)
    digests = [digest.chunk_digest(rounds, COLUMNS) for rounds in (one, joined, other)]
    assert digests[0] == digests[1]
    assert (digests[0] == digests[2]) == (repr(first + second) == repr(second + first))
    pairs = enumerate(zip(first + second, second + first, strict=True))
    unequal = (
        n for n, (a, b) in pairs if len({repr(x).replace("-0.0", "0.0") for x in (a, b)}) > 1
    )
    assert first_difference(one, other, COLUMNS) == next(unequal, None)


def test_a_chunk_s_digest_is_frozen_and_covers_its_place_and_failures():
    rows = [(True, -7, 0.5, "é", "a", [1.0, 2.0]), (None,) * 6]

    def digest_with(errors, start=0):
        values = rounds_of(rows).values | {ERROR.name: Values.from_texts(errors)}
        return digest.chunk_digest(Rounds(start, start + 2, values), COLUMNS).hex()

    assert (
        digest_with([None, "one"])
        == digest_with([None, "other"])
        == "5cb3319b67b5ed912188e02dea5a21ec"
    )
    assert (
        len({digest_with([None, "one"]), digest_with([None, None]), digest_with([None] * 2, 1)})
        == 3
    )
