"""Tables and rounds as text and as files, for the terminal and for `export` alike."""
