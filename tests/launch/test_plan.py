"""The planner, on its own."""

import heapq
import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rollbook.db.records import CellRecord, RunRecord
from rollbook.db.rows import grouped
from rollbook.launch.plan import LONGEST_TASK_SECONDS, TASK_SECONDS, Plan
from rollbook.limits import MAX_CHUNK_ROUNDS
from rollbook.rounds.columns import Column


def plan_for(*missing, columns=1, chunk_size=None, **settings):
    wide = tuple(Column(f"c{n}", "float") for n in range(columns))
    run = RunRecord("r", "e", 1, 1, wide, **grouped(settings))
    plan = Plan(run, chunk_size)
    cells = [CellRecord({"n": n}, n, 1, id=n) for n in range(1, len(missing) + 1)]
    plan.add(zip(cells, missing, strict=True))
    return plan


@given(
    st.lists(st.integers(1, 300), min_size=1, max_size=4),
    st.sampled_from([0, 7]),
    st.sampled_from([None, 1, 50]),
    st.floats(1e-9, 1),
    st.randoms(use_true_random=False),
)
def test_every_round_is_played_once_whatever_is_handed_back(sizes, batch, chunk, cost, random):
    plan = plan_for(*([range(3), range(5, 5 + n)] for n in sizes), batch=batch, chunk_size=chunk)
    played = []
    while plan.remaining:
        for piece in plan.take(workers=2):
            assert 0 < len(piece) <= (chunk or MAX_CHUNK_ROUNDS)
            reached = random.randint(piece.start + 1, piece.stop)
            played += [(piece.cell_id, number) for number in range(piece.start, reached)]
            plan.give_back(piece.part(reached, piece.stop), first=random.random() < 0.2)
            plan.observe(piece.cell_id, cost)
    wanted = [(c, n) for c, size in enumerate(sizes, 1) for n in (0, 1, 2, *range(5, 5 + size))]
    assert sorted(played) == wanted


def test_cells_take_turns_so_that_a_partial_run_shows_them_all():
    plan = plan_for([range(10**9)], [range(10**9)], [range(10**9)])
    plan.observe(1, 1e-5)
    assert [piece.cell_id for _ in range(3) for piece in plan.take(1)][:3] == [1, 2, 3]


def test_overhead_does_not_shrink_chunks_and_many_columns_lengthen_them():
    sizes = []
    for columns, overhead in ((1, 0.0), (1, 5.0), (1000, 5.0)):
        plan = plan_for([range(10**6)], columns=columns)
        plan.observe(1, 1e-3, overhead)
        sizes.append(len(plan.take(1)[0]))
    assert sizes == [250, 250, 2000]


def test_a_task_holds_one_chunk_of_quick_rounds_but_more_of_summaries():
    for keep, rounds in (("rounds", MAX_CHUNK_ROUNDS), ("summaries", 25_000_000)):
        plan = plan_for([range(10**11)], keep=keep)
        plan.observe(1, 1e-8)
        assert [*map(len, plan.take(1))] == [pytest.approx(rounds)]


@pytest.mark.parametrize(
    ("workers", "task_cost", "time_left", "seconds"),
    [
        (2, 0.01, math.inf, TASK_SECONDS),
        (64, 0.01, math.inf, 1.28),
        (1000, 0.01, math.inf, 20),
        (1000, 0.001, math.inf, 2),
        (1000, 1, math.inf, LONGEST_TASK_SECONDS),
        (1000, 0.01, 6, 2),
    ],
)
def test_tasks_lengthen_with_the_workers_and_their_cost(workers, task_cost, time_left, seconds):
    plan = plan_for([range(10**12)])
    plan.observe(1, 1e-3)
    plan.pace(workers, task_cost, 0, time_left)
    assert sum(map(len, plan.take(workers))) / 1000 == pytest.approx(seconds, abs=0.002)


@pytest.mark.parametrize(
    ("workers", "seconds", "cost"), [(64, 30, 1e-4), (64, 30, 0.5), (1000, 400, 1e-2)]
)
def test_one_scheduler_keeps_many_workers_busy_to_the_end(workers, seconds, cost):
    """On a made-up clock. Each task waits its turn at the scheduler, and then at its worker."""
    plan, task_cost = plan_for([range(int(workers * seconds / cost))]), 0.01
    plan.observe(1, cost)
    now, scheduler, answers, free = 0.0, 0.0, [], [0.0] * workers
    loads = [(0, worker) for worker in range(workers)]
    while plan.remaining or answers:
        plan.pace(workers, task_cost, now, math.inf)
        while plan.remaining and len(answers) < plan.most_in_flight(workers):
            load, worker = loads[at := loads.index(min(loads))]
            scheduler, loads[at] = max(scheduler, now) + task_cost, (load + 1, worker)
            free[worker] = max(free[worker], scheduler) + cost * sum(map(len, plan.take(workers)))
            heapq.heappush(answers, (free[worker], worker))
        now, worker = heapq.heappop(answers)
        loads[worker] = loads[worker][0] - 1, worker
    assert seconds / now > 0.95


def test_methods_that_lack_the_same_rounds_are_one_piece():
    plan = plan_for()
    cells = [CellRecord({"n": 1, "method": m}, 7, 9, id=i) for i, m in enumerate("abc", 1)]
    plan.add(zip(cells, ([range(9)], [range(9)], [range(4, 9)]), strict=True), ["method"])
    pieces = plan.take(1)
    assert [[cell.cell_id for cell in piece.apart()] for piece in pieces] == [[1, 2], [3]]
