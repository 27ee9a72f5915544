"""Finding a user's function, and refusing to pool old code with new."""

import contextlib
import shutil
import sqlite3
import sys

import pytest

import rollbook
from rollbook.code.fingerprint import fingerprint
from rollbook.code.loading import load

from support import digest, stored_rounds

STUDY = """
    import helper
    from typing import NamedTuple
    import rollbook

    SHIFT = 10

    class Out(NamedTuple):
        x: int

    @rollbook.experiment(compile={compile})
    def study(rng, n: int = 6) -> Out:
        return Out(helper.scale(rng.integers(0, n)) + SHIFT)
"""
HELPER = "def scale(x):\n    return 2 * x\n"


@pytest.fixture
def study(shell):
    shell.write("code/helper.py", HELPER)
    return shell.write("code/study.py", STUDY.format(compile=False))


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def test_resume_finds_the_file_and_its_neighbours_from_any_folder(shell, lab, study, tmp_path):
    shell("run code/study.py:study --rounds 50 --seed 1 --name s")
    said = shell(f"resume s --rounds 80 --db {lab.path}", cwd="/").stderr
    assert f"Loading {study}:study" in said
    assert set(lab["s"].rounds()["x"]) == {10, 12, 14, 16, 18, 20}

    shutil.move(tmp_path / "code", tmp_path / "moved")
    with pytest.raises(rollbook.InputError, match="--code"):
        lab.resume("s", rounds=90)
    assert lab.resume("s", rounds=90, code=f"{tmp_path}/moved/study.py:study").status == "complete"


def test_resume_follows_a_folder_that_moved_with_its_database(study, tmp_path):
    rollbook.Lab(study.parent / "a.sqlite").run(study, rounds=5, name="s", jobs=1)
    shutil.move(study.parent, tmp_path / "moved")
    moved = rollbook.Lab(tmp_path / "moved" / "a.sqlite")
    assert moved.resume("s", rounds=9, jobs=1).status == "complete"


def test_a_module_in_a_package_with_late_and_circular_imports(shell, lab):
    shell.write("pkg/__init__.py", "")
    shell.write("pkg/late.py", "from . import main\nVALUE = 7\n")
    shell.write(
        "pkg/main.py",
        """
        import functools

        @functools.cache
        def fib(n):
            return n if n < 2 else fib(n - 1) + fib(n - 2)

        def f(rng):
            from .late import VALUE
            print("noise")
            return VALUE + fib(10)
        """,
    )
    assert shell.json("run pkg.main:f --rounds 5 --name m")[0]["mean"] == 62
    shell(f"resume m --rounds 9 --db {lab.path}", cwd="/")
    shell.write("pkg/late.py", "from . import main\nVALUE = 8\n")
    assert "+VALUE = 8" in shell("resume m --rounds 12", code=2).stderr


def test_another_package_s_entry_point_brings_its_tables(shell, tmp_path):
    shell.write("site-packages/coins-1.dist-info/METADATA", "Name: coins\nVersion: 1\n")
    shell.write(
        "site-packages/coins-1.dist-info/entry_points.txt",
        "[rollbook.experiments]\ncoin = coins:flip\n",
    )
    module = shell.write(
        "site-packages/coins.py",
        """
        import rollbook

        @rollbook.experiment
        def flip(rng) -> bool:
            return rng.random() < 2

        @flip.table("heads", columns=["heads"])
        def heads(cell):
            yield [cell["value"].total]
        """,
    )
    env = {"PYTHONPATH": str(module.parent), "PYTHONDONTWRITEBYTECODE": "1"}
    shell("run coin --rounds 9", env=env)
    assert shell.json("query", env=env) == [{"heads": 9}]
    edit(module, "< 2", "< 3")
    assert "has changed" in shell("resume --rounds 20", code=2, env=env).stderr


def test_a_script_needs_no_main_guard_and_may_change_its_call(shell, lab):
    script = shell.write(
        "coverage.py",  # a name that numba also imports
        """
        import rollbook

        @rollbook.experiment(compile=True)
        def roll(dice, sides: int = 6):
            return dice.die(sides)

        print(len(rollbook.Lab().run(roll, rounds=20, seed=1, name="s").rounds()))
        """,
    )
    assert shell("coverage.py", program="python").stdout == "20\n"
    edit(script, "rounds=20", "rounds=30")
    assert shell("coverage.py", program="python").stdout == "30\n"
    assert shell.json("-m rollbook resume s --rounds 40", program="python")[0]["n"] == 40
    assert len(lab.runs()) == 1


