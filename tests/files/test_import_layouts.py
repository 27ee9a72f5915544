"""Layouts of other programs, and the options that settle an unclear one."""

import gzip
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
import rdata

import rollbook

from support import execute_sql, stored_rounds

pytestmark = pytest.mark.filterwarnings("ignore::rollbook.ResultWarning")

INPUTS = Path(__file__).parents[1] / "inputs"
NETLOGO = (INPUTS / "netlogo-5-columns.csv").read_text()


@pytest.fixture
def load(lab, tmp_path):
    def load(content, suffix=".csv", **options):
        path = tmp_path / f"in{suffix}"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return lab.import_rounds(path, **options)

    return load


def columns(run):
    return run.rounds().drop(columns="round").to_dict("list")


@pytest.mark.parametrize(
    ("content", "options", "expected"),
    [
        ('"x"\n"1",5\n"2",7\n"3",12\n', {}, {"x": [5, 7, 12]}),
        ('"x"\n"4",5\n', {}, {"x": [5]}),
        ('"x"\n"1" 5\n"2" 7\n', {}, {"x": [5, 7]}),
        ('"x"\n"1";0,5\n"2";7\n', {}, {"x": [0.5, 7]}),
        ('"est","se"\n"1",0.5,0.1\n"7",0.7,0.2\n', {}, {"est": [0.5, 0.7], "se": [0.1, 0.2]}),
        ("est,se\n1,0.5,0.1\n2,0.7,0.2\n", {}, {"est": [0.5, 0.7], "se": [0.1, 0.2]}),
        ('"x"\n"ols",5\n"ridge",7\n', {}, {"row_name": ["ols", "ridge"], "x": [5, 7]}),
        (",x\nols,5\nridge,7\n", {}, {"row_name": ["ols", "ridge"], "x": [5, 7]}),
        ("x;t\n1,5;a\n2,7;b\n", {}, {"x": [1.5, 2.7], "t": ["a", "b"]}),
        ("x\n1,5\n2,7\n", {"sep": ","}, {"x": [5, 7]}),
        ("x\n1,5\n2,7\n", {"decimal": ","}, {"x": [1.5, 2.7]}),
        ("x;y\n1.234;1\n", {"decimal": ","}, {"x": [1234], "y": [1]}),
        ("x;y\n1.234;1\n", {"decimal": "."}, {"x": [1.234], "y": [1]}),
        ("x,y\n1.234,1\n", {"decimal": ","}, {"x": [1234], "y": [1]}),
        (' x   t\n 1.5 "a  b" \n-2 c\n', {"sep": "space"}, {"x": [1.5, -2], "t": ["a  b", "c"]}),
        ("# x y\n1 2\n", {"sep": " "}, {"x": [1], "y": [2]}),
        ("net win\n1 234,5\n", {}, {"net win": [1234.5]}),
        ('[\n {"x": 1},\n {"x": 2}\n]', {}, {"x": [1, 2]}),
        (
            "player,result\nann,won\nbob,lost\n",
            {},
            {"player": ["ann", "bob"], "result": ["won", "lost"]},
        ),
        ("Seed,1212\n\nx,2024\n1,2\n3,4\n", {}, {"x": [1, 3], "2024": [2, 4]}),
        ("# x,y\n1,2\n", {}, {"x": [1], "y": [2]}),
        ("1.5\n2.25\n", {"names": "x"}, {"x": [1.5, 2.25]}),
        ("won\nlost\nwon\n", {"names": "t"}, {"t": ["won", "lost", "won"]}),
        (
            "# seed 3, n 4\n  1.5e+00 200\n -2.0e+00   3\n",
            {"names": ["x", "y"]},
            {"x": [1.5, -2], "y": [200, 3]},
        ),
        ("a,b\n1,2\n", {"names": "x,y", "header_line": 1}, {"x": [1], "y": [2]}),
        ("x,y,y,z\n1,2,3,<4\n", {"columns": "x"}, {"x": [1]}),
        ('{"x": 1, "p": {"a": 1}}\n', {"columns": "x"}, {"x": [1]}),
        (gzip.compress("x;y\n1,5;é\n".encode(), mtime=0), {}, {"x": [1.5], "y": ["é"]}),
        (gzip.compress(b'{"x": 1}\n', mtime=0), {}, {"x": [1]}),
        ("a:b\n1:2\n", {"sep": ":"}, {"a": [1], "b": [2]}),
        ("a,b\n1,2\n\n10,20\n3,4\n", {"header_line": 4}, {"10": [3], "20": [4]}),
        ('a "stray\n"quote\nx\n1\n', {"header_line": 3}, {"x": [1]}),
        ("t\nŁódź\n".encode("cp1250"), {"encoding": "cp1250"}, {"t": ["Łódź"]}),
        ("t\ncaf\xe9\ncafe\u0301\n", {}, {"t": ["caf\xe9"] * 2}),
        ('{"t": "caf\xe9"}\n{"t": "cafe\u0301"}\n', {}, {"t": ["caf\xe9"] * 2}),
    ],
)
def test_a_layout_is_read_as_it_was_meant(load, content, options, expected):
    assert columns(load(content, **options)) == expected


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("x\n1,5\n2,7\n3,12\n", {}, "'1,5' could be a row's number.*--sep , .*--decimal ,"),
        ("a,b\n1,5,2\n2,7,3\n", {}, "'1,5' could be a row's number"),
        ("a,b|c\nd,e|f\n", {}, "separated in several ways. Say which with --sep"),
        ("a, cm;b, cm\n1,5;2,5\n3,5;4,5\n", {}, "separated by ';'. Say which with --sep"),
        ("x y\n1 120\n2 500\n", {}, "--sep space"),
        ("My results\n\nwon\nlost\ntied\n", {}, "no header.*--header-line"),
        ("1,2\n3,4\n", {"names": "x"}, "line 1, column 2: '2' is beyond"),
        ("1,2\n3,4\n", {"names": "x,y,z"}, "fewer columns than the 3 of --names"),
        ("x,y\n1,2\n", {"columns": "z"}, "--columns: there is no column 'z'"),
        ('{"x": 1, "p": {"a": 1}}\n', {}, "column p: .* --columns x"),
        ("x y\n1.5 2\n3 4\n", {}, "--sep space"),
        ("x;y\n1.234;1\n", {}, r"--decimal \. if it is a fraction"),
        ("x;y\n0.5;1\n", {"decimal": ","}, "line 2, column x: '0.5' does not have the decimal"),
        ("1,2\n3,4\n", {}, "no header.*--header-line"),
        ("x\n1\n", {"header_line": 9}, "empty from line 9"),
        ("x\n1\n", {"header_line": 0}, "--header-line takes"),
        ("x\n1\n", {"sep": "::"}, "--sep takes one character"),
        ("x\n1\n", {"decimal": ";"}, "--decimal takes"),
        ("x\n1\n", {"sheet": "a"}, "--sheet does not apply"),
        ("x\n1\n", {"encoding": "klingon"}, "no encoding 'klingon'"),
        (gzip.compress(b"x\n1\n" * 9, mtime=0)[:-9], {}, "not a sound gzip file"),
        (b"\x7fELF\2\1\1" + bytes(range(256)), {}, "it is a binary file"),
        (b"\x80\x04\x95\x10\0\0\0\0\0\0\0]\x94(K\1K\2e.", {}, "it is a binary file"),
        (b"\x93NUMPY\1\0v\0{'descr': '<f8'}\n" + np.arange(9.0).tobytes(), {}, "a binary file"),
    ],
)
def test_what_is_unclear_is_refused_with_the_option_that_settles_it(
    load, content, options, message
):
    with pytest.raises(rollbook.InputError, match=message):
        load(content, **options)


