"""`cmpt import`."""

import logging
from collections.abc import Callable, Iterable
from dataclasses import replace

import torch
from torch import Tensor

from fairseq_cmpt.interop import from_authors, from_bert
from fairseq_cmpt.interop.pretrained import Pretrained
from fairseq_cmpt.nn.network import Network
from fairseq_cmpt.saved.stored_model import StoredModel
from fairseq_cmpt.support.errors import UserError
from fairseq_cmpt.text.tokenizer import Tokenizer
from fairseq_cmpt.text.vocabulary_trimming import trim

logger = logging.getLogger(__name__)

_LAYOUTS = {"bert": from_bert, "xlm-roberta": from_bert, "bart": from_authors, "cmpt": from_authors}
# What a source may lack. The network computes alpha from its depth.
_OPTIONAL = ("encoder.alpha", "decoder.alpha", "mask_decoder.", "similarity_decoder.")


def import_model(name: str) -> StoredModel:
    """From a folder or by hub name. Logs every tensor that it did not use, and every one that it had to make."""
    source = Pretrained(name)
    if not (settings := source.json("config.json")):
        raise UserError(f"{name} has no config.json; name the folder of a Hugging Face model")
    if (layout := _LAYOUTS.get(settings.get("model_type", ""))) is None:
        raise UserError(f"{name} is of type {settings.get('model_type')}; these are read: {', '.join(_LAYOUTS)}")
    weights, origins, untied = _renamed(source.tensors(), layout.our_name)
    try:
        card = layout.describe(source, settings, weights)
    except KeyError as error:
        raise UserError(f"{name} lacks {error}, which a model of type {settings['model_type']} has") from None

    torch.manual_seed(0)
    state = Network(card.config).state_dict()
    for ours, fresh in state.items():
        if ours not in weights and not ours.startswith(_OPTIONAL):
            raise UserError(f"{name} lacks the tensor for {ours}")
        if weights.get(ours, fresh).shape != fresh.shape:
            shapes = f"{list(weights[ours].shape)}, but its config and vocabulary give {list(fresh.shape)}"
            raise UserError(f"{name}: the tensor for {ours} has shape {shapes}")
    unused = sorted([*untied, *(origins[ours] for ours in weights.keys() - state.keys())])
    made = [ours for ours in state if ours not in weights and not ours.endswith(".alpha")]
    logger.info("tensors not used: %s", ", ".join(unused) or "none")
    logger.info("tensors made at random: %s", ", ".join(made) or "none")
    return StoredModel(card, {ours: weights.get(ours, fresh) for ours, fresh in state.items()})


def trimmed(stored: StoredModel, lines: Iterable[str]) -> StoredModel:
    """The model with its vocabulary fitted to `lines`. A new piece's embedding is the mean of its old pieces'."""
    if not isinstance(stored.card.tokenizer, Tokenizer):
        raise UserError("only a SentencePiece vocabulary, such as XLM-R's, can be trimmed; leave out --trim-to")
    tokenizer, origins = trim(stored.card.tokenizer, lines)
    logger.info("the vocabulary has %s pieces, from %s", f"{len(tokenizer):,}", f"{len(stored.card.tokenizer):,}")
    tables = {
        name: torch.stack([weight[rows].mean(0) for rows in origins])
        for name, weight in stored.weights.items()
        if name in ("shared.weight", "mask_decoder.bias")
    }
    config = replace(stored.card.config, vocabulary_size=len(tokenizer))
    return StoredModel(replace(stored.card, config=config, tokenizer=tokenizer), stored.weights | tables)


def _renamed(
    tensors: dict[str, Tensor], our_name: Callable[[str], str]
) -> tuple[dict[str, Tensor], dict[str, str], list[str]]:
    """The weights under our names, their old names, and the copies of a tied tensor that differ from it."""
    weights, origins, untied = dict[str, Tensor](), dict[str, str](), []
    for theirs in sorted(tensors, key=lambda name: "lm_head" in name or "predictions" in name):
        ours, tensor = our_name(theirs), tensors[theirs].float()
        if ours not in weights:
            weights[ours], origins[ours] = tensor, theirs
        elif not torch.equal(weights[ours], tensor):
            untied.append(theirs)
    return weights, origins, untied
