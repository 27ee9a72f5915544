"""Planning chunks, playing them in workers, and committing them."""