@pytest.mark.parametrize(
    ("content", "note"),
    [
        ("t\nols\nridge\nOLS.\n", r"'ols' and 'OLS\.' count as different"),
        ('{"x": "1.5"}\n', "holds its numbers as text"),
        ("t\ncafé au lait\n".encode("cp1252"), "read as cp1252.*--encoding"),
    ],
)
def test_text_that_may_have_been_meant_otherwise_gets_a_note(load, content, note):
    with pytest.warns(rollbook.ResultWarning, match=note):
        load(content)


def test_a_workbook_s_text_does_not_settle_what_a_point_means(lab, tmp_path):
    pd.DataFrame({"n": [50, "2.500"]}).to_excel(tmp_path / "a.xlsx", index=False)
    with pytest.raises(rollbook.InputError, match=r"row 3, column n: '2\.500' could be 2500"):
        lab.import_rounds(tmp_path / "a.xlsx")
    assert columns(lab.import_rounds(tmp_path / "a.xlsx", decimal=",")) == {"n": [50, 2500]}


def test_netlogo_s_settings_are_not_its_header(load):
    assert columns(load(NETLOGO))["burned"] == [100, 101, 102, 103]
    as_wide = NETLOGO.replace('"wind",', "").replace('"0",', "")
    assert columns(load(as_wide))["burned"] == [100, 101, 102, 103]


