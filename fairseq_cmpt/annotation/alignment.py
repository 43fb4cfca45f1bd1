"""Takes labels from words to pieces, by character offsets in the tokenisation that the model gets."""

from collections.abc import Sequence
from typing import NamedTuple

from fairseq_cmpt.annotation.words import Sentence, locate
from fairseq_cmpt.support.errors import UserError
from fairseq_cmpt.text.normalization import normalize
from fairseq_cmpt.text.tokenizer import Piece
from fairseq_cmpt.text.wordpieces import AnyTokenizer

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


def label_pieces(sentence: Sentence, tokenizer: AnyTokenizer) -> list[LabelledPiece]:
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

    owners = [_owner(piece, spans) for piece in pieces]
    middles = [_middle_piece(index, pieces, owners, spans) for index in range(len(words))]
    parents = [None if word.parent is None else middles[word.parent] for word in words]
    symbols = [None if parent is None else tokenizer.symbols[parent] for parent in parents]
    return [
        LabelledPiece(piece.id)
        if owner is None
        else LabelledPiece(piece.id, words[owner].pos, symbols[owner], words[owner].synset or NO_SYNSET)
        for piece, owner in zip(pieces, owners, strict=True)
    ]


def _owner(piece: Piece, spans: Sequence[tuple[int, int]]) -> int | None:
    shared = [_shared_characters(piece, span) for span in spans]
    if max(shared) > 0:
        return shared.index(max(shared))
    return next((index for index, (start, _) in enumerate(spans) if start >= piece.start), None)


def _middle_piece(
    word: int, pieces: Sequence[Piece], owners: Sequence[int | None], spans: Sequence[tuple[int, int]]
) -> int | None:
    """Of its own pieces that hold some of its text or, if it has none, of the one that it lies within."""
    touching = [index for index, piece in enumerate(pieces) if _shared_characters(piece, spans[word]) > 0]
    own = [index for index in touching if owners[index] == word] or touching
    return pieces[own[len(own) // 2]].id if own else None


def _shared_characters(piece: Piece, span: tuple[int, int]) -> int:
    # All but the last byte piece of a character have an empty span at its start.
    return min(max(piece.end, piece.start + 1), span[1]) - max(piece.start, span[0])
