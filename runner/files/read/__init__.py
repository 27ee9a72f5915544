"""From the bytes of a file to named columns, whose values are not yet understood."""
