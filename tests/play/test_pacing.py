"""How many rounds are played at once."""

import types

import pytest

from rollbook.play import pacing
from rollbook.play.players import Slab
from rollbook.play.tasks import Piece, Task
from rollbook.rounds.values import Rounds


class Timed:
    """A player and its clock."""

    unit, now, each, overhead = 1, 0.0, 1e-3, 0.0

    def most_at_once(self):
        return 1 << 20

    def play_cells(self, piece, task):
        self.last = len(piece)
        self.now += self.overhead + self.each * len(piece)
        return [Slab(Rounds(piece.start, piece.stop, {}))]


@pytest.mark.parametrize(("overhead", "each", "expected"), [(0.1, 1e-3, 1000), (0, 1e-4, 10_000)])
def test_a_short_last_slab_may_only_show_that_rounds_are_quicker(
    monkeypatch, overhead, each, expected
):
    player, task = Timed(), Task(print, (), (), None)
    monkeypatch.setattr(pacing, "time", types.SimpleNamespace(perf_counter=lambda: player.now))
    pacer = pacing.Pacer(player)
    pacer.play(Piece(1, 1, {}, 0, 4000), task, 10, 1 << 30)
    player.overhead, player.each = overhead, each
    pacer.play(Piece(1, 1, {}, 0, 2), task, 10, 1 << 30)
    player.overhead, player.each = 0, 1  # so that the first slab takes all the time
    pacer.play(Piece(1, 1, {}, 0, 10**6), task, 1, 1 << 30)
    assert player.last == pytest.approx(expected, abs=1)
