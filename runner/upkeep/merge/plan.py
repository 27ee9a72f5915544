"""Whether runs of one name in several files are one study, and the run that they make together."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from sqlalchemy import Connection

from rollbook.db import run_store
from rollbook.db.records import CellRecord, LaunchRecord, RunRecord
from rollbook.errors import InputError
from rollbook.rounds import ranges
from rollbook.rounds.columns import Params
from rollbook.streams.keys import identity
from rollbook.text import assignments


@dataclass(frozen=True)
class Part:
    """A run as one file describes it."""

    file: Path
    run: RunRecord
    cells: list[CellRecord]  # those of a shard as they are in the whole study
    launches: list[LaunchRecord]

    @property
    def fingerprint(self) -> str:
        return self.launches[-1].fingerprint


def read_part(connection: Connection, file: Path, run: RunRecord) -> Part:
    cells = [replace(cell, id=0, done=0) for cell in run_store.read_cells(connection, run)]
    if run.settings.shard:
        cells = [replace(cell, target=run.rounds, share=None) for cell in cells]
    run_store.last_launch(connection, run)  # raises if there is none
    return Part(file, run, cells, run_store.read_launches(connection, run))


def joined(name: str, parts: Sequence[Part]) -> tuple[RunRecord, dict[str, CellRecord]]:
    """The cells are by their identity. One part may have gained cells or rounds on the others."""
    widest = max(parts, key=lambda p: (len(p.cells), len(p.cells[0].params), bool(p.run.columns)))
    with_columns = next((part for part in parts if part.run.columns), widest)
    for part in parts:
        for fact, value in _facts(part.run).items():
            other = with_columns if fact in ("columns", "covariances") else widest
            if value != (expected := _facts(other.run)[fact]) and (
                part.run.columns or other is widest
            ):
                raise _refusal(name, part, f"{fact} {value}", other, f"{fact} {expected}")
    runs = [part.run for part in parts]
    cut = max(
        (run.settings for run in runs),
        key=lambda s: (s.shard_totals[-1:], s.shards, len(s.shard_totals), s.shard_totals),
    )
    settings = replace(
        with_columns.run.settings,
        on_error="record" if any(run.settings.on_error == "record" for run in runs) else "stop",
        unrepeatable=any(run.settings.unrepeatable for run in runs),
        compiled=newest_code(name, parts).run.settings.compiled,
        shard=0,
        shards=cut.shards,
        shard_totals=cut.shard_totals,
    )
    run = replace(
        widest.run,
        name=name,
        rounds=max(run.rounds for run in runs),
        columns=with_columns.run.columns,
        swept=tuple(dict.fromkeys(n for run in (widest.run, *runs) for n in run.swept)),
        settings=settings,
        created_at=min(run.created_at for run in runs),
    )
    return run, _joined_cells(run, widest, parts)


def _facts(run: RunRecord) -> dict[str, str]:
    settings = run.settings
    columns = (f"{c.name} ({'|'.join(c.labels) or c.kind})" for c in run.columns)
    return {
        "experiment": run.experiment,
        "recorded": "yes" if settings.recorded else "no",
        "seed": str(run.seed),
        "--paired": "on" if settings.paired else "off",
        "--until-se": " ".join(assignments(dict(sorted(settings.until_se.items())))) or "off",
        "columns": ", ".join(columns),
        "covariances": ", ".join(map(" with ".join, settings.covariances)) or "none",
    }


def _joined_cells(run: RunRecord, widest: Part, parts: Sequence[Part]) -> dict[str, CellRecord]:
    cells = {identity(cell.params, run.defaults): cell for cell in widest.cells}
    spans: dict[str, list[range]] = {place: [] for place in cells}
    settled: dict[str, int] = {}
    for part in parts:
        for cell in part.cells:
            place = identity(cell.params, run.defaults)
            if place not in cells or cells[place].key != cell.key:
                raise _other_parameters(run.name, part, cell.params, widest)
            spans[place] = ranges.union([*spans[place], *cell.wanted])
            if run.settings.until_se and cell.target < part.run.rounds:
                settled[place] = max(cell.target, settled.get(place, 0))
    for place, cell in cells.items():
        wanted = spans[place] if run.settings.recorded else [range(settled.get(place, run.rounds))]
        target = sum(map(len, wanted))
        share = None if wanted == [range(target)] else tuple(wanted)
        cells[place] = replace(cell, target=target, share=share)
    return cells


def _other_parameters(name: str, part: Part, params: Params, widest: Part) -> InputError:
    def described(values: Mapping[str, object], names: Sequence[str]) -> str:
        return " ".join(assignments({n: values.get(n) for n in names}))  # type: ignore[misc]

    nearest = max(widest.cells, key=lambda cell: len(cell.params.items() & params.items())).params
    if names := [n for n in params if repr(params[n]) != repr(nearest.get(n))]:
        theirs = "no such cell" if set(names) & {*widest.run.swept} else described(nearest, names)
        return _refusal(name, part, described(params, names), widest, theirs)
    return _refusal(name, part, "its own defaults for the parameters", widest, "others")


def newest_code(name: str, parts: Sequence[Part]) -> Part:
    """The part whose code is every other's, or came from it by --accept-change."""
    newest = max(
        parts,
        key=lambda part: (
            len({x.fingerprint for x in part.launches}),
            part.launches[-1].started_at,
        ),
    )
    history = {launch.fingerprint for launch in newest.launches}
    for part in parts:
        if part.fingerprint not in history:
            before, now = part.launches[-1].code, newest.launches[-1].code
            changed = sorted(n for n in before | now if before.get(n) != now.get(n))
            where = f" in {', '.join(changed[:3])}" if before and now else ""
            theirs = f"other code{where} ({newest.fingerprint})"
            raise _refusal(name, part, f"the code {part.fingerprint}", newest, theirs)
    return newest


def joined_launches(
    name: str, parts: Sequence[Part], stored: Sequence[LaunchRecord]
) -> list[LaunchRecord]:
    """`resume` goes by the last. It is of the newest code, and the target's own if that is."""
    newest = newest_code(name, parts).fingerprint
    every = {repr(launch): launch for part in parts for launch in part.launches}
    added = [every[key] for key in sorted(every.keys() - set(map(repr, stored)))]
    if not added and stored[-1].fingerprint == newest:
        return list(stored)
    return sorted(
        (*stored, *added), key=lambda x: (x.fingerprint == newest, x in stored[-1:], x.started_at)
    )


def _refusal(name: str, one: Part, has: str, other: Part, other_has: str) -> InputError:
    return InputError(
        f"{name!r} has {has} in {one.file}, but {other_has} in {other.file}, so nothing was "
        "merged. Leave one out, or merge it on its own under another --name."
    )
