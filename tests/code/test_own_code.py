"""Finding a user's function, and refusing to pool old code with new."""

import contextlib
import functools
import shutil
import sqlite3
import sys
from pathlib import Path
from unittest import mock

import pytest

import rollbook
from rollbook.code import loading
from rollbook.code.loading import load
from rollbook.code.preparing import prepare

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
def study(cli):
    cli.write("code/helper.py", HELPER)
    return cli.write("code/study.py", STUDY.format(compile=False))


def fingerprint_of(experiment):
    return prepare(load(experiment), Path(), compiled=False)[1].fingerprint


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def test_resume_finds_the_file_and_its_neighbours_from_any_folder(cli, lab, study, tmp_path):
    cli("run code/study.py:study --rounds 50 --seed 1 --name s")
    said = cli(f"resume s --rounds 80 --db {lab.path}", cwd="/").stderr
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


def test_a_module_in_a_package_with_late_and_circular_imports(cli, lab):
    cli.write("pkg/__init__.py", "")
    cli.write("pkg/late.py", "from . import main\nVALUE = 7\n")
    cli.write(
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
    assert cli.json("run pkg.main:f --rounds 5 --name m")[0]["mean"] == 62
    cli(f"resume m --rounds 9 --db {lab.path}", cwd="/")
    cli.write("pkg/late.py", "from . import main\nVALUE = 8\n")
    assert "+VALUE = 8" in cli("resume m --rounds 12", code=2).stderr


def test_another_package_s_entry_point_brings_its_tables(cli, monkeypatch):
    cli.write("site-packages/coins-1.dist-info/METADATA", "Name: coins\nVersion: 1\n")
    cli.write(
        "site-packages/coins-1.dist-info/entry_points.txt",
        "[rollbook.experiments]\ncoin = coins:flip\n",
    )
    module = cli.write(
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
    monkeypatch.syspath_prepend(module.parent)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    fresh = functools.cache(loading._entry_points.__wrapped__)
    monkeypatch.setattr(loading, "_entry_points", fresh)
    cli("run coin --rounds 9 --jobs 1")
    assert cli.json("query") == [{"heads": 9}]
    edit(module, "< 2", "< 3")
    del sys.modules["coins"]
    assert "has changed" in cli("resume --rounds 20 --jobs 1", code=2).stderr
    del sys.modules["coins"]


def test_a_script_needs_no_main_guard_and_may_change_its_call(cli, lab):
    script = cli.write(
        "coverage.py",  # a name that numba also imports
        """
        import rollbook

        @rollbook.experiment(compile=True)
        def roll(dice, sides: int = 6):
            return dice.die(sides)

        print(len(rollbook.Lab().run(roll, rounds=20, seed=1, name="s").rounds()))
        """,
    )
    assert cli("coverage.py", program="python").stdout == "20\n"
    edit(script, "rounds=20", "rounds=30")
    assert cli("coverage.py", program="python").stdout == "30\n"
    assert cli.json("-m rollbook resume s --rounds 40", program="python")[0]["n"] == 40
    assert len(lab.runs()) == 1


def test_a_function_with_no_file_as_in_a_notebook(cli, lab, notebook):
    main = notebook("LIMIT = 0.5\ndef f(rng): return {'low': rng.random() < LIMIT}")
    lab.run(main.f, rounds=10, name="n", jobs=1)
    assert lab.resume("n", rounds=20, jobs=1).status == "complete"
    notebook("LIMIT = 0.6")
    with pytest.raises(rollbook.InputError, match=r"\+LIMIT = 0\.6"):
        lab.run(main.f, rounds=30, name="n", jobs=1)
    notebook("del f")
    assert "--code" in cli("resume n --rounds 30", code=2).stderr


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
def test_the_fingerprint_sees_what_a_helper_module_holds_wherever_it_is(cli, uses):
    def digest_with(value, folder):
        cli.write(f"{folder}/data.txt", value)
        cli.write(
            f"{folder}/data.py",
            """
            import pathlib
            FILE = pathlib.Path(__file__).with_name("data.txt")
            VALUE = FILE.read_text()
            def get(): return VALUE + FILE.suffix + __file__[-1]
            """,
        )
        file = cli.write(f"{folder}/f.py", uses)
        return fingerprint_of(f"{file}:f")

    assert digest_with("1", "here") == digest_with("1", "moved") != digest_with("2", "here")


def test_unchanged_code_has_one_fingerprint_in_every_process(cli):
    cli.write(
        "games/env.py",
        """
        import dataclasses, numpy
        @dataclasses.dataclass(eq=False)
        class Room:
            number: int
            doors: set = dataclasses.field(default_factory=set)
        class Maze:
            modes = frozenset(["human", "ansi", "rgb_array"])
            def __init__(self):
                self.rooms, self.rng = [Room(n) for n in range(9)], numpy.random.default_rng()
                for room in self.rooms:
                    room.doors |= {self.rooms[room.number // 2], self.rooms[room.number - 1]}
        """,
    )
    cli.write(
        "f.py",
        """
        import types, env
        from scipy import stats
        LAW, MORE = stats.t(df=3), types.SimpleNamespace(words=frozenset("abcdefgh"))
        MAZE = env.Maze()
        def f(rng): return float(LAW.rvs(random_state=rng)) + len(MORE.words) + len(MAZE.rooms)
        """,
    )
    program = (
        "import pathlib; from rollbook.code import loading, preparing\n"
        "_, record = preparing.prepare(loading.load('f.py'), pathlib.Path(), compiled=False)\n"
        "print(record.fingerprint)"
    )
    env = {"PYTHONHASHSEED": "1", "PYTHONPATH": str(cli.folder / "games")}
    with mock.patch.object(sys, "path", [env["PYTHONPATH"], *sys.path]):
        here = fingerprint_of(str(cli.folder / "f.py"))
    assert cli(["-c", program], program="python", env=env).stdout.strip() == here


@pytest.mark.parametrize("extra", ["", "import threading\nLOCK = threading.Lock()"])
def test_workers_get_helper_modules_as_the_notebook_has_them(cli, lab, notebook, extra):
    file = cli.write("config.py", f"CUT = N = 1\ndef get(): return 10 * CUT + N\n{extra}")
    cell = f"""
        import sys
        sys.path.insert(0, {str(cli.folder)!r})
        import config
        def f(rng):
            import config as late
            config.N = 3
            return 100 * late.CUT + config.get()
        config.CUT = 2
        """
    f = notebook(cell).f
    edit(file, "10 *", "20 *")
    assert stored_rounds(lab.run(f, rounds=1, name="n", jobs=1)) == [(223,)]
    del sys.modules["config"]  # the file is the same, but a new kernel has its new code
    with pytest.raises(rollbook.InputError, match="has changed"):
        lab.run(notebook(cell).f, rounds=9, name="n", jobs=1)


@pytest.mark.parametrize("rounds", [2, 4])
def test_an_accepted_change_is_tried_on_every_cell(cli, lab, rounds):
    file = cli.write("f.py", "def f(rng, k: int = 0): return int(k == -1)")
    lab.run(f"{file}:f", sweep={"k": range(100)}, rounds=2, jobs=1)
    edit(file, "-1", "1")
    with pytest.raises(rollbook.RollbookError, match=r"k=1.* now differs"):
        lab.resume(1, rounds=rounds, accept_change=True, jobs=1)


def test_a_script_that_loading_cannot_set_up_is_to_be_run_again(cli):
    cli.write(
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
    cli("script.py", program="python")
    cli("resume named --rounds 8 --jobs 1")
    for name in ("guarded", "late"):
        assert "run script.py again" in cli(f"resume {name} --rounds 8", code=2).stderr


def test_a_file_edited_after_its_import_is_not_taken_for_the_code_that_runs(cli):
    file = cli.write("f.py", "def f(rng): return 1")
    stale = load(f"{file}:f").experiment
    cli.write("f.py", "def f(rng): return 2")
    assert fingerprint_of(stale) != fingerprint_of(load(f"{file}:f").experiment)


def test_an_accepted_change_keeps_the_rounds_and_is_on_record(lab, study):
    lab.run(study, rounds=50, seed=1, name="s", jobs=1)
    edit(study, "n: int = 6", "n: int = 6, extra: int = 0")
    run = lab.resume("s", rounds=90, accept_change=True, jobs=1)
    with pytest.warns(rollbook.ResultWarning, match="2 accepted versions"):
        run.table()
    lab.run(study, rounds=90, seed=1, name="direct", jobs=1)
    assert digest(lab, "s") == digest(lab, "direct")


def test_resume_stops_when_data_that_a_round_reads_has_changed(cli, lab):
    data = cli.write("data.txt", "1")
    file = cli.write("f.py", f"def f(rng):\n  with open({str(data)!r}) as d: return int(d.read())")
    lab.run(f"{file}:f", rounds=5, name="d", jobs=1)
    data.write_text("2")
    with pytest.raises(rollbook.InputError, match=r"the file data\.txt, which changed"):
        lab.resume("d", rounds=9, jobs=1)
    with pytest.raises(rollbook.RollbookError, match=r"round \d .* now differs"):
        lab.resume("d", rounds=9, jobs=1, accept_change=True)


def test_a_resume_that_an_upgrade_stopped_is_stopped_again(cli, lab):
    rare = cli.write(".cache/rare.txt", "0")  # where files are not watched
    file = cli.write(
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
        with pytest.raises(rollbook.RollbookError, match=r"(?s)now differs.* numpy 1\.0 is now"):
            lab.resume(1, rounds=2100, jobs=1)


def test_no_stale_machine_code_runs_after_a_helper_changes(cli, lab, study):
    cli.write("code/study.py", STUDY.format(compile=True))
    first = stored_rounds(lab.run(study, rounds=30, seed=1, jobs=1))
    edit(study.with_name("helper.py"), "2 * x", "4 * x")
    second = stored_rounds(lab.run(study, rounds=30, seed=1, jobs=1))
    assert second == [(2 * x - 10,) for (x,) in first] != first


def test_code_that_numba_cannot_compile_shows_the_line_and_the_way_on(cli, lab):
    cli.write(
        "f.py",
        """
        import fractions, rollbook

        @rollbook.experiment(compile=True)
        def f(dice) -> float:
            return float(fractions.Fraction(1, dice.die(6)))
        """,
    )
    said = cli("run f.py --rounds 9", code=2).stderr
    assert 'f.py", line 6\n    return float(fractions' in said and "--no-compile" in said
    assert lab.runs().empty
    cli("run f.py --rounds 9 --no-compile")
    assert lab.resume(rounds=12, jobs=1).status == "complete"


def test_reading_a_run_never_loads_its_code(cli, lab, tmp_path):
    cli.write(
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
    assert cli.json("run f.py --rounds 3") == [{"scaled": 8}]
    (tmp_path / "loaded").unlink()
    cli.write(
        "read.py",
        """
        import rollbook
        lab = rollbook.Lab()
        run = lab.open()
        run.table(), run.info(), run.rounds(), run.sql("FROM rounds"), lab.verify(), lab.runs()
        """,
    )
    cli("read.py", program="python")
    assert "--code" in cli("query 1 own", code=2).stderr
    assert not (tmp_path / "loaded").exists()
    assert cli.json("query own --code f.py --option by=5") == [{"scaled": 20}]


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("def f(:", "SyntaxError"),
        ("\nimport nowhere", "ModuleNotFoundError on line 2"),
        ("", "no function"),
    ],
)
def test_a_file_that_does_not_load_is_explained(cli, text, said):
    path_before = list(sys.path)
    with pytest.raises(rollbook.InputError, match=said):
        load(f"{cli.write('f.py', text)}:f")
    assert sys.path == path_before


def test_new_writes_an_experiment_that_runs(cli):
    suggested = cli("new my-study").stderr.partition("Try: rollbook ")[2]
    assert len(cli.json(suggested.replace("10000", "50"))) == 6
    assert "already exists" in cli("new my-study", code=2).stderr
