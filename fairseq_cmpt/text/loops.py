"""Tells a translation that goes round in circles from repetition that its language or its source has."""

import re

import regex

from fairseq_cmpt.text.scripts import is_unspaced
from fairseq_cmpt.text.spellings import LETTER

_REPEAT = re.compile(r"(.{1,60}?)\1{2,}")
_SAID_TWICE = re.compile(r"(?<![a-z])(\w{2,30}) ?\1(?![a-z])")  # as "very very" is, which may well become three
_PUNCTUATION = regex.compile(r"[\s\p{P}\p{S}]+")
# Words have short runs of their own, like hahaha, XXXIII and the Mongolian for "open".
_MOST_ROUNDS_IN_A_WORD = 4


def loops(translation: str, source: str) -> bool:
    """True if words come three times in a row or more, and more often than anything does in `source`."""
    rounds = _most_rounds(translation)
    if not rounds or (rounds == 3 and _SAID_TWICE.search(_PUNCTUATION.sub(" ", source.casefold()))):
        return False
    return rounds > _most_rounds(source)


def _most_rounds(text: str) -> int:
    most = 0
    for repeat in _REPEAT.finditer(_PUNCTUATION.sub(" ", f" {text.casefold()} ")):
        unit, rounds = repeat[1], len(repeat[0]) // len(repeat[1])
        is_words = " " in unit or (len(unit) > 1 and is_unspaced(unit[0]))
        if LETTER.search(unit) and (is_words or rounds > _MOST_ROUNDS_IN_A_WORD):
            most = max(most, rounds)
    return most
