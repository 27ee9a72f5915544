"""Migrations, and a file of each released format."""

import lzma
import shutil

import pytest

import rollbook
from rollbook.db import identity
from rollbook.db.locks import try_lock

from support import ROOT, digest, execute_sql, quietly

FORMATS = ROOT / "tests" / "db" / "formats"
DIGESTS = {
    "complete": "e994ed22f771e0732f13404cb8319ec4",
    "interrupted": "c17bc86772006842d0634a841fe564ea",
}  # once finished
NEXT_FORMAT = """
from alembic import op
revision, down_revision = "9000", {!r}
def upgrade():
    op.execute("ALTER TABLE runs ADD COLUMN comment TEXT")
    {}
"""


def unpack(revision, lab):
    lab.path.write_bytes(lzma.decompress((FORMATS / f"{revision}.sqlite.xz").read_bytes()))


@pytest.mark.parametrize("revision", identity.known_revisions())
def test_each_format_opens_whole_and_resumes_to_the_same_rounds(lab, revision):
    unpack(revision, lab)
    assert list(lab.runs()["status"]) == ["complete", "interrupted"]
    assert lab["complete"].table()["count"].sum() == 5000
    lab.resume()
    assert {name: digest(lab, name) for name in DIGESTS} == DIGESTS


def test_alembic_works_from_the_checkout_and_the_models_match(shell, lab):
    for words in ("upgrade head", "check"):
        done = shell(words, program="alembic", cwd=ROOT, env={"ROLLBOOK_DB": str(lab.path)})
    assert "No new upgrade operations" in done.stdout
    assert lab.run("craps", rounds=5).status == "complete"


def test_migrations_import_no_live_code():
    sources = [file.read_text() for file in (identity.MIGRATIONS / "versions").glob("*.py")]
    assert sources and not any("rollbook" in source for source in sources)


@pytest.fixture
def newer_program(lab, tmp_path_factory, monkeypatch):
    """This program with one more migration, and a file from before it."""
    folder, head = tmp_path_factory.mktemp("newer") / "100%", identity.known_revisions()[-1]
    unpack(head, lab)
    shutil.copytree(identity.MIGRATIONS, folder)
    monkeypatch.setattr(identity, "MIGRATIONS", folder)

    def with_last_line(line="pass"):
        (folder / "versions" / "9000_next.py").write_text(NEXT_FORMAT.format(head, line))
        return head

    return with_last_line


def test_reading_an_older_file_does_not_write_to_it(lab, newer_program):
    newer_program()
    before = lab.path.read_bytes()
    assert digest(lab, "complete") == DIGESTS["complete"]
    assert list(lab.path.parent.iterdir()) == [lab.path] and lab.path.read_bytes() == before


def test_writing_upgrades_it_after_a_backup(lab, newer_program):
    old = newer_program()
    lab.resume()
    backup = lab.path.with_name(f"rollbook.sqlite.format-{old}")
    assert [identity.stored_revision(path) for path in (lab.path, backup)] == ["9000", old]
    assert digest(lab, "interrupted") == DIGESTS["interrupted"]
    assert quietly(rollbook.Lab(backup).verify)["ok"].all()


def test_an_upgrade_that_fails_changes_nothing(lab, newer_program):
    old = newer_program("op.execute('SELECT broken FROM runs')")
    with pytest.raises(rollbook.RollbookError):
        lab.run("craps")
    assert identity.stored_revision(lab.path) == old
    assert "comment" not in str(execute_sql(lab.path, "PRAGMA table_info(runs)"))


def test_no_upgrade_happens_under_a_live_run(lab, newer_program):
    old = newer_program()
    with try_lock(lab.path, 2), pytest.raises(rollbook.RollbookError, match="a run in it is live"):
        lab.run("craps")
    assert identity.stored_revision(lab.path) == old
