"""Opt-in normalisation. Each rule knows its own script, so none needs to be told the language."""

import re
import unicodedata
from collections.abc import Callable, Iterable

from fairseq_cmpt.support.errors import UserError
from fairseq_cmpt.text.scripts import PRESENTATION_FORMS
from fairseq_cmpt.text.variants import SUFFIX_SEPARATOR

_PLAIN_FORMS = str.maketrans(PRESENTATION_FORMS)

SPACES = re.compile("[ \t]+")

# In this order, normalising twice is the same as once.
RULES: dict[str, Callable[[str], str]] = {
    "spaces": lambda text: SPACES.sub(" ", text).strip(" "),
    "uyghur": lambda text: text.translate(_PLAIN_FORMS),
    "mongolian": lambda text: SUFFIX_SEPARATOR.sub("\u202f", text),
    "nfc": lambda text: unicodedata.normalize("NFC", text),
}


def ordered_rules(names: Iterable[str]) -> tuple[str, ...]:
    """The named rules, in the one order in which rules apply."""
    wanted = set(names)
    if unknown := wanted - RULES.keys():
        raise UserError(f"unknown normalisation {', '.join(sorted(unknown))}; choose from {', '.join(RULES)}")
    return tuple(name for name in RULES if name in wanted)


def normalize(text: str, rules: Iterable[str]) -> str:
    for name in rules:
        text = RULES[name](text)
    return text
