"""Encodes text with masks, for the mask decoder. Nowhere else does a marker in a text become a control id."""

from collections.abc import Sequence

from fairseq_cmpt.text.normalization import normalize
from fairseq_cmpt.text.tokenizer import MASK, Tokenizer

_STAND_IN = "\ufffc"  # no vocabulary joins it to a neighbour


def encode_with_masks(text: str, tokenizer: Tokenizer, mask: str = MASK) -> list[int]:
    """Encodes text in which each `mask` stands for one piece, together with the space before it."""
    *before, last = normalize(text, tokenizer.normalization).split(mask)
    first, *rest = [*(part.removesuffix(" ") for part in before), last]
    ids = tokenizer.encode(first)
    for part in rest:
        ids += [tokenizer.mask, *_continuation(part, tokenizer)]
    return ids


def filled(text: str, pieces: Sequence[str], mask: str = MASK) -> str:
    """Replaces each mask by its piece. The piece's own leading space, if any, replaces the typed one."""
    *before, last = text.split(mask)
    whole = "".join(part.removesuffix(" ") + piece for part, piece in zip(before, pieces, strict=True)) + last
    return whole.removeprefix(" ") if text.startswith(mask) else whole


def _continuation(text: str, tokenizer: Tokenizer) -> list[int]:
    if tokenizer.wordpiece:
        return tokenizer.encode(text)
    # SentencePiece would put a space before a text of its own.
    return [piece.id for piece in tokenizer.encode_with_offsets(_STAND_IN + text) if piece.start > 0]
