"""Adds to a trained model's vocabulary the pieces that a new corpus needs. No id moves.

Every added piece holds a character that the vocabulary could not spell well, so other text is segmented as before.
"""

import logging
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any

import regex
from sentencepiece import SentencePieceProcessor
from sentencepiece.sentencepiece_model_pb2 import ModelProto, TrainerSpec

from fairseq_cmpt.text.languages import scripts_of
from fairseq_cmpt.text.segmenters import BYTE_PIECES, SPACE_MARK, byte_pairs, in_byte_alphabet
from fairseq_cmpt.text.tokenizer import Tokenizer
from fairseq_cmpt.text.transforms import transform_for_training
from fairseq_cmpt.text.vocabulary_training import MIN_VOCABULARY_SIZE, parts_of, train_sentencepiece

logger = logging.getLogger(__name__)

_Entry = ModelProto.SentencePiece
_CHARACTERS_PER_PIECE, _MOST_PIECES = 30, 8000  # for each language
_LEAST_USES = 4  # for a piece of several characters to be kept
_MAX_BYTE_SHARE = 0.05  # the share of byte pieces tolerated in a language that the model knows
# Normalisers fold these. They get pieces even if the corpus lacks them, for the model's other languages.
_OFTEN_FOLDED = "\t\u00a0\u200c\u200d\u202f\u3000…！（），：；？"
_LETTER = regex.compile(r"[\p{L}\p{M}]")


def grow(
    tokenizer: Tokenizer, samples: Mapping[str, Sequence[str]], max_byte_share: float = _MAX_BYTE_SHARE
) -> Tokenizer:
    """Returns a vocabulary that spells the `samples` of each language without unknowns or bytes, and alters no text."""
    listed, transforms = tokenizer.listed(), tokenizer.transforms
    samples = {code: [transform_for_training([line], transforms)[0] for line in samples[code]] for code in samples}
    if listed.cutting == "spaces":
        grown = listed.with_pieces(word for lines in samples.values() for line in lines for word in line.split())
    elif listed.cutting == "byte_level":
        grown = _grow_byte_level(listed, samples)
    else:
        grown = listed
        for field, old in listed.sentencepiece_models.items():
            own = {
                language: lines
                for language, lines in samples.items()
                if (listed.for_language(language) is listed) == (field == "model")
            }
            model = _grown_model(replace(listed, model=old, target_model=b""), own, max_byte_share)
            texts = (entry.piece for entry in model.pieces if entry.type in (_Entry.NORMAL, _Entry.BYTE))
            grown = grown.with_pieces(texts, **{field: model.SerializeToString()})
    if len(grown) == len(tokenizer) and tokenizer.is_lossless:
        return tokenizer
    logger.info("the model's vocabulary of %s gains %s pieces", f"{len(listed):,}", f"{len(grown) - len(listed):,}")
    return grown


def _grown_model(tokenizer: Tokenizer, samples: Mapping[str, Sequence[str]], max_byte_share: float) -> Any:
    model = _lossless_model(tokenizer)
    segmenter, lone_letters, learnt = _processor(model), _lone_letters(tokenizer), dict[str, float]()
    characters = {SPACE_MARK: None} | dict.fromkeys(
        character for character in _OFTEN_FOLDED if character not in tokenizer.processor.normalize(f"0{character}0")
    )
    for language, lines in samples.items():
        pieces = list(chain.from_iterable(segmenter.encode([line.replace(SPACE_MARK, "") for line in lines])))
        byte_of = {segmenter.piece_to_id(piece): byte for byte, piece in enumerate(BYTE_PIECES)}
        in_bytes = bytes(byte_of[piece] for piece in pieces if piece in byte_of)
        is_known = tokenizer.is_lossless and tokenizer.own_code(language) in tokenizer.languages
        if not is_known or len(in_bytes) > max_byte_share * len(pieces):
            missing = dict.fromkeys(sorted(set(in_bytes.decode().replace(SPACE_MARK, "")) - set("\0\n\r")))
            characters |= missing
            learnt = _learn(lines, lone_letters.union(missing), _is_bpe(model)) | learnt
    lowest = min(entry.score for entry in model.pieces)
    if _is_bpe(model):  # a score is the order of merging, and the old merges come first
        learnt = {piece: lowest - place for place, piece in enumerate(learnt, 1)}
    _add(model, {character: learnt.get(character, lowest) for character in characters})
    longer = {piece: score for piece, score in learnt.items() if len(piece) > 1}
    uses = _processor(model, longer).encode(list(chain(*samples.values())), out_type=str)
    _add(model, _worth_keeping(longer, uses, _is_bpe(model)))
    return model


