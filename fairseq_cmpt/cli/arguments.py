"""Arguments that several commands share, and warnings of typed flags that would have no effect."""

import logging
import re
from argparse import Action, ArgumentError, ArgumentParser, ArgumentTypeError, Namespace, _ActionsContainer
from collections import Counter
from collections.abc import Callable
from math import inf
from pathlib import Path
from typing import Any, NamedTuple

from fairseq_cmpt.formats.lines import STANDARD_INPUT
from fairseq_cmpt.support.errors import UserError

logger = logging.getLogger(__name__)


class Subcommand(NamedTuple):
    """A command that shares its module. A command with a module of its own defines these two functions there."""

    add_arguments: Callable[[ArgumentParser], None]
    run: Callable[[Namespace], int | None]


class NameOrFolder(str):
    """A model's name on the Hugging Face hub, or its path."""


class Store(Action):
    """Replaces argparse's default action, which silently keeps the last of two values.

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


def positive(kind: type) -> Callable[[str], float]:
    def number(text: str) -> float:
        if not 0 < kind(text) < inf:
            raise ArgumentTypeError(f"must be above 0, not {text}")
        return kind(text)

    return number


def below(limit: int) -> Callable[[str], int]:
    def number(text: str) -> int:
        if not 0 <= int(text) < limit:
            raise ArgumentTypeError(f"must be from 0 to {limit - 1}, not {text}")
        return int(text)

    return number


seed = below(2**31)  # fairseq adds the update to a seed, and NumPy takes 32 bits


def seeds(text: str) -> tuple[int, ...]:
    listed = tuple(map(seed, text.replace(",", " ").split()))
    if not listed or len(set(listed)) < len(listed):
        raise ArgumentTypeError(f"takes different numbers, like 1,2,3, and not {text!r}")
    return listed


def numbers(text: str) -> tuple[float, ...]:
    return tuple(map(float, text.replace(",", " ").split()))


def names(text: str) -> tuple[str, ...]:
    return tuple(text.lower().replace("-", "_").replace(",", " ").split())


def metric_names(text: str) -> tuple[str, ...]:
    """Parses --metrics. The label in NLI's f1_LABEL keeps the user's spelling."""
    return tuple(word if word.startswith("f1_") else names(word)[0] for word in text.replace(",", " ").split())


def add_encoding(parser: _ActionsContainer) -> None:
    parser.add_argument(
        "--encoding", default="utf-8", help="like gb18030; zh=gb18030 or terms.csv=utf-16 is for those files (utf-8)"
    )


def add_input(parser: ArgumentParser, metavar: str = "FILE", help: str = "(standard input)") -> None:
    parser.add_argument("--input", type=Path, default=STANDARD_INPUT, metavar=metavar, help=help)
    add_encoding(parser)


def add_overwrite(parser: _ActionsContainer) -> None:
    parser.add_argument("--overwrite", action="store_true", help="replace an output that exists, but never an input")


def add_terms(parser: _ActionsContainer) -> None:
    add = parser.add_argument
    add("--glossary", type=Path, metavar="FILE", help="terms to use: a table or TBX")
    add("--memory", type=Path, metavar="FILE", help="approved translations to reuse, in any parallel format")


def add_model(parser: ArgumentParser) -> None:
    parser.add_argument("model", type=Path, metavar="MODEL", help="a model folder, a checkpoint or an export")
    add_device(parser)


def add_device(parser: ArgumentParser) -> None:
    parser.add_argument("--device", help="cpu, cuda or cuda:N (cuda if there is a GPU that works)")


def training_device(args: Namespace) -> str:
    """The run's device, from --device or `-- --cpu`. Refuses a device or a number of processes that cannot work."""
    from fairseq_cmpt.nn.hardware import checked_training_device

    if "--cpu" in args.fairseq_flags and args.device not in (None, "cpu"):
        raise UserError(f"--device {args.device} contradicts -- --cpu; drop one of them")
    device = "cpu" if "--cpu" in args.fairseq_flags else args.device
    return checked_training_device(device, getattr(args, "processes", 1))


def add_license(parser: ArgumentParser) -> None:
    parser.add_argument("--license", "--licence", metavar="ID", help="for the model's README, like cc-by-4.0 (none)")


def typed_command(args: Namespace, name: str) -> list[str]:
    for_fairseq = ["--", *args.fairseq_flags] if args.fairseq_flags else []
    return ["cmpt", name, *args.typed, *for_fairseq]


def add_processes(parser: ArgumentParser) -> None:
    add_device(parser)
    parser.add_argument(
        "--processes",
        type=positive(int),
        default=1,
        metavar="N",
        help="training processes, one per GPU, each with a whole batch (1)",
    )


def typed_flags(args: Namespace) -> dict[str, str]:
    """Returns the flags with a value that the user typed, each under its name in `args`."""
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
