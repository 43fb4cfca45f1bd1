"""Splits a dictionary's cell into its senses, without their numbers, their parts of speech or remarks."""

import regex

from fairseq_cmpt.text.punctuation import CLAUSE_STOPS, PAUSES
from fairseq_cmpt.text.scripts import characters_of, signs_meaning
from fairseq_cmpt.text.words import UNSPACED, words_of

_OPENING, _CLOSING = r"(（\[【〔〈<", r")）\]】〕〉>"
_PLAIN = rf"[^{_OPENING}{_CLOSING}]*+"
_REMARK = regex.compile(rf"[{_OPENING}]{_PLAIN}(?:[{_OPENING}]{_PLAIN}[{_CLOSING}]{_PLAIN})*+[{_CLOSING}]")  # two deep
_NUMBER = r"(?<![\d.a-zA-Z])[1-9][.)）、．](?=\s*\p{L})|[①-⑳]"
_PART_OF_SPEECH = r"(?<![^\s;,])(?:n|v[it]?|adj|adv|prep|pron|conj|num|interj)\.(?=\s|\P{ASCII}|$)"
_SLASH = r"\s/\s|(?<=\P{ASCII})[/／]"  # not that of km/h
_BETWEEN_SENSES = regex.compile(rf"[;|{signs_meaning(';')}]|{_NUMBER}|{_PART_OF_SPEECH}|{_SLASH}")
_BETWEEN_SYNONYMS = regex.compile(rf"[{PAUSES}{CLAUSE_STOPS}]|,(?!\d)")
_HAS_NO_SPACES = regex.compile(rf"[{UNSPACED}]")
_MOST_WORDS, _MOST_SYLLABLES = 6, 10  # a longer text is a definition, and its commas part no synonyms


def senses_of(cell: str) -> list[str]:
    """Gives `dog` and `hound` for `1. dog 2. hound (old)`."""
    text = " ".join(_REMARK.sub("", cell).split())
    senses = (one for part in _BETWEEN_SENSES.split(text) for one in _synonyms(part))
    return [sense.strip(" " + characters_of("joiners")) for sense in senses if words_of(sense)]


def _synonyms(sense: str) -> list[str]:
    parts, most = _BETWEEN_SYNONYMS.split(sense), _MOST_SYLLABLES if _HAS_NO_SPACES.search(sense) else _MOST_WORDS
    return parts if all(len(words_of(part)) <= most for part in parts) else [sense]
