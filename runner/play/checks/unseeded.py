"""Noticing each round that asks the system for entropy, as `default_rng()` does, or the time.

That alone is no fault: `RandomState(1)` takes some before it uses its seed. So it is played again.
"""

import functools
import itertools
import os
import random
import sys
import time
import traceback
from collections import Counter, deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from types import FrameType, MethodType
from typing import Any

import numpy as np

from rollbook.play.checks.policy import Occasion
from rollbook.play.checks.replaying import first_fault
from rollbook.play.global_state import SHARED
from rollbook.play.players import Player
from rollbook.play.round_marker import CELL, IDLE, ROUND
from rollbook.play.tasks import Failure, Piece, Sample, Task, Verdict
from rollbook.rounds.values import Rounds

_SOURCES = (
    (np.random.bit_generator, "randbits", Verdict.UNSEEDED),
    (os, "urandom", Verdict.UNSEEDED),
    (time, "time", Verdict.READS_CLOCK),
    (time, "time_ns", Verdict.READS_CLOCK),
)
_ONLY_MAKE_NAMES = ("tempfile", "multiprocessing")
Site = tuple[str, int, str, Verdict]  # the user's file and line, who asked, and for what


class Unseeded:
    def __init__(self, player: Player, is_own: Callable[[FrameType], bool], *, is_on: bool) -> None:
        self._player, self._is_own = player, is_own
        self._rounds: dict[Site, dict[tuple[int, int], None]] = {}  # cell and round, since `start`
        self._likely_seeded: set[Site] = set()
        self._usual: set[Site] | None = None  # those that every round so far has come to
        self._replays: Counter[Site] = Counter()
        if is_on:
            self._listen()

    def _listen(self) -> None:
        def function(usual: Callable[..., Any], verdict: Verdict) -> Any:
            @functools.wraps(usual)
            def watched(*arguments: Any) -> Any:
                self._note(sys._getframe(1), verdict)
                return usual(*arguments)

            return staticmethod(watched)  # like a built-in function, it binds no self

        def method(usual: Callable[..., Any], is_fresh: Callable[..., bool]) -> Any:
            @functools.wraps(usual)
            def watched(generator: Any, *arguments: Any, **options: Any) -> Any:
                if is_fresh(*arguments, **options):
                    self._note(sys._getframe(1), Verdict.UNSEEDED)
                return usual(generator, *arguments, **options)

            return watched

        for module, name, verdict in _SOURCES:
            if usual := getattr(module, name, None):
                setattr(module, name, function(usual, verdict))
        seed = method(random.Random.seed, lambda a=None, version=2: a is None)
        type.__setattr__(random.Random, "seed", seed)
        # numba and the twins know this function by its identity.
        if "numba" not in sys.modules and not self._player.twins:
            random.seed = MethodType(seed, SHARED[0])
        for name in ("random", "getrandbits", "randbytes"):
            draw = method(getattr(random.SystemRandom, name), lambda *_, **__: True)
            setattr(random.SystemRandom, name, draw)

    def _note(self, asker: FrameType, verdict: Verdict) -> None:
        is_clock = verdict is Verdict.READS_CLOCK  # which libraries read all the time, for no round
        if (is_clock and not self._is_own(asker)) or (number := self._player.marker[ROUND]) == IDLE:
            return
        for frame, line in traceback.walk_stack(asker):
            if frame.f_code.co_name == "<module>" or _package_of(frame) in _ONLY_MAKE_NAMES:
                return
            if self._is_own(frame):
                site = frame.f_code.co_filename, line, asker.f_code.co_qualname, verdict
                self._rounds.setdefault(site, {})[self._player.marker[CELL], number] = None
                is_direct = frame is asker or _package_of(asker) == "random"
                if is_clock or "RandomState" in asker.f_code.co_names or not is_direct:
                    self._likely_seeded.add(site)
                return

    def start(self) -> None:
        self._rounds = {}

    def judge(self, cells: Sequence[tuple[Piece, Rounds]], task: Task) -> Failure | None:
        """Each site is tried many times, as an outcome may come out the same by chance."""
        sites, self._rounds = self._rounds, {}
        starts = {n for _, r in cells for n in range(r.start, r.stop, self._player.unit)[:64]}
        usual = {site for site, at in sites.items() if starts <= {number for _, number in at}}
        self._usual = usual if self._usual is None else usual & self._usual
        keys = {piece.cell_id: piece.key for piece, _ in cells}  # methods share their data's
        for site, places in sites.items():
            if site in self._likely_seeded and site in self._usual:
                continue  # every other check tries it
            suspects = (
                Sample.of(piece, rounds, [number])
                for cell, number in places
                for piece, rounds in cells
                if piece.key == keys.get(cell) and rounds.start <= number < rounds.stop
            )
            if found := self._try(site, suspects, task):
                line = traceback.format_list([(*site[:2], "a round", None)])[0].rstrip()
                return replace(found, verdict=site[3], frames=line)
        return None

    def _try(self, site: Site, suspects: Iterator[Sample], task: Task) -> Failure | None:
        budget = Occasion.UNSEEDED.budget(1)
        turns = deque(itertools.islice(suspects, max(int(budget.rounds) - self._replays[site], 0)))
        deadline, played = time.perf_counter() + budget.seconds, 0
        while turns and self._replays[site] < budget.rounds:
            if played >= budget.least and time.perf_counter() > deadline:
                break
            self.start()
            if found := first_fault(self._player, [sample := turns.popleft()], task, 0):
                return found
            played += 1
            if site in self._rounds:  # or else it happens only once, or in another method
                self._replays[site] += 1
                turns.append(sample)
        return None


def _package_of(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__")).partition(".")[0]
