"""The chunk writer's former home."""

from rollbook.db.store import ChunkWriter

__all__ = ["ChunkWriter"]
