"""The messages between the parent and its workers."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Protocol, Self, TypeAlias

from rollbook.db.records import CellRecord, PackedChunk, Settings
from rollbook.errors import RollbookError
from rollbook.rounds.columns import Column, Params

STRIKES = 3  # a worker can be killed from outside at any round, but hardly thrice at one


@dataclass(frozen=True)
class Piece:
    """Rounds to play."""

    cell_id: int
    key: int
    params: Params
    start: int
    stop: int

    @classmethod
    def of(cls, cell: CellRecord, span: range) -> Self:
        return cls(cell.id, cell.key, cell.params, span.start, span.stop)

    def __len__(self) -> int:
        return self.stop - self.start

    def part(self, start: int, stop: int) -> Self:
        return replace(self, start=start, stop=stop)


@dataclass(frozen=True)
class Task:
    action: Callable[..., Any]  # called in a worker, with its player and this task
    pieces: tuple[Piece, ...]
    columns: tuple[Column, ...]
    settings: Settings
    seconds: float = 0.25  # after which the worker hands back what it has not played
    whole_pieces: bool = False  # never cut a piece short for time


@dataclass(frozen=True)
class Failure:
    cell_id: int
    round: int
    summary: str  # completes the sentence "round 7 ..."
    frames: str = ""
    advice: str = ""


@dataclass(frozen=True)
class Played:
    """A chunk for each of the task's first pieces. The last may be cut short."""

    chunks: tuple[PackedChunk, ...]
    seconds: tuple[float, ...]
    failure: Failure | None = None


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

    def grow(self, workers: int) -> None:
        """There is enough work for this many."""

    def submit(self, task: Task) -> None: ...

    def collect(self, timeout: float) -> list[Answer]:
        """Each task comes back once, as the same object, with its action's result or `Lost`."""

    def close(self) -> None: ...
