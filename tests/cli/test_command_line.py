import csv
import io
import json
import os
import pty
import re
import signal
import sys
from types import SimpleNamespace

import pytest

import rollbook
from rollbook.cli.main import _dispatch

from support import digest, execute_sql, rounds_done, wait_for

HOSTILE = "[/bold]<script>'; DROP TABLE runs;--\x1b[31m"


def test_run_interrupt_query_and_resume(cli, lab):
    child = cli.start("run craps --rounds 1e10 --seed 1212 --name long")  # it cannot finish first
    wait_for(lambda: rounds_done(lab, "long") > 0)
    wait_for(lambda: execute_sql(lab.path, "SELECT id FROM chunks WHERE start = 0"))
    assert lab["long"].status == "running"
    os.killpg(child.pid, signal.SIGINT)
    assert "rollbook resume long" in cli.finish(child, 130).stderr

    (listed,) = cli.json("runs")
    assert list(listed)[:6] == [
        "name",
        "experiment",
        "status",
        "rounds_done",
        "rounds_target",
        "seed",
    ]
    assert listed["status"] == "interrupted" and 0 < listed["rounds_done"] < 1e10
    partial = cli("query long max-rolls --format json")
    before_a_gap = "SELECT min(stop) FROM chunks WHERE stop NOT IN (SELECT start FROM chunks)"
    assert [(json.loads(partial.stdout)[0]["rounds"],)] == execute_sql(lab.path, before_a_gap)
    assert "partial" in partial.stderr

    ((rounds,),) = execute_sql(lab.path, "SELECT max(stop) + 10000000 FROM chunks")
    finished = cli(f"resume --rounds {rounds} --format json")
    assert json.loads(finished.stdout)[0]["rounds"] == rounds and "partial" not in finished.stderr
    lab.run("craps", rounds=rounds, seed=1212, name="undisturbed")
    assert digest(lab, "long") == digest(lab, "undisturbed")


def test_a_terminal_gets_a_bar_with_rate_and_time_left(shell):
    ours, theirs = pty.openpty()
    child = shell.start("run craps --rounds 1e11", stderr=theirs, env={"TERM": "xterm"})
    os.close(theirs)
    seen = b""
    while "±".encode() not in seen or b"left" not in seen:
        seen += os.read(ours, 4096)
    assert b"rounds/s" in seen and "━".encode() in seen
    os.close(ours)  # the terminal closes
    child.send_signal(signal.SIGHUP)
    shell.finish(child, 129)


def test_formats_agree_and_json_is_exact(cli, lab):
    table = lab.run("boxcars", sweep={"throws": "24..26"}, rounds=1000, seed=1).table()
    assert cli.json("query") == table.to_dict("records")
    rows = list(csv.DictReader(io.StringIO(cli("query chance --format csv").stdout)))
    assert [float(row["se"]) for row in rows] == list(table["se"])
    assert cli("query 1").stdout.split()[:7] == [*table.columns, "24"]


def test_a_grid_leads_with_the_parameters_that_the_table_does_not_show(shell, cli):
    rows = shell.json("run blackjack decks=1,6 hit=16..17 --rounds 1,000")
    assert list(rows[0]) == ["decks", "must_hit", "result", "count", "result_prop", "se"]
    assert len(rows) == 12 and sum(row["count"] for row in rows) == 4000
    rounds = cli.json("rounds --start 5 --stop 7")
    assert list(rounds[0]) == ["decks", "hit", "round", "result", "player_total", "dealer_total"]
    assert [row["round"] for row in rounds] == [5, 6] * 4
    shown = cli("show").stdout
    assert "rollbook run blackjack decks=1,6" in shown and "rules version 1" in shown


def test_list_describes_experiments(cli):
    listed = {row["name"]: row for row in cli.json("list")}
    assert listed["blackjack"]["parameters"] == "hit=14,15,16,17,18 player_hit=none decks=1"
    assert listed["craps"]["columns"] == "won, rolls, point"
    assert listed["craps"]["tables"].startswith("wins, max-rolls, lengths, estimates, tally")


