"""Committing chunks as they come back, several at a time."""

import shutil
import time
from collections.abc import Mapping, Sequence

from rollbook.code import inputs
from rollbook.db.packing import Stretch
from rollbook.db.records import RunRecord
from rollbook.db.store import Store
from rollbook.reporting import Reporter

_WAIT_SECONDS = 0.25  # every commit is flushed, so they are worth sharing
_LONGEST_WAIT = 1.0  # behind long tasks
_MOST_WAITING_BYTES = 1 << 24


class Committer:
    def __init__(self, store: Store, run: RunRecord, reporter: Reporter) -> None:
        self._store, self._reporter = store, reporter
        self.writer = store.chunk_writer(run)
        self._inputs = run.evidence.inputs
        self._waiting: list[Stretch] = []
        self._waiting_bytes, self._last_commit = 0, 0.0
        self._bytes = self.rounds = 0  # committed by this launch
        self._has_warned = False

    @property
    def run(self) -> RunRecord:
        """Its columns may have widened."""
        return self.writer.run

    def add(self, chunks: Sequence[Stretch], reads: Mapping[str, str]) -> None:
        if reads and not self.run.policy.unrepeatable:
            self._inputs = inputs.joined(self._inputs, reads)
        self._waiting += chunks
        self._waiting_bytes += sum(len(data) for chunk in chunks for *_, data, _ in chunk.rows)

    def is_due(self, task_seconds: float = 0) -> bool:
        is_large = self._waiting_bytes >= _MOST_WAITING_BYTES
        waited = time.monotonic() - self._last_commit
        return is_large or waited >= max(_WAIT_SECONDS, min(task_seconds / 4, _LONGEST_WAIT))

    def commit(self) -> set[int]:
        """Gives the ids of the cells that grew."""
        chunks, size = self._waiting, self._waiting_bytes
        self._waiting, self._waiting_bytes = [], 0
        if not chunks:
            return set()
        self._last_commit = time.monotonic()
        with self._store.writing() as db:
            if self._inputs != self.run.evidence.inputs:
                self.writer.run = self.run.with_evidence(inputs=self._inputs)
                db.update_run(self.run)
            self.writer.add(db, chunks)
        self.rounds += sum(len(chunk.span) for chunk in chunks)
        self._bytes += size
        return {chunk.cell_id for chunk in chunks}

    def warn_if_too_big(self, rounds_left: int) -> None:
        is_known = self._bytes > 1 << 18 or self.rounds > 1 << 16
        if self._has_warned or not is_known or self.run.policy.goal:
            return
        needed = self._bytes / self.rounds * rounds_left
        if needed > (free := shutil.disk_usage(self._store.path.resolve().parent).free):
            self._has_warned = True
            self._reporter.warn(
                f"the rest of this run needs about {_size(needed)}, and the disk has {_size(free)} "
                "free. It will stop there, intact. Make room, or resume with --keep summaries or "
                "fewer --rounds."
            )


def _size(count: float) -> str:
    return f"{count / 1e9:,.1f} GB" if count >= 1e9 else f"{count / 1e6:,.1f} MB"
