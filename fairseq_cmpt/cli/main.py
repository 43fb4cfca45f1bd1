"""Parses the command line, and turns a user's mistake into one line."""

import argparse
import io
import logging
import os
import pkgutil
import signal
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NoReturn

from fairseq_cmpt import __version__
from fairseq_cmpt.cli.arguments import NameOrFolder, Store, warn_of_repeats
from fairseq_cmpt.support.errors import UserError, naming_full_disk, naming_missing_library, user_message
from fairseq_cmpt.support.inputs import protecting

COMMANDS = {
    "demo": "run the whole method on a built-in corpus, in a few minutes",
    "prepare": "clean a corpus, learn a vocabulary and binarise it for fairseq",
    "align": "pair the sentences of translated documents",
    "train": "prepare, pre-train in two stages, fine-tune and score; run it again to resume or go further",
    "update": "teach a finished run your corrections, and keep what it knew",
    "select": "choose the sentences of a pool that are most worth a translator's time",
    "translate": "translate lines, in order, or a document, or a folder of documents",
    "serve": "translate over HTTP, with LibreTranslate's API and a page",
    "score": "score translations against references",
    "compare": "compare the settings of runs, over their seeds and test sentences",
    "embed": "write sentence vectors",
    "mine": "find parallel sentences in two files, or score the alignment of a corpus",
    "fill-mask": "fill the gaps in sentences",
    "annotate": "label words with tags, parents and synsets, as CoNLL-U",
    "nli": "train and use a classifier of sentence pairs, with linguistic pre-training",
    "import": "read NLLB, M2M-100, mBART, Marian, BART, a stock fairseq model, BERT or XLM-R",
    "export": "write a model for CTranslate2 or Hugging Face transformers",
    "encode": "turn text into the pieces that fairseq-preprocess takes",
    "decode": "turn pieces back into text",
    "doctor": "show versions, devices and fast paths, and what is missing",
}
# These commands share a module. Each of the others has one of its own name.
_SHARED_MODULES = {
    "embed": "encoder:EMBED",
    "mine": "encoder:MINE",
    "fill-mask": "encoder:FILL_MASK",
    "import": "convert:IMPORT",
    "export": "convert:EXPORT",
    "encode": "pieces:ENCODE",
    "decode": "pieces:DECODE",
}


class _UsageError(UserError):
    def __init__(self, program: str, message: str) -> None:
        super().__init__(f"{message}; see {program} --help")
        self.program = program


class Parser(argparse.ArgumentParser):
    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self.register("action", None, Store)

    def error(self, message: str) -> NoReturn:
        raise _UsageError(self.prog, message)


class _Formatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return ("warning: " if record.levelno >= logging.WARNING else "") + record.getMessage()


def main(arguments: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", newline="\n")
    _log_to_standard_error()
    # As on Ctrl-C, so that half-written folders are removed and fairseq is stopped too.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        args = parse(list(sys.argv[1:] if arguments is None else arguments))
        result = run_command(args)
        with naming_full_disk("standard output"):
            if args.show:
                args.show(result, args)
            sys.stdout.flush()
        return result if isinstance(result, int) else 0
    except _UsageError as error:
        return _fail(str(error), status=2, program=error.program)
    except BrokenPipeError:  # as under `| head`
        return 141
    except Exception as error:
        if (message := user_message(error)) is None:
            raise
        return _fail(message)
    except KeyboardInterrupt:
        return _fail("interrupted", status=130)
    finally:
        _drop_unwritable_output()


@naming_missing_library()
def run_command(args: argparse.Namespace) -> Any:
    """Returns the command's result, which its `show` prints, or else its exit status."""
    with protecting(_inputs(args)), naming_full_disk(getattr(args, "out", "standard output")):
        return args.run(args)


def _drop_unwritable_output() -> None:
    """Or Python would try to write it again as it exits, and print an error of its own."""
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def parse(arguments: list[str]) -> argparse.Namespace:
    parser = Parser(prog="cmpt", description="Train and use your own translator.")
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=summary[0].upper() + summary[1:] + ".")
        if arguments[:1] == [name]:
            add_command(command, name)
    for_fairseq: list[str] = []
    trains = arguments[:1] in (["train"], ["update"]) or arguments[:2] == ["nli", "train"]
    if trains and "--" in arguments:
        arguments, for_fairseq = arguments[: arguments.index("--")], arguments[arguments.index("--") + 1 :]
    args, unknown = parser.parse_known_args(
        arguments or ["--help"], argparse.Namespace(typed=arguments[1:], fairseq_flags=for_fairseq)
    )
    if unknown:
        hint = " (flags for fairseq-train go after --)" if trains else ""
        commands.choices.get(arguments[0], parser).error(f"unknown arguments: {' '.join(unknown)}{hint}")
    warn_of_repeats(for_fairseq)
    return args


@naming_missing_library()
def add_command(parser: argparse.ArgumentParser, name: str) -> None:
    """Imports the command's module, which is slow, so only the command that was typed is added."""
    command = pkgutil.resolve_name(f"fairseq_cmpt.cli.{_SHARED_MODULES.get(name, name + ':')}")
    command.add_arguments(parser)
    parser.set_defaults(run=command.run, show=getattr(command, "show", None))


def _inputs(args: argparse.Namespace) -> Iterator[Path]:
    """Yields the input paths on the command line. `compare`'s run folders are left out, as only parts are read."""
    for name, value in vars(args).items():
        for item in value if isinstance(value, list) else [value]:
            if isinstance(item, Path | NameOrFolder) and name not in ("out", "output", "html", "review", "runs"):
                yield Path(item)


def log_handler() -> logging.Handler:
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(_Formatter())
    return handler


def _log_to_standard_error() -> None:
    logger = logging.getLogger("fairseq_cmpt")
    logger.handlers = [log_handler()]
    logger.setLevel(logging.INFO)


def _fail(message: str, status: int = 1, program: str = "cmpt") -> int:
    print(f"{program}: error: {message}", file=sys.stderr)
    return status
