"""Office programs keep a font, a size and a language for each of three kinds of script. A text needs the right one."""

from collections import Counter
from collections.abc import Iterable
from enum import IntEnum
from itertools import chain, islice
from typing import NamedTuple

from babel.core import get_global

from fairseq_cmpt.text.languages import identify, scripts_of
from fairseq_cmpt.text.scripts import runs_leftwards, script_of

_EAST_ASIAN = "Hani Hira Kana Hang Bopo Yiii"
_COMPLEX = "Tibt Mong Thai Laoo Khmr Mymr Deva Beng Guru Gujr Orya Taml Telu Knda Mlym Sinh"  # and all right-to-left


class Slot(IntEnum):
    WESTERN, EAST_ASIAN, COMPLEX = range(3)


class Writing(NamedTuple):
    script: str
    tag: str = ""  # of the language. Office wants a region, and a script only if that is not the usual one.

    @classmethod
    def of_language(cls, language: str) -> "Writing":
        base, script, region, _ = identify(language)
        likely = get_global("likely_subtags")
        usual = str(likely.get(f"{base}_{script}") or likely.get(base, "")).split("_")
        region = region or (usual[2] if usual[2:] else None)
        is_usual = base == "zh" or f"_{script}_" in str(likely.get(base))
        tag = "-".join(filter(None, [base, None if is_usual else script, region]))
        return cls(next(iter(scripts_of(language)), script or "Latn"), tag)

    @classmethod
    def of_text(cls, texts: Iterable[str]) -> "Writing":
        """The script of most letters at the text's start."""
        scripts = Counter(map(script_of, islice(filter(str.isalpha, chain.from_iterable(texts)), 5000)))
        return cls(max(filter(None, scripts), key=scripts.__getitem__, default="Latn"))

    @property
    def is_right_to_left(self) -> bool:
        return runs_leftwards(self.script)

    @property
    def slot(self) -> Slot:
        if self.is_right_to_left or self.script in _COMPLEX:
            return Slot.COMPLEX
        return Slot.EAST_ASIAN if self.script in _EAST_ASIAN else Slot.WESTERN
