"""The built-in experiments. Each uses only the public API, as a user's does."""
