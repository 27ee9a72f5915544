import contextlib
import re
import sqlite3
import struct
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest
import zstandard
from hypothesis import given, settings
from hypothesis import strategies as st

import rollbook
from rollbook.db import codec
from rollbook.db.packing import PackedChunk, pooled, tally_for
from rollbook.db.records import CellRecord, Identity, RunRecord
from rollbook.db.rows import grouped
from rollbook.db.store import ChunkWriter, Store
from rollbook.db.stored_chunk import checksum
from rollbook.limits import MAX_CHUNK_BYTES, MAX_DISTINCT
from rollbook.rounds.columns import ERROR, Column
from rollbook.rounds.digest import chunk_digest
from rollbook.rounds.tally import JOINT, add_tallies, joint_counts, tallies_agree
from rollbook.rounds.values import MAX_ARRAY, Rounds, Values

from outcomes import COLUMNS, ROWS, rounds_of, rows_of
from support import ROOT

DISCRETE = tuple(column for column in COLUMNS if column.discrete)


def discrete_rounds(size, spread=200, start=0):
    rng = np.random.default_rng(start)
    values = {
        "flag": Values(rng.random(size) < 0.3, rng.random(size) < 0.1),
        "whole": Values(rng.integers(-spread, 1, size)),
        "text": Values(np.zeros(size, np.uint8), None, ("é",)),
        "grade": Values(rng.integers(2, size=size), None, ("b", "a")),
    }
    return Rounds(start, start + size, values)


def pack(rounds, columns=DISCRETE, keep="rounds", **chosen):
    return PackedChunk.of(rounds, 1, 0, columns, Identity(**chosen), keep)


@settings(max_examples=60)
@given(ROWS)
def test_a_chunk_gives_back_what_went_in(rows):
    back = codec.decode(codec.encode(rounds_of(rows), COLUMNS), 0, len(rows), COLUMNS)
    assert repr(rows_of(back)) == repr(rows)


def test_a_blob_is_plain_arrow_and_zstd_with_narrow_integers():
    blob = codec.encode(rounds_of([(True, 200, 0.5, "é", "a", [1, 2])]), COLUMNS)
    table = pa.ipc.open_stream(pa.CompressedInputStream(pa.BufferReader(blob), "zstd")).read_all()
    assert table.to_pylist() == [
        {"flag": True, "whole": 200, "x": 0.5, "text": "é", "grade": "a", "path": [1, 2]}
    ]
    assert (
        table.schema.field("whole").type == table.schema.field("path").type.value_type == pa.uint8()
    )


@pytest.mark.parametrize(("values", "least", "most"), [(2**53, 8, 8.01), (4, 0, 4)])
def test_floats_are_compressed_only_where_that_pays(values, least, most):
    data, columns = np.random.default_rng(1).integers(values, size=200_000) / 7, COLUMNS[2:3]
    blob = codec.encode(Rounds(0, len(data), {"x": Values(data)}), columns)
    assert least < len(blob) / len(data) < most
    assert np.array_equal(codec.decode(blob, 0, len(data), columns).values["x"].data, data)


def edited(data, rng):
    data = bytearray(data)
    for place in rng.integers(len(data), size=rng.integers(1, 5)):
        data[place] = rng.choice([0, 1, 255, rng.integers(256)])
    return bytes(data)


def coded(*parts):
    frames = [zstandard.compress(part) for part in parts if part]
    return b"".join([struct.pack("<4sII", b"CODE", *map(len, frames[:2])), *frames])


def test_any_blob_decodes_or_is_called_damaged():
    rows = [
        (True, 1, 0.5, "one", "a", [0.5]),
        (None,) * 6,
        (False, -9, 2.0, "two", "b", [1, 2]),
    ]
    whole = zstandard.decompress(codec.encode(rounds_of(rows), COLUMNS))
    listed = zstandard.decompress(codec.encode(rounds_of(rows), DISCRETE))
    many = zstandard.decompress(codec.encode(discrete_rounds(300), DISCRETE))
    rng, decoded = np.random.default_rng(1), [0] * 4
    for _ in range(750):
        blobs = (
            zstandard.compress(edited(whole, rng)),
            coded(edited(listed, rng), b"\2\0\1"),
            coded(many, edited(b"\2\xff\1", rng), edited(b"\0\1", rng)),
            edited(coded(many, b"\2\xff\1", b"\1\1"), rng),
        )
        for way, blob in enumerate(blobs):
            with contextlib.suppress(rollbook.DamageError):
                assert len(rows_of(codec.decode(blob, 0, 3, COLUMNS))) == 3
                decoded[way] += 1
    assert 0 < min(decoded) <= max(decoded) < 700


