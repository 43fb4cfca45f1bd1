"""Converts our tokenizer to one that stock `transformers` loads, with the same ids."""

import json
import logging
from pathlib import Path
from typing import Any

from sentencepiece.sentencepiece_model_pb2 import ModelProto

from fairseq_cmpt.support.errors import UserError
from fairseq_cmpt.text import normalization
from fairseq_cmpt.text.scripts import PRESENTATION_FORMS
from fairseq_cmpt.text.segmenters import SPACE_MARK
from fairseq_cmpt.text.tokenizer import MASK, SPECIALS, UNKNOWN, Tokenizer

logger = logging.getLogger(__name__)

# Ends a word after the "<" of anything spelled like a control token or a byte, so that it stays text.
_CONTROL_LOOKALIKE = r"<(?=(?:0x[0-9A-F]{2}|/?s|pad|unk|mask|lang:\w+)>)"
_NEVER = -1e4  # the score of a piece that has an id, but that the SentencePiece model never produces


def their_tokenizer(transformers: Any, tokenizer: Tokenizer, folder: Path, source: str | None) -> Any:
    """Returns a `transformers` tokenizer with the same ids, whose default source language is `source`.

    It is the family's own class where users expect its `src_lang` or its `text_target`.
    """
    if tokenizer.cutting == "byte_level":
        ids = {name: index for index, name in enumerate(their_names(tokenizer))}
        tags = [name for name in _controls(tokenizer) if name not in (*SPECIALS, MASK)]
        return transformers.BartTokenizer(ids, _merges(_parsed(tokenizer.model), ids), extra_special_tokens=tags)
    is_marian = tokenizer.framing in ("plain", "marian_multilingual") and tokenizer.cutting == "sentencepiece"
    if not (is_marian or tokenizer.needs_source_language):
        if tokenizer.source_frame(next(iter(tokenizer.languages), None)) != tokenizer.source_frame():
            raise UserError("transformers cannot prepare text as this model needs; use --format ctranslate2")
        return _fast_tokenizer(transformers, tokenizer)
    if tokenizer.normalization:
        raise UserError("transformers cannot normalise text as this model needs; use --format ctranslate2")
    if is_marian:
        return _marian_tokenizer(transformers, tokenizer, folder)
    assert source is not None
    return _m2m100_tokenizer(transformers, tokenizer, folder, source) or _with_source_tag(
        transformers, tokenizer, source
    )


def their_names(tokenizer: Tokenizer) -> list[str]:
    """Each id's token. Marian's tokenizer knows a tag only by its brackets, and NLLB's and mBART's allow no colon."""
    names = [tokenizer.pieces_by_id.get(index, symbol) for index, symbol in enumerate(tokenizer.symbols)]
    for language, tag in zip(tokenizer.languages, tokenizer.tags, strict=True):
        if names[tag].startswith("<lang:") and tokenizer.framing == "marian_multilingual":
            names[tag] = f">>{language}_new<<" if f">>{language}<<" in names else f">>{language}<<"
        elif tokenizer.needs_source_language:
            names[tag] = names[tag].replace(":", "_")
    return names


def _marian_tokenizer(transformers: Any, tokenizer: Tokenizer, folder: Path) -> Any:
    models = {"source.spm": tokenizer.model, "target.spm": tokenizer.target_model or tokenizer.model}
    files = _written(folder, models, their_names(tokenizer))
    tags = [name for name in _controls(tokenizer) if name not in SPECIALS[1:] and not name.startswith(">>")]
    return transformers.MarianTokenizer(*files, extra_special_tokens=tags)


def _m2m100_tokenizer(transformers: Any, tokenizer: Tokenizer, folder: Path, source: str) -> Any:
    """Returns an M2M100Tokenizer, or None unless the ids are in its fixed order: the pieces, then its hundred tags."""
    first, names = min(tokenizer.tags), their_names(tokenizer)
    tags = [names[tag] for tag in tokenizer.tags]
    for name, codes in transformers.models.m2m_100.tokenization_m2m_100.FAIRSEQ_LANGUAGE_CODES.items():
        if tags == [f"__{code}__" for code in codes] and first > max(tokenizer.pieces_by_id):
            model, ids = _written(folder, {"sentencepiece.bpe.model": tokenizer.model}, names[:first])
            return transformers.M2M100Tokenizer(
                ids, model, names[tokenizer.tag(source)].strip("_"), language_codes=name
            )
    return None


def _with_source_tag(transformers: Any, tokenizer: Tokenizer, source: str) -> Any:
    """Returns NLLB's or mBART's tokenizer. Each builds its own pipeline, and takes only pieces and a normaliser."""
    model, names = _parsed(tokenizer.model), their_names(tokenizer)
    tag = names[tokenizer.tag(source)]
    options = {
        "_spm_precompiled_charsmap": model.normalizer_spec.precompiled_charsmap or None,
        "additional_special_tokens": [names[tag] for tag in tokenizer.tags],
    }
    if model.trainer_spec.model_type == model.trainer_spec.BPE:
        ids = {name: index for index, name in enumerate(names)}
        is_legacy = tokenizer.framing != "nllb"
        return transformers.NllbTokenizer(ids, _merges(model, ids), src_lang=tag, legacy_behaviour=is_legacy, **options)
    if tokenizer.framing != "nllb":
        return transformers.MBartTokenizer(_scored(tokenizer, model), src_lang=tag, **options)
    if tag in transformers.models.mbart50.tokenization_mbart50.FAIRSEQ_LANGUAGE_CODES:
        return transformers.MBart50Tokenizer(_scored(tokenizer, model), src_lang=tag, **options)
    logger.warning('mBART-50\'s tokenizer cannot load with a new language; set src_lang = "%s" after loading it', tag)
    return transformers.MBart50Tokenizer(_scored(tokenizer, model), **options)


