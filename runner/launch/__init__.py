"""Starting and resuming a run: claim it, check it, plan it, and coordinate its workers."""
