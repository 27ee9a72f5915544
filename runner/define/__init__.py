"""What is asked for: an experiment, its parameters and grid, and a run of it."""