def test_a_function_with_no_file_as_in_a_notebook(shell):
    cells = """
import rollbook
lab, LIMIT = rollbook.Lab(), 0.5
def f(rng): return {"low": rng.random() < LIMIT}
lab.run(f, rounds=10, name="n", jobs=1)
print(lab.resume("n", rounds=20, jobs=1).status)
LIMIT = 0.6
try: lab.run(f, rounds=30, name="n")
except rollbook.InputError as error: print(error)
"""
    out = shell(["-c", cells], program="python").stdout
    assert out.startswith("complete") and "+LIMIT = 0.6" in out
    assert "--code" in shell("resume n --rounds 30", code=2).stderr


@pytest.mark.parametrize(
    ("file", "old", "new", "shown"),
    [
        ("study.py", "+ SHIFT)", "- SHIFT)", "- SHIFT"),
        ("study.py", "SHIFT = 10", "SHIFT = 11", "+SHIFT = 11"),
        ("helper.py", "2 * x", "3 * x", "+    return 3 * x"),
    ],
)
def test_changed_code_is_refused_with_the_difference(lab, study, file, old, new, shown):
    before = lab.run(study, rounds=50, seed=1, name="s", jobs=1).info()
    edit(study.with_name(file), old, new)
    for again in (lambda: lab.resume("s", rounds=60), lambda: lab.run(study, name="s")):
        with pytest.raises(rollbook.InputError, match="has changed") as refusal:
            again()
        assert shown in str(refusal.value)
    with pytest.raises(rollbook.RollbookError, match="differs from the stored one"):
        lab.resume("s", rounds=60, accept_change=True, jobs=1)
    assert lab["s"].info() == before


def test_comments_layout_and_unrelated_code_are_no_change(study):
    def digest_now():
        return fingerprint(load(str(study)).experiment, compiled=False).digest

    before = digest_now()
    edit(study, "    return Out(", '    """Told."""\n    # Why.\n    return Out(\n        ')
    edit(study, "SHIFT = 10", "SHIFT = 10\ndef unrelated(): pass")
    edit(study.with_name("helper.py"), "2 * x", "(2*x)  # twice")
    assert digest_now() == before


@pytest.mark.parametrize(
    "uses",
    [
        "import numpy\nDATA = numpy.full(9999, {})\ndef f(rng): return DATA[5]",
        "class A:\n  def get(self): return {}\ndef f(rng): return A().get()",
        "class A:\n  K = {}\nclass B(A): pass\ndef f(rng): return B.K",
        "class A:\n  @property\n  def k(self): return {}\nONE = A()\ndef f(rng): return ONE.k",
        "import dataclasses as d\n@d.dataclass\nclass A: k: int\nX = A({})\ndef f(r): return X.k",
        "WAYS = dict(a=lambda: {}, b=lambda: 0)\ndef f(rng): return WAYS['a']()",
        "def make(k):\n  def g(): return k\n  return g\nG = make({})\ndef f(rng): return G()",
        "import functools\nG = functools.partial(max, {})\ndef f(rng): return G(0)",
        "K = {}\ndef g(k=K): return k\ndef f(rng): return g()",
        "from scipy import stats\nLAW = stats.norm({})\ndef f(rng): return LAW.mean()",
        "import pandas\nT = pandas.DataFrame(dict(a=[{}]))\ndef f(rng): return T.a[0]",
        "import enum\nclass E(enum.Enum):\n  A = {}\ndef f(rng): return E.A.value",
        "def f(rng): return f.cut\nf.cut = {}",
        "import rollbook\n@rollbook.experiment\ndef f(rng): return f.cut\nf.cut = {}",
        "class A: pass\ndef g(self): return {}\nA.get = g\ndef f(rng): return A().get()",
        "class A: pass\nA.__call__ = lambda self: {}\ndef f(rng): return A()()",
        "import types\nS = types.SimpleNamespace(g=lambda: {})\ndef f(rng): return S.g()",
        "import types, _thread\nS = types.SimpleNamespace(k={}, lock=_thread.allocate_lock())\n"
        "def f(rng): return S.k",
    ],
)
def test_the_fingerprint_sees_all_that_a_function_reaches(shell, uses):
    def digest_with(value):
        file = shell.write("f.py", uses.format(value))
        return fingerprint(load(f"{file}:f").experiment, compiled=False).digest

    assert digest_with(1) == digest_with(1) != digest_with(2)


