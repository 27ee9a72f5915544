"""From named columns to the cells, rounds and outcomes of a run."""
