"""The messages between the parent and its workers."""

import enum
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Protocol, Self, TypeAlias

from rollbook.db.packing import Stretch
from rollbook.db.records import CellRecord, Evidence, Identity, Policy
from rollbook.errors import RollbookError
from rollbook.limits import MAX_CHUNK_ROUNDS
from rollbook.play.printing import Printed
from rollbook.rounds.columns import Column, Params
from rollbook.rounds.values import Rounds

STRIKES = 3  # a worker can be killed from outside at any round, but hardly thrice at one


@dataclass(frozen=True)
class Piece:
    """Rounds to play."""

    cell_id: int
    key: int
    params: Params
    start: int
    stop: int
    siblings: tuple[CellRecord, ...] = ()  # other methods, to be given the same data

    @classmethod
    def of(cls, cell: CellRecord, span: range, siblings: Sequence[CellRecord] = ()) -> Self:
        return cls(cell.id, cell.key, cell.params, span.start, span.stop, tuple(siblings))

    def __len__(self) -> int:
        return self.stop - self.start

    def part(self, start: int, stop: int) -> Self:
        return type(self)(self.cell_id, self.key, self.params, start, stop, self.siblings)

    @property
    def cell_ids(self) -> tuple[int, ...]:
        return (self.cell_id, *(cell.id for cell in self.siblings))

    def holds(self, cell_id: int, number: int) -> bool:
        return cell_id in self.cell_ids and self.start <= number < self.stop

    def apart(self) -> list[Self]:
        """A piece for each of its cells."""
        if not self.siblings:
            return [self]
        span = range(self.start, self.stop)
        return [replace(self, siblings=()), *(self.of(cell, span) for cell in self.siblings)]


@dataclass(frozen=True)
class Sample:
    """Rounds of one cell, and what they must come out as when they are played again."""

    piece: Piece
    numbers: Sequence[int]  # in the order of playing
    expected: Rounds | bytes  # a row for each number, counted from 0; or a whole chunk's digest
    needed: int = MAX_CHUNK_ROUNDS  # after so many, the rest are played only while there is time

    @classmethod
    def of(cls, piece: Piece, rounds: Rounds, numbers: Sequence[int]) -> Self:
        return cls(piece, numbers, rounds.picked(numbers))

    @property
    def rows(self) -> Rounds:
        assert isinstance(self.expected, Rounds)
        return self.expected

    def picked(self, rows: Sequence[int]) -> Self:
        numbers = [self.numbers[row] for row in rows]
        return replace(self, numbers=numbers, expected=self.rows.picked(rows))


@dataclass(frozen=True)
class Task:
    action: Callable[..., Any]  # called with the `Worker` and this task
    pieces: tuple[Piece, ...]
    columns: tuple[Column, ...]
    identity: Identity = field(default_factory=Identity)
    policy: Policy = field(default_factory=Policy)
    evidence: Evidence = field(default_factory=Evidence)
    seconds: float = 0.25  # after which the worker hands back what it has not played
    whole_pieces: bool = False  # never cut a piece short for time
    samples: tuple[Sample, ...] = ()
    data: str = ""  # a digest of the top-level values that the worker must have

    def with_policy(self, **changes: Any) -> Self:
        return replace(self, policy=replace(self.policy, **changes))


class Verdict(enum.Enum):
    """What is wrong with a round. All but the first say that it does not repeat."""

    FAILS = enum.auto()  # it raised, hung or killed its worker
    DIFFERS = enum.auto()  # played again, it gives other values
    NOW_FAILS = enum.auto()
    NOW_SUCCEEDS = enum.auto()
    NOT_AS_PYTHON = enum.auto()  # compiled, it differs from plain Python
    STRAY_DRAW = enum.auto()  # it draws from a generator that outlives it
    UNSEEDED = enum.auto()  # it differs, and makes a generator with no seed
    READS_CLOCK = enum.auto()
    LEAKS = enum.auto()  # it differs, and rounds change a value that outlives them


@dataclass(frozen=True)
class Failure:
    cell_id: int
    round: int
    summary: str  # completes the sentence "round 7 ..."
    frames: str = ""
    advice: str = ""
    verdict: Verdict = Verdict.FAILS
    timed_out: bool = False
    error: str = ""  # the type of what it raised
    raised_in: str = ""  # the package that raised it

    @property
    def repeats(self) -> bool:
        return self.verdict is Verdict.FAILS


@dataclass(frozen=True)
class Played:
    """What came of the task's first pieces. The last may be cut short."""

    chunks: tuple[Stretch, ...]
    counts: tuple[int, ...]  # of each piece's rounds
    seconds: tuple[float, ...]  # that those rounds took
    overhead: float = 0.0  # seconds a piece, on all else
    failure: Failure | None = None
    reads: dict[str, str] = field(default_factory=dict)
    witnesses: tuple[Sample, ...] = ()
    printed: Printed = Printed()  # noqa: RUF009  # it is frozen
    left_to_python: int = 0  # of compiled rounds


@dataclass(frozen=True)
class Lost:
    """A task that gave no answer."""

    cause: str = ""  # such as "killed its worker"; empty when the task is not to blame
    at: tuple[int, int] | None = None  # the cell and round in play, if known
    final: bool = False  # playing it again would not help


Answer: TypeAlias = tuple[Task, Any]


class PoolLost(RollbookError):
    """No fault of the run's, which is only interrupted."""


class Pool(Protocol):
    """Somewhere to run tasks."""

    @property
    def workers(self) -> int:
        """How many tasks can run at once. It changes only in `grow` and `collect`, and may be 0."""

    @property
    def in_flight(self) -> int: ...

    def grow(self, workers: int, tasks: int = 0) -> None:
        """There is enough work for this many workers, and so many tasks are still to come."""

    def submit(self, task: Task) -> None: ...

    def collect(self, timeout: float) -> list[Answer]:
        """Each task comes back once, as the same object, with its action's result or `Lost`."""

    def close(self) -> None: ...
