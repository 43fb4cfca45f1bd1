"""Exports to a BART folder that stock `transformers` loads, with no custom code."""

from pathlib import Path
from typing import Any

from torch.nn import functional as F

from fairseq_cmpt.saved.stored_model import StoredModel, write_weights
from fairseq_cmpt.support.errors import UserError, import_extra
from fairseq_cmpt.text import normalization
from fairseq_cmpt.text.tokenizer import SPACE_MARK, Tokenizer

# Ends a word after the "<" of anything spelled like a control token or a byte, so that it stays text.
_CONTROL_LOOKALIKE = r"<(?=(?:0x[0-9A-F]{2}|/?s|pad|unk|mask|lang:\w+)>)"


def write_huggingface(stored: StoredModel, folder: Path) -> None:
    transformers = import_extra("transformers", "huggingface")
    config, tokenizer, weights = stored.card.config, stored.card.translating_tokenizer(), stored.as_bart()
    positions = max(config.encoder.max_positions, config.decoder.max_positions)
    language = (stored.card.targets or tokenizer.languages)[0]
    start, *forced = tokenizer.target_frame(language).before
    if tokenizer.transforms or tokenizer.source_frame(language) != tokenizer.source_frame() or len(forced) > 1:
        raise UserError("transformers cannot prepare text as this model needs; use --format ctranslate2")
    writable = {index for to in stored.card.targets or [language] for index in stored.card.writable_ids(to)}
    token_ids = {
        "bos_token_id": tokenizer.bos,
        "pad_token_id": tokenizer.pad,
        "eos_token_id": tokenizer.eos,
        "decoder_start_token_id": start,
    }
    sizes: dict[str, int] = {}
    for name, stack in (("encoder", config.encoder), ("decoder", config.decoder)):
        sizes |= {f"{name}_layers": stack.layers, f"{name}_ffn_dim": stack.feed_forward}
        sizes[f"{name}_attention_heads"] = stack.heads
        # BART has one number of positions for both stacks.
        table = f"{name}.embed_positions.weight"
        weights[table] = F.pad(weights[table], (0, 0, 0, positions - stack.max_positions))

    _tokenizer(transformers, tokenizer, config.encoder.max_positions).save_pretrained(folder)
    transformers.BartConfig(
        architectures=["BartForConditionalGeneration"],
        vocab_size=config.vocabulary_size,
        d_model=config.width,
        max_position_embeddings=positions,
        dropout=config.dropout,
        **sizes,
        **token_ids,
    ).save_pretrained(folder)
    transformers.GenerationConfig(
        num_beams=5,
        max_length=config.decoder.max_positions,
        forced_bos_token_id=forced[0] if forced else None,
        suppress_tokens=[i for i in range(tokenizer.mask if forced else len(tokenizer)) if i not in writable],
        **token_ids,
    ).save_pretrained(folder)
    state = {f"model.{name}": weight for name, weight in weights.items()}
    state["final_logits_bias"] = weights["shared.weight"].new_zeros(1, config.vocabulary_size)
    write_weights(state, folder)


def _tokenizer(transformers: Any, tokenizer: Tokenizer, max_length: int) -> Any:
    from tokenizers import Regex, decoders, models, pre_tokenizers, processors
    from tokenizers import Tokenizer as TheirTokenizer

    model = import_extra("sentencepiece.sentencepiece_model_pb2", "huggingface").ModelProto.FromString(tokenizer.model)
    if model.trainer_spec.model_type != model.trainer_spec.UNIGRAM:
        raise UserError("only a unigram vocabulary exports to Hugging Face; use --format ctranslate2")
    pieces = [(model.pieces[index].piece, model.pieces[index].score) for index in tokenizer.text_piece_ids]
    specials, controls = tokenizer.symbols[: tokenizer.first_piece], tokenizer.symbols[tokenizer.mask :]
    scored = [*((symbol, 0.0) for symbol in specials), *pieces, *((symbol, 0.0) for symbol in controls)]

    theirs = TheirTokenizer(models.Unigram(scored, tokenizer.unk, byte_fallback=bool(tokenizer.byte_ids)))
    theirs.normalizer = _normalizer(tokenizer, model.normalizer_spec)
    theirs.pre_tokenizer = pre_tokenizers.Split(Regex(_CONTROL_LOOKALIKE), "merged_with_previous")
    before, after = ([tokenizer.symbols[index] for index in ids] for ids in tokenizer.source_frame())
    theirs.post_processor = processors.TemplateProcessing(
        single=[*before, "$A", *after], special_tokens=[(symbol, tokenizer.ids[symbol]) for symbol in {*before, *after}]
    )
    added_prefix = decoders.Strip(" ", left=int(model.normalizer_spec.add_dummy_prefix))
    theirs.decoder = decoders.Sequence(
        [decoders.Replace(SPACE_MARK, " "), decoders.ByteFallback(), decoders.Fuse(), added_prefix]
    )
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=theirs,
        **dict(zip(("bos_token", "pad_token", "eos_token", "unk_token"), specials, strict=True)),
        mask_token=controls[0],
        extra_special_tokens=controls[1:],
        split_special_tokens=True,
        clean_up_tokenization_spaces=False,
        model_max_length=max_length,
        model_input_names=["input_ids", "attention_mask"],
    )


def _normalizer(tokenizer: Tokenizer, sentencepiece: Any) -> Any:
    """Our rules, then SentencePiece's own."""
    from tokenizers import Regex
    from tokenizers.normalizers import NFC, Precompiled, Prepend, Replace, Sequence

    def squeeze(spaces: str) -> list[Any]:
        return [Replace(Regex(spaces), " "), Replace(Regex(r"\A | \z"), "")]

    rules: dict[str, list[Any]] = {
        "uyghur": [Replace(chr(code), letters) for code, letters in normalization.PRESENTATION_FORMS.items()],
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
