"""Running experiments through numba. Nothing outside this package imports it."""
