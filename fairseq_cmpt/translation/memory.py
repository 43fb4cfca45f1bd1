"""Approved translations, which are reused exactly."""

import re
from collections.abc import Mapping
from functools import cached_property

from fairseq_cmpt.text.spellings import fold


class Memory(dict[str, str]):
    """By source text, its approved translation."""

    def __init__(self, pairs: Mapping[str, str] | None = None) -> None:
        stripped = ((source.strip(), target.strip()) for source, target in (pairs or {}).items())
        super().__init__((source, target) for source, target in stripped if source and target)

    def translation(self, text: str) -> str | None:
        """With the white space that `text` has around it. Another spelling of a source finds it too."""
        if not (core := text.strip()) or (approved := self.get(core) or self._folded.get(_key(core))) is None:
            return None
        start = text.index(core)
        return text[:start] + approved + text[start + len(core) :]

    @cached_property
    def _folded(self) -> dict[str, str]:
        return {_key(source): target for source, target in self.items()}


def _key(text: str) -> str:
    return re.sub(r"[^\S\u202f]+", " ", fold(text)).strip()
