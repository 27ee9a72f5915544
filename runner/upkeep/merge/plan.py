"""Whether runs of one name in several files are one study, and the run that they make together."""

import functools
import itertools
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

from rollbook.code import inputs
from rollbook.db.records import OPEN, CellRecord, Evidence, Identity, Policy, RunRecord
from rollbook.define.goals import search_of
from rollbook.define.inputs import Inputs
from rollbook.define.spec_text import goal_words
from rollbook.errors import InputError
from rollbook.rounds import ranges
from rollbook.rounds.columns import Column, Params
from rollbook.rounds.widening import WideningError, join_columns
from rollbook.streams.keys import identity
from rollbook.text import assignments
from rollbook.upkeep.merge import history
from rollbook.upkeep.merge.parts import RunInFile, refusal


def joined(name: str, parts: Sequence[RunInFile]) -> tuple[RunRecord, dict[str, CellRecord]]:
    """The cells are by their identity. One part may have gained cells or rounds on the others."""
    widest = max(parts, key=lambda p: (len(p.cells), len(p.cells[0].params), len(p.run.columns)))
    played = [part for part in (widest, *parts) if part.run.columns] or [widest]
    facts = _facts(widest.run)
    for part in parts:
        for fact, value in _facts(part.run).items():
            if value != facts[fact]:
                raise refusal(name, part, f"{fact} {value}", widest, f"{fact} {facts[fact]}")
    runs = [part.run for part in parts]
    run = replace(
        widest.run,
        name=name,
        rounds=max(run.rounds for run in runs),
        columns=_joined_columns(name, played),
        swept=tuple(dict.fromkeys(n for run in (widest.run, *runs) for n in run.swept)),
        identity=played[0].run.identity,
        policy=played[0].run.policy,
        created_at=min(run.created_at for run in runs),
    )
    cells = _joined_cells(run, widest, parts)
    history.joined_launches(name, parts, ())  # refuses other code, which explains other rounds
    run = replace(
        run,
        identity=_joined_identity(run, parts),
        policy=_joined_policy(run, parts),
        evidence=_joined_evidence(name, parts),
    )
    return run, cells


def _facts(run: RunRecord) -> dict[str, str]:
    return {
        "experiment": run.experiment,
        "recorded": "yes" if run.identity.recorded else "no",
        "seed": str(run.seed),
        "--paired": "on" if run.identity.paired else "off",
        "--seeding": run.identity.seeding,
        "--compile": "on" if run.identity.streamed else "off",
        "the inputs": " ".join(Inputs.stored_in(run.identity).flags) or "none",
        "the goal": " ".join(goal_words(run.policy.goal)) or "of its rounds",
        "cells paired by": ", ".join(run.identity.paired_by) or "nothing",
    }


def _joined_columns(name: str, parts: Sequence[RunInFile]) -> tuple[Column, ...]:
    """Whole numbers may have become floats in some parts, and a method may have added columns."""

    def described(run: RunRecord) -> str:
        columns = ", ".join(f"{c.name} ({'|'.join(c.labels) or c.kind})" for c in run.columns)
        pairs = ", ".join(map(" with ".join, run.identity.covariances))
        return f"columns {columns}" + f" and covariances {pairs}" * bool(pairs)

    def fixed(run: RunRecord) -> object:
        return run.identity.covariances, run.identity.paired_by or [c.name for c in run.columns]

    first, columns = parts[0], parts[0].run.columns
    for part in parts:
        try:
            columns = join_columns(columns, part.run.columns)
            is_alike = fixed(part.run) == fixed(first.run)
        except WideningError:
            is_alike = False
        if not is_alike:
            raise refusal(name, part, described(part.run), first, described(first.run))
    return columns


def _joined_identity(run: RunRecord, parts: Sequence[RunInFile]) -> Identity:
    cut = max(
        (part.run.identity for part in parts),
        key=lambda s: (s.shard_totals[-1:], s.shards, len(s.shard_totals), s.shard_totals),
    )
    # Version 0.1 stored no batch size. Only rounds can be counted again for one, so summaries lead.
    played = [part.run for part in parts if part.run.columns]
    leader = min(played, key=lambda other: other.policy.keep == "rounds", default=None)
    batch = leader.identity.batch if leader else 0
    return replace(
        run.identity, batch=batch, shard=0, shards=cut.shards, shard_totals=cut.shard_totals
    )


