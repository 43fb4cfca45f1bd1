"""A Hugging Face tokenizer as one of ours, with the same ids. `transformers` reads it, and is not needed afterwards."""

import base64
import json
import logging
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from sentencepiece.sentencepiece_model_pb2 import ModelProto

from fairseq_cmpt.saved.interop.pretrained import SENTENCEPIECE_FILE, Pretrained
from fairseq_cmpt.support.errors import UserError, import_extra
from fairseq_cmpt.text.framing import their_framings
from fairseq_cmpt.text.model_codes import code_in_tag, users_codes
from fairseq_cmpt.text.segmenters import BYTE_PIECES
from fairseq_cmpt.text.tokenizer import MASK, UNKNOWN, Tokenizer

logger = logging.getLogger(__name__)

_PROBES = ("The dog runs, and the cat sleeps.", "It's 12 o'clock (or so)!", "你好，世界。")


def read_tokenizer(source: Pretrained, settings: dict[str, Any], size: int, framing: str = "") -> Tokenizer:
    """Converts the tokenizer of a model with `size` embeddings. By default, it keeps the original's special tokens."""
    theirs = _loaded(source, settings, size)
    ids = theirs.get_vocab() | getattr(theirs, "lang_token_to_id", {})
    tags = {index: code for name, index in ids.items() if (code := code_in_tag(name)) and index < size}
    controls = {*theirs.all_special_ids, *tags, *(i for i, one in theirs.added_tokens_decoder.items() if one.special)}
    names = {index: name for name, index in ids.items()}
    if beyond := [name for index, name in names.items() if index >= size and index not in controls]:
        raise UserError(f"{source.source} has {size:,} embeddings, and none for its tokenizer's {beyond[0]!r}")

    if theirs.is_fast:
        segmenter = _converted(theirs, {names[index] for index in controls}, source)
    elif hasattr(theirs, "spm_files"):  # Marian's
        model, target_model = (Path(path).read_bytes() for path in theirs.spm_files)
        segmenter = {"model": model, "target_model": target_model if target_model != model else b""}
    elif hasattr(theirs, "sp_model"):
        segmenter = {"model": theirs.sp_model.serialized_model_proto()}
    else:
        raise UserError(f"{source.source} has a {type(theirs).__name__}, which is not read")
    tags = dict(sorted(tags.items()))
    ours = Tokenizer.of_pieces(
        pieces=[names.get(index, f"<unused:{index}>") for index in range(size)],
        controls=(index for index in range(size) if index in controls or index not in names),
        languages=tuple(users_codes(list(tags.values()))),
        tags=tuple(tags),
        framing=framing or _framing(theirs, settings["model_type"], bool(tags), source),
        **segmenter,
    )
    for probe in _PROBES:
        if ours.unk not in (found := ours.encode(probe)) and found != theirs.encode(probe, add_special_tokens=False):
            logger.warning("%s's own tokenizer cuts %r otherwise, so translations may differ", source.source, probe)
    return ours


def _loaded(source: Pretrained, settings: dict[str, Any], size: int) -> Any:
    transformers = import_extra("transformers", "huggingface")
    if not (source.has_tokenizer() or source.file(SENTENCEPIECE_FILE)):
        raise UserError(f"{source.source} has no tokenizer; save that of the model that it came from beside it")
    options = source.json("tokenizer_config.json")
    named, kind = options.get("tokenizer_class") or settings.get("tokenizer_class") or "", settings["model_type"]
    # NLLB has M2M-100's type, but not its vocab.json.
    is_nllb = kind == "m2m_100" and (named or "Nllb").startswith("Nllb") and not source.file("vocab.json")
    loader, given = transformers.NllbTokenizer if is_nllb else transformers.AutoTokenizer, {}
    if kind in ("m2m_100", "mbart") and not source.has_tokenizer():
        spare = size - source.sentencepiece().mask  # the embeddings that follow the pieces
        if is_nllb:
            # `transformers` numbers its mask token before the codes, which shifts them all, so it is given `<unk>`.
            given = {"mask_token": UNKNOWN, "extra_special_tokens": _after_nllbs_pieces(transformers, source)}
            if spare < len(given["extra_special_tokens"]) - 1:
                raise UserError(
                    f"{source.source} has too few embeddings for NLLB; if it is M2M-100, add its vocab.json"
                )
        elif not named and spare > len(transformers.models.mbart50.tokenization_mbart50.FAIRSEQ_LANGUAGE_CODES):
            loader = transformers.MBart50Tokenizer
    try:
        return loader.from_pretrained(source.source, trust_remote_code=False, **given)
    except Exception as error:  # `tokenizers` raises plain Exception
        cause = str(error).strip().partition("\n")[0][:120]
        raise UserError(f"{source.source}'s tokenizer does not load ({cause}); copy its files again") from None


