"""`--score-valid`: translates the valid set during training, and scores each direction."""

from collections.abc import Iterator, Mapping
from statistics import fmean

import numpy as np
import torch
from torch.nn import functional as F

from fairseq_cmpt.data.generation import source_batch
from fairseq_cmpt.data.sentences import Sentences
from fairseq_cmpt.metrics.retrieval import retrieval_accuracy
from fairseq_cmpt.metrics.translation import score_translations
from fairseq_cmpt.models.cmpt import CMPTModel
from fairseq_cmpt.models.search import Generator
from fairseq_cmpt.tasks.generation import generate_every_sentence
from fairseq_cmpt.text.languages import Direction
from fairseq_cmpt.text.tokenizer import ADDED_TO_SOURCE

_BATCH_SENTENCES = 50


@torch.no_grad()
def score_validation(model: CMPTModel, texts: Mapping[Direction, tuple[Sentences, Sentences]]) -> dict[str, float]:
    """`chrf_bo-zh` and the like, and under `chrf` their mean, in which every direction counts the same."""
    by_metric: dict[str, dict[str, float]] = {"bleu": {}, "chrf": {}, "retrieval": {}}
    for direction, sides in texts.items():
        sources, targets = zip(*sorted(zip(*sides, strict=True), key=lambda pair: len(pair[0])), strict=True)
        references = [model.tokenizer.decode(ids) for ids in targets]
        scores = score_translations(_translate(model, sources, direction[1]), references, direction[1])
        if model.model.similarity_decoder.dense.weight.requires_grad:
            scores["retrieval"] = retrieval_accuracy(_embed(model, sources), _embed(model, targets), references)
        for metric in by_metric.keys() & scores.keys():
            by_metric[metric][f"{metric}_{'-'.join(direction)}"] = scores[metric]
    stats: dict[str, float] = {}
    for metric, values in by_metric.items():
        stats |= {metric: fmean(values.values()), **values} if values else {}
    return stats


def _translate(model: CMPTModel, sources: tuple[list[int], ...], language: str) -> list[str]:
    greedy = Generator([model], model.decoder.dictionary, max_len_a=2, max_len_b=10)
    return [
        model.tokenizer.decode(hypotheses[0]["tokens"].tolist())
        for batch in _batches(model, sources)
        for hypotheses in generate_every_sentence(greedy, [model], {"net_input": {"src_tokens": batch}}, language)
    ]


def _embed(model: CMPTModel, sentences: tuple[list[int], ...]) -> np.ndarray:
    network, limit = model.model, model.max_positions()[0] - ADDED_TO_SOURCE
    batches = _batches(model, tuple(ids[:limit] for ids in sentences))
    vectors = torch.cat([network.similarity_decoder(network.encode(batch)) for batch in batches])
    return F.normalize(vectors.float()).cpu().numpy()


def _batches(model: CMPTModel, sentences: tuple[list[int], ...]) -> Iterator[torch.Tensor]:
    for start in range(0, len(sentences), _BATCH_SENTENCES):
        yield source_batch(sentences[start : start + _BATCH_SENTENCES]).to(model.model.shared.weight.device)
