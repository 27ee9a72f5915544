"""Numbers as people type them: counts, seeds, durations and shards."""

import numbers
import re
from decimal import Decimal
from typing import NamedTuple

from rollbook.errors import InputError, brief
from rollbook.limits import MAX_ROUNDS, MAX_SEED_DIGITS, MAX_SHARDS

_NUMBER = re.compile(r"[+-]?(\d+(_\d+)*\.?\d*|\.\d+)([eE][+-]?\d{1,3})?", re.ASCII)
_GROUPED = re.compile(r"[1-9]\d{0,2}(,\d{3})+", re.ASCII)
_THOUSANDS_OR_NOT = re.compile(r"[+-]?[1-9]\d{0,2}\.000", re.ASCII)
_DURATION_PART = re.compile(r"(\d{1,12}(?:\.\d+)?|\.\d+)\s*(ms|s|min|m|h|d)\s*", re.ASCII)
_SHARD = re.compile(r"\s*(\d{1,9})\s*/\s*(\d{1,9})\s*", re.ASCII)
_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "min": 60, "h": 3600, "d": 86400}


def read_decimal(text: str) -> Decimal | None:
    text = text.strip()
    fits = len(text) <= MAX_SEED_DIGITS + 1
    return Decimal(text) if fits and _NUMBER.fullmatch(text) else None


def read_whole(value: object) -> int | None:
    """`value` as an int, if it is or spells a whole number. "10.000" could be two."""
    if isinstance(value, bool):
        return None
    if isinstance(value, numbers.Integral):
        return int(value)
    if isinstance(value, float):
        return int(value) if value.is_integer() else None
    is_clear = isinstance(value, str) and not _THOUSANDS_OR_NOT.fullmatch(value.strip())
    number = read_decimal(str(value)) if is_clear else None
    return int(number) if number is not None and number == int(number) else None


def parse_count(value: object, what: str, *, least: int = 1, most: int = MAX_ROUNDS) -> int:
    """Takes 1000000, 1e6, 1_000_000 and 1,000,000."""
    grouped = isinstance(value, str) and _GROUPED.fullmatch(value.strip())
    count = read_whole(str(value).replace(",", "") if grouped else value)
    if count is None or not least <= count <= most:
        raise InputError(
            f"{what} must be a whole number from {least:,} to {most:,}, not {brief(value)}."
        )
    return count


def parse_seed(value: object) -> int:
    seed = read_whole(value)
    if seed is None or abs(seed) >= 10**MAX_SEED_DIGITS:
        raise InputError(
            f"a seed is a whole number of up to {MAX_SEED_DIGITS:,} digits, not {brief(value)}."
        )
    return seed


def parse_duration(value: object, what: str) -> float:
    """Seconds, from a number or from text such as 90s, 10m or 1h30m."""
    seconds = 0.0
    if isinstance(value, int | float) and not isinstance(value, bool):
        seconds = float(value) if abs(value) < 1e12 else 0.0
    elif isinstance(value, str) and len(value) <= 100:
        text = value.strip().lower()
        if (number := read_decimal(text)) is not None:
            seconds = float(number)
        elif not _DURATION_PART.sub("", text):
            seconds = sum(float(n) * _SECONDS[unit] for n, unit in _DURATION_PART.findall(text))
    if not 0 < seconds < 1e12:
        raise InputError(f"{what} takes a time such as 90s, 10m or 1h30m, not {brief(value)}.")
    return seconds


class Shard(NamedTuple):
    number: int
    of: int

    def __str__(self) -> str:
        return f"{self.number}/{self.of}"


def parse_shard(value: object) -> Shard:
    """From "3/16" or (3, 16)."""
    found = _SHARD.fullmatch("/".join(map(str, value)) if isinstance(value, tuple) else str(value))
    if not found or not 1 <= int(found[1]) <= int(found[2]) <= MAX_SHARDS:
        raise InputError(
            f"--shard takes K/N, such as 3/16, with K from 1 to N and N up to {MAX_SHARDS:,}, "
            f"not {brief(value)}."
        )
    return Shard(int(found[1]), int(found[2]))
