"""Options of `fairseq-train`. Each is declared once, with `flag`, in the config of the part that uses it."""

import re
from collections.abc import Sequence
from dataclasses import field
from typing import Any

from fairseq_cmpt.support.errors import UserError

Options = dict[str, Any]  # by a flag's name, like "max_tokens". True passes a switch, and False or None leaves it out.

_ALIASES = {
    "a": "arch",
    "s": "source_lang",
    "t": "target_lang",
    "learning_rate": "lr",
    "wd": "weight_decay",
    "max_sentences": "batch_size",
}


def flag(default: Any, description: str, alias: str | None = None) -> Any:
    """Declares a field of a fairseq config, which becomes a command-line flag."""
    return field(default=default, metadata={"help": description, "argparse_alias": alias})


def options_of(words: Sequence[str]) -> Options:
    """Parses command-line words into options. As in fairseq, the last of two equal flags counts."""
    options: Options = {}
    awaited = None
    for word in words:
        if re.match("--?[a-zA-Z]", word):
            spelling, has_value, value = word.partition("=")
            name = spelling.lstrip("-").replace("-", "_")
            name = _ALIASES.get(name, name)
            options[name], awaited = (_value(value), None) if has_value else (True, name)
        elif awaited:
            options[awaited], awaited = _value(word), None
        else:
            raise UserError(f"after --: {word} belongs to no flag; put a value with spaces in quotes")
    return options


def by_flag(options: Options) -> dict[str, str]:
    """Returns the options for display, like {"--dropout": "0.1", "--quick-start": "on"}."""
    passed = _passed(options)
    return {flag: "on" if value is True else re.sub(r"^(\d+)\.0$", r"\1", str(value)) for flag, value in passed.items()}


def as_arguments(options: Options) -> list[str]:
    words = []
    for flag, value in _passed(options).items():
        if value is True:
            words.append(flag)
        else:
            words += [f"{flag}={value}"] if str(value).startswith("-") else [flag, str(value)]
    return words


def flag_of(name: str) -> str:
    return "--" + name.replace("_", "-")


def _passed(options: Options) -> dict[str, Any]:
    return {flag_of(name): value for name, value in options.items() if value is not None and value is not False}


def _value(word: str) -> int | float | str:
    if re.fullmatch(r"-?(0|[1-9]\d*)", word):
        return int(word)
    return float(word) if re.fullmatch(r"-?(\d+\.\d*|\.\d+|\d+(?=[eE]))([eE][-+]?\d+)?|inf", word) else word
