import decimal
import math

import numpy as np
import pytest

import rollbook
from rollbook.streams import portable
from rollbook.streams.generator import RoundGenerator
from rollbook.streams.keys import cell_key
from rollbook.streams.philox import block_draws, philox
from rollbook.streams.ziggurat import portable_log

from support import plain_rounds, stored_rounds

ONES = 0xFFFFFFFF


@pytest.mark.parametrize(
    ("counter", "key", "output"),
    [
        ((0, 0, 0, 0), (0, 0), (0x6627E8D5, 0xE169C58D, 0xBC57AC4C, 0x9B00DBD8)),
        ((ONES,) * 4, (ONES,) * 2, (0x408F276D, 0x41C83B0E, 0xA20BC7C6, 0x6D5451FD)),
        (
            (0x243F6A88, 0x85A308D3, 0x13198A2E, 0x03707344),
            (0xA4093822, 0x299F31D0),
            (0xD16CFE09, 0x94FDCCEB, 0x5001E420, 0x24126EA1),
        ),
    ],
)
def test_philox_gives_the_published_answers(counter, key, output):
    assert philox(counter, key) == output


def test_the_counter_holds_the_round_then_the_block():
    draws = block_draws(0x299F31D0_A4093822, 0x85A308D3_243F6A88, 0x03707344_13198A2E)
    assert draws == [0xFE09, 0xD16C, 0xCCEB, 0x94FD, 0xE420, 0x5001, 0x6EA1, 0x2412]


class EveryDraw(rollbook.Stream):
    """Gives each of the 65,536 possible draws once."""

    def __init__(self):
        super().__init__()
        self._next16 = iter(range(1 << 16)).__next__


@pytest.mark.parametrize("sides", [1, 2, 6, 20, 52, 311, 4095, 4096])
def test_a_die_is_exactly_fair(sides):
    stream, counts = EveryDraw(), [0] * sides
    with pytest.raises(StopIteration):
        while True:
            counts[stream.die(sides) - 1] += 1
    assert set(counts) == {65536 // sides}


def test_a_wide_range_is_not_folded_unevenly():
    stream, bound = rollbook.Stream(1), 3 << 61  # without rejection, the lowest third gets half
    low = sum(stream.integers(bound) < bound // 3 for _ in range(3000))
    assert abs(low - 1000) < 4 * math.sqrt(3000 * 2 / 9)


@pytest.mark.parametrize(
    "draw",
    [
        lambda s: s.die(0),
        lambda s: s.die(2.5),
        lambda s: s.integers(3, 3),
        lambda s: s.integers(1 << 63),
        lambda s: s.choice([]),
        lambda s: s.normal(0, -1),
        lambda s: s.shuffle(np.zeros((2, 2))),
    ],
)
def test_an_impossible_draw_raises(draw):
    with pytest.raises((ValueError, TypeError)):
        draw(rollbook.Stream())


def test_small_numpy_integers_do_not_overflow_a_draw():
    assert rollbook.Stream(5).die(np.uint8(200)) == rollbook.Stream(5).die(200)


def test_the_portable_log_is_as_good_as_the_system_s():
    for x in np.random.default_rng(1).random(2000) ** 9:
        assert portable_log(x) == pytest.approx(math.log(x), rel=1e-15)


def test_the_other_portable_functions_keep_their_digits():
    spread = np.random.default_rng(1).uniform(-1, 1, 1000).tolist()
    close = {"rel": 1e-15, "abs": 1e-323}
    for x in (*(700 * x for x in spread), *spread, -744.0, 709.7):
        assert portable.exp(x) == pytest.approx(math.exp(x), **close)
        assert portable.log(math.exp(x)) == pytest.approx(math.log(math.exp(x)), **close)
    with decimal.localcontext(prec=120):
        for x in (*spread[:100], 1e-40, -3e-9, 50.0):
            exact = (1 + decimal.Decimal(x)).ln() - decimal.Decimal(x)
            assert portable.log1p_excess(x) == pytest.approx(float(exact), rel=4e-15, abs=0)
    for k in range(1, 200):
        exact = math.log(math.factorial(k) / k**k) + k
        assert portable.log_factorial_excess(k) == pytest.approx(exact, rel=1e-13)


def test_a_key_ignores_defaults_and_order_but_nothing_else():
    key = cell_key(1, {"a": 1, "b": 2}, {"a": 0})
    assert key == cell_key(1, {"b": 2, "new": 5, "a": 1}, {"new": 5})
    others = [
        cell_key(2, {"a": 1, "b": 2}, {}),
        cell_key(-1, {"a": 1, "b": 2}, {}),
        cell_key(1, {"a": 2, "b": 1}, {}),
        cell_key(1, {"a": True, "b": 2}, {"a": 1}),
    ]
    assert len({key, *others}) == 5


def test_the_generator_depends_on_the_round_alone():
    def sample(rng):
        return rng.integers(9, size=3, dtype=np.uint32).tolist(), rng.spawn(1)[0].random()

    source = RoundGenerator(99)
    first, other, again = sample(source.at(7)), sample(source.at(8)), sample(source.at(7))
    assert first == again == sample(RoundGenerator(99).at(7))
    assert first[1] != other[1]


def test_the_seed_sequence_has_numpy_s_attributes_and_they_follow_the_round():
    source = RoundGenerator(99)
    rng = source.at(2**32 + 7)
    seeds = rng.bit_generator.seed_seq
    assert all(hasattr(seeds, name) for name in dir(np.random.SeedSequence) if name[0] != "_")
    child = rng.spawn(2)[1].bit_generator.seed_seq
    assert (child.entropy, child.spawn_key, seeds.n_children_spawned) == (99, (1, 7, 1), 2)
    twin = np.random.SeedSequence(**seeds.state)
    assert twin.state == seeds.state and twin.pool.tolist() == seeds.pool.tolist()
    short = [source.at(number).bit_generator.seed_seq.entropy % 2**32 for number in (0, 1, 2, 0)]
    assert len(set(short)) == 3 and short[0] == short[3]


def test_compiled_draws_are_the_plain_ones_bit_for_bit(lab):
    from typing import NamedTuple

    class Draws(NamedTuple):
        whole: int
        fraction: float
        tails: float

    @rollbook.experiment(compile=True)
    def every_draw(s: rollbook.Stream, reps: int = 30) -> Draws:
        cards = np.arange(9)
        s.shuffle(cards)
        whole = s.die() + s.integers(3000) + s.integers(-5, 10**15) + s.choice((1, 7)) + cards[0]
        tails = 0.0
        for _ in range(reps):  # an odd draw between them puts 64-bit draws across every refill
            tails += s.normal(1.0, 2.0) * s.exponential(3.0) + s.die(3)
        return Draws(whole, s.random(), tails)

    run = lab.run(every_draw, rounds=1500, seed=-3, jobs=1)
    assert stored_rounds(run) == plain_rounds(every_draw, -3, range(1500))
