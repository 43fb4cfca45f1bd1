"""Reads BERT, XLM-R and so CINO as settings of our encoder."""

import re
from typing import Any

import torch
from torch import Tensor

from fairseq_cmpt.nn.config import NO_DECODER, VOCABULARY_TABLES, NetworkConfig, StackConfig
from fairseq_cmpt.saved.card import Imported, ModelCard
from fairseq_cmpt.saved.interop.from_tokenizers import read_tokenizer
from fairseq_cmpt.saved.interop.pretrained import SENTENCEPIECE_FILE, Pretrained
from fairseq_cmpt.support.errors import UserError
from fairseq_cmpt.text.tokenizer import Tokenizer

_LAYER = r"encoder\.layer\.(\d+)\."
_RENAMINGS = [
    (r"^(bert|roberta)\.", ""),
    (r"\.gamma$", ".weight"),
    (r"\.beta$", ".bias"),
    (r"^embeddings\.word_embeddings", "shared"),
    (r"^embeddings\.token_type_embeddings", "token_types"),
    (r"^embeddings\.position_embeddings", "encoder.embed_positions"),
    (r"^embeddings\.LayerNorm", "encoder.layernorm_embedding"),
    (_LAYER + r"attention\.self\.([qkv])\w+", r"encoder.layers.\1.self_attn.\2_proj"),
    (_LAYER + r"attention\.output\.dense", r"encoder.layers.\1.self_attn.out_proj"),
    (_LAYER + r"attention\.output\.LayerNorm", r"encoder.layers.\1.self_attn_layer_norm"),
    (_LAYER + r"intermediate\.dense", r"encoder.layers.\1.fc1"),
    (_LAYER + r"output\.dense", r"encoder.layers.\1.fc2"),
    (_LAYER + r"output\.LayerNorm", r"encoder.layers.\1.final_layer_norm"),
    (r"^(cls\.predictions|lm_head)(\.transform)?", "mask_decoder"),
    (r"^mask_decoder\.LayerNorm", "mask_decoder.layer_norm"),
    (r"^mask_decoder\.decoder\.weight", "shared.weight"),
    (r"^mask_decoder\.decoder\.bias", "mask_decoder.bias"),
]


def our_name(theirs: str) -> str:
    """Returns our name for one of their tensors."""
    for pattern, replacement in _RENAMINGS:
        theirs = re.sub(pattern, replacement, theirs)
    return theirs


def card_of(source: Pretrained, settings: dict[str, Any], weights: dict[str, Tensor]) -> ModelCard:
    """Returns the model's card. Folds XLM-R's single token type into the positions of `weights`, in place."""
    for name, supported in (("hidden_act", "gelu"), ("position_embedding_type", "absolute")):
        if settings.get(name, supported) != supported:
            raise UserError(f"{source.source} has {name} {settings[name]}, and our encoder only {supported}")
    tokenizer = _tokenizer(source, settings)
    is_bert = bool(tokenizer.wordpiece)
    if not is_bert:
        for name in weights.keys() & VOCABULARY_TABLES:  # multilingual MiniLM has rows to spare
            weights[name] = weights[name][: len(tokenizer)]
        types = weights.pop("token_types.weight")
        weights["encoder.embed_positions.weight"] = torch.add(weights["encoder.embed_positions.weight"], types[0])
    offset = 0 if settings["model_type"] == "bert" else 2
    encoder = StackConfig(
        settings["num_hidden_layers"],
        settings["intermediate_size"],
        settings["num_attention_heads"],
        max_positions=len(weights["encoder.embed_positions.weight"]) - offset,
    )
    config = NetworkConfig(
        len(tokenizer),
        settings["hidden_size"],
        encoder,
        NO_DECODER,
        dropout=settings.get("hidden_dropout_prob", 0.1),
        attention_dropout=settings.get("attention_probs_dropout_prob", 0.1),
        deepnorm=False,
        epsilon=settings.get("layer_norm_eps", 1e-12),
        position_offset=offset,
        pad=tokenizer.pad,
        token_types=len(weights["token_types.weight"]) if is_bert else 0,
        mask_decoder="bert" if "mask_decoder.dense.weight" in weights else None,
    )
    return ModelCard(config, tokenizer, imported=Imported(source.name, "XLM-R" if offset else "BERT"))


def _tokenizer(source: Pretrained, settings: dict[str, Any]) -> Tokenizer:
    """Returns the model's tokenizer. Multilingual MiniLM and E5 are BERTs with XLM-R's tokenizer."""
    if source.file(SENTENCEPIECE_FILE):
        return source.sentencepiece()
    if source.json("tokenizer.json").get("model", {}).get("type") == "Unigram":
        return read_tokenizer(source, settings, settings["vocab_size"], framing="cmpt")
    return source.wordpieces() if settings["model_type"] == "bert" else source.sentencepiece()
