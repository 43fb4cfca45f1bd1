"""`--scoring cmpt`, the default of `fairseq-generate` under our task: BLEU and chrF on real text."""

from dataclasses import dataclass
from typing import Optional

from fairseq.dataclass import FairseqDataclass
from fairseq.scoring import BaseScorer, register_scorer
from omegaconf import II

from fairseq_cmpt.metrics.translation import score_translations
from fairseq_cmpt.text.languages import parse_language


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
