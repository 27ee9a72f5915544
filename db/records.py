"""What the store hands out: frozen descriptions of runs, cells, launches and chunks."""

import datetime
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

from rollbook.errors import InputError, RollbookError, brief
from rollbook.limits import MAX_NAME, MAX_SHARDS
from rollbook.rounds.columns import Column, Params
from rollbook.rounds.units import REPLICATES, Units
from rollbook.streams.keys import cell_key

STATUSES = ("running", "complete", "failed", "interrupted")
ORDERS = ("id", "name", "experiment", "status", "progress", "created", "size")
# A driver's verdicts on a cell. It may yet raise the target of one that is open.
OPEN, MET, CAPPED, BEST, DROPPED = "open", "met", "capped", "best", "dropped"
CELLS_SAMPLED = 200  # a list of runs reads no more of each


class RoundsNotKept(RollbookError):
    """A chunk has its range and digest, and no rounds: they must be played again."""


class RunChanged(RollbookError):
    """Another process took away what was being read. The file is sound."""


def check_run_name(name: str) -> None:
    if not isinstance(name, str) or not name.strip() or len(name) > MAX_NAME:
        raise InputError(f"a run's name is 1 to {MAX_NAME} characters, which {brief(name)} is not.")
    if any(letter == "\0" or "\ud800" <= letter <= "\udfff" for letter in name):
        raise InputError(f"the name {brief(name)} is not valid text. Pick another.")


def now() -> str:
    return datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds")


@dataclass(frozen=True)
class Identity:
    """What a run's rounds are: where they came from, how they are drawn, and whose share."""

    recorded: bool = False  # its rounds came from elsewhere, and cannot be played again
    installed: bool = False  # `experiment` names an entry point, whose tables apply
    paired: bool = False
    paired_by: list[str] = field(default_factory=list)  # swept, but left out of the cells' keys
    seeding: str = "generator"  # or "global" or "argument"
    streamed: bool = False  # ordinary code draws from a Stream, as --compile has it do
    batch: int = 0  # rounds that are played together; 0 if they are not, or it is not known
    inferred: bool = False  # the columns came from the first rounds, not from annotations
    covariances: tuple[tuple[str, str], ...] = ()
    laws: dict[str, str] = field(default_factory=dict)  # of its uncertain inputs, by name
    correlations: dict[str, float] = field(default_factory=dict)  # of their ranks, by "a,b"
    sampling: str = ""  # "sobol" or "random", if it has inputs
    sensitivity: bool = False  # each round is a set of calls, for Sobol' indices
    shard: int = 0  # from 1; 0 in a whole run, and in one merged from shards
    shards: int = 0  # how many the study was cut into
    shard_totals: list[int] = field(default_factory=list)  # each --rounds that they divided

    def __post_init__(self) -> None:
        numbers = (self.shard, self.shards, *self.shard_totals)
        if any(type(n) is not int for n in numbers) or not (
            0 <= self.shard <= self.shards <= MAX_SHARDS
        ):
            raise ValueError("its shard is not valid")

    @property
    def units(self) -> Units:
        return Units(replicates=REPLICATES) if self.sampling == "sobol" else Units(self.batch)


@dataclass(frozen=True)
class Policy:
    """How the user wants a run played, kept and read. A later launch may choose otherwise."""

    on_error: str = "stop"
    round_timeout: float = 0  # the last that was given
    unrepeatable: bool = False
    compiled: bool = False
    keep: str = "rounds"  # or "summaries"
    goal: dict[str, Any] = field(default_factory=dict)  # the options that its driver goes by
    analysis: Params = field(default_factory=dict)  # declared options of tables, plots and reports
    analysis_given: Params | None = None  # those from outside the code; None if it is not known

    def analysis_beside(self, declared: Params) -> Params:
        """The options that stand whatever the code declares, since a study file gave them."""
        if self.analysis_given is None:
            return {name: value for name, value in self.analysis.items() if name not in declared}
        return self.analysis_given

    def analysis_with(self, declared: Params) -> Params:
        """What holds once code that declares this is loaded."""
        return declared | self.analysis_beside(declared)

    @property
    def standing_timeout(self) -> float | None:
        """Where it decides which rounds are recorded as failed, it lasts for the whole run."""
        return self.round_timeout if self.round_timeout and self.on_error == "record" else None


