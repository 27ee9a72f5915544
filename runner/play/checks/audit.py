"""The checks that a worker makes of the rounds that it has just played."""

import itertools
import math
import time
from collections import deque
from collections.abc import Sequence
from dataclasses import replace

from rollbook.code.unpacking import Unpacked
from rollbook.play import global_state
from rollbook.play.checks import policy, witnesses
from rollbook.play.checks.held_state import HeldState, Place
from rollbook.play.checks.policy import Budget, Occasion
from rollbook.play.checks.replaying import difference, first_fault_in_python
from rollbook.play.checks.stray_draws import GlobalDraws
from rollbook.play.checks.unseeded import Unseeded
from rollbook.play.players import Player
from rollbook.play.tasks import Failure, Piece, Sample, Task, Verdict
from rollbook.rounds.tally import Tallies
from rollbook.rounds.values import Rounds

_AS_IT_IS = "To run it as it is, add --unrepeatable."
_LEAK_ADVICE = (
    "It depends on what an earlier round left behind, on an unseeded generator or on the clock. "
    "Copy what a round changes, and draw only from its own generator, which is its first argument "
    f"or is seeded by --seeding. {_AS_IT_IS}"
)
_COMPILED_ADVICE = (
    "Compiled integers have 64 bits, plain NumPy integers wrap at their own width, and the two may "
    "add floats in another order. Fix that, or add --no-compile."
)
_LEAST_SECONDS = 0.002  # below which choosing the rounds would cost more than playing them
_CELLS_PASSED_ON, _ROUNDS_PASSED_ON = 8, 32  # by a task, and of each cell
_FEW_ROUNDS, _MOST_REPEATS = 8, 4


