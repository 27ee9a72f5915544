"""The store's former name."""

from rollbook.db.store import NoDatabase, Store

Database = Store
__all__ = ["Database", "NoDatabase"]
