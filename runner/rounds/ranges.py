"""Sets of round numbers, as sorted lists of ranges."""

from collections.abc import Iterable


def union(ranges: Iterable[range]) -> list[range]:
    joined: list[range] = []
    for span in sorted(filter(None, ranges), key=lambda span: span.start):
        if joined and span.start <= joined[-1].stop:
            joined[-1] = range(joined[-1].start, max(joined[-1].stop, span.stop))
        else:
            joined.append(span)
    return joined


def subtract(wanted: Iterable[range], stored: Iterable[range]) -> list[range]:
    holes = union(stored)
    left = []
    first = 0
    for span in union(wanted):
        start = span.start
        while first < len(holes) and holes[first].stop <= start:
            first += 1
        for hole in holes[first:]:
            if hole.start >= span.stop:
                break
            left.append(range(start, hole.start))
            start = hole.stop
        left.append(range(start, span.stop))
    return [span for span in left if span]
