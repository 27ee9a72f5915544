"""From a loaded experiment to what workers are sent and what the database records."""

from pathlib import Path

from rollbook.code import provenance, shipping
from rollbook.code.fingerprint import fingerprint
from rollbook.code.loading import Loaded
from rollbook.code.shipping import Package
from rollbook.code.unpacking import Survey
from rollbook.db.records import LaunchRecord


def prepare(loaded: Loaded, database: Path, *, compiled: bool) -> tuple[Package, LaunchRecord]:
    """The record is whole only after `surveyed`."""
    code = None if loaded.versioned else fingerprint(loaded.experiment, compiled=compiled)
    package = shipping.pack(loaded, code, compiled=compiled)
    return package, provenance.launch_record(loaded, code, database)


def surveyed(record: LaunchRecord, survey: Survey, *, unrepeatable: bool) -> LaunchRecord:
    return record