def _fast_tokenizer(transformers: Any, tokenizer: Tokenizer) -> Any:
    from tokenizers import Regex, decoders, models, pre_tokenizers, processors
    from tokenizers import Tokenizer as TheirTokenizer

    names = their_names(tokenizer)
    ids, has_bytes = {name: index for index, name in enumerate(names)}, bool(tokenizer.byte_ids)
    if tokenizer.cutting == "spaces":
        theirs = TheirTokenizer(models.WordLevel(ids, UNKNOWN))
        theirs.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    else:
        model = _parsed(tokenizer.model)
        if model.trainer_spec.model_type == model.trainer_spec.BPE:
            merges = _merges(model, ids)
            theirs = TheirTokenizer(models.BPE(ids, merges, unk_token=UNKNOWN, fuse_unk=True, byte_fallback=has_bytes))
        else:
            theirs = TheirTokenizer(models.Unigram(_scored(tokenizer, model), tokenizer.unk, byte_fallback=has_bytes))
        theirs.normalizer = _normalizer(tokenizer, model.normalizer_spec)
        theirs.pre_tokenizer = pre_tokenizers.Split(Regex(_CONTROL_LOOKALIKE), "merged_with_previous")
        added_prefix = decoders.Strip(" ", left=int(model.normalizer_spec.add_dummy_prefix))
        theirs.decoder = decoders.Sequence(
            [decoders.Replace(SPACE_MARK, " "), decoders.ByteFallback(), decoders.Fuse(), added_prefix]
        )
    before, after = ([names[index] for index in part] for part in tokenizer.source_frame())
    theirs.post_processor = processors.TemplateProcessing(
        single=[*before, "$A", *after], special_tokens=[(name, ids[name]) for name in {*before, *after}]
    )
    roles = dict(zip(("bos", "pad", "eos", "unk", "mask"), (*SPECIALS, MASK), strict=True))
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=theirs,
        **{f"{role}_token": name for role, name in roles.items() if name in ids},
        extra_special_tokens=[name for name in _controls(tokenizer) if name not in roles.values()],
        split_special_tokens=True,
        clean_up_tokenization_spaces=False,
        model_input_names=["input_ids", "attention_mask"],
    )


def _controls(tokenizer: Tokenizer) -> list[str]:
    names = their_names(tokenizer)
    return [names[index] for index in tokenizer.controls if not names[index].startswith("<unused:")]


def _written(folder: Path, models: dict[str, bytes], names: list[str]) -> list[str]:
    """Writes these SentencePiece models and a vocab.json, and returns their paths."""
    files = models | {"vocab.json": json.dumps({name: index for index, name in enumerate(names)}).encode()}
    for name, content in files.items():
        (folder / name).write_bytes(content)
    return [str(folder / name) for name in files]


def _parsed(model: bytes) -> Any:
    parsed = ModelProto.FromString(model)
    if parsed.trainer_spec.model_type not in (parsed.trainer_spec.UNIGRAM, parsed.trainer_spec.BPE):
        raise UserError("only a unigram or BPE vocabulary exports to Hugging Face; use --format ctranslate2")
    return parsed


def _scored(tokenizer: Tokenizer, model: Any) -> list[tuple[str, float]]:
    scores, pieces = {entry.piece: entry.score for entry in model.pieces}, tokenizer.pieces_by_id
    names = enumerate(their_names(tokenizer))
    return [(name, scores.get(name, _NEVER) if index in pieces else 0.0) for index, name in names]


def _merges(model: Any, ids: dict[str, int]) -> list[tuple[str, str]]:
    """BPE merges that match SentencePiece, which joins any two pieces that make a third, by descending score."""
    entries = sorted((entry for entry in model.pieces if entry.type == entry.NORMAL), key=lambda entry: -entry.score)
    pieces = dict.fromkeys(entry.piece for entry in entries if entry.piece in ids)
    halves = ((piece[:cut], piece[cut:]) for piece in pieces for cut in range(1, len(piece)))
    return [(left, right) for left, right in halves if left in pieces and right in pieces]


def _normalizer(tokenizer: Tokenizer, sentencepiece: Any) -> Any:
    """Returns a normaliser that applies our rules, and then SentencePiece's."""
    from tokenizers import Regex
    from tokenizers.normalizers import NFC, Precompiled, Prepend, Replace, Sequence

    def squeeze(spaces: str) -> list[Any]:
        return [Replace(Regex(spaces), " "), Replace(Regex(r"\A | \z"), "")]

    rules: dict[str, list[Any]] = {
        "uyghur": [Replace(form, letters) for form, letters in PRESENTATION_FORMS.items()],
        "mongolian": [Replace(Regex(normalization.SUFFIX_SEPARATOR.pattern), "\u202f")],
        "nfc": [NFC()],
        "spaces": squeeze(normalization.SPACES.pattern),
    }
    steps = [step for rule in tokenizer.normalization for step in rules[rule]]
    if sentencepiece.precompiled_charsmap:
        steps.append(Precompiled(sentencepiece.precompiled_charsmap))
    if sentencepiece.remove_extra_whitespaces:
        steps += squeeze(" +")
    if sentencepiece.add_dummy_prefix:
        steps.append(Prepend(" "))
    return Sequence([*steps, Replace(" ", SPACE_MARK)])
