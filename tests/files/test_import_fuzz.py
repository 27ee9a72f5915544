"""Whatever a file holds, import gives a sound run or an InputError."""

import contextlib
import tempfile
from pathlib import Path

import openpyxl
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import rollbook

from support import digest, quietly

pytestmark = pytest.mark.filterwarnings("ignore::rollbook.ResultWarning")

NAMES = ["round", "x", "X ", "", "one_d20", "two_d20", "hits_15", "hit", "result", "won", "rolls"]
NAMES += ["_error", "x_above", "x[n=1]", "x[n=2]", "y[n=]", "advantage", "n_rolls"]
CELLS = ["", " ", "0", "1", "2", "15", "-3", "1.5", "1,5", "1.234", "1,234", ">50", "> 2.5", "NA"]
CELLS += ["nan", "inf", "1e999", "1e9999", "9" * 30, "true", "no", "push", "'7", '"', '"a,b"', "\0"]


@st.composite
def tables(draw):
    header = draw(st.lists(st.sampled_from(NAMES), min_size=1, max_size=4, unique=True))
    cell = st.sampled_from(CELLS) | st.sampled_from("0123") | st.text(max_size=3)
    row = st.lists(cell, min_size=len(header) - 1, max_size=len(header))
    delimiter, ending = draw(st.sampled_from(",;\t")), draw(st.sampled_from(["\n", "\r\n", "\r"]))
    rows = draw(st.lists(row, max_size=4)) * draw(st.integers(1, 2))
    text = ending.join(map(delimiter.join, [header, *rows]))
    return text.encode(draw(st.sampled_from(["utf-8", "utf-8-sig", "utf-16"])))


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    return rollbook.Lab(tmp_path_factory.mktemp("fuzz") / "fuzz.sqlite")


@pytest.fixture(scope="module")
def sound_files(lab):
    run = quietly(lab.import_rounds, pd.DataFrame({"x": [1.5, 2.0], "t": ["a", "b"]}))
    paths = [lab.path.with_name(f"a.{form}") for form in ("parquet", "sqlite", "jsonl", "xlsx")]
    for path in paths[:-1]:
        run.export(path)
    book = openpyxl.Workbook()
    for row in (["x"], [1]):
        book.active.append(row)
    book.save(paths[-1])
    return paths


def check(lab, content, experiment=None):
    with tempfile.TemporaryDirectory() as folder, contextlib.ExitStack() as stack:
        Path(folder, "in").write_bytes(content)
        try:
            run = lab.import_rounds(Path(folder, "in"), experiment=experiment)
        except rollbook.InputError as error:
            assert str(error).startswith("cannot import")
            return
        stack.callback(lab.delete, run.name)
        assert run.status == "complete" and digest(lab, run.name)
        run.table("estimates")
        run.export(Path(folder, "out.csv"))


@settings(max_examples=250)
@given(tables(), st.sampled_from([None, None, "d20", "craps", "blackjack"]))
def test_any_table_gives_a_run_or_our_error(lab, content, experiment):
    check(lab, content, experiment)


@settings(max_examples=100)
@given(st.sampled_from([b"", b"x\n", b'{"x":', b"PAR1\0", b"PK\3\4", b"\xff\xfe"]), st.binary())
def test_any_bytes_give_a_run_or_our_error(lab, start, content):
    check(lab, start + content)


@settings(max_examples=60)
@given(st.data())
def test_a_damaged_file_gives_a_run_or_our_error(lab, sound_files, data):
    content = bytearray(sound_files[data.draw(st.integers(0, 3))].read_bytes())
    places = [at for at, byte in enumerate(content) if byte]
    content[places[data.draw(st.integers(0, len(places) - 1))]] ^= data.draw(st.integers(1, 255))
    check(lab, bytes(content))


@settings(max_examples=30)
@given(st.lists(st.none() | st.sampled_from(CELLS) | st.text(max_size=5), min_size=1, max_size=5))
def test_any_text_comes_back_from_a_csv(lab, texts):
    run = lab.import_rounds(pd.DataFrame({"t": pd.Series([*texts, "-"], dtype=object)}))
    run.export(path := lab.path.with_name("texts.csv"), force=True)
    assert lab.import_rounds(path).batches().read_all()["t"].to_pylist() == [*texts, "-"]
