"""Visits to crapssim's table, as `craps-table` plays them: STRATEGY VISITS."""

import json
import statistics
import sys

import crapssim
from crapssim.strategy import BetPassLine
from crapssim.strategy.examples import ThreePointMolly

STRATEGIES = {"pass": lambda: BetPassLine(10), "three-point-molly": lambda: ThreePointMolly(10, 2)}

strategy, visits = STRATEGIES[sys.argv[1]], int(sys.argv[2])
nets, rolls = [], 0
for seed in range(visits):
    table = crapssim.Table(seed=seed)
    player = table.add_player(1000, strategy())
    table.run(max_rolls=10**9, max_shooter=10, verbose=False, runout=True)
    nets.append(player.bankroll - 1000)
    rolls += table.dice.n_rolls
se = statistics.stdev(nets) / visits**0.5
print(json.dumps({"rolls": rolls, "mean_net": statistics.mean(nets), "se": se}))
