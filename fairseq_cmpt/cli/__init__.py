"""The `cmpt` command: one module per subcommand, each importing its work only when run."""
