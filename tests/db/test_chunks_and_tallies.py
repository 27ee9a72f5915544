import contextlib
import math
from collections import Counter
from fractions import Fraction

import numpy as np
import pyarrow as pa
import pytest
import zstandard
from hypothesis import given, settings
from hypothesis import strategies as st

import rollbook
from rollbook.db import codec
from rollbook.limits import MAX_CHUNK_BYTES, MAX_DISTINCT
from rollbook.play.convert import from_scalars
from rollbook.rounds import digest, ranges
from rollbook.rounds.columns import Column
from rollbook.rounds.tally import Tally, tally_values
from rollbook.rounds.values import Rounds, Values

COLUMNS = (
    Column("flag", "bool"),
    Column("whole", "int"),
    Column("x", "float"),
    Column("text", "str"),
    Column("grade", "str", ("b", "a")),
)
WHOLES = st.integers(-(2**63), 2**63 - 1) | st.integers(-300, 300)
CELLS = (st.booleans(), WHOLES, st.floats(), st.text(max_size=3), st.sampled_from("ab"))
ROWS = st.lists(st.tuples(*(st.none() | cell for cell in CELLS)), min_size=1, max_size=20)


def rounds_of(rows, start=0):
    by_column = zip(COLUMNS, zip(*rows, strict=True), strict=True)
    values = {
        column.name: from_scalars(items, column, inferred=False) for column, items in by_column
    }
    return Rounds(start, start + len(rows), values)


@given(ROWS)
def test_a_chunk_gives_back_what_went_in(rows):
    back = codec.decode(codec.encode(rounds_of(rows), COLUMNS), 0, len(rows), COLUMNS)
    assert repr(list(zip(*(back[c].to_list(c) for c in COLUMNS), strict=True))) == repr(rows)


def test_a_blob_is_plain_arrow_and_zstd_with_narrow_integers():
    blob = codec.encode(rounds_of([(True, 200, 0.5, "é", "a")]), COLUMNS)
    table = pa.ipc.open_stream(pa.CompressedInputStream(pa.BufferReader(blob), "zstd")).read_all()
    assert table.to_pylist() == [{"flag": True, "whole": 200, "x": 0.5, "text": "é", "grade": "a"}]
    assert table.schema.field("whole").type == pa.uint8()


@pytest.mark.parametrize(("values", "least", "most"), [(2**53, 8, 8.01), (4, 0, 4)])
def test_floats_are_compressed_only_where_that_pays(values, least, most):
    data, columns = np.random.default_rng(1).integers(values, size=200_000) / 7, COLUMNS[2:3]
    blob = codec.encode(Rounds(0, len(data), {"x": Values(data)}), columns)
    assert least < len(blob) / len(data) < most
    assert np.array_equal(codec.decode(blob, 0, len(data), columns).values["x"].data, data)


@settings(max_examples=1500)
@given(st.lists(st.tuples(st.integers(0, 10**4), st.integers(0, 255)), min_size=1, max_size=4))
def test_any_blob_decodes_or_is_called_damaged(edits):
    rows = [
        (True, 1, 0.5, "one", "a"),
        (None, None, None, None, None),
        (False, -9, 2.0, "two", "b"),
    ]
    unpacked = bytearray(zstandard.decompress(codec.encode(rounds_of(rows), COLUMNS)))
    for place, byte in edits:
        unpacked[place % len(unpacked)] = byte
    with contextlib.suppress(rollbook.DamageError):
        back = codec.decode(zstandard.compress(bytes(unpacked)), 0, 3, COLUMNS)
        assert all(len(back[column].to_list(column)) == 3 for column in COLUMNS)


@given(st.binary(max_size=60))
def test_noise_is_called_damaged(noise):
    for blob in (noise, zstandard.compress(noise)):
        with pytest.raises(rollbook.DamageError):
            codec.decode(blob, 0, 1, COLUMNS)


