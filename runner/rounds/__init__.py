"""Values in memory: columns, rounds, tallies and ranges. Nothing here reads or writes."""
