"""Trims an imported vocabulary to the pieces that a corpus needs."""

import unicodedata
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from itertools import chain, islice, pairwise
from typing import Any

from sentencepiece.sentencepiece_model_pb2 import ModelProto

from fairseq_cmpt.text.scripts import script_of
from fairseq_cmpt.text.segmenters import BYTE_PIECES, SPACE_MARK
from fairseq_cmpt.text.tokenizer import Tokenizer

_BATCH_LINES = 2000
_MIN_OCCURRENCES = 2  # for a character to get a new piece; a rarer one is spelled in bytes
_END_OF_LATIN = "\u0250"


def trim(tokenizer: Tokenizer, lines: Iterable[str]) -> tuple[Tokenizer, list[list[int]]]:
    """The smaller vocabulary and, for each of its ids, the old ids that stood for its text."""
    if tokenizer.listing:
        return _without_unused(tokenizer, lines)
    return _lossless(tokenizer, lines)


def _without_unused(tokenizer: Tokenizer, lines: Iterable[str]) -> tuple[Tokenizer, list[list[int]]]:
    """Trims a translator's vocabulary so that `lines` are segmented exactly as before. No piece is added."""
    models = {name: ModelProto.FromString(model) for name, model in tokenizer.sentencepiece_models.items()}
    segmenters = [replace(tokenizer, model=model) for model in tokenizer.sentencepiece_models.values()] or [tokenizer]
    pieces, remaining, used = tokenizer.pieces_by_id, iter(lines), set[int]()
    while batch := list(islice(remaining, _BATCH_LINES)):
        used.update(index for segmenter in segmenters for ids in segmenter.encode_batch(batch) for index in ids)
    texts = {pieces[index] for index in used if index in pieces}
    # Other text in the same scripts then comes in smaller pieces, but has no more unknown ones.
    scripts = set(map(_script, set("".join(texts)))) | {None}
    texts |= {piece for piece in pieces.values() if len(piece) == 1 and _script(piece) in scripts}
    texts |= {pieces[index] for index in tokenizer.byte_ids}
    steps = {name: _with_merge_steps(texts, model) for name, model in models.items()}
    for name, model in models.items():
        kept = [entry for entry in model.pieces if entry.type != entry.NORMAL or entry.piece in steps[name]]
        model.ClearField("pieces")
        model.pieces.extend(kept)

    texts = texts.union(*steps.values())
    rows = [
        index
        for index, symbol in enumerate(tokenizer.symbols)
        if (pieces[index] in texts if index in pieces else not symbol.startswith("<unused:"))
    ]
    changes: dict[str, Any] = {name: model.SerializeToString() for name, model in models.items()}
    new_ids = {old: new for new, old in enumerate(rows)}
    for name in ("controls", "tags", "unread", "unwritten"):
        changes[name] = tuple(new_ids[old] for old in getattr(tokenizer, name) if old in new_ids)
    changes["any_tag"] = None if tokenizer.any_tag is None else new_ids[tokenizer.any_tag]
    listing = "\n".join(tokenizer.symbols[row] for row in rows)
    return replace(tokenizer, listing=listing, **changes), [[row] for row in rows]


def _lossless(tokenizer: Tokenizer, lines: Iterable[str]) -> tuple[Tokenizer, list[list[int]]]:
    """Trims an untrained vocabulary to the pieces that `lines` use, and adds their other characters and the bytes."""
    model = ModelProto.FromString(tokenizer.model)
    model.normalizer_spec.name, model.normalizer_spec.precompiled_charsmap = "identity", b""
    model.normalizer_spec.remove_extra_whitespaces = False
    used, characters = _usage(Tokenizer(model.SerializeToString(), normalization=tokenizer.normalization), lines)

    piece, used = model.SentencePiece, _with_merge_steps(used, model)
    normal = [entry for entry in model.pieces if entry.type == piece.NORMAL]
    kept = [entry for entry in normal if entry.piece in used or entry.piece in characters]
    known, rarest = {entry.piece for entry in kept}, min(entry.score for entry in normal)
    unknown = [c for c, count in characters.most_common() if count >= _MIN_OCCURRENCES and c not in known]
    pieces = [
        *(entry for entry in model.pieces if entry.type in (piece.UNKNOWN, piece.CONTROL)),
        *(piece(piece=byte, type=piece.BYTE) for byte in BYTE_PIECES),
        *kept,
        *(piece(piece=character, score=rarest) for character in unknown),
    ]
    trimmed_model = ModelProto(trainer_spec=model.trainer_spec, normalizer_spec=model.normalizer_spec)
    trimmed_model.pieces.extend(pieces)
    trimmed_model.trainer_spec.byte_fallback = True
    trimmed = replace(tokenizer, model=trimmed_model.SerializeToString())
    return trimmed, _origins(trimmed, tokenizer)


def _script(character: str) -> str | None:
    """Returns a character's script, or None for Latin letters, digits and signs, which any text may hold."""
    is_common = character < _END_OF_LATIN or unicodedata.category(character)[0] not in "LM"
    return None if is_common else script_of(character)


def _with_merge_steps(pieces: set[str], model: Any) -> set[str]:
    """Returns `pieces` with the smaller ones that BPE merges on its way to them."""
    if model.trainer_spec.model_type != model.trainer_spec.BPE:
        return pieces
    scores, needed = {entry.piece: entry.score for entry in model.pieces}, set(pieces)
    for parts in map(list, pieces):
        needed.update(parts)
        while merges := [(-scores[a + b], i) for i, (a, b) in enumerate(pairwise(parts)) if a + b in scores]:
            _, place = min(merges)
            parts[place : place + 2] = [parts[place] + parts[place + 1]]
            needed.add(parts[place])
    return needed


def _usage(tokenizer: Tokenizer, lines: Iterable[str]) -> tuple[set[str], Counter[str]]:
    remaining, ids, characters = iter(lines), set[int](), Counter({SPACE_MARK: _MIN_OCCURRENCES})
    while batch := list(islice(remaining, _BATCH_LINES)):
        ids.update(chain.from_iterable(tokenizer.encode_batch(batch)))
        characters.update("".join(batch).replace(" ", SPACE_MARK))
    used = {piece for index, piece in tokenizer.pieces_by_id.items() if index in ids}
    return used, characters


def _origins(trimmed: Tokenizer, whole: Tokenizer) -> list[list[int]]:
    """Returns the old ids for each trimmed id. A new piece, like a full-width comma, gets those it was folded to."""
    space = whole.ids.get(SPACE_MARK)
    origins = []
    for index, symbol in enumerate(trimmed.symbols):
        if symbol in whole.ids:
            origins.append([whole.ids[symbol]])
        else:
            old = [] if index in trimmed.byte_ids else whole.encode(trimmed.decode([index]))
            origins.append([piece for piece in old if piece != space] or [whole.unk])
    return origins