def arrow(*arrays, names=("path",)):
    sink, batch = pa.BufferOutputStream(), pa.record_batch(list(arrays), list(names))
    with pa.ipc.new_stream(sink, batch.schema) as writer:
        writer.write_batch(batch)
    return sink.getvalue().to_pybytes()


@pytest.mark.parametrize(
    ("make", "said"),
    [
        (lambda: coded(arrow([5], names=["whole"]), b"\1"), "not in its list"),
        (lambda: coded(arrow([5], names=["whole"]), b"\0\0"), "holds 2 rounds"),
        (lambda: coded(arrow([5] * (MAX_DISTINCT + 1), names=["whole"]), b"\0"), "too large"),
        (lambda: coded(arrow([[1.0]]), b"\0"), "too large"),
        (lambda: zstandard.compress(arrow([[1.0, None]])), "not valid"),
        (lambda: zstandard.compress(arrow([[1.0] * (MAX_ARRAY + 1)])), "not valid"),
        (lambda: zstandard.compress(arrow([["one"]])), "not of kind"),
        (lambda: zstandard.compress(arrow([1], [2], names=["x", "x"])), "not the run's"),
        (lambda: zstandard.compress(arrow([2**53 + 1], names=["x"])), "cannot hold exactly"),
        (lambda: zstandard.compress(arrow([0.5], names=["whole"])), "not of kind"),
    ],
)
def test_a_blob_that_rollbook_would_not_write_is_called_damaged(make, said):
    with pytest.raises(rollbook.DamageError, match=said):
        codec.decode(make(), 0, 1, COLUMNS)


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


@pytest.mark.parametrize(("spread", "is_coded"), [(3, True), (200, True), (10**6, False)])
def test_discrete_rounds_are_coded_and_the_manual_s_reader_reads_both_forms(spread, is_coded):
    rounds = discrete_rounds(40_000, spread)
    rounds.values[ERROR.name] = Values.from_texts([None] * 39_999 + ["oops"])
    blob, columns = pack(rounds).data, (*DISCRETE, ERROR)
    assert blob.startswith(b"CODE") == is_coded
    assert rows_of(codec.decode(blob, 0, 40_000, DISCRETE), columns) == rows_of(rounds, columns)
    scope = {}
    exec(manual_s_code()[0], scope)
    read = scope["read_chunk"](blob).to_pydict().values()
    assert list(zip(*read, strict=True)) == rows_of(rounds, columns)


def manual_s_code():
    return re.findall(r"```python\n(.*?)```", (ROOT / "docs" / "chunks.md").read_text(), re.DOTALL)


