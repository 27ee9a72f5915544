"""`verify`, repair, `backup`, and files that are not what they should be."""

import contextlib
import random
import shutil

import pytest

import rollbook

from support import digest, execute_sql, quietly

DAMAGE = {
    "UPDATE chunks SET data = substr(data, 1, 99) WHERE start = 1000": "1000 to 1999 are damaged",
    "UPDATE chunks SET checksum = checksum + 1 WHERE start = 0": "0 to 999 are damaged",
    "UPDATE chunks SET start = 5000, stop = 6000 WHERE start = 1000": "5000 to 5999 are damaged",
    "DELETE FROM chunks WHERE start = 1000": "1000 to 1999 are missing",
    "UPDATE counts SET count = count + 1": "tallies do not match",
    "UPDATE tallies SET total = '1e999999999'": "tallies do not match",
    "UPDATE tallies SET maximum_round = 7": "tallies do not match",
    "DELETE FROM tallies": "tallies do not match",
}


@pytest.fixture(scope="module")
def played(tmp_path_factory):
    lab = rollbook.Lab(tmp_path_factory.mktemp("played") / "played.sqlite")
    lab.run("craps", rounds=3000, seed=1, name="c", chunk_size=1000, jobs=1)
    return lab.path


@pytest.fixture
def run(lab, played):
    shutil.copy(played, lab.path)
    return lab["c"]


@pytest.mark.parametrize(("statement", "said"), DAMAGE.items())
def test_damage_is_found_repaired_and_refilled(lab, run, statement, said):
    sound = digest(lab, "c")
    execute_sql(lab.path, statement)
    (found,) = quietly(lab.verify).itertuples()
    assert not found.ok and said in found.problems
    assert "repaired" in quietly(lab.verify, repair=True)["problems"][0]
    lab.resume("c", jobs=1)
    assert digest(lab, "c") == sound


def test_verify_exits_1_on_damage(cli, lab, run):
    (row,) = cli.json("verify")
    assert row == {"name": "c", "ok": True, "rounds": 3000, "digest": row["digest"], "problems": ""}
    execute_sql(lab.path, next(iter(DAMAGE)))
    assert "rollbook verify c --repair" in cli("verify", code=1).stderr
    assert "is damaged" in cli("rounds --start 1500", code=1).stderr


def test_no_reader_gives_values_from_a_damaged_chunk(lab, run):
    execute_sql(lab.path, "UPDATE chunks SET checksum = 0 WHERE start = 2000")
    for read in (
        run.rounds,
        lambda: run.rounds(where="won"),
        lambda: run.sql("SELECT count(*) FROM rounds"),
        lambda: run.table(rebuild=True),
        lambda: run.replay(2500),
        lambda: lab.resume("c", rounds=4000),
    ):
        with pytest.raises(rollbook.DamageError, match="rounds 2000 to 2999"):
            read()
    assert len(run.rounds(stop=2000)) == 2000


def test_a_damaged_cache_never_reaches_a_table_or_a_resumed_run(lab, run):
    right = run.table("lengths")
    execute_sql(lab.path, "UPDATE counts SET value = 99 WHERE column_name = 'rolls' AND value = 3")
    with pytest.warns(rollbook.ResultWarning, match="rounds were read instead"):
        assert run.table("lengths").equals(right)
    lab.resume("c", rounds=3500)
    assert lab.verify()["ok"].all()


def test_overlapping_chunks_are_never_counted_twice(lab, run):
    lab.run("craps", rounds=500, seed=1, name="same seed")
    execute_sql(lab.path, "UPDATE chunks SET cell_id = 1 WHERE cell_id = 2")
    with pytest.raises(rollbook.DamageError, match="overlap"):
        run.table()
    assert "overlap" in quietly(lab.verify, "c")["problems"][0]


def test_an_edited_seed_is_noticed(lab, run):
    execute_sql(lab.path, "UPDATE runs SET seed = '2'")
    assert "not those that were played" in quietly(lab.verify)["problems"][0]


def test_repair_never_drops_a_recorded_run_s_data(lab, run):
    recorded = lab.import_rounds(run.rounds(), name="recorded")
    execute_sql(lab.path, "UPDATE chunks SET checksum = 0")
    assert not quietly(lab.verify, recorded.name, repair=True)["ok"][0]
    assert execute_sql(lab.path, "SELECT rounds_done FROM run_progress") == [(3000,), (3000,)]


