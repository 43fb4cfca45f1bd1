"""A field of a fairseq config, which becomes a command-line flag."""

from dataclasses import field
from typing import Any


def flag(default: Any, description: str, alias: str | None = None) -> Any:
    return field(default=default, metadata={"help": description, "argparse_alias": alias})
