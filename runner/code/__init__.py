"""A user's code: loading it, fingerprinting it, and getting it to a worker."""