def test_a_coded_chunk_is_within_a_few_percent_of_the_entropy():
    rng, columns = np.random.default_rng(1), (Column("a", "int"), Column("b", "int"))
    first = rng.geometric(0.02, 300_000)
    values = {"a": Values(first), "b": Values(first // 3 + (rng.random(300_000) < 0.2))}
    chunk = pack(Rounds(0, 300_000, values), columns)
    shares = np.array(list(joint_counts(chunk.tallies).values())) / 300_000
    entropy = -(shares @ np.log2(shares)) / 8
    assert len(shares) > 600 and entropy < len(chunk.data) / 300_000 < 1.05 * entropy


def test_small_blobs_are_decoded_together_as_they_are_alone():
    parts = [discrete_rounds(size, 1, start) for start in range(9) for size in (2, 900)]
    blobs = [(pack(part).data, range(part.start, part.stop)) for part in parts]
    together = codec.decode_small(blobs, DISCRETE)
    assert len({id(excerpt.table) for excerpt in together.values()}) < len(parts) == len(together)
    assert {data[:4] == b"CODE" for data, _ in blobs} == {True, False}
    for part, excerpt in zip(parts, together.values(), strict=True):
        assert rows_of(excerpt.rounds(), DISCRETE) == rows_of(part, DISCRETE)


def test_a_blob_that_is_like_a_sound_one_is_still_checked():
    columns, codes = [Column("t", "str")], np.array([0, 1, 0, 1], np.uint8)
    sound, unsound = (
        (codec.encode(Rounds(0, 4, {"t": Values(data, None, ("a", "b"))}), columns), range(4))
        for data in (codes, 2 * codes)
    )
    assert len(codec.decode_small([sound, sound], columns)) == 2
    assert not codec.decode_small([sound, unsound], columns)


def test_a_summary_has_the_digest_and_tallies_of_the_chunk_and_no_blob():
    rounds = discrete_rounds(500, 3)
    kept, summary = pack(rounds), pack(rounds, keep="summaries")
    assert summary.data == b"" and summary.checksum == checksum(summary.digest, 0, 0, 500)
    assert (summary.digest, summary.tallies) == (chunk_digest(rounds, DISCRETE), kept.tallies)


def test_pooling_adds_tallies_within_an_unbroken_stretch_of_a_cell_and_loses_none():
    places = [(0, 0), (1, 50), (0, 50), (0, 150)]
    chunks = [replace(pack(discrete_rounds(50, 3, start)), cell_id=cell) for cell, start in places]
    assert {(s.cell_id, s.span): (s.tallies, len(s.rows)) for s in pooled(chunks)} == {
        (0, range(100)): (add_tallies(chunks[0].tallies, chunks[2].tallies), 2),
        (0, range(150, 200)): (chunks[3].tallies, 1),
        (1, range(50, 100)): (chunks[1].tallies, 1),
    }


def store_run(path, parts, columns, **chosen):
    """Each part in a commit of its own. Gives the run, and the writer's tallies."""
    with Store(path, create=True) as store:
        with store.writing() as db:
            run = db.add_run(RunRecord("long", "e", 1, parts[-1].stop, columns, **grouped(chosen)))
            db.save_cells(run, [CellRecord({}, 0, parts[-1].stop)])
        writer = ChunkWriter.for_new_run(run)
        for part in parts:
            with store.writing() as db:
                writer.add(db, [pack(part, columns, **chosen)])
    return run, writer.tallies[1]


def cached(path, run):
    with Store(path) as store, store.reading() as db:
        return db.tallies(run, db.cells(run)).get(1)


def test_the_manual_s_example_reads_a_run(tmp_path, monkeypatch):
    parts = [discrete_rounds(2000, 3), discrete_rounds(5, 3, 2000)]
    store_run(tmp_path / "rollbook.sqlite", parts, DISCRETE)
    monkeypatch.chdir(tmp_path)
    exec("".join(manual_s_code()), scope := {})
    read = list(zip(*scope["rounds"].to_pydict().values(), strict=True))
    assert read == rows_of(parts[0], DISCRETE) + rows_of(parts[1], DISCRETE)


def test_joint_counts_are_kept_until_there_are_too_many(tmp_path):
    parts = [
        discrete_rounds(3000, 3),
        discrete_rounds(3000, 3000, 3000),
        discrete_rounds(3000, 3000, 6000),
    ]
    for count, has_joint in ((2, True), (3, False)):
        run, tallies = store_run(tmp_path / str(count), parts[:count], DISCRETE)
        assert cached(tmp_path / str(count), run) == tallies and (JOINT in tallies) == has_joint


def test_batch_sums_and_curves_are_kept_and_lacking_sums_are_a_lost_cache(tmp_path):
    rows = [(n % 3 == 0, n, n / 7, "t", "a", [n / 3] * (n % 4)) for n in range(25)]
    parts = [rounds_of(rows[:7]), rounds_of(rows[7:], 7)]
    run, _ = store_run(tmp_path / "new", parts, COLUMNS, batch=4)
    counted = tally_for(rounds_of(rows), COLUMNS, run.identity)
    assert tallies_agree(cached(tmp_path / "new", run), counted)
    old, _ = store_run(tmp_path / "old", parts, COLUMNS)
    assert cached(tmp_path / "old", old) and not cached(tmp_path / "old", run)
    assert not cached(tmp_path / "new", replace(run, identity=Identity(batch=5)))
    with contextlib.closing(sqlite3.connect(tmp_path / "new")) as file, file:
        file.execute("UPDATE tallies SET extra = replace(extra, '[6, 24,', '[5, 24,')")
    assert not cached(tmp_path / "new", run)
