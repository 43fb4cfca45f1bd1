"""Takes labels from words to pieces, by character offsets in the tokenisation that the model gets."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from operator import itemgetter
from typing import NamedTuple

from fairseq_cmpt.annotation.words import AnnotatedSentence, locate
from fairseq_cmpt.support.errors import UserError
from fairseq_cmpt.text.normalization import normalize
from fairseq_cmpt.text.segmenters import Piece
from fairseq_cmpt.text.tokenizer import Tokenizer

OBJECTIVES = ("pos", "parent", "synset")
NO_SYNSET = "no_syn"


class LabelledPiece(NamedTuple):
    id: int
    pos: str | None = None
    parent: str | None = None  # the symbol of the parent word's middle piece
    synset: str | None = None


def parse_objectives(text: str | None) -> tuple[str, ...]:
    named = set((text or "").lower().replace(",", " ").replace("+", " ").split())
    if named != {"none"} and (unknown := named - set(OBJECTIVES)):
        raise UserError(f"unknown objective {min(unknown)!r}; use any of {','.join(OBJECTIVES)}, or none alone")
    return tuple(objective for objective in OBJECTIVES if objective in named)


def label_pieces(sentence: AnnotatedSentence, tokenizer: Tokenizer) -> list[LabelledPiece]:
    """A piece belongs to the word that it shares most characters with, the first of equals.

    One that shares none, such as a bare space, belongs to the next word.
    """
    rules, words = tokenizer.normalization, sentence.words
    text = normalize(sentence.text, rules)
    forms = [w._replace(form=normalize(w.form, rules), token=w.token and normalize(w.token, rules)) for w in words]
    pieces = tokenizer.encode_with_offsets(text)
    # Normalising can join two words' characters into one.
    if (spans := locate(text, forms)) is None:
        return [LabelledPiece(piece.id) for piece in pieces]

    owners, touching = list[int | None](), [list[int]() for _ in words]
    for place, piece in enumerate(pieces):
        shared = _shared_characters(piece, spans)
        following = bisect_left(spans, (piece.start,))
        owners.append(max(shared, key=shared.__getitem__, default=following if following < len(spans) else None))
        for word in shared:
            touching[word].append(place)
    middles = [_middle_piece(word, places, pieces, owners) for word, places in enumerate(touching)]
    parents = [None if word.parent is None else middles[word.parent] for word in words]
    symbols = [None if parent is None else tokenizer.symbols[parent] for parent in parents]
    return [
        LabelledPiece(piece.id)
        if owner is None
        else LabelledPiece(piece.id, words[owner].pos, symbols[owner], words[owner].synset or NO_SYNSET)
        for piece, owner in zip(pieces, owners, strict=True)
    ]


def _middle_piece(word: int, touching: list[int], pieces: Sequence[Piece], owners: Sequence[int | None]) -> int | None:
    """The id of the middle one of the word's pieces. A word that owns no piece gets the one that it lies within."""
    own = [place for place in touching if owners[place] == word] or touching
    return pieces[own[len(own) // 2]].id if own else None


def _shared_characters(piece: Piece, spans: Sequence[tuple[int, int]]) -> dict[int, int]:
    """For each word that overlaps the piece, the number of characters that they share. `spans` are in order."""
    # All but the last byte piece of a character have an empty span at its start.
    end = max(piece.end, piece.start + 1)
    words = range(bisect_right(spans, piece.start, key=itemgetter(1)), bisect_left(spans, (end,)))
    shared = {word: min(end, spans[word][1]) - max(piece.start, spans[word][0]) for word in words}
    return {word: count for word, count in shared.items() if count > 0}
