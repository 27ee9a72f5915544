"""Migrations, and a file of each released format."""

import contextlib
import itertools
import os
import shutil
import sqlite3

import pytest

import rollbook
from rollbook.db import identity, upgrading
from rollbook.db.locks import try_lock
from rollbook.db.store import Store
from rollbook.db.transactions import Transactions

from built import files_in, unpack
from support import ROOT, digest, execute_sql, quietly

DIGESTS = {
    "complete": "e994ed22f771e0732f13404cb8319ec4",
    "interrupted": "c17bc86772006842d0634a841fe564ea",
}  # once finished
VIEWS = ("run_progress", "cell_progress", "value_counts", "column_moments")


def revision_of(path):
    return execute_sql(path, "SELECT version_num FROM alembic_version")[0][0]


def upgrade(lab):
    with Store(lab.path, write=True):
        pass


@pytest.fixture
def old(lab):
    unpack("0001", lab.path)
    return lab


@pytest.mark.parametrize("revision", identity.REVISIONS)
def test_each_format_opens_whole_and_resumes_to_the_same_rounds(lab, revision):
    unpack(revision, lab.path)
    assert list(lab.runs()["status"][:2]) == ["complete", "interrupted"]
    assert lab["complete"].table()["count"].sum() == 5000
    lab.resume("interrupted", jobs=1)
    assert {name: digest(lab, name) for name in DIGESTS} == DIGESTS


def test_format_0002_keeps_summaries_batches_arrays_and_labels(lab):
    unpack("0002", lab.path)
    assert {name: digest(lab, name) for name in ("batches", "arrays")} == {
        "batches": "8d246350c3a8cc6181c075d986f4d711",
        "arrays": "ab7d08894cd34a1dcf7f4ff6e21fb0b2",
    }
    assert [lab["complete"].info()[label] for label in ("tags", "note")] == ["final", "kept"]
    lab.resume("summaries", keep="rounds", jobs=1)
    assert digest(lab, "summaries") == DIGESTS["interrupted"]


def test_format_0003_keeps_own_targets_and_first_tallies(lab):
    unpack("0003", lab.path)
    assert lab["uneven"].cells()["rounds_target"].tolist() == [100, 300]
    assert quietly(lab["gap"].table, "estimates")["n"].tolist() == [20]


def test_alembic_works_from_the_checkout_and_the_models_match(shell, lab):
    for words in ("upgrade head", "check"):
        done = shell(words, program="alembic", cwd=ROOT, env={"ROLLBOOK_DB": str(lab.path)})
    assert "No new upgrade operations" in done.stdout
    assert lab.run("craps", rounds=5, jobs=1).status == "complete"


def test_migrations_import_no_live_code():
    sources = [file.read_text() for file in (identity.MIGRATIONS / "versions").glob("*.py")]
    assert sources and not any("rollbook" in source for source in sources)


def test_reading_an_older_file_does_not_write_to_it(old, tmp_path_factory):
    before, elsewhere = files_in(old.path.parent), tmp_path_factory.mktemp("elsewhere")
    assert digest(old, "complete") == DIGESTS["complete"]
    assert old.runs(sort="size", search="hit")["bytes"].tolist() == [8927]
    old.backup(elsewhere / "copy.sqlite")
    quietly(rollbook.Lab(elsewhere / "merged.sqlite").merge, old.path)
    with pytest.raises(rollbook.InputError, match="no run 'slip'"):
        old.tag("slip", "final")
    assert files_in(old.path.parent) == before
    for copy, revision in (("copy.sqlite", "0001"), ("merged.sqlite", identity.HEAD)):
        assert digest(rollbook.Lab(elsewhere / copy), "complete") == DIGESTS["complete"]
        assert revision_of(elsewhere / copy) == revision


def test_a_leftover_log_is_read_as_it_lies_and_folded_in_by_the_upgrade(lab, tmp_path_factory):
    original = unpack("0001", tmp_path_factory.mktemp("live") / lab.path.name)
    with contextlib.closing(sqlite3.connect(original, isolation_level=None)) as killed:
        killed.execute("UPDATE runs SET name = 'logged' WHERE name = 'complete'")
        shutil.copytree(original.parent, lab.path.parent, dirs_exist_ok=True)
    kept = [lab.path, lab.path.with_name(f"{lab.path.name}-wal")]
    before = [file.read_bytes() for file in kept]
    assert digest(lab, "logged") == DIGESTS["complete"]
    assert [file.read_bytes() for file in kept] == before
    upgrade(lab)
    assert digest(lab, "logged") == DIGESTS["complete"]
    assert sorted(files_in(lab.path.parent)) == [lab.path.name, f"{lab.path.name}.format-0001"]


