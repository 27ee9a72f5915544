"""Which edits count as a change of code. No worker is needed to tell."""

import ast
import linecache
import re
import sys
import types

import pytest

from rollbook.code import comparing, own_code
from rollbook.code.loading import load
from rollbook.code.preparing import prepare
from rollbook.code.settings import restoring

from edits import EDITS, IMPORTS, IN_THE_SOURCE

STUDY = """
import helper
LIMIT = 10
class Out(typing.NamedTuple):
    x: float
@rollbook.experiment(sweep={"n": [1, 2]})
def f(rng, n: int = 6) -> Out:
    data = helper.scale(rng.random()) + LIMIT
    return Out(data)
lab = rollbook.Lab("a.sqlite")
ROUNDS = 100
lab.run(f, rounds=ROUNDS)
---
def scale(x):
    return 2 * x
"""
NO_EDITS = {
    "a comment": ("LIMIT = 10", "# Why.\nLIMIT = 10  # ten"),
    "a docstring": ("    data =", '    """See:ROUNDS, @ROUNDS."""\n    data ='),
    "layout": ("Out(data)", "(Out(\n        data,\n    ))"),
    "a helper's layout": ("2 * x", "(2*x)  # twice"),
    "a helper's other function": ("def scale", "def other(): return 1\ndef scale"),
    "another experiment": (
        "lab =",
        "K = np.zeros(3)\n@rollbook.experiment\ndef g(r): return K\nlab =",
    ),
    "another import": ("import helper", "import helper, json\nfrom math import pi"),
    "a global named as a local": ("LIMIT = 10", "LIMIT = 10\ndata = rng = np.random.random()"),
    "the order of definitions": ("import helper\nLIMIT = 10", "LIMIT = 10\nimport helper"),
    "a table": ("lab =", "@f.table('t', columns=['a'])\ndef t(cell): yield [1]\nlab ="),
    "the sweep": ("[1, 2]", "[1, 2, 3]"),
    "a print": ("lab =", "print('hello', LIMIT)\nlab ="),
    "the call of Lab.run": ("rounds=ROUNDS)", "rounds=5, jobs=1).table().plot()"),
    "its arguments": ("ROUNDS = 100", "ROUNDS = 200"),
    "the database": ("a.sqlite", "b.sqlite"),
    "what follows the run": ("rounds=ROUNDS)", "rounds=ROUNDS)\nLIMIT = 3\nre.purge()"),
    "a main block": ("lab.run(", "if __name__ == '__main__':\n  re.purge()\n  lab.run("),
    "an imported Lab": ("lab = rollbook.Lab(", "from rollbook import Lab as L\nlab = L("),
    "a main function": ("lab.run(f, rounds=ROUNDS)", "def main(): lab.run(f)\nmain()"),
}


@pytest.fixture
def record(tmp_path):
    def of(text, named_values=None):
        study, _, helper = text.partition("---\n")
        (tmp_path / "helper.py").write_text(helper)
        (tmp_path / "study.py").write_text(IMPORTS + study)
        loaded = load(f"{tmp_path}/study.py:f").configured(named_values=named_values)
        return [prepare(loaded, tmp_path, compiled=False)[1]]

    return of


@pytest.mark.parametrize("kind", EDITS | IN_THE_SOURCE)
def test_an_edit_is_a_change(record, kind):
    text = (EDITS | IN_THE_SOURCE)[kind]
    before, again, after = (record(text.replace("$", k)) for k in ("100", "100", "900"))
    assert comparing.changes(before, again) == {}
    assert "900" in comparing.changes(before, after)[""]


@pytest.mark.parametrize(
    "kind", [k for k, text in EDITS.items() if not re.search("---|Lock", text)]
)
def test_it_is_a_change_in_a_notebook_too(tmp_path, monkeypatch, kind):
    """There, only what is in memory can be compared."""

    def in_notebook(number):
        notebook = types.ModuleType("__main__")
        monkeypatch.setitem(sys.modules, "__main__", notebook)
        with restoring():
            exec(IMPORTS + EDITS[kind].replace("$", number), vars(notebook))
            return [prepare(load(notebook.f), tmp_path, compiled=False)[1]]

    before = in_notebook("100")
    assert not comparing.changes(before, in_notebook("100"))
    assert comparing.changes(before, in_notebook("900"))


