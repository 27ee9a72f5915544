"""Where workers live: on this machine, or on a Dask cluster."""