@pytest.mark.parametrize(
    "uses",
    [
        "import data\ndef f(rng): return data.VALUE",
        "import data\ndef f(rng): return data.get()",
        "import data\ndef g(source): return source.VALUE\ndef f(rng): return g(data)",
        "import data\ndef f(rng, name='VALUE'): return getattr(data, name)",
        "def f(rng):\n  from data import VALUE\n  return VALUE",
    ],
)
def test_the_fingerprint_sees_what_a_helper_module_holds_wherever_it_is(shell, uses):
    def digest_with(value, folder):
        shell.write(f"{folder}/data.txt", value)
        shell.write(
            f"{folder}/data.py",
            """
            import pathlib
            FILE = pathlib.Path(__file__).with_name("data.txt")
            VALUE = FILE.read_text()
            def get(): return VALUE + FILE.suffix + __file__[-1]
            """,
        )
        file = shell.write(f"{folder}/f.py", uses)
        return fingerprint(load(f"{file}:f").experiment, compiled=False).digest

    assert digest_with("1", "here") == digest_with("1", "moved") != digest_with("2", "here")


def test_unchanged_code_has_one_fingerprint_in_every_process(shell):
    shell.write(
        "f.py",
        """
        import types
        from scipy import stats
        LAW, MORE = stats.t(df=3), types.SimpleNamespace(words=frozenset("abcdefgh"))
        def f(rng): return float(LAW.rvs(random_state=rng)) + len(MORE.words)
        """,
    )
    shell("run f.py:f --rounds 5 --name s --jobs 1", env={"PYTHONHASHSEED": "1"})
    shell("run f.py:f --rounds 5 --name s", env={"PYTHONHASHSEED": "2"})


@pytest.mark.parametrize("extra", ["", "import threading\nLOCK = threading.Lock()"])
def test_workers_get_helper_modules_as_the_notebook_has_them(shell, extra):
    shell.write("config.py", f"CUT = N = 1\ndef get(): return 10 * CUT + N\n{extra}")
    cells = """
import pathlib, config, rollbook
def f(rng):
    import config as late
    config.N = 3
    return 100 * late.CUT + config.get()
config.CUT = 2
file = pathlib.Path(config.__file__)
file.write_text(file.read_text().replace("10 *", "20 *"))
print(rollbook.Lab().run(f, rounds=ROUNDS, name="n", jobs=1).table()["mean"][0])
"""
    assert shell(["-c", cells.replace("ROUNDS", "5")], program="python").stdout == "223.0\n"
    again = shell.start(["-c", cells.replace("ROUNDS", "9")], program="python").communicate()[1]
    assert "has changed" in again  # the file is the same, but a new kernel has its new code


@pytest.mark.parametrize("rounds", [2, 4])
def test_an_accepted_change_is_tried_on_every_cell(shell, lab, rounds):
    file = shell.write("f.py", "def f(rng, k: int = 0): return int(k == -1)")
    lab.run(f"{file}:f", sweep={"k": range(100)}, rounds=2, jobs=1)
    edit(file, "-1", "1")
    with pytest.raises(rollbook.RollbookError, match=r"k=1.* now differs"):
        lab.resume(1, rounds=rounds, accept_change=True, jobs=1)


def test_a_script_that_loading_cannot_set_up_is_to_be_run_again(shell):
    shell.write(
        "script.py",
        """
        import rollbook
        def blocks(rng, size): return rng.random(size)
        named = rollbook.experiment(batch=4)(blocks)
        def guarded(rng): return CUT
        if __name__ == "__main__":
            CUT = 1
            def late(rng): return 1
            for name in ("named", "guarded", "late"):
                rollbook.Lab().run(globals()[name], rounds=4, name=name, jobs=1)
        """,
    )
    shell("script.py", program="python")
    shell("resume named --rounds 8 --jobs 1")
    for name in ("guarded", "late"):
        assert "run script.py again" in shell(f"resume {name} --rounds 8", code=2).stderr


def test_a_file_edited_after_its_import_is_not_taken_for_the_code_that_runs(shell):
    file = shell.write("f.py", "def f(rng): return 1")
    stale = load(f"{file}:f").experiment
    shell.write("f.py", "def f(rng): return 2")
    fresh = load(f"{file}:f").experiment
    assert fingerprint(stale, compiled=False).digest != fingerprint(fresh, compiled=False).digest


