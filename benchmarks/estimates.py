"""How well a model's estimate foretells each line's chrF, which sacreBLEU gives here, and what it costs."""

import time
from dataclasses import dataclass, replace
from math import exp
from statistics import StatisticsError, correlation, fmean

from sacrebleu.metrics import CHRF

import fairseq_cmpt
from benchmarks.bench import Bench, CannotMeasure, Figures, Measurement, read_pairs
from benchmarks.quality import Training
from fairseq_cmpt.text.results import Handling
from fairseq_cmpt.translation.estimates import Judge, judged
from fairseq_cmpt.translation.translator import Translator

_TIMED_LINES = 300
_BAD = 20  # chrF


@dataclass(frozen=True, kw_only=True)
class Estimates(Measurement):
    """The test sets of all the corpora and directions count as one. The model must have one target language."""

    model: Training

    def measure(self, bench: Bench) -> Figures:
        directions = self.model.directions.split(",")
        translator = fairseq_cmpt.load(self.model.trained(bench) / "model", self.device).translator
        pairs = [
            pair
            for direction in directions
            for corpus in bench.folders(self)
            if any(corpus.glob(f"test.{direction}.*"))
            for pair in read_pairs(corpus, "test", direction)
        ]
        return self.figures_of(translator, pairs, directions[0].split("-")[1])

    def figures_of(self, translator: Translator, pairs: list[tuple[str, ...]], to: str) -> Figures:
        if not translator.has_estimate(to):
            raise CannotMeasure("its valid set is too small for an estimate")
        sources = [source for source, _ in pairs]
        lines = [
            (result, CHRF().sentence_score(result.text, [reference]).score)
            for result, (_, reference) in zip(translator.results(sources, to), pairs, strict=True)
            if result.estimate is not None
        ]
        lines.sort(key=lambda line: -(line[0].estimate or 0))
        estimates, truth = [result.estimate or 0 for result, _ in lines], [chrf for _, chrf in lines]
        return {
            "lines": len(lines),
            "correlation": _correlation(estimates, truth),
            "correlation_of_probability": _correlation([exp(result.mean) for result, _ in lines], truth),
            "mean_estimate": fmean(estimates),
            "mean_chrf": fmean(truth),
            "chrf_of_the_best_30": fmean(truth[: round(0.3 * len(truth))]),
            "listed": fmean(bool(result.doubts) for result, _ in lines),
            "bad": sum(chrf < _BAD for chrf in truth),
            "bad_listed": sum(chrf < _BAD for result, chrf in lines if result.doubts),
            "cost": _cost(translator, sources[:_TIMED_LINES], to),
        }


def _correlation(first: list[float], second: list[float]) -> float:
    try:
        return correlation(first, second)
    except StatisticsError:  # one of them is constant
        return 0.0


def _cost(translator: Translator, sources: list[str], to: str) -> float:
    """Estimating's CPU time over translating's. It is timed alone, as whole runs differ by more than it takes."""
    plain = Translator(replace(translator.card, estimators={}), translator.engine)
    plain.results(sources[:1], to)  # which loads what any translation needs
    start = time.process_time()
    results = plain.results(sources, to, handling=Handling(keeps_searched=True))
    translated = time.process_time()
    judge = Judge(translator.card.estimators[to], translator.tokenizer.decode)
    for result in results:
        judged(result, judge, None)
    return (time.process_time() - translated) / (translated - start)
