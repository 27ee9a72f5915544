"""The fork server, with the libraries that a worker imports when its function is a test's own."""

import importlib

from rollbook.pools.processes import fork_server

LIBRARIES = ("pytest", "hypothesis", "pandas", "psutil", "rollbook.api.lab")


def main(compiled):
    for name in LIBRARIES if compiled else (*LIBRARIES, "scipy.stats"):
        importlib.import_module(name)
    fork_server.main(compiled)