def test_an_accepted_change_keeps_the_rounds_and_is_on_record(lab, study):
    lab.run(study, rounds=50, seed=1, name="s", jobs=1)
    edit(study, "n: int = 6", "n: int = 6, extra: int = 0")
    run = lab.resume("s", rounds=90, accept_change=True, jobs=1)
    with pytest.warns(rollbook.ResultWarning, match="2 accepted versions"):
        run.table()
    lab.run(study, rounds=90, seed=1, name="direct", jobs=1)
    assert digest(lab, "s") == digest(lab, "direct")


def test_resume_stops_when_data_that_a_round_reads_has_changed(shell, lab):
    data = shell.write("data.txt", "1")
    file = shell.write(
        "f.py", f"def f(rng):\n  with open({str(data)!r}) as d: return int(d.read())"
    )
    lab.run(f"{file}:f", rounds=5, name="d", jobs=1)
    data.write_text("2")
    with pytest.raises(rollbook.RollbookError, match=r"round 0 .* now differs"):
        lab.resume("d", rounds=9, jobs=1)


def test_a_resume_that_an_upgrade_stopped_is_stopped_again(shell, lab):
    rare = shell.write("rare.txt", "0")
    file = shell.write(
        "f.py",
        f"""
        import pathlib

        def f(rng) -> int:
            return int(pathlib.Path({str(rare)!r}).read_text()) if rng.random() < 0.002 else 0
        """,
    )
    lab.run(f"{file}:f", rounds=2000, seed=1, jobs=1, chunk_size=2000)
    with contextlib.closing(sqlite3.connect(lab.path)) as connection, connection:
        connection.execute("UPDATE launches SET versions = json_set(versions, '$.numpy', '1.0')")
    rare.write_text("1")  # as a library's change that only the longer check can see
    for _ in range(2):
        with pytest.raises(rollbook.RollbookError, match=r"now differs.* numpy 1\.0 is now"):
            lab.resume(1, rounds=2100, jobs=1)


def test_no_stale_machine_code_runs_after_a_helper_changes(shell, lab, study):
    shell.write("code/study.py", STUDY.format(compile=True))
    first = stored_rounds(lab.run(study, rounds=30, seed=1, jobs=1))
    edit(study.with_name("helper.py"), "2 * x", "4 * x")
    second = stored_rounds(lab.run(study, rounds=30, seed=1, jobs=1))
    assert second == [(2 * x - 10,) for (x,) in first] != first


def test_code_that_numba_cannot_compile_shows_the_line_and_the_way_on(shell, lab):
    shell.write(
        "f.py",
        """
        import fractions, rollbook

        @rollbook.experiment(compile=True)
        def f(dice) -> float:
            return float(fractions.Fraction(1, dice.die(6)))
        """,
    )
    said = shell("run f.py --rounds 9", code=2).stderr
    assert 'f.py", line 6\n    return float(fractions' in said and "--no-compile" in said
    assert lab.runs().empty
    shell("run f.py --rounds 9 --no-compile")
    assert lab.resume(rounds=12, jobs=1).status == "complete"


def test_reading_a_run_never_loads_its_code(shell, lab, tmp_path):
    shell.write(
        "f.py",
        """
        import pathlib, rollbook
        pathlib.Path("loaded").touch()

        @rollbook.experiment
        def f(rng) -> int:
            return 4

        @f.table("own", columns=["scaled"])
        def own(cell, by: int = 2):
            yield [cell["value"].mean * by]
        """,
    )
    assert shell.json("run f.py --rounds 3") == [{"scaled": 8}]
    (tmp_path / "loaded").unlink()
    shell.write(
        "read.py",
        """
        import rollbook
        lab = rollbook.Lab()
        run = lab.open()
        run.table(), run.info(), run.rounds(), run.sql("FROM rounds"), lab.verify(), lab.runs()
        """,
    )
    shell("read.py", program="python")
    assert "--code" in shell("query 1 own", code=2).stderr
    assert not (tmp_path / "loaded").exists()
    assert shell.json("query own --code f.py --option by=5") == [{"scaled": 20}]


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("def f(:", "SyntaxError"),
        ("\nimport nowhere", "ModuleNotFoundError on line 2"),
        ("", "no function"),
    ],
)
def test_a_file_that_does_not_load_is_explained(shell, text, said):
    path_before = list(sys.path)
    with pytest.raises(rollbook.InputError, match=said):
        load(f"{shell.write('f.py', text)}:f")
    assert sys.path == path_before


def test_new_writes_an_experiment_that_runs(shell):
    suggested = shell("new my-study").stderr.partition("Try: rollbook ")[2]
    assert len(shell.json(suggested.replace("10000", "50"))) == 6
    assert "already exists" in shell("new my-study", code=2).stderr
