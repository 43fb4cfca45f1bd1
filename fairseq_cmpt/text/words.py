"""Finds a text's words in any script. Where a script has no spaces, a word is a syllable or a character."""

import regex

from fairseq_cmpt.text.scripts import SCRIPTS

UNSPACED = "".join(rf"\p{{sc={code}}}" for code, one in SCRIPTS.items() if not one.separator)
# Bribri and Guarani write a consonant as an apostrophe, and Mongolian joins a last vowel with U+180E.
SPACED_WORD = rf"[\p{{L}}--[{UNSPACED}]](?:[\p{{L}}\p{{M}}\u180e\u200c\u200d--[{UNSPACED}]]|['’])*"
_WORD = regex.compile(rf"{SPACED_WORD}|\p{{L}}\p{{M}}*|\d+", regex.VERSION1)


def words_of(text: str) -> list[str]:
    """Returns the words and the runs of digits, in lower case."""
    return _WORD.findall(text.lower())
