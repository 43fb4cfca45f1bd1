"""Finds a text's words in any script. Where a script has no spaces, a word is a syllable or a character."""

from collections.abc import Iterable

import regex

from fairseq_cmpt.text.scripts import SCRIPTS, characters_of

UNSPACED = "".join(rf"\p{{sc={code}}}" for code, one in SCRIPTS.items() if not one.separator)
# Bribri and Guarani write a consonant as an apostrophe, and Mongolian joins a last vowel with U+180E.
SPACED_WORD = rf"[\p{{L}}--[{UNSPACED}]](?:[\p{{L}}\p{{M}}\u180e\u200c\u200d--[{UNSPACED}]]|['’])*"
_WORD = regex.compile(rf"({SPACED_WORD}|\p{{L}}\p{{M}}*|\d+)", regex.VERSION1)
_JOINERS = ("", *characters_of("joiners"))


def words_of(text: str) -> list[str]:
    """Returns the words and the runs of digits, in lower case."""
    return _WORD.findall(text.lower())


class WordSplitter:
    """Splits text into words. It keeps the syllables or characters of a known compound together, the longest first."""

    def __init__(self, compounds: Iterable[str] = ()) -> None:
        self._compounds, self._most_parts = set[str](), dict[str, int]()
        for parts in (_WORD.split(compound)[1:-1] for compound in compounds):
            if len(parts) > 1 and all(gap in _JOINERS for gap in parts[1::2]):
                self._compounds.add("".join(parts))
                self._most_parts[parts[0]] = max(len(parts), self._most_parts.get(parts[0], 0))

    def __call__(self, text: str) -> list[str]:
        """Returns all of the text in parts. Words have the odd indices, and what lies between them the even ones."""
        parts = _WORD.split(text)
        if self._most_parts.keys().isdisjoint(parts):
            return parts
        joined, start = parts[:1], 1
        while start < len(parts):
            size = min(self._most_parts.get(parts[start], 1), len(parts) - 1 - start)
            while size > 1 and "".join(parts[start : start + size]) not in self._compounds:
                size -= 2
            joined += ["".join(parts[start : start + size]), parts[start + size]]
            start += size + 1
        return joined
