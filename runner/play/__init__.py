"""Playing rounds, inside a worker."""