@pytest.fixture
def refused(tmp_path, monkeypatch):
    """The message for a bad command. In this process, since there are many of them."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sys.stdout", io.StringIO())

    def run(line):
        code, message = _dispatch(line.split())
        assert code == 2 and message.startswith("error: ") and "\n" not in message
        return message

    return run


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("run crabs", "Did you mean 'craps'?"),
        ("run blackjack hits=16", "blackjack has no parameter 'hits'. Did you mean 'hit'?"),
        ("run blackjack hit=high", "hit takes a whole number from 1 to 20, not 'high'"),
        ("run blackjack hit=16.5", "whole number"),
        ("run blackjack decks=0", "from 1 to 1,000"),
        ("run blackjack hit=18..14", "is empty"),
        ("run blackjack hit=14,,15", "empty value"),
        ("run blackjack hit=", "whole number"),
        ("run blackjack hit=14 hit=15", "given twice"),
        ("run blackjack 16", "expected name=value"),
        ("run blackjack hit=1..1e12", "more than 100,000 values"),
        ("run bankroll start=1..1000 games=1..1000", "1,000,000 cells"),
        ("run bankroll start=2,000", "commas separate"),
        ("run bankroll start=5", "does not cover"),
        ("run d20 advantage=maybe", "yes or no"),
        ("run craps --rounds 0", "--rounds must be a whole number from 1"),
        ("run craps --rounds 1.5", "--rounds"),
        ("run craps --rounds 1e99", "--rounds"),
        ("run craps --seed abc", "a seed is a whole number"),
        ("run craps --jobs 0", "--jobs"),
        ("run craps --max-time soon", "such as 90s"),
        ("run craps --until-se wom=0.1", "Did you mean 'won'?"),
        ("run craps --until-se won=0", "positive"),
        ("run craps --on-error skip", "stop or record"),
        ("run craps --round 5", "--round"),
        ("run craps --format xml", "--format"),
        ("run craps --db nowhere/x.sqlite", "does not exist"),
        ("run craps --db .", "not a file"),
        ("run missing.py:f", "there is no file"),
        ("run nomodule:f", "No module named"),
        *[
            (line, "no runs")
            for line in ("query", "show", "rounds", "resume", "verify", "delete a")
        ],
        ("backup --out b.sqlite", "no runs"),
    ],
)
def test_bad_input_gets_one_line_and_writes_nothing(refused, tmp_path, line, said):
    assert said in refused(line)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("query lnog wins", "Did you mean 'long'?"),
        ("query lnog", "Did you mean 'long'?"),
        ("query long win", "Did you mean 'wins'?"),
        ("query long wins --cap 5", "no option 'cap'"),
        ("rounds --start 5 --stop 2", "before --start"),
        ("rounds --where rols>1", "rolls"),
        ("replay long 10", "rounds 0 to 9"),
        ("compare long won", "one cell"),
        ("verify --replay 2", "from 0 to 1"),
    ],
)
def test_bad_questions_get_one_line(refused, lab, line, said):
    lab.run("craps", rounds=10, name="long")
    assert said in refused(line)


def test_reading_creates_no_database(cli, tmp_path):
    assert cli.json("runs") == []
    assert not list(tmp_path.iterdir())


def test_the_database_comes_from_the_flag_then_the_environment(cli, tmp_path):
    env = {"ROLLBOOK_DB": "env.sqlite"}
    cli("run craps --rounds 5", env=env)
    cli("run craps --rounds 5 --db flag.sqlite", env=env)
    assert sorted(file.name for file in tmp_path.iterdir()) == ["env.sqlite", "flag.sqlite"]


@pytest.mark.parametrize(
    ("words", "heavy"),
    [
        ("--help", {"numpy", "pandas", "sqlalchemy", "numba"}),
        ("runs", {"numba", "alembic", "duckdb", "matplotlib"}),
        ("query", {"numba", "alembic", "duckdb", "matplotlib"}),
        ("run craps --rounds 10000", {"alembic", "duckdb", "matplotlib"}),
    ],
)
def test_small_jobs_import_only_what_they_need(shell, lab, words, heavy):
    lab.run("craps", rounds=10)
    said = shell(f"-X importtime -m rollbook {words}", program="python").stderr
    imported = {line.rpartition("|")[2].strip() for line in said.splitlines()}
    assert "typer" in imported and not heavy & imported


def test_a_first_run_says_that_it_compiles_and_the_next_does_not(shell, tmp_path):
    env = {"ROLLBOOK_CACHE": str(tmp_path / "cache")}
    assert shell("run boxcars", env=env).stderr.count("Compiling") == 1
    assert "Compiling" not in shell("run boxcars throws=5", env=env).stderr
    for file in (tmp_path / "cache").rglob("*.nb[ci]"):
        file.write_bytes(file.read_bytes()[:50])
    assert shell.json("run boxcars --rounds 7", env=env)[0]["rounds"] == 7


def test_hostile_text_comes_out_as_text(cli, lab):
    def hostile(rng) -> str:
        return "=1+1" if rng.random() < 0.5 else HOSTILE

    lab.run(hostile, rounds=20, seed=1, name=HOSTILE, jobs=1)
    for words in ("runs", "show", "query tally", "rounds", "verify", "rounds --format csv"):
        out = cli(words).stdout
        assert "\x1b" not in out and HOSTILE.replace("\x1b", "\\x1b") in out
    assert ",'=1+1" in out
    assert {row["value"] for row in cli.json("rounds")} == {"=1+1", HOSTILE}
    assert execute_sql(lab.path, "SELECT name FROM runs") == [(HOSTILE,)]


def test_python_users_are_told_of_a_partial_result_too(lab):
    lab.run("craps", rounds=10, seed=1, name="part")
    run = lab.resume("part", rounds=1e9, max_time=1e-6)
    for ask in (run.table, run.rounds, lambda: run.sql("SELECT count(*) FROM rounds")):
        with pytest.warns(rollbook.ResultWarning, match="partial"):
            assert ask().attrs["partial"]


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("res", {"resume"}),
        ("run cr", {"craps", "craps-table", "crowd.py"}),
        ("resume ", {"long", "longer"}),
        ("sql --run longe", {"longer"}),
        ("query long m", {"max-rolls"}),
        ("query --db other.sqlite ", set()),
    ],
)
def test_tab_completes_commands_experiments_runs_and_tables(cli, lab, typed, offered):
    for name in ("long", "longer", "$(not offered)"):
        lab.run("craps", rounds=1, name=name)
    cli.write("crowd.py", "raise SystemExit('completing must not load this')")
    words = f"rollbook {typed}"
    env = {"_ROLLBOOK_COMPLETE": "complete_bash", "COMP_WORDS": words}
    env["COMP_CWORD"] = str(words.count(" "))
    assert set(cli.finish(cli.start([], env=env)).stdout.split()) == offered


def test_a_notebook_shows_the_running_estimate_and_then_clears_it(lab, monkeypatch):
    shown = []
    line = SimpleNamespace(update=lambda data, **_: shown.append(data["text/plain"]))
    kernel = SimpleNamespace(get_ipython=lambda: SimpleNamespace(kernel=None))
    monkeypatch.setitem(sys.modules, "IPython", kernel)
    display = SimpleNamespace(display=lambda *_, **__: line)
    monkeypatch.setitem(sys.modules, "IPython.display", display)
    lab.run("craps", rounds=1)
    lab.run("craps", rounds=1e12, seed=1, max_time=2.5, keep="summaries", jobs=1)
    assert re.search(r"so far won 0\.49\d+ ± 0\.000\d+$", shown[-2]) and shown[-1] == ""


def test_replay_takes_a_value_as_a_table_printed_it(cli, lab):
    cli.write("f.py", "def f(rng, p=0.5, n=1): return p")
    lab.run(f"{cli.folder}/f.py:f", sweep={"p": [1 / 3, 0.1, 0.1 + 1e-9], "n": [2000]}, rounds=1)
    assert f"value = {1 / 3}" in cli("replay 1 0 p=0.333333 n=2,000").stdout
    assert cli("replay 1 0 p=0.1").stdout.endswith("value = 0.1\n")
    assert "no cell with p=0.3" in cli("replay 1 0 p=0.3", code=2).stderr
    assert "param_n" in lab[1].table().columns
    assert cli("replay 1 0 p=0.1 param_n=2000").stdout.endswith("value = 0.1\n")


def test_runs_says_why_a_run_of_summaries_has_no_bytes(cli, lab):
    lab.run("boxcars", rounds=10, jobs=1)
    assert cli("runs").stderr == ""
    lab.run("boxcars", rounds=10, jobs=1, keep="summaries")
    assert "0 where only summaries are kept" in cli("runs").stderr


def test_a_bad_across_stores_nothing_or_else_still_prints_the_run(cli, lab):
    cli.write("f.py", "def f(rng, size=1): return 0.5")
    words = "run f.py size=1,2 --rounds 3 --jobs 1 --across"
    assert "Did you mean 'size'" in cli(f"{words} sise", code=2).stderr
    assert not lab.path.exists()
    cli.write("rounds.csv", "a,b\n1,2\n3,5\n")
    assert "Nothing was imported" in cli("import rounds.csv --across c", code=2).stderr
    assert lab.runs().empty
    done = cli(f"{words} mean")
    assert "ci_low" in done.stdout and "printed without --across" in done.stderr
    done = cli("import rounds.csv --across mean")
    assert "ci_low" in done.stdout and "printed without --across" in done.stderr
