"""What a tokenizer that is not lossless fails to show its model."""

import unicodedata
from collections import Counter
from collections.abc import Sequence

from fairseq_cmpt.text.normalization import normalize
from fairseq_cmpt.text.tokenizer import Tokenizer

_SUFFIX_SEPARATOR = "\u202f"  # a space to Unicode, but part of a Mongolian word


def lost_characters(tokenizer: Tokenizer, text: str, ids: Sequence[int]) -> list[str]:
    """Those of `text` that its `ids` leave out or give as unknown. One that is read in its plain form is not lost."""
    unread = tokenizer.unread_ids
    read = tokenizer.decode(index for index in ids if index not in unread)
    if read == (text := normalize(text, tokenizer.normalization)):
        return []
    missing = Counter(_plain(text)) - Counter(_plain(read))
    return [character for character in dict.fromkeys(text) if any(map(missing.get, _plain(character)))]


def folded_characters(tokenizer: Tokenizer, text: str, ids: Sequence[int]) -> dict[str, str]:
    """Those that are read in their plain form, such as a full-width comma, with that form."""
    read = set(tokenizer.decode(ids))
    forms = {character: unicodedata.normalize("NFKC", character) for character in text if character not in read}
    return {one: form for one, form in forms.items() if form != one and form.strip() and read.issuperset(form)}


def named(characters: Sequence[str], most: int = 8) -> str:
    """For a message. What would not show gets its number."""
    shown = [c if unicodedata.category(c)[0] in "LNPS" else f"U+{ord(c):04X}" for c in characters[:most]]
    return " ".join(shown) + (f" and {len(characters) - most} more" if len(characters) > most else "")


def _plain(text: str) -> str:
    """Without the differences that no reader would miss."""
    return _SUFFIX_SEPARATOR.join(
        "".join(unicodedata.normalize("NFKD", part).split()) for part in text.split(_SUFFIX_SEPARATOR)
    )
