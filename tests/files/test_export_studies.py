"""Arrays, methods and named values go out to each format, and come back."""

import json
import math

import numpy as np
import pandas as pd
import pytest

import rollbook
from rollbook.rounds.values import MAX_ARRAY

from support import digest, execute_sql

pytestmark = pytest.mark.filterwarnings("ignore::rollbook.ResultWarning")

FORMATS = ["csv", "parquet", "jsonl", "sqlite"]
PATHS = [[0.1, -0.0, 1e300], [], None, [math.nan, math.inf, -math.inf], [2.0], np.arange(3)]


@pytest.fixture(scope="module")
def curves(tmp_path_factory):
    lab = rollbook.Lab(tmp_path_factory.mktemp("curves") / "curves.sqlite")
    frame = pd.DataFrame({"n": [1] * 4 + [2] * 2, "round": [0, 1, 2, 3, 0, 1], "path": PATHS})
    lab.import_rounds(frame.assign(looks_so="[1, 2]"), name="curves")
    return lab


@pytest.mark.parametrize("wide", [False, True])
@pytest.mark.parametrize("form", FORMATS)
def test_arrays_come_back(curves, lab, tmp_path, form, wide):
    curves["curves"].export(tmp_path / f"a.{form}", wide=wide)
    back = lab.import_rounds(tmp_path / f"a.{form}")
    found = back.batches().read_all().to_pydict()
    assert repr(found["path"]) == repr([*PATHS[:-1], [0.0, 1.0, 2.0]])
    assert found["looks_so"] == ["[1, 2]"] * 6
    assert digest(lab, back.name) == digest(curves, "curves")


def test_other_programs_read_an_array_as_a_list(curves, tmp_path):
    for form in FORMATS:
        curves["curves"].export(tmp_path / f"a.{form}")
    assert json.loads(pd.read_csv(tmp_path / "a.csv")["path"][0]) == PATHS[0]
    assert list(pd.read_parquet(tmp_path / "a.parquet")["path"][0]) == PATHS[0]
    assert json.loads((tmp_path / "a.jsonl").read_text().splitlines()[0])["path"] == PATHS[0]
    query = "SELECT json_array_length(path) FROM rounds"
    assert [n for (n,) in execute_sql(tmp_path / "a.sqlite", query)] == [3, 0, None, 3, 1, 3]


def test_arrays_are_read_as_numpy_prints_them_and_have_a_limit(lab, tmp_path):
    pd.DataFrame({"path": [np.array([1.0, 20.5]), np.arange(40.0)]}).to_csv(tmp_path / "a.csv")
    paths = lab.import_rounds(tmp_path / "a.csv").batches().read_all()["path"].to_pylist()
    assert paths == [[1, 20.5], list(range(40))]
    longest = lab.import_rounds(pd.DataFrame({"path": [np.linspace(0, 1, MAX_ARRAY)]}))
    longest.export(tmp_path / "b.csv")
    assert digest(lab, lab.import_rounds(tmp_path / "b.csv").name) == digest(lab, longest.name)
    with pytest.raises(rollbook.InputError, match=f"column path.*limit of {MAX_ARRAY:,}"):
        lab.import_rounds(pd.DataFrame({"path": [np.zeros(MAX_ARRAY + 1)]}))


STUDY = """
import numpy as np
import rollbook

@rollbook.experiment(sweep={"scale": {"narrow": (0, 1), "007": (0, 7)}})
def sample(rng, scale):
    return rng.normal(*scale, size=5)

@sample.method
def mean(data):
    return {"est": data.mean(), "se": data.std()}

@sample.method
def shifted(data):
    return {"est": data.mean() + 1, "sorted": np.sort(data)}
"""


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    lab = rollbook.Lab(tmp_path_factory.mktemp("study") / "study.sqlite")
    lab.path.with_name("two_methods.py").write_text(STUDY)
    lab.run(lab.path.with_name("two_methods.py"), rounds=12, seed=1, jobs=1, name="study")
    return lab


@pytest.mark.parametrize("wide", [False, True])
@pytest.mark.parametrize(
    ("form", "options"),
    [
        ("parquet", {}),
        ("sqlite", {}),
        ("parquet", {"experiment": "two_methods.py:sample"}),
        ("csv", {"experiment": "two_methods.py:sample"}),
        ("csv", {"method": "method"}),
        ("jsonl", {"method": "method"}),
    ],
)
def test_methods_and_named_values_come_back_paired(
    study, lab, tmp_path, monkeypatch, form, options, wide
):
    monkeypatch.chdir(study.path.parent)
    study["study"].export(tmp_path / f"a.{form}", wide=wide)
    back = lab.import_rounds(tmp_path / f"a.{form}", **options)
    assert digest(lab, back.name) == digest(study, "study")
    table = back.compare("est", by="method")
    assert list(table["scale"]) == ["narrow", "007"] and table["paired"].all()
    assert list(table["difference"]) == pytest.approx([1, 1]) and table["se"].max() < 1e-9


def test_a_text_file_cannot_say_that_methods_are_paired_so_a_note_does(study, lab, tmp_path):
    study["study"].export(tmp_path / "a.csv")
    with pytest.warns(rollbook.ResultWarning, match="--method method pairs them"):
        lab.import_rounds(tmp_path / "a.csv")