def test_a_blob_that_would_unpack_to_too_much_is_refused_unopened():
    with pytest.raises(rollbook.DamageError, match="does not unpack to between"):
        codec.decode(zstandard.compress(bytes(MAX_CHUNK_BYTES + 1), 1), 0, 1, COLUMNS)
    sink, batch = pa.BufferOutputStream(), pa.record_batch({"whole": [0] * 99})
    options = pa.ipc.IpcWriteOptions(compression="zstd")
    with pa.ipc.new_stream(sink, batch.schema, options=options) as writer:
        writer.write_batch(batch)
    with pytest.raises(rollbook.DamageError, match="would hide their size"):
        codec.decode(zstandard.compress(sink.getvalue()), 0, 99, COLUMNS[1:2])


def tally_in_two(items, column, cut):
    values = from_scalars(items, column, inferred=False)
    cut %= len(items) + 1
    return tally_values(values[cut:], column, cut) + tally_values(values[:cut], column, 0)


@given(st.lists(st.none() | WHOLES, min_size=1), st.integers(0, 99))
def test_integer_tallies_are_exact_wherever_they_are_cut(items, cut):
    present = [item for item in items if item is not None]
    tally = tally_in_two(items, COLUMNS[1], cut)
    assert (tally.total, tally.squares) == (sum(present), sum(x * x for x in present))
    assert tally.counts == Counter(present)
    assert not present or tally.maximum == (max(present), items.index(max(present)))


@given(st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=2), st.integers(0, 99))
def test_float_tallies_hold_from_the_smallest_to_the_largest(items, cut):
    tally, exact = tally_in_two(items, COLUMNS[2], cut), list(map(Fraction, items))
    largest = max(map(abs, exact))
    assert abs(tally.total - sum(exact)) <= largest * len(items) / 10**14
    assert abs(tally.squares - sum(x * x for x in exact)) <= largest**2 * len(items) / 10**14
    assert tally.variance >= 0 and math.isfinite(tally.mean)


@pytest.mark.parametrize(
    ("items", "mean"),
    [([1.0, math.inf], "inf"), ([-math.inf, math.inf], "nan"), ([math.nan, 2.0], "2.0")],
)
def test_infinities_reach_the_mean_and_nan_is_left_out(items, mean):
    assert repr(tally_in_two(items, COLUMNS[2], 1).mean) == mean


@pytest.mark.parametrize(("dtype", "high"), [("u1", 256), ("i1", 100), ("i2", 2000), ("i8", 2**62)])
def test_large_chunks_are_counted_right(dtype, high):
    data = np.random.default_rng(1).integers(-high * (dtype != "u1"), high, 300_001).astype(dtype)
    tally, items = tally_values(Values(data), COLUMNS[1], 5), data.tolist()
    assert (tally.total, tally.squares) == (sum(items), sum(x * x for x in items))
    assert tally.counts == (Counter(items) if high < MAX_DISTINCT else None)
    assert tally.minimum == (min(items), 5 + items.index(min(items)))


def test_counts_stop_once_a_column_has_too_many_values():
    halves = [Tally(1, counts=dict.fromkeys(range(at, at + MAX_DISTINCT), 1)) for at in (0, 1)]
    assert (halves[0] + halves[0]).counts and (halves[0] + halves[1]).counts is None


def digest_of(*parts):
    cell = digest.CellDigest(COLUMNS)
    for part in parts:
        cell.add(codec.decode(codec.encode(part, COLUMNS), part.start, part.stop, COLUMNS))
    return cell.finish()


@given(ROWS, ROWS)
def test_the_digest_depends_on_the_rounds_and_not_on_the_chunks(first, second):
    start = digest.WINDOW - 3
    whole = digest_of(rounds_of(first + second, start))
    assert whole == digest_of(rounds_of(first, start), rounds_of(second, start + len(first)))
    assert whole != digest_of(rounds_of(first, start), rounds_of(second, start + len(first) + 1))
    is_same = repr(second + first) == repr(first + second)
    assert (whole == digest_of(rounds_of(second + first, start))) == is_same


SPANS = st.lists(st.builds(range, st.integers(0, 30), st.integers(0, 30)), max_size=5)


@given(SPANS, SPANS)
def test_work_to_do_is_what_is_wanted_less_what_is_stored(wanted, stored):
    left = [number for span in ranges.subtract(wanted, stored) for number in span]
    assert left == sorted(set().union(*wanted) - set().union(*stored))
