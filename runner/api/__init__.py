"""`Lab` and `Run`: the Python API, which every command is a thin call of."""