def test_replaying_finds_rounds_that_the_code_does_not_give(cli, lab):
    file = cli.write("f.py", "def f(rng): return int(rng.random() < 0.002)")
    lab.run(f"{file}:f", rounds=3000, seed=1, jobs=1)
    assert lab.verify(replay=1)["ok"][0]
    cli.write("f.py", "def f(rng): return 0")
    assert lab.verify()["ok"][0]
    assert "differs when played again" in lab.verify(replay=1)["problems"][0]


def test_flipped_bits_give_the_right_answer_or_our_own_error(lab, run):
    whole, right, rounds = lab.path.read_bytes(), run.table("lengths"), run.rounds()
    places, noticed = [at for at, byte in enumerate(whole) if byte], 0
    for at in random.Random(1).sample(places, 120):
        damaged = whole[:at] + bytes([whole[at] ^ 1 << at % 7]) + whole[at + 1 :]
        for file in lab.path.parent.iterdir():
            file.unlink()
        lab.path.write_bytes(damaged)
        for ask, answer in (
            (lambda: lab.open().table("lengths"), right),
            (lambda: lab.open().rounds(), rounds),
        ):
            with contextlib.suppress(rollbook.RollbookError):
                found = quietly(ask)
                assert found.attrs["partial"] or found.values.tolist() == answer.values.tolist()
        try:
            noticed += not quietly(lab.verify)["ok"].all()
        except rollbook.RollbookError:
            noticed += 1
        assert lab.path.read_bytes() == damaged
    assert noticed > 20


def other_program(path):
    path.unlink()
    execute_sql(path, "PRAGMA journal_mode = WAL")
    execute_sql(path, "CREATE TABLE runs (id)")


@pytest.mark.parametrize(
    ("spoil", "error", "said"),
    [
        (lambda path: path.write_text("won,rolls\n1,2\n"), rollbook.InputError, "it is not SQLite"),
        (lambda path: path.write_text("x"), rollbook.InputError, "it is not SQLite"),
        (other_program, rollbook.InputError, "another program's SQLite file"),
        (
            lambda path: path.write_bytes(path.read_bytes()[:40_000]),
            rollbook.DamageError,
            "cut short",
        ),
        (
            lambda path: execute_sql(path, "UPDATE alembic_version SET version_num = '9999'"),
            rollbook.InputError,
            "newer rollbook",
        ),
        (
            lambda path: execute_sql(
                path, "CREATE TRIGGER t INSERT ON runs BEGIN DELETE FROM chunks; END"
            ),
            rollbook.DamageError,
            "did not write",
        ),
    ],
)
def test_a_wrong_file_is_named_for_what_it_is_and_left_untouched(lab, run, spoil, error, said):
    spoil(lab.path)
    before = lab.path.read_bytes()
    for use in (lab.runs, lab.verify, lab.resume, lambda: lab.run("craps"), lambda: lab.delete(1)):
        with pytest.raises(error, match=said):
            use()
    assert list(lab.path.parent.iterdir()) == [lab.path] and lab.path.read_bytes() == before


def test_a_stranger_s_run_cannot_name_code_to_load(cli, lab, run):
    trap = cli.write("trap.py", f"open({str(cli.folder / 'sprung')!r}, 'w').close()")
    execute_sql(lab.path, "UPDATE runs SET experiment = ?", f"{trap}:f")
    assert len(lab.open().table()) == 3 and lab.verify()["ok"].all()
    assert not (cli.folder / "sprung").exists()


def test_a_backup_replaces_nothing_unasked(cli, lab, run):
    cli("backup --out copy.sqlite")
    assert digest(rollbook.Lab(cli.folder / "copy.sqlite"), "c") == digest(lab, "c")
    with pytest.raises(rollbook.InputError, match="already exists"):
        lab.backup(cli.folder / "copy.sqlite")
    with pytest.raises(rollbook.InputError, match="the database itself"):
        lab.backup(lab.path, force=True)


def test_a_stranger_s_parameters_cannot_set_an_endless_task(lab):
    run = lab.run("bankroll", rounds=1, compile=False, jobs=1)
    execute_sql(lab.path, "UPDATE cells SET params = json_set(params, '$.games', 1000000000000)")
    with pytest.raises(rollbook.DamageError, match="does not take"):
        run.table()
