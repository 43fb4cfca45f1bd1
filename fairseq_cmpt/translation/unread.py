"""Reports what an imported model's tokenizer keeps from the model, so that nothing vanishes in silence."""

import logging
import unicodedata
from collections import Counter
from collections.abc import Callable, Sequence

from fairseq_cmpt.text.normalization import normalize
from fairseq_cmpt.text.results import Doubt, Result, Severity
from fairseq_cmpt.text.tokenizer import Tokenizer

logger = logging.getLogger(__name__)

_SUFFIX_SEPARATOR = "\u202f"  # a space to Unicode, but part of a Mongolian word
_MOST_NAMED = 8


class UnreadCharacters:
    def __init__(self, tokenizer: Tokenizer) -> None:
        self._tokenizer, self._has_told_of_folding = tokenizer, False

    def report(self, texts: Sequence[str], found: list[list[Result]], respell: Callable[[str], str] = str) -> None:
        """Adds a doubt to the translations of each text. `respell` is what the repairs did to it on the way in."""
        for text, ids, ranks in zip(texts, self._tokenizer.encode_batch(texts), found, strict=True):
            lost = [one for one in self._lost(text, ids) if not self._is_read(respell(one))]
            for place, result in enumerate(ranks):
                # What was copied, as a placeholder or an emoji is, has come through.
                if missing := [character for character in lost if character not in result.text]:
                    severity = Severity.FAULT if any(map(str.isalnum, missing)) else Severity.CHECK
                    doubt = Doubt("unread", f"has characters that the model cannot read: {_named(missing)}", severity)
                    ranks[place] = result.with_doubts(doubt)

    def _is_read(self, text: str) -> bool:
        return bool(text.strip()) and not self._lost(text, self._tokenizer.encode(text))

    def _lost(self, text: str, ids: Sequence[int]) -> list[str]:
        """The characters that `ids` leave out, or give as unknown."""
        tokenizer = self._tokenizer
        read = tokenizer.decode(index for index in ids if index not in tokenizer.unread_ids)
        if read == (text := normalize(text, tokenizer.normalization)):
            return []
        missing = Counter(_plain(text)) - Counter(_plain(read))
        absent = [character for character in dict.fromkeys(text) if text.count(character) > read.count(character)]
        lost = [character for character in absent if any(map(missing.get, _plain(character)))]
        self._tell_of_folding([one for one in absent if one not in lost and unicodedata.category(one)[0] in "PSN"])
        return lost

    def _tell_of_folding(self, characters: list[str]) -> None:
        """Once, because the model was trained that way, and nearly every Chinese line has such a comma."""
        if characters and not self._has_told_of_folding:
            self._has_told_of_folding = True
            logger.warning(
                "this model reads characters like %s in their plain form, %s, until it is fine-tuned",
                *(_named(characters), _named(list(map(_plain, characters)))),
            )


def _named(characters: Sequence[str]) -> str:
    """What would not show gets its number."""
    shown = [one if unicodedata.category(one[0])[0] in "LNPS" else f"U+{ord(one[0]):04X}" for one in characters]
    return " ".join(shown[:_MOST_NAMED]) + f" and {len(shown) - _MOST_NAMED} more" * (len(shown) > _MOST_NAMED)


def _plain(text: str) -> str:
    """Without the differences that no reader would miss."""
    parts = (unicodedata.normalize("NFKD", part) for part in text.split(_SUFFIX_SEPARATOR))
    return _SUFFIX_SEPARATOR.join("".join(part.split()) for part in parts)
