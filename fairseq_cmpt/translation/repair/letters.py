"""Tells by its letters what a model can translate, and what must be copied."""

import re
import unicodedata
from collections import Counter

from fairseq_cmpt.text.scripts import profile, script_of
from fairseq_cmpt.translation.repair.marking import MARKS

_FOREIGN = re.compile(r"[kKuU]*[uU][kKuUm]*|t(?:[tm ]*[tm])?")
_WORD = re.compile(r"([sStTuUkK])(?:\1|m)*")
_BETWEEN_MARKS = re.compile(rf"[^\s{MARKS}]+(?: [^\s{MARKS}]+)*")


class Letters(dict[int, str]):
    """For `str.translate`, which then gives a text's classes: one for each character, and a capital if it is Latin.

    s is a letter of a script that the model reads, and t of one that it only writes. Of other scripts, k is a stray
    letter that it knows, and u one that it never saw. m continues a word. All else is a space.
    """

    def __init__(self, sources: frozenset[str], targets: frozenset[str], alphabet: frozenset[str]) -> None:
        self._sources, self._targets, self._alphabet = sources, targets, alphabet
        self.shares_a_script = bool(sources & targets)

    def __missing__(self, code: int) -> str:
        character = chr(code)
        if not (script := script_of_letter(character)):
            return self.setdefault(code, "m" if unicodedata.category(character)[0] in "LM" else " ")
        stray = "k" if character in self._alphabet else "u"
        kind = "s" if script in self._sources else "t" if script in self._targets else stray
        return self.setdefault(code, kind.upper() if script == "Latn" else kind)


def script_of_letter(character: str) -> str:
    """Empty for what is no letter of one script."""
    is_letter = character.isalpha() and unicodedata.category(character) != "Lm" and character not in "ªº"
    return script_of(character) if is_letter else ""


def is_all_readable(classes: str) -> bool:
    return not classes.strip("sSm ")


def main_class(text: str, classes: str, is_source_named: bool) -> str:
    """s if the text is for translating, t if it is in the target's script, and u if it is in an unseen one."""
    weights = weights_of(text, classes)
    unseen = weights["u"] + weights["k"] * (not weights["s"])
    is_framed = (letters := classes.strip(" m"))[:1] == letters[-1:] == "t"  # as a command in a Chinese sentence is
    if weights["s"] and (is_source_named or (weights["s"] > weights["t"] + unseen and not is_framed)):
        return "s"
    return "t" if weights["t"] >= unseen else "u"


def foreign_words(text: str, classes: str) -> list[tuple[int, int]]:
    """Where a text has words in an unseen script, or in the target's. Latin ones are at home in any language."""
    if not classes.strip("sSkKTm "):
        return []
    return [run.span() for words in _FOREIGN.finditer(classes) for run in _BETWEEN_MARKS.finditer(text, *words.span())]


def weights_of(text: str, classes: str) -> Counter[str]:
    """By class, about how many hundredths of a word. Latin words count little, unless they are the source's own."""
    weights = Counter[str]()
    for word in _WORD.finditer(classes):
        kind, spelled = word[1], text[word.start() : word.end()]
        if kind.isupper():
            is_name = not spelled.islower() and not (word.start() == 0 and spelled.istitle())
            weight = (100 if kind == "S" else 10) // (10 if is_name else 1)
        else:
            script = profile(script_of(spelled[0]))
            weight = 25 * len(spelled) if not script.separator else 50 if script.joiners else 100
        weights[kind.lower()] += weight
    return weights