def _lossless_model(tokenizer: Tokenizer) -> Any:
    """Returns the tokenizer's SentencePiece model with byte fallback, no normaliser, and only pieces that have ids."""
    old, listed = ModelProto.FromString(tokenizer.model), set(tokenizer.pieces_by_id.values())
    model = ModelProto(trainer_spec=old.trainer_spec, normalizer_spec=old.normalizer_spec)
    model.trainer_spec.byte_fallback = True
    model.normalizer_spec.name, model.normalizer_spec.precompiled_charsmap = "identity", b""
    model.normalizer_spec.remove_extra_whitespaces = False
    for entry in old.pieces:
        if entry.piece in listed or entry.type in (_Entry.UNKNOWN, _Entry.CONTROL, _Entry.BYTE):
            model.pieces.append(entry)
        elif _is_bpe(model) and len(entry.piece) > 1:  # a merge may still lead through it
            model.pieces.add(piece=entry.piece, score=entry.score, type=_Entry.UNUSED)
    _add(model, dict.fromkeys(BYTE_PIECES, 0), _Entry.BYTE)
    lowest = min(entry.score for entry in model.pieces)
    _add(model, {piece: lowest for piece in tokenizer.pieces_by_id.values() if len(piece) == 1})
    return model


def _grow_byte_level(tokenizer: Tokenizer, samples: Mapping[str, Sequence[str]]) -> Tokenizer:
    """Grows a byte-level BPE. A new character's bytes merge first, and the new longer pieces last."""
    model, lines = ModelProto.FromString(tokenizer.model), list(chain(*samples.values()))
    missing = sorted(character for character in set("".join(lines)) if len(tokenizer.encode(character)) > 1)
    scores = [entry.score for entry in model.pieces]
    highest, lowest = max(scores), min(scores)
    beginnings = (shown[:end] for shown in map(in_byte_alphabet, missing) for end in range(2, len(shown) + 1))
    _add(model, dict.fromkeys(beginnings, highest + 1))
    learnt = (piece for own in samples.values() for piece in _learn(own, set(missing), is_bpe=True))
    shown = dict.fromkeys(in_byte_alphabet(piece.replace(SPACE_MARK, " ")) for piece in learnt)
    longer = {piece: lowest - place for place, piece in enumerate(shown, 1)}
    merger = _processor(model, longer)
    _add(model, _worth_keeping(longer, (byte_pairs(line, merger) for line in lines), is_bpe=True))
    added = (entry.piece for entry in model.pieces[len(scores) :])
    return tokenizer.with_pieces(added, model=model.SerializeToString())


def _lone_letters(tokenizer: Tokenizer) -> set[str]:
    """Returns the letters of scripts that the model barely saw: it has the letters, but no longer piece with them."""
    scripts = {"Latn", "Hani", *chain.from_iterable(map(scripts_of, tokenizer.languages))}
    is_at_home = regex.compile("|".join(rf"\p{{Script={script}}}" for script in sorted(scripts))).match
    pieces = [piece.removeprefix(SPACE_MARK) for piece in tokenizer.pieces_by_id.values()]
    lone = {piece for piece in pieces if len(piece) == 1} - set("".join(piece for piece in pieces if len(piece) > 1))
    return {letter for letter in lone if _LETTER.match(letter) and not is_at_home(letter)}


def _learn(lines: Sequence[str], wanted: set[str], is_bpe: bool) -> dict[str, float]:
    """Pieces that hold one of the `wanted` characters, with their scores, best first."""
    words = ([word for word in line.split(" ") if not wanted.isdisjoint(word)] for line in lines)
    if len(texts := [" ".join(of_line) for of_line in words if of_line]) < _LEAST_USES:
        return {}
    size = min(MIN_VOCABULARY_SIZE + sum(map(len, texts)) // _CHARACTERS_PER_PIECE, _MOST_PIECES)
    model = ModelProto.FromString(train_sentencepiece({"": texts}, size, "bpe" if is_bpe else "unigram"))
    entries = (entry for entry in model.pieces if entry.type == _Entry.NORMAL)
    return {entry.piece: entry.score for entry in entries if not wanted.isdisjoint(entry.piece)}


def _worth_keeping(scores: Mapping[str, float], uses: Iterable[list[str]], is_bpe: bool) -> dict[str, float]:
    """Returns the pieces that the text uses often enough to learn, and BPE's intermediate merges for them."""
    counts = Counter(chain.from_iterable(uses))
    kept = {piece for piece in scores if counts[piece] >= _LEAST_USES}
    if is_bpe:
        kept |= parts_of(kept)
    return {piece: score for piece, score in scores.items() if piece in kept}


def _add(model: Any, scores: Mapping[str, float], kind: int = _Entry.NORMAL) -> None:
    present = {entry.piece for entry in model.pieces}
    model.pieces.extend(_Entry(piece=piece, score=scores[piece], type=kind) for piece in scores if piece not in present)


def _processor(model: Any, more: Mapping[str, float] | None = None) -> SentencePieceProcessor:
    copy = ModelProto.FromString(model.SerializeToString())
    _add(copy, more or {})
    return SentencePieceProcessor(model_proto=copy.SerializeToString())


def _is_bpe(model: Any) -> bool:
    return model.trainer_spec.model_type == TrainerSpec.BPE
