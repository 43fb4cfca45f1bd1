"""Keeps track of the flags that the user typed, so that none is dropped in silence."""

import logging
import re
from argparse import Action, ArgumentError, ArgumentParser, Namespace
from collections import Counter
from pathlib import Path
from typing import Any

from fairseq_cmpt.cli.arguments import NameOrFolder

logger = logging.getLogger(__name__)


class Store(Action):
    """argparse's usual action, which would keep the last of two values and say nothing.

    A second file is refused. A second setting wins with a warning, since scripts override their defaults that way.
    """

    def __call__(self, parser: ArgumentParser, args: Namespace, value: Any, flag: str | None = None) -> None:
        typed, earlier = typed_flags(args), getattr(args, self.dest)
        if self.dest in typed and self.nargs in ("+", "*"):
            value = [*earlier, *value]
        elif self.dest in typed and value != earlier:
            if isinstance(value, Path | NameOrFolder):
                raise ArgumentError(self, f"was given twice, as {earlier} and {value}; keep one")
            logger.warning("%s was given twice, so %s is ignored for %s", flag, _as_typed(earlier), _as_typed(value))
        setattr(args, self.dest, value)
        if flag:
            typed[self.dest] = flag


def typed_flags(args: Namespace) -> dict[str, str]:
    """The flags with a value that were on the command line, each under its name in `args`."""
    return vars(args).setdefault("typed_flags", {})


def warn_of_unused(args: Namespace, reason: str, *names: str) -> None:
    for flag in filter(None, map(typed_flags(args).get, names)):
        logger.warning("%s has no effect %s", flag, reason)


def warn_of_repeats(fairseq_flags: list[str]) -> None:
    flags = Counter(word.partition("=")[0] for word in fairseq_flags if re.match("--[a-z]", word))
    for flag in (flag for flag, count in flags.items() if count > 1):
        logger.warning("%s was given twice after --, and only the last counts", flag)


def _as_typed(value: object) -> str:
    return ",".join(map(str, value)) if isinstance(value, tuple) else str(value)
