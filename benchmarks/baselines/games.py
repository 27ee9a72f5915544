"""The games with nothing stored: METHOD ROUNDS. Prints the mean of one outcome, as a check."""

import random
import sys

BLOCK = 1 << 16  # rounds at a time for NumPy: its arrays stay in cache


def craps_loop(rounds):
    wins = 0
    for _ in range(rounds):
        point = random.randint(1, 6) + random.randint(1, 6)
        if point in (7, 11):
            wins += 1
        elif point not in (2, 3, 12):
            total = 0
            while total != point and total != 7:
                total = random.randint(1, 6) + random.randint(1, 6)
            wins += total == point
    return wins


def blackjack_loop(rounds):
    def total(hand):
        low = sum(hand)
        return low + 10 if low <= 11 and 1 in hand else low

    deck, dealer_wins = [*range(1, 10), 10, 10, 10, 10] * 4, 0
    for _ in range(rounds):
        random.shuffle(deck)
        cards = iter(deck)
        player, dealer = [next(cards), next(cards)], [next(cards), next(cards)]
        if 21 not in (total(player), total(dealer)):
            while total(player) <= 16:
                player.append(next(cards))
            while total(player) <= 21 and total(dealer) <= 16:
                dealer.append(next(cards))
        dealer_wins += total(player) > 21 or total(player) < total(dealer) <= 21
    return dealer_wins


def in_blocks(play):
    def run(rounds):
        import numpy as np

        rng = np.random.Generator(np.random.SFC64(1))  # its fastest generator

        def dice(sides, *shape):
            return rng.integers(1, sides + 1, shape, dtype=np.uint16)  # and fastest width

        return sum(int(play(np, dice, min(BLOCK, rounds - at))) for at in range(0, rounds, BLOCK))

    return run


@in_blocks
def craps_numpy(np, dice, size):
    first = dice(6, size) + dice(6, size)
    natural = (first == 7) | (first == 11)
    wins, points = (
        np.count_nonzero(natural),
        np.compress(~natural & (first > 3) & (first < 12), first),
    )
    while len(points):
        totals = dice(6, len(points)) + dice(6, len(points))
        made = totals == points
        wins += np.count_nonzero(made)
        points = np.compress(~made & (totals != 7), points)
    return wins


@in_blocks
def d20_numpy(np, dice, size):
    waiting, attempts = np.arange(size, dtype=np.int32), np.zeros(size, np.uint16)
    attempt = 0
    while len(waiting):
        attempt += 1
        hit = dice(20, len(waiting)) == 20
        attempts[np.compress(hit, waiting)] = attempt
        waiting = np.compress(~hit, waiting)
    return attempts.sum()


@in_blocks
def boxcars_numpy(np, dice, size):
    counts = np.zeros(size, np.uint8)
    for _ in range(24):
        counts += dice(6, size) + dice(6, size) == 12
    return np.count_nonzero(counts)


def until_top_loop(rounds):
    total = 0
    for _ in range(rounds):
        rolls = 1
        while random.randint(1, 6) != 6:
            rolls += 1
        total += rolls
    return total


def craps_crapssim(rounds):
    import crapssim
    from crapssim.strategy import BetPassLine

    table, bankroll = crapssim.Table(seed=1), 10**9
    player = table.add_player(bankroll, BetPassLine(1))
    # It stops by rolls, so it is given as many as these rounds take on average.
    table.run(max_rolls=rounds * 557 // 165, verbose=False, runout=True)
    return (rounds + player.bankroll - bankroll) / 2


if __name__ == "__main__":
    random.seed(1)
    print(globals()[sys.argv[1]](int(sys.argv[2])) / int(sys.argv[2]))
