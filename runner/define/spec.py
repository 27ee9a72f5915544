"""What was asked for, checked before anything is written."""

import math
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Self, TypedDict

from rollbook.define.grid import Grid
from rollbook.define.quantities import Shard, parse_count, parse_duration, parse_seed, parse_shard
from rollbook.errors import InputError, brief, suggest
from rollbook.limits import MAX_JOBS


class Options(TypedDict, total=False):
    """What `Lab.run` and `Lab.resume` both take."""

    jobs: int | str | None
    scheduler: Any  # the address of a Dask scheduler, or a `distributed.Client`
    chunk_size: int | str | None
    max_time: float | str | None
    round_timeout: float | str | None
    on_error: str | None
    compile: bool | None
    accept_change: bool
    progress: bool


@dataclass(frozen=True)
class Request:
    """None means "not given": a stored run keeps what it has, and a new one takes the default."""

    grid: Grid | None = None
    name: str | None = None
    seed: int | None = None
    rounds: int | None = None
    paired: bool | None = None
    unrepeatable: bool | None = None
    until_se: dict[str, float] = field(default_factory=dict)
    shard: Shard | None = None
    on_error: str | None = None
    compile: bool | None = None
    accept_change: bool = False
    jobs: int | None = None
    scheduler: object = None
    chunk_size: int | None = None
    deadline: float | None = None
    round_timeout: float | None = None
    progress: bool = False

    @classmethod
    def checked(cls, options: Options, **shaping: Any) -> Self:
        for name in options.keys() - Options.__annotations__.keys():
            hint = suggest(name, [*Options.__annotations__, *shaping])
            raise InputError(f"there is no option {name!r}. {hint}")
        given = {name: value for name, value in {**options, **shaping}.items() if value is not None}
        readers: dict[str, Any] = {
            "seed": parse_seed,
            "rounds": lambda value: parse_count(value, "--rounds"),
            "jobs": lambda value: parse_count(value, "--jobs", most=MAX_JOBS),
            "chunk_size": lambda value: parse_count(value, "--chunk-size"),
            "max_time": lambda value: time.monotonic() + parse_duration(value, "--max-time"),
            "round_timeout": lambda value: parse_duration(value, "--round-timeout"),
            "until_se": _read_goals,
            "shard": parse_shard,
        }
        read = {name: readers[name](v) if name in readers else v for name, v in given.items()}
        if read.get("on_error", "stop") not in ("stop", "record"):
            raise InputError(f"--on-error is stop or record, not {brief(read['on_error'])}.")
        if "shard" in read and "seed" not in read:
            raise InputError("--shard needs --seed, so that every shard plays the same study.")
        if "shard" in read and read.get("until_se"):
            raise InputError(
                "--shard does not go with --until-se, as no shard sees all the rounds. Drop one."
            )
        return cls(deadline=read.pop("max_time", None), **read)


def _read_goals(goals: object) -> dict[str, float]:
    try:
        read = (
            {name: float(se) for name, se in goals.items()} if isinstance(goals, Mapping) else None
        )
    except (TypeError, ValueError, OverflowError):
        read = None
    if read is None or not all(0 < se < math.inf for se in read.values()):
        raise InputError(
            f"--until-se takes a column and a positive number, as in won=0.001, not {brief(goals)}."
        )
    return read
