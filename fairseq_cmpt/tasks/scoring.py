"""Scores translations as users get them: `--scoring cmpt` in `fairseq-generate`, and `--score-valid` in training."""

from collections.abc import Mapping
from dataclasses import dataclass
from statistics import fmean
from typing import Optional

from fairseq.dataclass import FairseqDataclass
from fairseq.scoring import BaseScorer, register_scorer
from omegaconf import II

from fairseq_cmpt.metrics.nearest import retrieval_accuracy
from fairseq_cmpt.metrics.translation import score_translations
from fairseq_cmpt.models.cmpt import CMPTModel
from fairseq_cmpt.models.encoder_heads import sentence_vectors
from fairseq_cmpt.saved.card import ModelCard
from fairseq_cmpt.text.languages import Direction, parse_language
from fairseq_cmpt.translation.engines import engine_in_training
from fairseq_cmpt.translation.search import SearchOptions
from fairseq_cmpt.translation.translator import Translator

_GREEDY = SearchOptions(beam=1)


@dataclass
class ScoringConfig(FairseqDataclass):
    scored_lang: Optional[str] = II("task.target_lang")


@register_scorer("cmpt", dataclass=ScoringConfig)
class TextScorer(BaseScorer):
    def score(self) -> float:
        return self._scores()["bleu"]

    def result_string(self) -> str:
        return "BLEU = {bleu:.2f}, chrF = {chrf:.2f} ({signature})".format(**self._scores())

    def _scores(self) -> dict:
        return score_translations(self.pred, self.ref, parse_language(self.cfg.scored_lang))


def score_validation(
    card: ModelCard, model: CMPTModel, texts: Mapping[Direction, tuple[list[str], list[str]]]
) -> dict[str, float]:
    """Translates the valid sets. Returns `chrf_bo-zh` and the like, and under `chrf` their unweighted mean."""
    translator = Translator(card, engine_in_training(card, model))
    by_metric: dict[str, dict[str, float]] = {"bleu": {}, "chrf": {}, "retrieval": {}}
    for direction, (sources, references) in texts.items():
        scores = score_translations(
            translator.best(sources, direction[1], _GREEDY, direction[0]), references, direction[1]
        )
        if model.model.similarity_decoder.dense.weight.requires_grad:
            queries, candidates = (sentence_vectors(model.model, model.tokenizer, side) for side in texts[direction])
            scores["retrieval"] = retrieval_accuracy(queries, candidates, references)
        for metric in by_metric.keys() & scores.keys():
            by_metric[metric][f"{metric}_{'-'.join(direction)}"] = scores[metric]
    stats: dict[str, float] = {}
    for metric, values in by_metric.items():
        stats |= {metric: fmean(values.values()), **values} if values else {}
    return stats