def test_the_names_of_a_data_frame_s_rows_are_kept(lab, tmp_path):
    frame = pd.DataFrame({"x": [1, 2]}, index=["ols", "ridge"])
    frame.to_parquet(tmp_path / "a.parquet")
    for source in (frame, tmp_path / "a.parquet"):
        assert columns(lab.import_rounds(source)) == {"row_name": ["ols", "ridge"], "x": [1, 2]}


@pytest.fixture
def book(tmp_path):
    book = openpyxl.Workbook()
    book.active.title = "Summary"
    book.active["A1"], book.active["B3"] = "mean", "#DIV/0!"
    for name, rows in (("Data", [(1, 2), (3, None), (5, 6)]), ("Old", [(7, 7)] * 9)):
        sheet = book.create_sheet(name)
        for row in [("x", "y"), *rows]:
            sheet.append(row)
    book["Old"].sheet_state = "hidden"
    book.save(tmp_path / "a.xlsx")
    return tmp_path / "a.xlsx"


def test_a_sheet_is_not_refused_for_another_s_error_nor_passed_over_for_a_hidden_one(lab, book):
    assert stored_rounds(lab.import_rounds(book)) == [(1, 2), (3, pd.NA), (5, 6)]


def test_a_sheet_or_a_table_can_be_named(lab, book, tmp_path):
    assert columns(lab.import_rounds(book, sheet="Old"))["x"] == [7] * 9
    with pytest.raises(rollbook.InputError, match=r"no sheet 'data'\. Did you mean 'Data'"):
        lab.import_rounds(book, sheet="data")
    for name, value in (("a", 1), ("b", 2)):
        execute_sql(tmp_path / "two.db", f"CREATE TABLE {name} AS SELECT {value} AS x")
    with pytest.raises(rollbook.InputError, match=r"2 tables.*--sheet"):
        lab.import_rounds(tmp_path / "two.db")
    assert columns(lab.import_rounds(tmp_path / "two.db", sheet="b")) == {"x": [2]}


@pytest.fixture(scope="module")
def long_results():
    """Both methods see the same noise, and ridge is always 1 higher."""
    rng = np.random.default_rng(1)
    rows = [
        (float(dataset), n, baseline, model, noise + (model == "ridge"))
        for n in (50.0, 250.0)
        for baseline in ("exp", "weibull")
        for dataset, noise in enumerate(rng.normal(size=20), start=1)
        for model in ("ols", "ridge")
    ]
    return pd.DataFrame(rows, columns=["dataset", "n", "baseline", "model", "theta"]).astype(
        {"baseline": object, "model": object}
    )


