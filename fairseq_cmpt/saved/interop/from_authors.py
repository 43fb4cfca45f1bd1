"""Reads the CMPT authors' layout: a BART state dict with CINO's ids, in which alpha is not stored."""

import logging
import re
from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

from fairseq_cmpt.nn.config import NetworkConfig
from fairseq_cmpt.saved.card import Imported, ModelCard
from fairseq_cmpt.saved.interop.imported_weights import stack_of
from fairseq_cmpt.saved.interop.pretrained import SENTENCEPIECE_FILE, Pretrained
from fairseq_cmpt.support.errors import UserError

logger = logging.getLogger(__name__)

_LANGUAGES = ("bo", "en", "mn", "ug", "zh")
_OF_BART = re.compile(r"(model\.)?(shared|encoder|decoder)\.|lm_head\.|final_logits_bias|classification_head\.")
_DEEPEST_WITHOUT_DEEPNORM = 48


def is_their_layout(source: Pretrained, settings: dict[str, Any], names: Iterable[str]) -> bool:
    """Guesses whether a BART with only a SentencePiece model is the authors', and logs the guess."""
    if source.has_tokenizer() or not source.file(SENTENCEPIECE_FILE):
        return False
    is_theirs = (
        "cmpt" in str(settings.get("architectures")).lower()
        or settings.get("encoder_layers", 0) > _DEEPEST_WITHOUT_DEEPNORM
        or not all(map(_OF_BART.match, names))  # the authors' checkpoints have extra heads
    )
    if is_theirs:
        logger.warning("%s is read as the CMPT authors' DeepNorm; for a stock BART, pass --no-deepnorm", source.source)
    else:
        logger.warning("%s is read as a stock BART; for the CMPT authors' model, pass --deepnorm", source.source)
    return is_theirs


def our_name(theirs: str) -> str:
    """Returns our name for one of their tensors."""
    return re.sub(r"^((en|de)coder\.embed_tokens|lm_head)\.", "shared.", theirs.removeprefix("model."))


def card_of(source: Pretrained, settings: dict[str, Any], weights: dict[str, Tensor]) -> ModelCard:
    """Returns the model's card, with sizes from `weights`. Adds the paper's language tags to them in place."""
    if settings.get("activation_function", "gelu") != "gelu" or settings.get("scale_embedding"):
        raise UserError(f"{source.source} scales its embeddings or has no GELU, so it is not in the authors' layout")
    tokenizer = source.sentencepiece().with_languages(_LANGUAGES)
    # Their decoder starts from one token for every language, so each tag starts as a copy of it.
    embedding = weights["shared.weight"]
    start = embedding[settings.get("decoder_start_token_id") or tokenizer.eos]
    weights["shared.weight"] = torch.cat([embedding, start.expand(len(_LANGUAGES), -1)])
    encoder = stack_of("encoder", weights, settings["encoder_attention_heads"])
    decoder = stack_of("decoder", weights, settings["decoder_attention_heads"])
    config = NetworkConfig(
        len(tokenizer), embedding.shape[1], encoder, decoder, settings.get("dropout", 0.1), pad=tokenizer.pad
    )
    return ModelCard(config, tokenizer, imported=Imported(source.name, "CMPT"))
