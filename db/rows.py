"""Records as rows of the file, and rows as records. A row is checked before it is believed."""

import contextlib
import dataclasses
import json
import typing
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import Any

from rollbook.db.records import CellRecord, Evidence, Identity, LaunchRecord, Policy, RunRecord
from rollbook.errors import DamageError, InputError, brief
from rollbook.limits import MAX_COLUMNS, MAX_ROUNDS
from rollbook.rounds.columns import Column, Kind, Params, bounds_for

_LAUNCH_JSON = ("origin", "versions", "code", "sources")
_SETTINGS = {"identity": Identity, "policy": Policy, "evidence": Evidence}


def run_row(run: RunRecord) -> dict[str, Any]:
    settings = [dataclasses.asdict(getattr(run, group)) for group in _SETTINGS]
    return {
        "experiment": run.experiment,
        "seed": None if run.seed is None else str(run.seed),
        "rounds": run.rounds,
        "columns": columns_text(run.columns),
        "swept": json.dumps(run.swept),
        "defaults": json.dumps(run.defaults),
        "settings": json.dumps({name: value for own in settings for name, value in own.items()}),
        "failure": run.failure,
        "created_at": run.created_at,
    }


def columns_text(columns: Sequence[Column]) -> str:
    return json.dumps([dataclasses.asdict(column) for column in columns])


def run_record(row: Any) -> RunRecord:
    with checked(f"the description of run {brief(row.name)}"):
        settings = json.loads(row.settings)
        if errors := settings.pop("until_se", None):  # as formats 0001 and 0002 have it
            settings["goal"] = {"until_se": errors, "min_rounds": 100}
        _check_known(row.name, settings)
        columns = tuple(
            Column(**stored | {"labels": tuple(map(_text, stored["labels"]))})
            for stored in json.loads(row.columns)
        )
        kinds = typing.get_args(Kind)
        if len(columns) > MAX_COLUMNS or any(
            c.kind not in kinds or not _text(c.name) for c in columns
        ):
            raise ValueError("its columns are not valid")
        numbers = {c.name: c for c in columns if c.numeric}
        if any(c.bounds_of and c != bounds_for(numbers[c.bounds_of]) for c in columns):
            raise ValueError("its bounds belong to no column")
        settings["covariances"] = tuple((_text(a), _text(b)) for a, b in settings["covariances"])
        settings["goal"] = dict(settings.get("goal", {}).items())
        return RunRecord(
            _text(row.name),
            _text(row.experiment),
            None if row.seed is None else int(row.seed),
            _count(row.rounds),
            columns,
            tuple(map(_text, json.loads(row.swept))),
            _many_params([row.defaults])[0],
            **grouped(settings),
            failure=None if row.failure is None else _text(row.failure),
            created_at=_text(row.created_at),
            id=row.id,
        )


def grouped(settings: dict[str, Any]) -> dict[str, Any]:
    """A run's identity, policy and evidence, from the one object that stores them."""
    return {
        group: kind(**{name: settings[name] for name in _names(kind) & settings.keys()})
        for group, kind in _SETTINGS.items()
    }


def _names(*kinds: Any) -> set[str]:
    return {field.name for kind in kinds for field in dataclasses.fields(kind)}


def cell_row(cell: CellRecord) -> tuple[Any, ...]:
    share = None if cell.share is None else json.dumps([[s.start, s.stop] for s in cell.share])
    return json.dumps(cell.params), cell.target, share, cell.asked or None, cell.verdict or None


def cell_records(run: RunRecord, rows: Sequence[Any]) -> list[CellRecord]:
    """They are checked a field at a time, as many cells share most values."""
    texts, keys, targets, shares, ids, done, asked, verdicts = zip(*rows, strict=True)
    with checked(f"a cell of {run.name!r}"):
        params, swept = _many_params(texts), set(run.swept)
        if not all(own.keys() >= swept for own in params):
            raise ValueError("it lacks a swept parameter")
        asked = tuple([count or run.rounds for count in asked])
        for count in {*targets, *done, *asked}:
            _count(count)
        spans = {
            share: share and tuple(range(_count(a), _count(b)) for a, b in json.loads(share))
            for share in set(shares)
        }
        said = {verdict: _text(verdict or "") for verdict in set(verdicts)}
        fields = [int(key, 16) for key in keys], targets, map(spans.get, shares), ids, done, asked
        return list(map(CellRecord, params, *fields, map(said.__getitem__, verdicts)))


def launch_row(launch: LaunchRecord) -> dict[str, Any]:
    row = dataclasses.asdict(launch)
    row |= {name: json.dumps(row[name]) for name in _LAUNCH_JSON}
    row["command"] = launch.command.encode(errors="backslashreplace").decode()
    return row


def launch_records(run: RunRecord, rows: Iterable[Any]) -> list[LaunchRecord]:
    with checked(f"the history of {run.name!r}"):
        return [
            LaunchRecord(
                host=str(row.host),
                pid=int(row.pid),
                command=str(row.command),
                fingerprint=str(row.fingerprint),
                started_at=str(row.started_at),
                **{
                    name: {key: str(text) for key, text in json.loads(getattr(row, name)).items()}
                    for name in _LAUNCH_JSON
                },
            )
            for row in rows
        ]


def _check_known(run: object, stored: dict[str, Any]) -> None:
    for key in sorted(stored.keys() - _names(*_SETTINGS.values())):
        raise InputError(
            f"the run {brief(run)} was written by a newer rollbook: this one does not know its "
            f"setting {brief(key)}. Upgrade rollbook to open it."
        )


def _many_params(texts: Sequence[str]) -> list[Params]:
    found: list[Params] = json.loads(f"[{','.join(texts)}]")
    kinds = set(map(type, chain.from_iterable(map(dict.values, found))))
    if len(found) != len(texts) or kinds & {list, dict}:
        raise ValueError("a parameter is not a single value")
    return found


def _count(value: object) -> int:
    if not isinstance(value, int) or not 0 <= value <= MAX_ROUNDS:
        raise ValueError(f"{brief(value)} is not a count of rounds")
    return value


def _text(value: object) -> str:
    if not isinstance(value, str):
        raise ValueError(f"{brief(value)} is not text")
    return value.encode().decode()


@contextlib.contextmanager
def checked(what: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except (ValueError, TypeError, KeyError, AttributeError, RecursionError) as error:
        raise DamageError(f"{what} is damaged ({error}). Restore the file from a backup.") from None
