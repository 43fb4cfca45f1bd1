"""Reads BART and its relatives, mBART, M2M-100, NLLB and Marian, as settings of our network."""

import re
from dataclasses import replace
from typing import Any, NamedTuple

import torch
from torch import Tensor

from fairseq_cmpt.nn.config import NetworkConfig, StackConfig
from fairseq_cmpt.saved.card import Imported, ModelCard
from fairseq_cmpt.saved.interop.from_tokenizers import read_tokenizer
from fairseq_cmpt.saved.interop.imported_weights import fewest_tables, in_one_vocabulary, our_activation
from fairseq_cmpt.saved.interop.pretrained import Pretrained
from fairseq_cmpt.saved.stored_model import StoredModel
from fairseq_cmpt.text.languages import is_known_language
from fairseq_cmpt.text.model_codes import users_code
from fairseq_cmpt.text.tokenizer import SPECIALS, Tokenizer


class Family(NamedTuple):
    """What a `transformers` class fixes in code. The rest is in its config."""

    name: str
    pre_norm: bool
    positions: str
    position_offset: int
    embedding_norm: bool


FAMILIES = {
    "bart": Family("BART", False, "learned", 2, True),
    "mbart": Family("mBART", True, "learned", 2, True),
    "m2m_100": Family("M2M-100", True, "fairseq", 2, False),
    "marian": Family("Marian", False, "marian", 0, False),
}
_TABLES = ("shared.weight", "encoder.embed_tokens.weight", "decoder.embed_tokens.weight", "lm_head.weight")


def our_name(theirs: str) -> str:
    """Returns our name for one of their tensors."""
    return theirs.removeprefix("model.")


def card_of(source: Pretrained, settings: dict[str, Any], weights: dict[str, Tensor]) -> ModelCard:
    """Returns the model's card. Renames the embeddings and the output layer in `weights` in place."""
    family, is_m2m = FAMILIES[settings["model_type"]], settings["model_type"] == "m2m_100"
    activation = our_activation(settings.get("activation_function", "relu" if is_m2m else "gelu"), source.source)
    # Of several tied tables, a file may store any one.
    found = {name: weights.pop(name) for name in _TABLES if name in weights}
    tied = next(iter(found.values())) if found else weights["shared.weight"]
    embedding, target = (found.get(name, tied) for name in _TABLES[1:3])
    if "shared.weight" not in found and "decoder.embed_tokens.weight" not in found:
        target = found.get("lm_head.weight", target)
    output = found.get("lm_head.weight", target)
    tables = [embedding, target, output, weights.pop("final_logits_bias", torch.zeros(len(output))).flatten()]

    tokenizer = _tokenizer(source, settings, len(embedding))
    if source.json("tokenizer_config.json").get("separate_vocabs"):
        ids = source.json("target_vocab.json")
        pieces = sorted(ids, key=ids.__getitem__)
        names = {*SPECIALS, *(tokenizer.symbols[index] for index in tokenizer.controls)}
        controls = {row for row, piece in enumerate(pieces) if piece in names}
        tokenizer, tables = in_one_vocabulary(tokenizer, pieces, controls, *tables)
    distinct, sharing = fewest_tables(*tables)
    weights.update(distinct)

    encoder, decoder = (
        StackConfig(
            layers=settings[f"{stack}_layers"],
            feed_forward=settings[f"{stack}_ffn_dim"],
            heads=settings[f"{stack}_attention_heads"],
            max_positions=settings["max_position_embeddings"],
            pre_norm=family.pre_norm,
        )
        for stack in ("encoder", "decoder")
    )
    config = NetworkConfig(
        len(tokenizer),
        settings["d_model"],
        encoder,
        decoder,
        dropout=settings.get("dropout", 0.1),
        deepnorm=False,
        position_offset=family.position_offset,
        pad=tokenizer.pad,
        activation=activation,
        positions=family.positions,
        scales_embeddings=settings.get("scale_embedding", is_m2m),
        embedding_norm=family.embedding_norm,
        starts_on_pad=family.name == "Marian",
        **sharing,
    )
    name = "NLLB" if is_m2m and not source.file("vocab.json") else family.name
    sources = tuple(code for code in _named_sources(source) if code not in tokenizer.languages)
    return ModelCard(config, tokenizer, tokenizer.languages, imported=Imported(source.name, name), sources=sources)


def with_decoder_start(stored: StoredModel, source: Pretrained, settings: dict[str, Any]) -> StoredModel:
    """Sets whether a BART writes `<s>` before its text. If no setting says so, one decoder step tells."""
    tokenizer = stored.card.tokenizer
    if tokenizer.framing != "bart":
        return stored
    generation = settings | source.json("generation_config.json")
    if generation.get("forced_bos_token_id") is not None or generation.get("force_bos_token_to_be_generated"):
        return stored
    start = generation.get("decoder_start_token_id", tokenizer.eos)
    with torch.no_grad():
        network, sentence = stored.network(), tokenizer.source_frame().around(tokenizer.encode("The dog runs."))
        states, _ = network.decode(torch.tensor([[start]]), network.encode(torch.tensor([sentence])))
        if start == tokenizer.eos and network.logits(states).argmax() == tokenizer.bos:
            return stored
    return replace(stored, card=replace(stored.card, tokenizer=replace(tokenizer, framing="cmpt", any_tag=start)))


def _named_sources(source: Pretrained) -> list[str]:
    """The languages that a Marian model reads, as in `en` or `da+nb`. A group, like ROMANCE or `mul`, names none."""
    codes = str(source.json("tokenizer_config.json").get("source_lang") or "").split("+")
    are_languages = all(is_known_language(code) and code != "mul" for code in codes)
    return [users_code(code, in_a_model=True) for code in codes] if are_languages else []


def _tokenizer(source: Pretrained, settings: dict[str, Any], size: int) -> Tokenizer:
    if settings["model_type"] == "bart" and not source.has_tokenizer():  # a SentencePiece model, with XLM-R's ids
        tokenizer = replace(source.sentencepiece(), framing="bart").listed()
    else:
        tokenizer = read_tokenizer(source, settings, size)
    if tokenizer.languages:
        return replace(tokenizer, target_languages=tokenizer.languages if tokenizer.target_model else ())
    start = tokenizer.bos if tokenizer.framing == "bart" else settings.get("decoder_start_token_id", tokenizer.pad)
    options = source.json("tokenizer_config.json")
    # The config's id refers to the target vocabulary.
    start = tokenizer.pad if options.get("separate_vocabs") else start
    tokenizer, target = replace(tokenizer, any_tag=start), options.get("target_lang")
    # One language, and not a group like ROMANCE.
    is_named = isinstance(target, str) and re.fullmatch("[a-z]{2,3}", target)
    return tokenizer.writing_only(users_code(str(target), in_a_model=True)) if is_named else tokenizer
