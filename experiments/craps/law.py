"""The exact answers, for comparison only."""

WIN = 244 / 495
MEAN_ROLLS = 557 / 165
WAYS = {4: 3, 5: 4, 6: 5, 8: 5, 9: 4, 10: 3}  # of 36, to roll each point


def length_chance(rolls: int) -> float:
    if rolls == 1:
        return 12 / 36
    ends = [(ways / 36, (ways + 6) / 36) for ways in WAYS.values()]
    return sum(point * (1 - end) ** (rolls - 2) * end for point, end in ends)
