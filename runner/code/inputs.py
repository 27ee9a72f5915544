"""Hashes of the files and environment variables that rounds read, by name."""

from collections.abc import Mapping

from rollbook.errors import RollbookError

MAX_FILES = 10_000  # that one worker watches
UNWATCHED = "files past the limit"  # the name of an input that stands for the rest


def notes(inputs: Mapping[str, str]) -> list[str]:
    return [
        f"Rounds read more than {MAX_FILES:,} files. A change in the others will not be noticed."
    ] * (UNWATCHED in inputs)


def differences(before: Mapping[str, str], now: Mapping[str, str]) -> str:
    """Names those that both have with different hashes. Empty if there are none."""
    names = [f"the {name}" for name in before if now.get(name, before[name]) != before[name]]
    return ", ".join(names[:5]) + f" and {len(names) - 5:,} more" * (len(names) > 5)


def joined(known: Mapping[str, str], read: Mapping[str, str]) -> dict[str, str]:
    """Refuses rounds that read something else than earlier rounds did."""
    if changed := differences(known, read):
        raise RollbookError(
            f"{changed} changed while the run was going, or differs between workers, so the "
            "rounds that read it since were not stored. Put it back, or start a new run."
        )
    return {**known, **read}
