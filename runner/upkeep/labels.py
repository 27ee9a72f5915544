"""A run's name, tags and note. They may be changed while it plays."""

import contextlib
from collections.abc import Iterable, Iterator
from pathlib import Path

from rollbook.db.records import RunRecord
from rollbook.db.store import Store, Writer, check_run_name
from rollbook.errors import InputError, brief, suggest
from rollbook.limits import MAX_TEXT

MAX_TAG = 50  # characters
MAX_TAGS = 100  # on one run


def rename(path: Path, run: str | int, name: str) -> None:
    check_run_name(name)
    with _changing(path, run) as (db, record):
        db.rename(record, name)


def tag(path: Path, run: str | int, tags: Iterable[str], *, remove: bool) -> None:
    given = [_checked(tag) for tag in tags]
    if not given:
        raise InputError("name at least one tag, such as final or chapter-3.")
    with _changing(path, run) as (db, record):
        had = db.tags(record)
        for absent in (tag for tag in given if remove and tag not in had):
            raise InputError(f"{record.name!r} has no tag {absent!r}. {suggest(absent, had)}")
        now = {*had} - {*given} if remove else {*had, *given}
        if len(now) > max(MAX_TAGS, len(had)):
            raise InputError(f"a run may have {MAX_TAGS} tags. Take some off with --remove.")
        db.set_tags(record, now)


def note(path: Path, run: str | int, text: str) -> None:
    if not isinstance(text, str) or len(text) > MAX_TEXT:
        raise InputError(f"a note is text of up to {MAX_TEXT:,} characters, not {brief(text)}.")
    if any(letter == "\0" or "\ud800" <= letter <= "\udfff" for letter in text):
        raise InputError(f"the note {brief(text)} is not valid text. Write it in UTF-8.")
    with _changing(path, run) as (db, record):
        db.set_note(record, text.strip())


def _checked(tag: str) -> str:
    is_word = isinstance(tag, str) and tag.isprintable() and not {*tag} & {*" ,"}
    if not is_word or not 0 < len(tag) <= MAX_TAG:
        raise InputError(
            f"a tag is one word of up to {MAX_TAG} characters, with no comma, which {brief(tag)} "
            "is not. Give several tags as several words."
        )
    return tag


@contextlib.contextmanager
def _changing(path: Path, run: str | int) -> Iterator[tuple[Writer, RunRecord]]:
    with Store(path) as store, store.reading() as reader:
        run_id = reader.run(run).id  # first, so that a slip does not upgrade the file
    with Store(path, write=True) as store, store.writing() as db:
        yield db, db.run(run_id)
