"""`rollbook serve`: web pages that read a database."""
