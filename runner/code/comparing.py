"""Whether two launches ran the same code. It reads only their records."""

from collections.abc import Sequence
from dataclasses import replace

from rollbook.code import provenance
from rollbook.db.records import LaunchRecord


def changes(before: Sequence[LaunchRecord], now: Sequence[LaunchRecord]) -> dict[str, str]:
    """What changed from the last of one run's launches to the last of another's, by scope."""
    text = provenance.changes(before[-1], now[-1])
    return {"": text} if text else {}


def continued(before: Sequence[LaunchRecord], now: LaunchRecord, *, accepted: bool) -> LaunchRecord:
    """The record to store. Only an accepted change gives the run another fingerprint."""
    return now if accepted else replace(now, fingerprint=before[-1].fingerprint)
