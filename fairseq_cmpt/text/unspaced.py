"""Where the pieces of a new vocabulary may begin and end in Tibetan and Chinese, which have no spaces between words."""

import re
from collections import Counter
from collections.abc import Iterable

_SYLLABLE = re.compile("[\u0f40-\u0fbc]{1,12}")
_UNIT = re.compile(f"{_SYLLABLE.pattern}\u0f0b?|[\u0f04-\u0f14]")  # a syllable with its tsheg, or a punctuation mark
_LETTERS = ("[\u0f0b\u0f40-\u0fbc]", "[\u4e00-\u9fff]")  # of Tibetan, with the tsheg, and of Chinese
_GAPS_PER_LETTER = 0.05  # with more, someone has split the text into words
_CODES = range(0x17000, 0x187EC)  # Tangut's: SentencePiece joins them only to one another, as it does any script
_LEAST_USES = 8  # a rarer syllable is left to BPE, which may still join its letters
_MOST_SYLLABLES = 3


class SyllableCode:
    """Writes each of the `most` commonest Tibetan syllables as one character, which a piece can only hold whole."""

    def __init__(self, text: str, most: int) -> None:
        common = [unit for unit, uses in Counter(_UNIT.findall(text)).most_common(most) if uses >= _LEAST_USES]
        taken = set(text)
        free = (chr(code) for code in _CODES if chr(code) not in taken)
        self._characters = dict(zip(common, free, strict=False))
        self._syllables = {ord(character): unit for unit, character in self._characters.items()}

    def packed(self, text: str) -> str:
        return _UNIT.sub(lambda unit: self._characters.get(unit[0], unit[0]), text)

    def unpacked(self, text: str) -> str:
        return text.translate(self._syllables)


def wordlike(pieces: Iterable[str], text: str) -> set[str]:
    """Without whole phrases, and without the space that would give a word a second piece at a line's start."""
    kept = {piece for piece in pieces if len(_SYLLABLE.findall(piece)) <= _MOST_SYLLABLES}
    for letter in _LETTERS:
        if len(re.findall(f"{letter} (?={letter})", text)) < _GAPS_PER_LETTER * len(re.findall(letter, text)):
            kept = {re.sub(f"^▁(?={letter})", "", piece) for piece in kept}
    return kept