LONG = {"round": "dataset", "by": "n,baseline", "method": "model"}
WRITERS = {
    "csv": lambda frame, path: frame.to_csv(path),
    "dta": lambda frame, path: frame.astype({"model": "category"}).to_stata(
        path, write_index=False
    ),
    "rds": lambda frame, path: rdata.write_rds(path, frame.astype({"model": "category"})),
    "rda": lambda frame, path: rdata.write_rda(path, {"results": frame, "seed": 1}),
}


def check_paired(run):
    difference = run.compare("theta", by="method")
    assert list(difference["paired"]) == [True] * 4
    (sign,) = {1 if method == "ridge" else -1 for method in difference["method"]}
    assert list(difference["difference"]) == pytest.approx([sign] * 4)
    assert difference["se"].max() < 1e-9


@pytest.mark.parametrize("form", WRITERS)
def test_long_results_become_cells_whose_methods_are_paired(lab, tmp_path, long_results, form):
    WRITERS[form](
        long_results.sample(frac=1, random_state=1).reset_index(drop=True), tmp_path / f"a.{form}"
    )
    run = lab.import_rounds(tmp_path / f"a.{form}", **LONG)
    found = run.rounds().sort_values(["n", "baseline", "round", "method"])
    assert list(found) == ["n", "baseline", "method", "round", "theta"]
    assert found["n"].dtype == "int64"
    assert list(found["theta"]) == list(long_results["theta"])
    check_paired(run)


@pytest.mark.parametrize("label", ["rep-{:.0f}".format, lambda n: n * 1e14], ids=["text", "seeds"])
def test_data_sets_with_any_labels_are_paired(lab, long_results, label):
    frame = long_results.assign(dataset=long_results["dataset"].map(label)).drop(index=[0, 3])
    frame = pd.concat([frame, long_results.loc[[0, 3]].assign(dataset=[label(1), label(2)])])
    check_paired(lab.import_rounds(frame, **LONG))


def test_the_command_takes_the_long_layout(cli):
    path = INPUTS / "long-results.csv"
    assert "--round idrep --method method" in cli(["import", path], code=2).stderr
    words = ["import", path, "--round", "idrep", "--method", "method", "--across", "method"]
    assert "| 0.00 (0.10) | 1.00 (0.10) |" in cli([*words, "--format", "markdown"]).stdout


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"round": "dataset"}, "round='dataset', by='n,baseline', method='model'"),
        ({"round": "datset"}, "--round: there is no column 'datset'. Did you mean 'dataset'"),
        ({"by": "n,model", "method": "model"}, "--by and --method both name model"),
    ],
)
def test_columns_that_do_not_fit_their_roles_are_refused(lab, long_results, options, message):
    with pytest.raises(rollbook.InputError, match=message):
        lab.import_rounds(long_results, **options)
    assert not lab.path.exists()


def test_methods_with_no_round_column_are_not_paired(lab, long_results):
    with pytest.warns(rollbook.ResultWarning, match="not paired"):
        run = lab.import_rounds(long_results, by=["n", "baseline"], method="model")
    assert not run.compare("theta", by="method")["paired"].any()


def test_a_matrix_in_a_data_frame_is_named(load):
    saved = (  # d <- data.frame(x = 1:2); d$ci <- matrix(1:4, 2); saveRDS(d, ascii = TRUE)
        "A 2 262658 131840 787 2 13 2 1 2 525 4 1 2 3 4 1026 1 262153 3 dim 13 2 2 2 254 "
        "1026 1 262153 5 names 16 2 262153 1 x 262153 2 ci 1026 1 262153 9 row.names 13 2 NA -2 "
        "1026 1 262153 5 class 16 1 262153 10 data.frame 254 "
    )
    with pytest.raises(rollbook.InputError, match=r"the column ci is a matrix.*do\.call"):
        load(saved.replace(" ", "\n"), ".rds")