class Audit:
    def __init__(self, player: Player, code: Unpacked, *, is_installed: bool) -> None:
        """An installed experiment with a version answers for all but its draws."""
        self._player, self._is_installed = player, is_installed
        self.draws = GlobalDraws(player, code.generators)
        self.unseeded = Unseeded(player, code.is_own_frame, is_on=not is_installed)
        self._held = None if is_installed else HeldState(code.experiment)
        self._credit = Occasion.DURING.budget(0)
        self._seconds = 0.0  # of playing so far
        self._chosen: deque[Sample] = deque(maxlen=_CELLS_PASSED_ON)

    def is_watching(self, task: Task) -> bool:
        return not (task.policy.unrepeatable or task.policy.compiled)

    def start(self, task: Task) -> None:
        """Before rounds are played."""
        self.unseeded.start()
        if self.is_watching(task):
            self.draws.start()

    def review(
        self, piece: Piece, played: Sequence[Rounds], seconds: float, task: Task, *, failed: bool
    ) -> Failure | None:
        """Plays them again if they have done something suspect."""
        found, cells = None, list(zip(piece.apart(), played, strict=True))
        if not self.is_watching(task):
            found = _against_the_trial(cells, task)
            return found and self.explained(found, task)
        if moved := self.draws.moved():
            if failed:  # that round has drawn too, and is not among those that are played again
                self.draws.start()
                self._player.play_cells(piece.part(played[0].start, played[0].stop), task)
                moved = self.draws.moved()
            found = self.draws.judge(piece, played, moved, task)
        found = found or self.unseeded.judge(cells, task) or _against_the_trial(cells, task)
        if not found and self._held:
            found = self._after_a_move(cells, self._held.moved(seconds), task)
        return found and self.explained(found, task)

    def _after_a_move(
        self, cells: Sequence[tuple[Piece, Rounds]], places: list[Place], task: Task
    ) -> Failure | None:
        """Plays all these rounds backwards, as they have changed values that outlive them.

        A cache then stays as it is, and a scratch value changes in any few rounds. What is neither
        belongs to a rare branch, which may come out the same by chance, so they are played again.
        """

        def backwards(most: int | None = None) -> Failure | None:
            samples = [Sample.of(c, r, [*range(r.start, r.stop)[:most]][::-1]) for c, r in cells]
            return first_fault_in_python(self._player, samples, task, math.inf)

        if not places:
            return None
        found = backwards(min(len(cells[0][1]) // 4 + 1, _FEW_ROUNDS))
        places = [place for place in places if not place.has_moved()]
        for _ in range(_MOST_REPEATS):
            found = found or backwards()
            if found or not (places := [place for place in places if place.has_moved()]):
                break
        return found

    def spot_check(
        self, piece: Piece, rounds: Rounds, tallies: Tallies, seconds: float, task: Task
    ) -> Failure | None:
        """Plays witnesses and other rounds again, as far as all its playing has paid for that."""
        if task.policy.unrepeatable or self._is_installed:
            return None
        began, units = time.perf_counter(), len(rounds) / self._player.unit
        self._seconds += seconds
        occasion = policy.during(rounds.start // self._player.unit, self._seconds, task)
        left = self._credit = occasion.budget(units, seconds, saved=self._credit)
        count = policy.in_rounds(left, seconds / units, task)
        if not count or left.seconds < _LEAST_SECONDS:
            if len(self._chosen) < _CELLS_PASSED_ON:  # the audit at the end remains
                self._chosen.append(witnesses.sample_of(piece, rounds, task.columns, tallies, 0))
            return None
        self._chosen.append(witnesses.sample_of(piece, rounds, task.columns, tallies, count))
        samples = policy.within(Budget(count, count, 0), [self._chosen[-1]])
        found = first_fault_in_python(self._player, samples, task, left.seconds)
        self._credit = Budget(0, left.rounds - count, left.seconds - (time.perf_counter() - began))
        return found and self.explained(found, task)

    def take_witnesses(self) -> tuple[Sample, ...]:
        """The last that were chosen, for another worker to try."""
        counts = [min(len(s.numbers), max(s.needed, 2), _ROUNDS_PASSED_ON) for s in self._chosen]
        return tuple(self._chosen.popleft().picked(range(count)) for count in counts)

    def explained(self, found: Failure, task: Task) -> Failure:
        """With its likely cause, and the fix."""
        again, advice = f"played again, it {found.summary}", global_state.SEEDED_ADVICE
        if task.identity.seeding == "generator":
            advice = global_state.ADVICE
        if found.verdict is Verdict.STRAY_DRAW:
            summary = f"{found.summary}, so it cannot be played again"
        elif found.verdict is Verdict.UNSEEDED:
            summary = f"does not repeat, as it makes an unseeded generator: {again}"
        elif found.verdict is Verdict.READS_CLOCK:
            summary = f"does not repeat, as it reads the clock: {again}"
        elif names := self._held and self._held.changed()[:3]:
            found = replace(found, verdict=Verdict.LEAKS)
            summary = f"does not repeat, as rounds change {' and '.join(names)}: {again}"
            advice = (
                f"Each round starts from what an earlier round left in {names[0]}. Make it inside "
                f"the function, or change only a copy: copy.deepcopy({names[0]}). {_AS_IT_IS}"
            )
        elif found.verdict is Verdict.NOT_AS_PYTHON:
            summary = (
                f"is one thing when compiled but another in plain Python, where it {found.summary}"
            )
            advice = _COMPILED_ADVICE
        else:
            summary, advice = f"does not repeat: {again}", _LEAK_ADVICE
        return replace(found, summary=summary, advice=advice)


def _against_the_trial(cells: Sequence[tuple[Piece, Rounds]], task: Task) -> Failure | None:
    """The first rounds were played before the run too, so comparing them costs nothing."""
    for (cell, rounds), sample in itertools.product(cells, task.samples):
        first, last = sample.numbers[0], sample.numbers[-1]
        if sample.piece.cell_id != cell.cell_id or first < rounds.start or last >= rounds.stop:
            continue
        if found := difference(sample, rounds.picked(sample.numbers), task.columns):
            return found
    return None
