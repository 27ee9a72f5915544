"""What an experiment is, and how one is found, given parameters and fingerprinted."""
