"""Calls a command from Python. Its keywords go through the command's own parser, so each option is declared once."""

import logging
import os
from argparse import _AppendAction
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from difflib import get_close_matches
from itertools import starmap
from pathlib import Path
from typing import Any

from fairseq_cmpt.cli.main import Parser, add_command, log_handler, parse, run_command
from fairseq_cmpt.formats.lines import as_line
from fairseq_cmpt.support.errors import UserError, warn_once
from fairseq_cmpt.support.flags import as_arguments, flag_of
from fairseq_cmpt.support.storage import temporary_folder


def call(
    command: str, paths: Sequence[Any], options: Mapping[str, Any], fairseq: Mapping[str, Any] | None = None
) -> Any:
    """Returns the command's result, and prints only its progress. Each of `paths` is one path or several."""
    words = [_word(path) for given in paths for path in _listed(given)]
    words = [f"./{word}" if word.startswith("-") else word for word in words] + list(_flags(command, options))
    if for_fairseq := as_arguments({name.lstrip("-"): _joined(value) for name, value in (fairseq or {}).items()}):
        words += ["--", *for_fairseq]
    warn_once.cache_clear()
    with _showing_progress():
        return run_command(parse([command, *words]))


@contextmanager
def as_files(texts: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
    """Yields a path for each text. Lines are put into a temporary file, which errors call by the text's name."""
    with temporary_folder() as folder:
        files = dict(texts)
        for name, text in texts.items():
            if text is not None and not isinstance(text, str | os.PathLike):
                lines = starmap(as_line, enumerate(text, start=1))
                files[name] = folder / name
                files[name].write_text("".join(line + "\n" for line in lines), encoding="utf-8", newline="\n")
        try:
            yield files
        except UserError as error:
            raise UserError(str(error).replace(f"{folder}{os.sep}", "")) from None


def _flags(command: str, options: Mapping[str, Any]) -> Iterator[str]:
    add_command(parser := Parser(add_help=False), command)
    actions = parser._option_string_actions
    for name, value in options.items():
        if not (action := actions.get(flag_of(name))):
            close = get_close_matches(name, [flag[2:].replace("-", "_") for flag in actions], 1)
            remedy = f"did you mean {close[0]}?" if close else f"see cmpt {command} --help"
            raise TypeError(f"{command}() has no option {name}; {remedy}")
        for one in _listed(value) if isinstance(action, _AppendAction) else [value]:
            yield from as_arguments({name: _joined(one)})


def _listed(value: Any) -> list[Any]:
    return list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value]


def _joined(value: Any) -> str | bool | None:
    """A list becomes one word with commas, like `--shares 0,1,3`."""
    return value if value is None or isinstance(value, bool) else ",".join(map(_word, _listed(value))) or None


def _word(value: object) -> str:
    """No shell has expanded a `~`."""
    word = os.fspath(value) if isinstance(value, os.PathLike) else str(value)
    return str(Path(word).expanduser()) if word.startswith("~/") else word


@contextmanager
def _showing_progress() -> Iterator[None]:
    """Logs as the command does. A caller's own handlers, and a level that it gave our logger, are respected."""
    logger, handler = logging.getLogger("fairseq_cmpt"), log_handler()
    level = logger.level
    logger.setLevel(level or logging.INFO)
    if not logger.hasHandlers():
        logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(level)
