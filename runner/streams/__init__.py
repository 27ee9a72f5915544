"""Random streams addressed by position. Golden vectors freeze every value they give."""
