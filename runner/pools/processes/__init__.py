"""Starting a worker's process, and ending it with all that it started. One way for each system."""

import sys

if sys.platform == "win32":
    from rollbook.pools.processes.windows import Process as Process
    from rollbook.pools.processes.windows import Starter as Starter
else:
    from rollbook.pools.processes.posix import Process as Process
    from rollbook.pools.processes.posix import Starter as Starter
