"""A run's columns may widen: whole numbers become floats, and new columns are added at the end.

Stored chunks stay as they are, and are widened when they are read.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from rollbook.rounds.coding import is_codable
from rollbook.rounds.columns import Column
from rollbook.rounds.tally import JOINT, Extreme, Pairs, Tallies, Tally, pair_name
from rollbook.rounds.values import EXACT, Rounds, as_kind, check_exact
from rollbook.rounds.values import WideningError as WideningError


def join_columns(old: Sequence[Column], new: Sequence[Column]) -> tuple[Column, ...]:
    """The narrowest columns that hold the rounds of both."""
    joined = {column.name: column for column in old}
    for column in new:
        known = joined.setdefault(column.name, column)
        if {known.kind, column.kind} == {"int", "float"} and known.bounds_of == column.bounds_of:
            joined[column.name] = replace(known, kind="float")
        elif known != column:
            raise WideningError(
                f"{column.name} is {_described(known)} in some rounds and {_described(column)} in "
                "others. Return one type, or give the two different names."
            )
    return tuple(joined.values())


def columns_in_use(columns: Sequence[Column], cells: Iterable[Tallies | None]) -> list[Column]:
    """Those in which some cell has a value, or may have, as its tallies are lost."""
    used: set[str] = set()
    for tallies in cells:
        if tallies is None:
            return list(columns)
        used.update(name for name, tally in tallies.items() if tally.n or tally.nan)
    return [column for column in columns if column.name in used]


def _described(column: Column) -> str:
    return f"one of {', '.join(column.labels)}" if column.labels else f"of type {column.kind}"


def widen_rounds(rounds: Rounds, columns: Sequence[Column]) -> Rounds:
    held = rounds.values
    cast = {c.name: as_kind(held[c.name], c) for c in columns if c.name in held}
    return Rounds(rounds.start, rounds.stop, held | cast)


def widen_tallies(
    tallies: Tallies, old: Sequence[Column], new: Sequence[Column], pairs: Pairs = ()
) -> Tallies:
    """What tallying the same rounds under the `new` columns would give."""
    if not tallies or old == new:
        return tallies
    kinds = {column.name: column.kind for column in old}
    dropped = kinds.keys() - {column.name for column in new}  # they held no value
    widened = {name: tally for name, tally in tallies.items() if name not in dropped}
    floated = {c.name for c in new if c.kind == "float" and kinds.get(c.name) == "int"}
    for column in new:
        if column.name in floated:
            _check_exact(tallies[column.name], column.name)
            widened[column.name] = _as_floats(tallies[column.name])
        elif column.name not in kinds:
            widened[column.name] = Tally(counts={} if column.discrete else None)
    for pair in pairs:
        both = widened.get(pair_name(*pair), Tally(counts=None))
        widened[pair_name(*pair)] = _as_floats(both) if floated & set(pair) else both
    joint = widened.pop(JOINT, None)
    if joint and joint.counts and is_codable(new):
        named = ((dict(zip(kinds, key, strict=True)), n) for key, n in joint.counts.items())
        counts = {tuple(outcome.get(c.name) for c in new): n for outcome, n in named}
        widened[JOINT] = joint._replace(counts=counts)
    return widened


def _check_exact(tally: Tally, name: str) -> None:
    ends = [int(end.value) for end in (tally.minimum, tally.maximum) if end]
    check_exact(tally.counts or ends, name)
    if tally.counts is None and any(abs(end) > EXACT for end in ends):
        raise WideningError(
            f"{name} holds fractions, and also whole numbers beyond 2^53, not all of which a "
            "float can hold exactly. Return float(...) in every round, or use two columns."
        )


def _as_floats(tally: Tally) -> Tally:
    low, high = (e and Extreme(float(e.value), e.round) for e in (tally.minimum, tally.maximum))
    return tally._replace(minimum=low, maximum=high, counts=None)
