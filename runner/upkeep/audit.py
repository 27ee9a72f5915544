"""Reading every chunk of a run, and checking all that the file says about them."""

import math
from dataclasses import dataclass, field, replace

from rollbook.db import chunk_store, run_store, tally_store
from rollbook.db.connections import driver
from rollbook.db.database import Database
from rollbook.db.records import CellRecord, ChunkRef, RunRecord
from rollbook.errors import DamageError
from rollbook.query.snapshot import in_threads
from rollbook.rounds import ranges
from rollbook.rounds.digest import CellDigest, run_digest
from rollbook.rounds.tally import Tallies, Tally, add_tallies, tally_rounds
from rollbook.rounds.values import Rounds
from rollbook.streams.keys import cell_key
from rollbook.text import assignments


@dataclass
class Audit:
    run: RunRecord
    digest: str = ""
    target: int = 0
    sound: list[tuple[CellRecord, ChunkRef]] = field(default_factory=list)
    bad: list[ChunkRef] = field(default_factory=list)
    stale: dict[int, tuple[int, Tallies]] = field(default_factory=dict)  # what each cache should be
    repairable: list[str] = field(default_factory=list)
    lasting: list[str] = field(default_factory=list)

    @property
    def rounds(self) -> int:
        return sum(len(chunk.span) for _, chunk in self.sound)


def file_problems(database: Database) -> list[str]:
    try:
        with database.reading() as connection:
            found = [row[0] for row in driver(connection).execute("PRAGMA integrity_check(5)")]
            orphan = driver(connection).execute("PRAGMA foreign_key_check").fetchone()
    except DamageError as error:
        return [str(error)]
    problems = [f"SQLite reports: {' '.join(str(line).split())}" for line in found if line != "ok"]
    return problems + ([f"a row of {orphan[0]} belongs to nothing"] if orphan else [])


def audit_run(database: Database, run_id: int) -> Audit:
    with database.reading() as connection:
        run = run_store.find_run(connection, run_id)
        cells = run_store.read_cells(connection, run)
        chunks = chunk_store.list_chunks(connection, run)
        cached = tally_store.read_tallies(connection, run, cells)

    def read(job: tuple[CellRecord, ChunkRef]) -> tuple[Rounds, Tallies] | None:
        try:
            rounds = chunk_store.read_rounds(database, run, *job)
        except DamageError:
            return None
        return rounds, tally_rounds(rounds, run.columns, run.settings.covariances)

    audit = Audit(run, target=sum(cell.target for cell in cells))
    contents = in_threads(read, [(c, chunk) for c in cells for chunk in chunks.get(c.id, ())])
    digests = []
    for cell in cells:
        words = " ".join(assignments({name: cell.params[name] for name in run.swept}))
        where = f" of {words}" if words else ""
        digest, kept, earlier_faults = CellDigest(run.columns), [range(0)], len(audit.bad)
        tallies: Tallies = {}
        for chunk in chunks.get(cell.id, ()):
            content = next(contents)
            if content is None or (fault := _misplaced(chunk, cell, kept[-1])):
                audit.bad.append(chunk)
                fault = "are damaged" if content is None else fault
                said = audit.lasting if run.settings.recorded else audit.repairable
                said.append(f"rounds {chunk.start} to {chunk.stop - 1}{where} {fault}")
                continue
            digest.add(content[0])
            tallies = add_tallies(tallies, content[1])
            kept.append(chunk.span)
            audit.sound.append((cell, chunk))
        digests.append(digest.finish())
        if len(audit.bad) > earlier_faults:
            if not run.settings.recorded:
                audit.stale[cell.id] = sum(map(len, kept)), tallies
        elif cell.id not in cached or not _agree(cached[cell.id], tallies):
            audit.stale[cell.id] = cell.done, tallies
            audit.repairable.append(f"the tallies{where} do not match the rounds")
            # An interruption leaves gaps too, but its tallies agree with them.
            for gap in ranges.subtract(cell.wanted, kept)[:1]:
                said = audit.lasting if run.settings.recorded else audit.repairable
                said.append(f"rounds {gap.start} to {gap.stop - 1}{where} are missing")
        if not (run.settings.recorded or cell.key == _expected_key(run, cell)):
            audit.lasting.append(f"the seed or parameters{where} are not those that were played")
    audit.digest = run_digest([cell.params for cell in cells], digests)
    return audit


def _expected_key(run: RunRecord, cell: CellRecord) -> int:
    return cell_key(run.seed or 0, cell.params, run.defaults, paired=run.settings.paired)


def _misplaced(chunk: ChunkRef, cell: CellRecord, previous: range) -> str:
    if chunk.start < previous.stop:
        return "overlap others"
    return "lie outside the run" if ranges.subtract([chunk.span], cell.wanted) else ""


def _agree(cached: Tallies, counted: Tallies) -> bool:
    return cached.keys() == counted.keys() and all(_same(cached[n], counted[n]) for n in cached)


def _same(one: Tally, other: Tally) -> bool:
    """Another machine may round a sum of floats differently."""
    if one == other:
        return True
    spread = math.sqrt(other.variance)
    return (
        replace(one, total=other.total, squares=other.squares) == other
        and math.isclose(one.mean, other.mean, rel_tol=1e-12, abs_tol=1e-12 * spread)
        and math.isclose(one.variance, other.variance, rel_tol=1e-9)
    )
