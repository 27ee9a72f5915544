"""What keeps a round short and its total inside 64 bits. docs/dice.md lists these."""

MAX_LENGTH = 1_000  # characters
MAX_NESTING = 20  # brackets
MAX_SIDES = 1_000_000
MAX_THROWS = 10_000  # in an average round, with its rerolls and explosions
MAX_SORTED = 1_000  # dice that one keep or drop chooses from, on average
MAX_TOTAL = 10**18  # of any part of an expression, either side of zero
NEGLIGIBLE = 1e-30  # a run of explosions that is rarer than this is left out of MAX_TOTAL
MAX_LISTED = 100_000  # different totals in one expression's table
