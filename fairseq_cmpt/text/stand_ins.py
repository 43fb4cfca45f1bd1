"""The short strings that a model reads and writes in place of what must come through unchanged.

They are Qt's placeholders, which any model trained on software messages already copies. A new model's training teaches
it to copy them, and every language's shortlist holds their pieces. Training and translation both use `StandIns`.
"""

import re
from collections import Counter
from collections.abc import Iterable, Sequence

STAND_INS = tuple(f"%{number}" for number in range(1, 10))
# A model may widen the sign, put a space after it, or write a number right behind the stand-in.
_AS_WRITTEN = re.compile(r"(?:[%％]|(?<!\d)[%％] )(\d)(\d*(?:\.\d+)*)")
_NUMBER = re.compile(r"\d+(?:\.\d+)*")

Place = tuple[int, int]


class StandIns:
    """A sentence, or both sides of a pair, with a stand-in for each of the first nine spans that all sides have."""

    def __init__(self, sides: Sequence[str], spans: Sequence[Iterable[Place]]) -> None:
        """`spans` has, for each side, where its spans start and end."""
        found = list(map(_by_occurrence, sides, spans))
        shared = [span for span in found[0] if all(span in of_side for of_side in found)][: len(STAND_INS)]
        rest = " ".join(_replaced(*side, dict.fromkeys(shared, " ")) for side in zip(sides, found, strict=True))
        # Uyghur writes 5% as %5, which must not be taken for a stand-in.
        free = (one for one in STAND_INS if one not in rest and one[::-1] not in rest)
        chosen = dict(zip(shared, free, strict=False))
        self.sides = [_replaced(*side, chosen) for side in zip(sides, found, strict=True)]
        self.originals = {stand_in: text for (text, _), stand_in in chosen.items()}
        self._rest = rest

    def restore(self, translation: str) -> str:
        """With the span in place of each stand-in."""
        return _AS_WRITTEN.sub(self._original, translation) if self.originals else translation

    def _original(self, written: re.Match[str]) -> str:
        is_percentage = written[2] and written[1] + written[2] in _NUMBER.findall(self._rest)
        if is_percentage or (original := self.originals.get(f"%{written[1]}")) is None:
            return written[0]
        return original + written[2]


def _by_occurrence(text: str, spans: Iterable[Place]) -> dict[tuple[str, int], Place]:
    """By a span's text, and how often that has come before."""
    found, seen = {}, Counter[str]()
    for start, end in spans:
        found[text[start:end], seen[text[start:end]]] = start, end
        seen[text[start:end]] += 1
    return found


def _replaced(text: str, spans: dict[tuple[str, int], Place], stand_ins: dict[tuple[str, int], str]) -> str:
    for span, (start, end) in reversed(spans.items()):
        if span in stand_ins:
            gap = " " if text[end : end + 1].isdecimal() else ""
            text = text[:start] + stand_ins[span] + gap + text[end:]
    return text
