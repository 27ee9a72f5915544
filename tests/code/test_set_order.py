"""Text in a set has another order in each Python process. Rounds must not."""

import os
from pathlib import Path

import pytest

from rollbook.code.loading import load
from rollbook.code.preparing import prepare

from support import quietly, stored_rounds

TOP = """
import rollbook
NAMES = {"alpha", "beta", "gamma", "delta", "kappa", "omega", "pi", "rho"}
SIZE = {name: len(name) for name in sorted(NAMES)}
ORDER = list({"one", "two", "three", "four", "five", "six"})
"""
FUNCTION = """
def f(rng):
    matches = all(len(name) == size for name, size in zip(NAMES, SIZES))
    return {"order": " ".join([*ORDER, *NAMES]), "matches": matches}
"""
RUN = "\nrollbook.Lab().run(f, rounds=2, seed=1, name='s', jobs=1)"


def test_run_resume_and_replay_agree_from_a_script_and_from_its_file(cli, lab):
    cli.write("f.py", TOP + "SIZES = [SIZE[name] for name in NAMES]" + FUNCTION + RUN)
    cli("f.py", program="python", env={"PYTHONHASHSEED": "1"})
    lab.resume("s", rounds=4, jobs=1)
    quietly(lab["s"].replay, 0)
    direct = lab.run(f"{cli.folder}/f.py", rounds=4, seed=1, jobs=1)
    (row,) = set(stored_rounds(lab["s"]) + stored_rounds(direct))
    assert row[1]


@pytest.mark.parametrize("is_in_a_helper", [False, True])
def test_what_cannot_be_made_again_keeps_the_caller_s_order(cli, lab, notebook, is_in_a_helper):
    text = TOP + "def sizes(): return [len(name) for name in NAMES]\nSIZES = sizes()" + FUNCTION
    cli.write("helper.py", text)
    imports = f"import sys; sys.path.insert(0, {os.fspath(cli.folder)!r})\nfrom helper import f"
    f = notebook(imports if is_in_a_helper else text).f
    assert stored_rounds(lab.run(f, rounds=1, jobs=1)) == [(f(None)["order"], True)]


def test_an_order_that_the_caller_has_changed_is_not_made_again(cli, notebook):
    cli.write("helper.py", TOP + "SIZES = [len(name) for name in NAMES]" + FUNCTION)
    main = notebook(f"import sys; sys.path.insert(0, {os.fspath(cli.folder)!r})\nimport helper")
    assert "ORDER (value)" in prepare(load(main.helper.f), Path(), compiled=False)[0].remade
    notebook("helper.ORDER.reverse()")
    assert not prepare(load(main.helper.f), Path(), compiled=False)[0].remade
