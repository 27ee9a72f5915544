"""The d20 package at its quickest: one Roller, an expression parsed once, no text rendered."""

import json
import random
import sys
import time

import d20

expr, rolls = sys.argv[1], int(sys.argv[2])
random.seed(1)
roller, stringifier = d20.Roller(), d20.SimpleStringifier()
tree = roller.parse(expr)
began = time.perf_counter()
total = sum(roller.roll(tree, stringifier).total for _ in range(rolls))
print(json.dumps({"seconds": time.perf_counter() - began, "mean": total / rolls}))
