"""From stored rounds and tallies to tables."""
