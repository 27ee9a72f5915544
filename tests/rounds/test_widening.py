import pytest

from rollbook.db import codec
from rollbook.db.packing import PackedChunk, tally_for
from rollbook.db.records import Identity
from rollbook.rounds.columns import Column
from rollbook.rounds.digest import CellDigest, chunk_digest
from rollbook.rounds.tally import joint_counts, tallies_agree
from rollbook.rounds.widening import WideningError, join_columns, widen_rounds, widen_tallies

from outcomes import rounds_of, rows_of

OLD = (Column("a", "int"), Column("b", "int"))
ROWS = [(0, 1), (-3, 2), (None, 2), (2**60, 1)] * 20
SETTINGS = Identity(batch=7, covariances=(("b", "a"),))


def test_columns_join_in_order_and_only_whole_numbers_change_type():
    new = (Column("c", "str"), Column("a", "float"))
    assert join_columns(OLD, new) == (new[1], OLD[1], new[0])
    assert join_columns(new, OLD) == (*new, OLD[1])
    for other in (Column("a", "bool"), Column("a", "array"), Column("c", "str", ("x",))):
        with pytest.raises(WideningError, match="in some rounds and"):
            join_columns(new, [other])


@pytest.mark.parametrize(
    "more",
    [[Column("a", "float")], [Column("c", "str"), Column("d", "bool")], [Column("c", "array")]],
)
def test_an_old_chunk_reads_and_counts_as_if_it_had_had_the_wider_columns(more):
    new = join_columns(OLD, more)
    chunk = PackedChunk.of(rounds_of(ROWS, columns=OLD), 1, 0, OLD, SETTINGS)
    wide = rounds_of([row + (None,) * (len(new) - 2) for row in ROWS], columns=new)
    read = codec.decode(chunk.data, 0, len(ROWS), new)
    assert repr(rows_of(read, new)) == repr(rows_of(wide, new))
    assert chunk_digest(rounds_of(ROWS, columns=OLD), OLD) == chunk_digest(wide, new)
    digests = CellDigest(new), CellDigest(new)
    digests[0].add(read), digests[1].add(wide)
    assert digests[0].finish() == digests[1].finish()
    widened = widen_tallies(chunk.tallies, OLD, new, SETTINGS.covariances)
    counted = tally_for(wide, new, SETTINGS)
    assert tallies_agree(widened, counted) and joint_counts(widened) == joint_counts(counted)
    assert repr(widened["a"].maximum) == repr(counted["a"].maximum)


@pytest.mark.parametrize("others", [[0, 2**60], [*range(5000), 2**60]])
def test_a_whole_number_that_a_float_cannot_hold_is_refused(others):
    old, new = OLD[:1], (Column("a", "float"),)
    rounds = rounds_of([(value,) for value in (2**53 + 1, *others)], columns=old)
    with pytest.raises(WideningError, match="hold exactly"):
        widen_rounds(rounds, new)
    with pytest.raises(WideningError, match="hold exactly"):
        widen_tallies(tally_for(rounds, old, Identity()), old, new)
