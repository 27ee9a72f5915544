"""`runs` and its filters, `rename`, `tag`, `note`, `stop` and `delete`."""

import datetime
import threading

import numpy as np
import pytest

import rollbook
from rollbook.db.store import Store

from built import add_run, build, files_in
from support import digest, execute_sql, rounds_done, wait_for

pytestmark = pytest.mark.filterwarnings("ignore::rollbook.ResultWarning")
GRID = [{"n": n, "how": how, "p": 0.5} for n in (1, 2, 3) for how in ("a", "b")]


@pytest.fixture
def three(lab):
    build(lab.path, "old", cells=GRID, created_at="2020-01-02T03:04:05+00:00")
    build(lab.path, "Half", (0, 50), experiment="cubes")
    build(lab.path, "broken", (0, 10), failure="round 10 raised")
    return lab


def names(lab, **filters):
    return list(lab.runs(**filters)["name"])


def test_runs_shows_age_size_parameters_and_tags_after_the_released_columns(three, cli):
    cli("tag old final ch-3")
    first = cli.json("runs")[0]
    (size,) = execute_sql(three.path, "SELECT sum(length(data)) FROM chunks WHERE cell_id <= 6")[0]
    assert list(first.items())[6:] == [
        ("id", 1),
        ("created", "2020-01-02T03:04:05+00:00"),
        ("bytes", size),
        ("parameters", "n=1,2,3 how=a,b p=0.5"),
        ("tags", "ch-3 final"),
    ]


