"""Looking after stored runs: verifying, replaying, merging and deleting."""