def _after_nllbs_pieces(transformers: Any, source: Pretrained) -> list[str]:
    """Returns the tokens that follow NLLB's pieces: the language codes, then `<mask>`."""
    files = source.json("special_tokens_map.json") | source.json("tokenizer_config.json")
    listed = [one["content"] if isinstance(one, dict) else one for one in files.get("additional_special_tokens") or ()]
    published = transformers.models.nllb.tokenization_nllb.FAIRSEQ_LANGUAGE_CODES
    return list(dict.fromkeys([*(listed if any(map(code_in_tag, listed)) else published), MASK]))


def _framing(theirs: Any, model_type: str, has_tags: bool, source: Pretrained) -> str:
    names = theirs.convert_ids_to_tokens(theirs.encode(""))  # with <unk> if it lacks its default language
    around = " ".join("TAG" if code_in_tag(name) or (has_tags and name == UNKNOWN) else name for name in names)
    framings = their_framings(model_type, has_tags)
    if around not in framings:
        raise UserError(f"{source.source}'s tokenizer frames text with {around!r}, unlike every family that is read")
    return framings[around]


def _converted(theirs: Any, controls: set[str], source: Pretrained) -> dict[str, Any]:
    """A SentencePiece model that segments text as their `tokenizer.json` does."""
    described, model = json.loads(theirs.backend_tokenizer.to_str()), ModelProto()
    piece = model.SentencePiece
    segmenter, steps = described["model"], [*_steps(described["pre_tokenizer"]), *_steps(described["normalizer"])]
    is_byte_level = any(step["type"] == "ByteLevel" for step in steps)
    if segmenter["type"] == "Unigram":
        scores = dict(segmenter["vocab"])
    elif segmenter["type"] == "BPE":  # SentencePiece merges whichever pair makes the piece of the highest score
        model.trainer_spec.model_type = model.trainer_spec.BPE
        merged = dict.fromkeys("".join(pair) for pair in segmenter["merges"])
        scores = {text: -rank for rank, text in enumerate([*merged, *(c for c in segmenter["vocab"] if len(c) == 1)])}
    else:
        raise UserError(f"{source.source} has a {segmenter['type']} tokenizer; Unigram and BPE are read")

    model.pieces.append(piece(piece=UNKNOWN, type=piece.UNKNOWN))
    added = [text for text in theirs.get_added_vocab() if text not in controls and text not in scores]
    model.pieces.extend(piece(piece=text, type=piece.USER_DEFINED) for text in added)
    model.trainer_spec.byte_fallback = bool(segmenter.get("byte_fallback"))
    if model.trainer_spec.byte_fallback:
        model.pieces.extend(piece(piece=byte, type=piece.BYTE) for byte in BYTE_PIECES)
    no_text = {*controls, *BYTE_PIECES}
    model.pieces.extend(piece(piece=text, score=score) for text, score in scores.items() if text not in no_text)

    normalizer = model.normalizer_spec
    normalizer.add_dummy_prefix = not is_byte_level
    normalizer.remove_extra_whitespaces = theirs.tokenize("a  a") == theirs.tokenize("a a")
    for step in steps:
        if step["type"] == "Precompiled":
            normalizer.precompiled_charsmap = base64.b64decode(step["precompiled_charsmap"])
    return {"model": model.SerializeToString(), "cutting": "byte_level" if is_byte_level else "sentencepiece"}


def _steps(step: dict[str, Any] | None) -> Iterator[dict[str, Any]]:
    """The steps of a normaliser or a pre-tokenizer, with nested sequences flattened."""
    if step:
        yield step
        for part in step.get("normalizers") or step.get("pretokenizers") or ():
            yield from _steps(part)
