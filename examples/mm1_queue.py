"""The wait in a queue with one server, against the M/M/1 formula.

    rollbook run examples/mm1_queue.py load=0.5,0.8,0.9 --rounds 2000

A round is one long day. Its customers' waits depend on each other, but days do not, so the
standard error over days is honest.
"""

from collections.abc import Iterator
from typing import Annotated, NamedTuple

import rollbook

WARM_UP = 2000  # customers who are not counted, since the queue starts empty


class Day(NamedTuple):
    mean_wait: float


@rollbook.experiment(compile=True)
def queue(
    stream: rollbook.Stream,
    load: Annotated[float, rollbook.Between(0.01, 0.99)] = 0.8,
    customers: Annotated[int, rollbook.Between(1)] = 10_000,
) -> Day:
    """Serving takes 1 on average, and customers come every 1 / load."""
    wait = total = 0.0
    for customer in range(WARM_UP + customers):
        wait = max(0.0, wait + stream.exponential() - stream.exponential(1 / load))
        if customer >= WARM_UP:
            total += wait
    return Day(total / customers)


@queue.exact
def steady_state(load: float, customers: int) -> dict[str, float]:
    return {"mean_wait": load / (1 - load)}


@queue.table("waits", columns=("mean_wait", "se", "exact"))
def waits(cell: rollbook.Cell) -> Iterator[tuple[float, float, float]]:
    yield cell["mean_wait"].mean, cell["mean_wait"].se, cell.exact["mean_wait"]
