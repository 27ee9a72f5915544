"""The store's former calls."""

from rollbook.db.store import ChunkWriter, Reader, Store

__all__ = ["ChunkWriter"]
list_chunks = Reader.chunks
stored_bytes = Reader.stored_bytes
read_rounds = Store.rounds
tally_chunks = Store.tally
