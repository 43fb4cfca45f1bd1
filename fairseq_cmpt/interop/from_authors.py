"""Reads the CMPT authors' layout: a BART state dict with CINO's ids, in which alpha is not stored."""

import re
from typing import Any

import torch
from torch import Tensor

from fairseq_cmpt.interop.pretrained import Pretrained
from fairseq_cmpt.nn.config import NetworkConfig, StackConfig
from fairseq_cmpt.saved.card import ModelCard
from fairseq_cmpt.support.errors import UserError

_LANGUAGES = ("bo", "en", "mn", "ug", "zh")
_POSITION_OFFSET = 2


def our_name(theirs: str) -> str:
    return re.sub(r"^((en|de)coder\.embed_tokens|lm_head)\.", "shared.", theirs.removeprefix("model."))


def describe(source: Pretrained, settings: dict[str, Any], weights: dict[str, Tensor]) -> ModelCard:
    """`weights` are under our names, and gain the paper's languages. Sizes come from them, not from the settings."""
    if settings.get("activation_function", "gelu") != "gelu" or settings.get("scale_embedding"):
        raise UserError(f"{source.source} scales its embeddings or has no GELU, so it is not in the authors' layout")
    tokenizer = source.sentencepiece().with_languages(_LANGUAGES)
    # Their decoder starts from one token for every language, so each tag starts as a copy of it.
    embedding = weights["shared.weight"]
    start = embedding[settings.get("decoder_start_token_id") or tokenizer.eos]
    weights["shared.weight"] = torch.cat([embedding, start.expand(len(_LANGUAGES), -1)])
    encoder, decoder = (
        StackConfig(
            layers=sum(name.startswith(stack) and name.endswith("fc1.weight") for name in weights),
            feed_forward=len(weights[f"{stack}.layers.0.fc1.weight"]),
            heads=settings[f"{stack}_attention_heads"],
            max_positions=len(weights[f"{stack}.embed_positions.weight"]) - _POSITION_OFFSET,
        )
        for stack in ("encoder", "decoder")
    )
    config = NetworkConfig(
        len(tokenizer), embedding.shape[1], encoder, decoder, settings.get("dropout", 0.1), pad=tokenizer.pad
    )
    return ModelCard(config, tokenizer)
