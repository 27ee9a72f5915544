"""The command line. Its modules import the API inside each command, so that `--help` is quick."""
