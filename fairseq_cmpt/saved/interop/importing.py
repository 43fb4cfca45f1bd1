"""Imports a Hugging Face model, and fits an imported model to a language or a corpus."""

import logging
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from fairseq_cmpt.nn.config import VOCABULARY_TABLES
from fairseq_cmpt.saved.interop import from_authors, from_bart, from_bert
from fairseq_cmpt.saved.interop.imported_weights import completed
from fairseq_cmpt.saved.interop.pretrained import Pretrained
from fairseq_cmpt.saved.stored_model import StoredModel
from fairseq_cmpt.support.errors import UserError
from fairseq_cmpt.text.languages import parse_language
from fairseq_cmpt.text.vocabulary_trimming import trim

logger = logging.getLogger(__name__)

_LAYOUTS: dict[str, Any] = {
    **dict.fromkeys(from_bart.FAMILIES, from_bart),
    **{"bert": from_bert, "xlm-roberta": from_bert, "cmpt": from_authors},
}


def import_model(name: str, deepnorm: bool | None = None) -> StoredModel:
    """Imports a Hugging Face model from a folder or the hub. `deepnorm` says whether a BART is the CMPT authors'."""
    source = Pretrained(name)
    if not (settings := source.json("config.json")):
        raise UserError(f"{name} has no config.json; name the folder of a Hugging Face model, or a fairseq checkpoint")
    if (kind := settings.get("model_type")) not in _LAYOUTS:
        raise UserError(f"{name} is of type {kind}; these are read: {', '.join(_LAYOUTS)}")
    tensors, layout = source.tensors(), _LAYOUTS[kind]
    if kind != "bart" and deepnorm is not None:
        logger.warning("--deepnorm and --no-deepnorm have an effect only on a BART")
    elif kind == "bart" and (from_authors.is_their_layout(source, settings, tensors) if deepnorm is None else deepnorm):
        layout = from_authors
    weights, origins, untied = _renamed(tensors, layout.our_name)
    try:
        card = layout.card_of(source, settings, weights)
    except KeyError as error:
        raise UserError(f"{name} lacks {error}, which a model of type {kind} has") from None
    card = replace(card, imported=replace(card.imported, license=source.license()))
    return from_bart.with_decoder_start(completed(card, weights, name, origins, untied), source, settings)


def writing_only(stored: StoredModel, language: str) -> StoredModel:
    """Names the target language of a model that has no tags."""
    tokenizer, language = stored.card.tokenizer, parse_language(language)
    if tokenizer.any_tag is None:
        raise UserError("--to is for a translator that has no tags for its languages; leave it out")
    return replace(stored, card=replace(stored.card, tokenizer=tokenizer.writing_only(language), targets=(language,)))


def trimmed(stored: StoredModel, lines: Iterable[str]) -> StoredModel:
    """Trims the model's vocabulary to `lines`. A new piece's embedding is the mean of its old pieces'."""
    if stored.card.tokenizer.wordpiece:
        raise UserError("BERT's WordPiece vocabulary cannot be trimmed; leave out --trim-to")
    tokenizer, origins = trim(stored.card.tokenizer, lines)
    logger.info("the vocabulary has %s pieces, from %s", f"{len(tokenizer):,}", f"{len(stored.card.tokenizer):,}")
    tables = {
        name: torch.stack([weight[rows].mean(0) for rows in origins])
        for name, weight in stored.weights.items()
        if name in VOCABULARY_TABLES
    }
    config = replace(stored.card.config, vocabulary_size=len(tokenizer), pad=tokenizer.pad)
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
