"""NLI's files, its run and its classifier."""
