"""The `cmpt` command line. Each command's module imports its work only when it is run."""
