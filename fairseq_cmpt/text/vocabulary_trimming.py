"""Fits an imported SentencePiece vocabulary, such as XLM-R's, to a corpus."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from itertools import chain, islice

from fairseq_cmpt.support.errors import UserError, import_extra
from fairseq_cmpt.text.tokenizer import SPACE_MARK, Tokenizer

_BATCH_LINES = 2000
_MIN_OCCURRENCES = 2  # of a character that gets a new piece; a rarer one is spelled in bytes


def trim(tokenizer: Tokenizer, lines: Iterable[str]) -> tuple[Tokenizer, list[list[int]]]:
    """A lossless vocabulary of the pieces that `lines` use, their other characters, and the bytes.

    Also gives, for each new id, the old ids that stood for its text.
    """
    schema = import_extra("sentencepiece.sentencepiece_model_pb2", "huggingface")
    model = schema.ModelProto.FromString(tokenizer.model)
    if model.trainer_spec.model_type != model.trainer_spec.UNIGRAM:
        raise UserError("only a unigram vocabulary can be trimmed; leave out --trim-to")
    model.normalizer_spec.name, model.normalizer_spec.precompiled_charsmap = "identity", b""
    model.normalizer_spec.remove_extra_whitespaces = False
    used, characters = _usage(Tokenizer(model.SerializeToString(), normalization=tokenizer.normalization), lines)

    piece = schema.ModelProto.SentencePiece
    normal = [entry for entry in model.pieces if entry.type == piece.NORMAL]
    kept = [entry for entry in normal if entry.piece in used or entry.piece in characters]
    known, rarest = {entry.piece for entry in kept}, min(entry.score for entry in normal)
    unknown = [c for c, count in characters.most_common() if count >= _MIN_OCCURRENCES and c not in known]
    pieces = [
        *(entry for entry in model.pieces if entry.type in (piece.UNKNOWN, piece.CONTROL)),
        *(piece(piece=f"<0x{byte:02X}>", type=piece.BYTE) for byte in range(256)),
        *kept,
        *(piece(piece=character, score=rarest) for character in unknown),
    ]
    trimmed_model = schema.ModelProto(trainer_spec=model.trainer_spec, normalizer_spec=model.normalizer_spec)
    trimmed_model.pieces.extend(pieces)
    trimmed_model.trainer_spec.byte_fallback = True
    trimmed = replace(tokenizer, model=trimmed_model.SerializeToString())
    return trimmed, _origins(trimmed, tokenizer)


def _usage(tokenizer: Tokenizer, lines: Iterable[str]) -> tuple[set[str], Counter[str]]:
    remaining, ids, characters = iter(lines), set[int](), Counter({SPACE_MARK: _MIN_OCCURRENCES})
    while batch := list(islice(remaining, _BATCH_LINES)):
        ids.update(chain.from_iterable(tokenizer.encode_batch(batch)))
        characters.update("".join(batch).replace(" ", SPACE_MARK))
    return {
        piece for index, (piece, _) in enumerate(tokenizer.pieces, tokenizer.first_piece) if index in ids
    }, characters


def _origins(trimmed: Tokenizer, whole: Tokenizer) -> list[list[int]]:
    """A new piece, such as a full-width comma, stands for what the old vocabulary folded it to."""
    space = whole.ids.get(SPACE_MARK)
    origins = []
    for index, symbol in enumerate(trimmed.symbols):
        if symbol in whole.ids:
            origins.append([whole.ids[symbol]])
        else:
            old = [] if index in trimmed.byte_ids else whole.encode(trimmed.decode([index]))
            origins.append([piece for piece in old if piece != space] or [whole.unk])
    return origins
