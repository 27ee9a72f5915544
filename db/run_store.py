"""Reading and writing runs, their cells and their launches."""

import contextlib
import dataclasses
import json
import typing
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from sqlalchemy import Connection, Row, bindparam, delete, func, insert, select, update

from rollbook.db.models import Cell, Chunk, Launch, Run
from rollbook.db.records import CellRecord, LaunchRecord, RunRecord, Settings
from rollbook.errors import DamageError, InputError, brief, suggest
from rollbook.limits import MAX_COLUMNS, MAX_NAME, MAX_ROUNDS
from rollbook.rounds.columns import Column, Kind, Params, bounds_for

_CELL_DONE = (
    select(func.coalesce(func.sum(Chunk.stop - Chunk.start), 0))
    .where(Chunk.cell_id == Cell.id)
    .scalar_subquery()
)
_LAUNCH_JSON = ("origin", "versions", "code", "sources")


class RunProgress(NamedTuple):
    id: int
    name: str
    experiment: str
    seed: str | None
    failure: str | None
    done: int
    target: int


def status_of(done: int, target: int, failure: str | None, *, held: bool) -> str:
    if held:
        return "running"
    return "complete" if done >= target else "failed" if failure else "interrupted"


def check_run_name(name: str) -> None:
    if not isinstance(name, str) or not name.strip() or len(name) > MAX_NAME:
        raise InputError(f"a run's name is 1 to {MAX_NAME} characters, which {brief(name)} is not.")
    if any(letter == "\0" or "\ud800" <= letter <= "\udfff" for letter in name):
        raise InputError(f"the name {brief(name)} is not valid text. Pick another.")


def list_runs(connection: Connection) -> list[RunProgress]:
    described = (Run.id, Run.name, Run.experiment, Run.seed, Run.failure)
    query = select(*described, func.sum(_CELL_DONE), func.sum(Cell.target)).join_from(Run, Cell)
    rows = connection.execute(query.group_by(Run.id).order_by(Run.id))
    with _checked("the list of runs"):
        return [
            RunProgress(row[0], str(row[1]), str(row[2]), row[3], row[4], int(row[5]), int(row[6]))
            for row in rows
        ]


def run_named(connection: Connection, name: str) -> RunRecord | None:
    row = connection.execute(select(Run).where(Run.name == name)).first()
    return None if row is None else _run_record(row)


def find_run(connection: Connection, run: str | int | None) -> RunRecord:
    """By name, else by id. None is the latest."""
    if isinstance(run, str):
        check_run_name(run)
        if named := run_named(connection, run):
            return named
    query = select(Run).order_by(Run.id.desc()).limit(1)
    if run is not None:
        is_id = str(run).isdecimal() and len(str(run)) < 18
        query = query.where(Run.id == (int(run) if is_id else -1))
    if row := connection.execute(query).first():
        return _run_record(row)
    names = [str(name) for name in connection.scalars(select(Run.name).order_by(Run.id.desc()))]
    if not names and run is None:
        raise InputError("the database holds no runs. Start one with 'rollbook run'.")
    raise InputError(f"there is no run {brief(run)}. {suggest(str(run), names)}")


def add_run(connection: Connection, run: RunRecord) -> RunRecord:
    if run.name:
        check_run_name(run.name)
        if run_named(connection, run.name):
            raise InputError(f"there is already a run named {run.name!r}. Pick another --name.")
    run_id = connection.execute(insert(Run).values(_run_row(run))).lastrowid
    name, number = run.name, run_id
    while not name:
        name, number = f"{run.experiment[: MAX_NAME - 20]}-{number}", number + 1
        name = "" if run_named(connection, name) else name
    run = dataclasses.replace(run, id=run_id, name=name)
    update_run(connection, run)
    return run


def update_run(connection: Connection, run: RunRecord) -> None:
    connection.execute(update(Run).where(Run.id == run.id).values(_run_row(run)))


def delete_run(connection: Connection, run: RunRecord) -> None:
    connection.execute(delete(Run).where(Run.id == run.id))


def read_cells(connection: Connection, run: RunRecord) -> list[CellRecord]:
    query = select(Cell, _CELL_DONE.label("done")).where(Cell.run_id == run.id).order_by(Cell.id)
    rows = connection.execute(query).all()
    with _checked(f"a cell of {run.name!r}"):
        cells = [
            CellRecord(
                _params(row.params),
                int(row.key, 16),
                _count(row.target),
                row.share and tuple(range(_count(a), _count(b)) for a, b in json.loads(row.share)),
                row.id,
                _count(row.done),
            )
            for row in rows
        ]
        if not cells or not all(set(run.swept) <= set(cell.params) for cell in cells):
            raise ValueError("it is missing, or lacks a swept parameter")
    return cells