@dataclass(frozen=True)
class Evidence:
    """What the checks have found out about a run. Nobody chooses these."""

    from_partial: bool = False  # its rounds were exported from a run that was not finished
    from_shard: str = ""  # they were exported from this shard, such as "2 of 4"
    does_not_repeat: str = ""  # how a round was caught coming out differently
    caught_in: str = ""  # the method of that round, if the run has methods
    inputs: dict[str, str] = field(default_factory=dict)  # hashes of what rounds read, by name
    witnesses: dict[str, str] = field(default_factory=dict)  # digests that all shards must share


@dataclass(frozen=True)
class RunRecord:
    name: str  # left empty, the store makes one from the experiment and the id
    experiment: str
    seed: int | None
    rounds: int  # the most that any cell was asked for
    columns: tuple[Column, ...]  # empty until the first rounds have told
    swept: tuple[str, ...] = ()
    defaults: Params = field(default_factory=dict)  # those that the keys were made with
    # These three are stored as one JSON object, so a new field needs its own name and a default.
    identity: Identity = field(default_factory=Identity)
    policy: Policy = field(default_factory=Policy)
    evidence: Evidence = field(default_factory=Evidence)
    failure: str | None = None
    created_at: str = field(default_factory=now)
    id: int = 0

    def with_identity(self, **changes: Any) -> Self:
        return replace(self, identity=replace(self.identity, **changes))

    def with_policy(self, **changes: Any) -> Self:
        return replace(self, policy=replace(self.policy, **changes))

    def with_evidence(self, **changes: Any) -> Self:
        return replace(self, evidence=replace(self.evidence, **changes))

    def key_of(self, params: Params) -> int:
        """Cells with equal keys get the same random numbers, so they are paired by round."""
        keyed = {k: v for k, v in params.items() if k not in self.identity.paired_by}
        return cell_key(self.seed or 0, keyed, self.defaults, paired=self.identity.paired)


@dataclass(frozen=True, slots=True)
class CellRecord:
    params: Params
    key: int
    target: int
    share: tuple[range, ...] | None = None
    id: int = 0
    done: int = 0  # counted from its chunks when it was read
    asked: int = 0  # its --rounds, of which a shard's share or a driver may leave `target` short
    verdict: str = ""  # of the run's driver

    def with_id(self, number: int) -> "CellRecord":
        """Several times as fast as `replace`."""
        rest = self.done, self.asked, self.verdict
        return CellRecord(self.params, self.key, self.target, self.share, number, *rest)

    @property
    def wanted(self) -> list[range]:
        return [range(self.target)] if self.share is None else list(self.share)

    @property
    def is_finished(self) -> bool:
        return self.done >= self.target and self.verdict != OPEN


@dataclass(frozen=True)
class LaunchRecord:
    host: str
    pid: int
    command: str
    fingerprint: str = ""
    origin: dict[str, str] = field(default_factory=dict)
    versions: dict[str, str] = field(default_factory=dict)
    code: dict[str, str] = field(default_factory=dict)  # what the fingerprint was taken of
    sources: dict[str, str] = field(default_factory=dict)
    started_at: str = field(default_factory=now)


@dataclass(slots=True, unsafe_hash=True)  # a frozen one takes four times as long to make
class ChunkRef:
    id: int
    cell_id: int
    start: int
    stop: int
    has_rounds: bool = True  # False where only summaries are kept

    @property
    def span(self) -> range:
        return range(self.start, self.stop)


def status_of(done: int, target: int, failure: str | None, *, held: bool, is_open: bool) -> str:
    if held:
        return "running"
    if failure:
        return "failed"
    return "interrupted" if done < target or is_open else "complete"


@dataclass(frozen=True)
class RunFilter:
    """A run must meet every part that is given."""

    experiment: str | None = None
    status: str | None = None
    tags: Sequence[str] = ()
    since: str | None = None  # in the form of `records.now`
    order: str = "id"
    descending: bool = False
    held: Collection[int] = ()  # which runs are live


class RunSummary(NamedTuple):
    id: int
    name: str
    experiment: str
    seed: str | None
    failure: str | None
    done: int
    target: int
    created_at: str
    size: int
    note: str
    rate: float | None  # rounds a second, when it was last played
    tags: list[str]
    first_cells: list[Params]  # more than CELLS_SAMPLED means that there may be others
    is_open: bool  # its driver has not finished
    defaults: Params