def test_writing_upgrades_it_after_a_backup_and_the_views_stay(old):
    before = [execute_sql(old.path, f"SELECT * FROM {view}") for view in VIEWS], old.runs()
    upgrade(old)
    backup = old.path.with_name("rollbook.sqlite.format-0001")
    assert [revision_of(path) for path in (old.path, backup)] == [identity.HEAD, "0001"]
    assert [execute_sql(old.path, f"SELECT * FROM {view}") for view in VIEWS] == before[0]
    assert old.runs().equals(before[1])
    assert quietly(rollbook.Lab(backup).verify)["ok"].all()


def test_a_large_files_blobs_are_neither_copied_nor_moved(old, monkeypatch):
    execute_sql(old.path, "UPDATE chunks SET data = randomblob(1e6)")
    monkeypatch.setattr(upgrading, "MOST_BYTES_SAVED", 1 << 20)

    def pages():
        whole = old.path.read_bytes()
        return [whole[at : at + 16384] for at in range(0, len(whole), 16384)]

    before = pages()
    upgrade(old)
    assert len(before) > 200 and sum(a != b for a, b in itertools.zip_longest(before, pages())) < 16
    assert list(files_in(old.path.parent)) == [old.path.name]


def test_an_upgrade_that_fails_changes_nothing(old, tmp_path_factory, monkeypatch):
    folder = shutil.copytree(identity.MIGRATIONS, tmp_path_factory.mktemp("newer") / "100%")
    (folder / "versions" / "9000_next.py").write_text(
        f"from alembic import op\nrevision, down_revision = '9000', {identity.HEAD!r}\n"
        "def upgrade(): op.execute('SELECT broken FROM runs')"
    )
    monkeypatch.setattr(identity, "MIGRATIONS", folder)
    with pytest.raises(rollbook.RollbookError, match="broken"):
        upgrade(old)
    assert revision_of(old.path) == "0001"
    assert "note" not in str(execute_sql(old.path, "PRAGMA table_info(runs)"))


KILLED_AT_EACH_FLUSH = """
import itertools, os, pathlib, shutil, alembic.command
from rollbook.db.store import Store
from rollbook.db.transactions import Transactions
for count in itertools.count():
    os.mkdir(str(count))
    path = pathlib.Path(shutil.copy("rollbook.sqlite", str(count)))
    if not os.fork():
        os.environ["FLUSHES_LEFT"] = str(count)
        Store(path, write=True)
        os._exit(0)
    if not os.WIFSIGNALED(os.wait()[1]):
        break
"""


def test_an_upgrade_survives_a_kill_at_any_flush(old, shell, faulty_disk):
    shell(["-c", KILLED_AT_EACH_FLUSH], program="python", env=faulty_disk)
    labs = [rollbook.Lab(path) for path in shell.folder.glob("*/rollbook.sqlite")]
    found = set()
    for lab in labs:
        assert digest(lab, "complete") == DIGESTS["complete"]
        found.add(revision_of(lab.path))
        upgrade(lab)
        assert quietly(lab.verify)["rounds"].tolist() == [5000, 3000]
    assert len(labs) > 4 and found == {"0001", identity.HEAD}


def test_no_upgrade_happens_under_a_live_run_or_through_a_hard_link(old):
    before = old.path.read_bytes()
    with try_lock(old.path, 2):
        with pytest.raises(rollbook.RollbookError, match="a run in it is live"):
            old.run("craps")
        with pytest.raises(rollbook.RollbookError, match="older rollbook"):
            old.stop(2)
    os.link(old.path, old.path.with_name("link"))
    with pytest.raises(rollbook.InputError, match="has a hard link"):
        upgrade(old)
    assert old.path.read_bytes() == before


def test_a_new_file_is_what_the_migrations_make(lab, tmp_path):
    def contents(path):
        listing = "SELECT type, name, sql FROM sqlite_master ORDER BY rowid"
        with contextlib.closing(sqlite3.connect(path)) as opened:
            asked = (listing, "PRAGMA application_id", "PRAGMA auto_vacuum", "PRAGMA page_size")
            return [opened.execute(sql).fetchall() for sql in asked], list(opened.iterdump())

    migrated = Transactions(tmp_path / "migrated.sqlite", write=True)
    with contextlib.closing(migrated), migrated.writing() as connection:
        upgrading._migrate(connection)
    with Store(lab.path, create=True):
        assert contents(lab.path) == contents(tmp_path / "migrated.sqlite"), "mend new_file.sql"