def save_cells(connection: Connection, run: RunRecord, cells: Iterable[CellRecord]) -> None:
    """Add those without an id, and update the others. `read_cells` gives the new ids."""
    added, changed = [], []
    for cell in cells:
        share = None if cell.share is None else json.dumps([[s.start, s.stop] for s in cell.share])
        row = {"params": json.dumps(cell.params), "target": cell.target, "share": share}
        if cell.id:
            changed.append(row | {"cell": cell.id})
        else:
            added.append(row | {"run_id": run.id, "key": f"{cell.key:032x}"})
    if added:
        connection.execute(insert(Cell), added)
    if changed:
        connection.execute(update(Cell).where(Cell.id == bindparam("cell")), changed)


def delete_cells_after(connection: Connection, run: RunRecord, cell_id: int) -> None:
    connection.execute(delete(Cell).where(Cell.run_id == run.id, Cell.id > cell_id))


def add_launch(connection: Connection, run: RunRecord, launch: LaunchRecord) -> None:
    row = dataclasses.asdict(launch)
    row |= {name: json.dumps(row[name]) for name in _LAUNCH_JSON}
    row["command"] = launch.command.encode(errors="backslashreplace").decode()
    connection.execute(insert(Launch).values(run_id=run.id, **row))


def read_launches(connection: Connection, run: RunRecord) -> list[LaunchRecord]:
    """Oldest first."""
    rows = connection.execute(select(Launch).where(Launch.run_id == run.id).order_by(Launch.id))
    with _checked(f"the history of {run.name!r}"):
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


def last_launch(connection: Connection, run: RunRecord) -> LaunchRecord:
    launches = read_launches(connection, run)
    if not launches:
        raise DamageError(
            f"{run.name!r} has lost the record of its code. Restore it from a backup."
        )
    return launches[-1]


def count_fingerprints(connection: Connection, run: RunRecord) -> int:
    query = select(func.count(Launch.fingerprint.distinct())).where(Launch.run_id == run.id)
    return connection.scalar(query) or 0


def forget_launches(connection: Connection, run: RunRecord) -> None:
    connection.execute(delete(Launch).where(Launch.run_id == run.id))


def _run_row(run: RunRecord) -> dict[str, Any]:
    return {
        "name": run.name,
        "experiment": run.experiment,
        "seed": None if run.seed is None else str(run.seed),
        "rounds": run.rounds,
        "columns": json.dumps([dataclasses.asdict(column) for column in run.columns]),
        "swept": json.dumps(run.swept),
        "defaults": json.dumps(run.defaults),
        "settings": json.dumps(dataclasses.asdict(run.settings)),
        "failure": run.failure,
        "created_at": run.created_at,
    }


def _run_record(row: Row[Any]) -> RunRecord:
    with _checked(f"the description of run {brief(row.name)}"):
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
        settings = json.loads(row.settings)
        settings["covariances"] = tuple((_text(a), _text(b)) for a, b in settings["covariances"])
        settings["until_se"] = {name: float(se) for name, se in settings["until_se"].items()}
        return RunRecord(
            _text(row.name),
            _text(row.experiment),
            None if row.seed is None else int(row.seed),
            _count(row.rounds),
            columns,
            tuple(map(_text, json.loads(row.swept))),
            _params(row.defaults),
            Settings(**settings),
            None if row.failure is None else _text(row.failure),
            _text(row.created_at),
            row.id,
        )


def _params(text: str) -> Params:
    params = dict(json.loads(text).items())
    if any(isinstance(value, list | dict) for value in params.values()):
        raise ValueError("a parameter is not a single value")
    return params


def _count(value: object) -> int:
    if not isinstance(value, int) or not 0 <= value <= MAX_ROUNDS:
        raise ValueError(f"{brief(value)} is not a count of rounds")
    return value


def _text(value: object) -> str:
    if not isinstance(value, str):
        raise ValueError(f"{brief(value)} is not text")
    return value.encode().decode()


@contextlib.contextmanager
def _checked(what: str) -> Iterator[None]:
    try:
        yield
    except (ValueError, TypeError, KeyError, AttributeError, RecursionError) as error:
        raise DamageError(f"{what} is damaged ({error}). Restore the file from a backup.") from None