def test_a_long_sweep_is_cut_short_and_says_so(lab):
    with Store(lab.path, create=True) as store, store.writing() as db:
        add_run(db, "a", [{"n": n} for n in range(9)])
        add_run(db, "b", [{"m": n // 300, "n": n % 2} for n in range(900)])
    assert list(lab.runs()["parameters"]) == ["n=0,1,2,3,4,...", "n=0,1,... m=0 ..."]


def test_filters_combine(three, cli):
    three.tag("old", "a", "b")
    three.tag("Half", "a")
    three.note("broken", "100% wrong")
    for filters, found in [
        ({"experiment": "squares"}, ["old", "broken"]),
        ({"status": "complete"}, ["old"]),
        ({"status": "interrupted"}, ["Half"]),
        ({"status": "failed", "experiment": "cubes"}, []),
        ({"tag": "a"}, ["old", "Half"]),
        ({"tag": ["a", "b"]}, ["old"]),
        ({"since": "1h"}, ["Half", "broken"]),
        ({"since": "2020-01-02T04:04:05+01:00"}, ["old", "Half", "broken"]),
        ({"since": datetime.date(2020, 1, 4), "tag": "a"}, ["Half"]),
        ({"search": "how=b N=3"}, ["old"]),
        ({"search": "%"}, ["broken"]),
        ({"sort": "name"}, ["broken", "Half", "old"]),
        ({"sort": "-progress", "limit": 1, "offset": 1}, ["Half"]),
    ]:
        assert names(three, **filters) == found, filters
    assert three.runs(limit=1).attrs["total"] == 3
    assert len(cli.json("runs --tag a --since 7d --experiment cubes --status interrupted")) == 1
    assert "No run matches" in cli("runs --tag c").stderr


@pytest.mark.parametrize(
    ("words", "says"),
    [
        ("runs --status done", "Choose from: running"),
        ("runs --since 7", "--since takes a date"),
        ("runs --since 2025-13-01", "--since takes a date"),
        ("runs --since 9999999d", "--since takes a date"),
        ("rename old Half", "already a run named 'Half'"),
        ("rename old ''", "1 to 200 characters"),
        ("tag old 'two words'", "a tag is one word"),
        ("tag old never --remove", "has no tag 'never'"),
        ("tag old " + " ".join(map(str, range(101))), "may have 100 tags"),
        ("note old " + "x" * 10_001, "up to 10,000 characters"),
        ("stop olf", "Did you mean 'old'"),
        ("delete old gone --yes", "no run 'gone'"),
        ("delete old m=2 --yes", "no parameter 'm'"),
        ("delete old n=7 --yes", "none of the cells has n=7"),
        ("delete old p=0.5 --yes", "every cell"),
        ("delete old Half n=2 --yes", "one run at a time"),
    ],
    ids=lambda value: value[:30],
)
def test_bad_input_is_refused_and_changes_nothing(three, cli, words, says):
    before = files_in(cli.folder)
    assert says in cli(words, code=2).stderr
    assert files_in(cli.folder) == before


def test_labels_can_be_changed_under_a_live_run_and_it_keeps_them(three, cli):
    with Store(three.path, write=True) as live:
        with live.writing() as db:
            db.hold(run := db.run("Half"))
        for words in ("rename Half whole", "tag whole x y", "tag 2 x --remove", "note 2 'so far'"):
            cli(words)
        with live.writing() as db:
            db.update_run(run)
        assert names(three, status="running") == ["whole"]
        assert three["whole"].info()["rate"] > 0
    info = three["whole"].info()
    assert (info["tags"], info["note"], info["rate"]) == ("y", "so far", None)
    cli("note whole ''")
    assert three["whole"].info()["note"] == ""


def test_stop_asks_through_the_runs_files_and_waits(three, cli):
    assert "is not running" in cli("stop Half").stderr
    three.path.with_name("rollbook.sqlite-lock-2-stop").touch()  # left by a `stop` that was killed
    stopper = threading.Thread(target=three.stop, args=["Half"])
    with Store(three.path, write=True) as live:
        with live.writing() as db:
            asked, other = db.hold(db.run("Half")), db.hold(db.run("old"))
        assert not asked.stop_was_asked()
        stopper.start()
        wait_for(asked.stop_was_asked)
        assert stopper.is_alive() and not other.stop_was_asked()
    stopper.join()
    assert list(files_in(cli.folder)) == [three.path.name]


def test_delete_asks_first_and_gives_the_space_back(cli, lab):
    small = build(lab.path, "c").stat().st_size
    noise = np.random.default_rng(1).random
    build(lab.path, "big", (0, 3_000_000), lambda i, _: {"x": noise(len(i))}, rounds=3_000_000)
    build(lab.path, "last")
    cli("delete big", code=2)
    assert "3,000,000 rounds" in cli("delete big", code=1, input="n\n").stderr
    assert lab.path.stat().st_size > 2e7
    cli("delete big", input="y\n")
    cli("delete last --yes")
    assert lab.path.stat().st_size <= small + 65536
    assert list(lab.verify().query("ok")["name"]) == names(lab) == ["c"]


def test_several_runs_are_deleted_together_or_not_at_all(three, cli):
    three.rename("broken", "a=b")
    with Store(three.path, write=True) as live:
        with live.writing() as db:
            db.hold(db.run("a=b"))
        assert "is running" in cli("delete old a=b", code=1).stderr
    assert len(names(three)) == 3
    cli("delete old a=b 1 --yes")
    assert names(three) == ["Half"]


def test_deleting_cells_leaves_the_run_that_never_had_them(three, cli):
    execute_sql(three.path, "UPDATE runs SET failure = 'round 0 of n=3 raised'")
    said = cli("delete old n=2..3 how=b", input="y\n").stderr
    assert "2 of the 6 cells of 'old', with 200 rounds" in said
    three.delete("old", {"n": [3]})
    build(three.path, "fresh", cells=GRID[:3])
    assert digest(three, "old") == digest(three, "fresh")
    assert three["old"].status == "complete"
    with pytest.raises(rollbook.InputError, match="has all those values"):
        three.delete("old", {"n": 2, "how": "b"})


def test_stop_ends_a_real_run_which_can_be_resumed(lab, cli):
    child = cli.start("run craps --rounds 1e11 --seed 1 --name live --jobs 1 --keep summaries")
    wait_for(lambda: rounds_done(lab, "live"))
    assert "'live' has stopped" in cli("stop live").stderr
    assert lab["live"].status == "interrupted"
    assert "rollbook resume live" in child.communicate()[1]
    assert lab.verify()["ok"].all()
