"""Makes fairseq's generator answer every sentence: a blank one with nothing, a long one in parts."""

import logging
from collections.abc import Callable
from itertools import islice
from typing import Any

import torch
from fairseq.sequence_generator import SequenceGenerator

from fairseq_cmpt.data.generation import source_batch
from fairseq_cmpt.models.cmpt import CMPTModel
from fairseq_cmpt.support.errors import UserError
from fairseq_cmpt.text.languages import sentence_separator
from fairseq_cmpt.text.splitting import encode_in_parts
from fairseq_cmpt.text.tokenizer import EOS, Tokenizer

logger = logging.getLogger(__name__)

Hypotheses = list[dict[str, Any]]
_PARTS_PER_BATCH = 64


def generate_every_sentence(
    generator: SequenceGenerator,
    models: list[CMPTModel],
    sample: dict[str, Any],
    language: str,
    **guidance: torch.Tensor | None,
) -> list[Hypotheses]:
    tokenizer, limit = models[0].tokenizer, min(model.max_positions()[0] for model in models)
    sources = sample["net_input"]["src_tokens"]
    texts = [tokenizer.decode(ids) for ids in sources.tolist()]

    def generate(tokens: torch.Tensor) -> list[Hypotheses]:
        batch = {"net_input": {"src_tokens": tokens.to(sources.device)}}
        return generator.generate(models, batch, bos_token=tokenizer.tag(language), **guidance)

    if sources.shape[1] <= limit:
        results = generate(sources)
    elif any(value is not None for value in guidance.values()):
        raise UserError(f"a source of over {limit} tokens cannot have a prefix or constraints; shorten it")
    else:
        results = _generate_in_parts(texts, generate, tokenizer, limit, language)
    nothing = [_joined([], tokenizer, language)]
    return [hypotheses if text.strip() else nothing for text, hypotheses in zip(texts, results, strict=True)]


def _generate_in_parts(
    texts: list[str],
    generate: Callable[[torch.Tensor], list[Hypotheses]],
    tokenizer: Tokenizer,
    limit: int,
    language: str,
) -> list[Hypotheses]:
    parts = [encode_in_parts(text, tokenizer, limit) for text in texts]
    logger.warning("%d sources of over %d tokens are translated in parts", sum(len(p) > 1 for p in parts), limit)
    flat = [ids for of_text in parts for ids in of_text]
    batches = (flat[start : start + _PARTS_PER_BATCH] for start in range(0, len(flat), _PARTS_PER_BATCH))
    results = (hypotheses for batch in batches for hypotheses in generate(source_batch(batch)))
    by_rank = (zip(*islice(results, len(of_text)), strict=False) for of_text in parts)
    return [[_joined(list(rank), tokenizer, language) for rank in ranks] for ranks in by_rank]


def _joined(parts: Hypotheses, tokenizer: Tokenizer, language: str) -> dict[str, Any]:
    text = sentence_separator(language).join(tokenizer.decode(part["tokens"].tolist()) for part in parts)
    return {
        "tokens": torch.tensor([*tokenizer.encode(text), EOS]),
        "score": sum(float(part["score"]) for part in parts) / max(len(parts), 1),
        "positional_scores": torch.cat([part["positional_scores"] for part in parts] or [torch.zeros(1)]),
        "alignment": None,
    }