def test_one_of_several_data_frames_must_be_named(lab, load, tmp_path):
    rdata.write_rda(tmp_path / "a.RData", {n: pd.DataFrame({n: [0.5, np.nan]}) for n in "ab"})
    with pytest.raises(rollbook.InputError, match=r"2 data frames.*--sheet.*a, b"):
        lab.import_rounds(tmp_path / "a.RData")
    run = lab.import_rounds(tmp_path / "a.RData", sheet="b")
    assert run.batches().read_all()["b"].to_pylist() == [0.5, None]
    for suffix in (".rds", ".dta"):
        with pytest.raises(rollbook.InputError, match="cannot be read as"):
            load(b"X\n\0\0\0\3", suffix)


@pytest.mark.parametrize(
    ("text", "sep"),
    [
        ("x\n3,12\n1,5\n2,7\n", ","),
        ("x\n1 12\n2 5\n3 7\n", "space"),
        ("x m\n12 a\n5 b\n7 a\n", "space"),
    ],
)
def test_what_r_writes_without_quotes_is_not_misread(lab, tmp_path, text, sep):
    (tmp_path / "a.txt").write_text(text)
    with pytest.raises(rollbook.InputError, match=f"Give --sep {sep}"):
        lab.import_rounds(tmp_path / "a.txt")
    assert list(lab.import_rounds(tmp_path / "a.txt", sep=sep).rounds()["x"]) == [12, 5, 7]


def test_a_workspace_of_r_may_hold_functions_beside_its_data(lab):
    run = lab.import_rounds(INPUTS / "workspace.RData")
    assert list(run.rounds()["est"]) == [0.5, 0.75]


@pytest.mark.parametrize(
    ("first", "later", "expected"),
    [
        ('{"x": 1}', '{"x": 9007199254740993}', {"x": [1, 9007199254740993]}),
        ('{"x": 1}', '{"x": 2.5}', {"x": [1.0, 2.5]}),
        ('{"x": 0.5}', '{"x": "-Infinity"}', {"x": [0.5, -np.inf]}),
        ('{"x": "2024-01-30"}', '{"x": "2024-01-31"}', {"x": ["2024-01-30", "2024-01-31"]}),
        ('{"x": null}', '{"x": true}', {"x": [None, True]}),
        ('{"x": 1}', '{"y": 2, "x": 3}', {"x": [1, 3], "y": [None, 2]}),
        ('{"x": [1]}', '{"x": [2, 3.5]}', {"x": [[1], [2, 3.5]]}),
    ],
)
def test_a_later_line_of_json_need_not_be_like_the_first(load, first, later, expected):
    found = load(f"{first}\n{later}\n", ".jsonl").batches().read_all()
    assert found.drop_columns("round").to_pydict() == expected


@pytest.mark.parametrize("later", ['{"x": 1, "x": 2}', '{"x": 1}{"x": 2}', "null", '{"x":\n1}'])
def test_a_later_line_of_json_is_one_sound_object(load, later):
    with pytest.raises(rollbook.InputError, match="line 2"):
        load(f'{{"x": 1}}\n{later}\n', ".jsonl")


def test_the_end_of_a_file_of_several_blocks_counts_as_its_start_does(load):
    start = "x,y,t\n\n" + f"1,2,{'a' * 500}\n" * 5000 + ",,\nx,y,t\n"
    found = load(start + "3,2.5,b\n", by="none").rounds().drop(columns="round")
    assert len(found) == 5001
    assert found.iloc[[0, -1]].to_numpy().tolist() == [[1, 2, "a" * 500], [3, 2.5, "b"]]
    with pytest.raises(rollbook.InputError, match="line 5005, column x: '0x1F'"):
        load(start + "0x1F,2,b\n")