def _joined_policy(run: RunRecord, parts: Sequence[RunInFile]) -> Policy:
    every, newest = [part.run.policy for part in parts], history.newest(parts).run.policy
    return replace(
        run.policy,
        on_error="record" if any(s.on_error == "record" for s in every) else "stop",
        round_timeout=max(s.round_timeout for s in every),
        keep="summaries" if any(s.keep == "summaries" for s in every) else "rounds",
        unrepeatable=any(s.unrepeatable for s in every),
        analysis=newest.analysis,
        analysis_given=newest.analysis_given,
        compiled=newest.compiled,
    )


def _joined_evidence(name: str, parts: Sequence[RunInFile]) -> Evidence:
    every = [part.run.evidence for part in parts]
    caught = {s.caught_in for s in every if s.does_not_repeat}
    return Evidence(
        from_partial=any(s.from_partial for s in every),
        from_shard=", ".join(sorted({s.from_shard for s in every} - {""})),
        does_not_repeat=next(filter(None, (s.does_not_repeat for s in every)), ""),
        caught_in=caught.pop() if len(caught) == 1 else "",
        inputs=_agreed(name, parts, "inputs"),
        witnesses=_agreed(name, parts, "witnesses"),
    )


def _agreed(name: str, parts: Sequence[RunInFile], setting: str) -> dict[str, str]:
    """Hashes by name, which all the parts that have the name must share."""
    firsts: dict[str, RunInFile] = {}
    for part in parts:
        for key, value in getattr(part.run.evidence, setting).items():
            first = firsts.setdefault(key, part)
            if value == getattr(first.run.evidence, setting)[key] or key.startswith(inputs.HINT):
                continue
            if setting == "inputs":
                read = inputs.differences(first.run.evidence.inputs, part.run.evidence.inputs)
                raise refusal(name, part, f"read one version of {read}", first, "another")
            has = "one outcome of the rounds that every shard plays as a check"
            raise refusal(name, part, has, first, "another, from other code or data,")
    return {key: getattr(part.run.evidence, setting)[key] for key, part in firsts.items()}


def _joined_cells(
    run: RunRecord, widest: RunInFile, parts: Sequence[RunInFile]
) -> dict[str, CellRecord]:
    cells = {identity(cell.params, run.defaults): cell for cell in widest.cells}

    def data_of(cell: CellRecord) -> tuple[str, int]:
        """The same for all the methods of a cell, of which each part may have its own."""
        params = {k: v for k, v in cell.params.items() if k not in run.identity.paired_by}
        return identity(params, run.defaults), cell.key

    keys = {place: cell.key for place, cell in cells.items()}
    known = functools.cache(lambda: set(map(data_of, widest.cells)))
    spans: dict[str, list[range]] = defaultdict(list)
    for _, (part, *_) in itertools.groupby(parts, lambda part: part.cells):  # shards are alike
        for cell in part.cells:
            place = identity(cell.params, run.defaults)
            if keys.get(place) != cell.key and data_of(cell) not in known():
                raise _other_parameters(run.name, part, cell.params, widest)
            other = cells.setdefault(place, cell)
            furthest = max(other, cell, key=lambda c: (c.target, c.verdict != OPEN, c.asked))
            cells[place] = replace(furthest, params=other.params, key=other.key)
            spans[place] = ranges.union([*spans[place], *cell.wanted])
    # Verdicts that were reached among other rivals do not stand.
    is_rejoined = search_of(run.policy.goal) and any(part.cells != widest.cells for part in parts)
    for place, cell in cells.items():
        wanted = spans[place] if run.identity.recorded else [range(cell.target)]
        target = sum(map(len, wanted))
        share = None if wanted == [range(target)] else tuple(wanted)
        cells[place] = replace(cell, target=target, share=share)
        if is_rejoined:
            cells[place] = replace(cells[place], verdict=OPEN)
    return cells


def _other_parameters(name: str, part: RunInFile, params: Params, widest: RunInFile) -> InputError:
    def described(values: Mapping[str, object], names: Sequence[str]) -> str:
        return " ".join(assignments({n: values.get(n) for n in names}))  # type: ignore[misc]

    nearest = max(widest.cells, key=lambda cell: len(cell.params.items() & params.items())).params
    if names := [n for n in params if repr(params[n]) != repr(nearest.get(n))]:
        theirs = "no such cell" if set(names) & {*widest.run.swept} else described(nearest, names)
        return refusal(name, part, described(params, names), widest, theirs)
    return refusal(name, part, "its own defaults for the parameters", widest, "others")