def test_a_cell_s_source_is_compared_where_the_notebook_keeps_it(notebook, monkeypatch, tmp_path):
    """As IPython does, each statement is compiled on its own."""

    def run(cell):
        name, main = f"<cell {hash(cell)}>", notebook("")
        monkeypatch.setitem(linecache.cache, name, (0, None, cell.splitlines(True), name))
        for node in ast.parse(cell).body:
            exec(compile(ast.Module([node], []), name, "exec"), vars(main))
        return [prepare(load(main.f), tmp_path, compiled=False)[1]]

    cell = "import math\ndef f(rng):\n    return math.sqrt(100) if rng else 0\n"
    before = run(cell)
    assert comparing.changes(before, run(f"# Why.\n{cell}")) == {}
    assert (
        "+    return math.sqrt(900)" in comparing.changes(before, run(cell.replace("1", "9")))[""]
    )


@pytest.mark.parametrize("kind", NO_EDITS)
def test_what_rounds_cannot_see_is_no_change(record, kind):
    old, new = NO_EDITS[kind]
    assert old in STUDY
    before, after = record(STUDY), record(STUDY.replace(old, new, 1))
    assert comparing.changes(before, after) == {}
    assert before[0].fingerprint == after[0].fingerprint


METHODS = """
CUT = 1
def shared(x): return x
@rollbook.experiment
def f(rng, law=None): return shared(rng.random(3))
@f.method
def mean(data): return data.mean()
@f.method
def trimmed(data): return shared(data[CUT:]).mean()
"""


@pytest.mark.parametrize(
    ("old", "new", "scopes"),
    [
        ("data.mean()", "data.sum()", ["method=mean"]),
        ("CUT = 1", "CUT = 2", ["method=trimmed"]),
        ("return x", "return -x", [""]),
        ("@f.method", "import math\n@f.method\ndef new(d): return math.pi * CUT\n@f.method", []),
        ("@f.method", "def new(d): return 1\nf.method(new)\n@f.method", []),
        ("@f.method\ndef mean(data): return data.mean()", "", []),
    ],
)
def test_a_method_s_edit_concerns_only_that_method(record, old, new, scopes):
    assert list(comparing.changes(record(METHODS), record(METHODS.replace(old, new, 1)))) == scopes


def test_each_named_value_has_a_scope_which_outlasts_a_launch_without_it(record):
    first = record(METHODS, {"law": {"a": [1], "b": [2]}})
    second = record(METHODS, {"law": {"a": [1], "c": [3]}})
    assert comparing.changes(first, second) == {}
    kept = [comparing.continued(first, second[0], accepted=False)]
    assert kept[0].fingerprint == first[0].fingerprint
    third = record(METHODS, {"law": {"a": [1], "b": [5]}})
    assert list(comparing.changes(kept, third)) == ["law=b"]


def test_a_value_from_the_environment_is_stored_only_as_a_hash(record, monkeypatch):
    text = "PIN, KEY = int(os.environ['PIN']), os.environ['KEY']\ndef f(rng): return PIN, KEY"
    monkeypatch.setenv("PIN", "86420975")
    monkeypatch.setenv("KEY", "sesame")
    before = record(text)
    assert "86420975" not in repr(before) and "sesame" not in repr(before)
    monkeypatch.setenv("KEY", "other")
    assert comparing.changes(before, record(text)) == {"": "  KEY is not what it was"}


def test_each_helper_is_read_once(record, monkeypatch):
    calls, references = [], own_code.references
    monkeypatch.setattr(own_code, "references", lambda c: calls.append(c) or references(c))
    helpers = "".join(f"def h{n}(x): return h{n + 1}(x) + 1\n" for n in range(400))
    record(f"{helpers}def h400(x): return x\ndef f(rng): return h0(1)")
    assert 400 < len(calls) < 10 * 400
