"""The one scorer of translations: for `cmpt score`, for validation and for `fairseq-generate`."""

import logging
import unicodedata
from collections.abc import Sequence
from typing import Any

import numpy as np
from sacrebleu.metrics import CHRF
from sacrebleu.metrics.base import Metric
from sacrebleu.significance import PairedTest

from fairseq_cmpt.metrics import table2
from fairseq_cmpt.metrics.counts import Counts, Formula
from fairseq_cmpt.metrics.names import TRANSLATION_METRICS
from fairseq_cmpt.metrics.segmentation import Segmentation
from fairseq_cmpt.support.errors import UserError
from fairseq_cmpt.text.languages import is_wrong_script

logger = logging.getLogger(__name__)

References = Sequence[list[str]]  # each has a line for every hypothesis
_MOST_WORDS_FOR_TER = 250  # in a line. Its search for shifts is slow on paragraphs.


def count(metric: str, hypotheses: list[str], references: References, language: str) -> Counts:
    """`metric` is one of `TRANSLATION_METRICS`."""
    if not hypotheses or {*map(len, references)} != {len(hypotheses)}:
        raise UserError(f"cannot score {len(hypotheses)} translations against {len(references[0])} references")
    segmentation, sides = Segmentation.of(language), list(map(_composed, [hypotheses, *references]))
    split = "|pre:tsheg" * segmentation.syllables
    if metric == "bleu":
        of_one_line = _formula(segmentation.bleu(of_one_line=True))
        return _sacrebleus("BLEU", segmentation.bleu(), list(map(segmentation.for_bleu, sides)), split, of_one_line)
    if metric in ("chrf", "chrf++"):
        return _sacrebleus(f"chrF2{metric[4:]}", CHRF(word_order=metric.count("+")), sides)
    if metric == "ter":
        split += "|pre:char" * (segmentation.tokenizer == "char")
        return _sacrebleus("TER", segmentation.ter(), list(map(segmentation.for_ter, sides)), split)
    written, *wanted = map(segmentation.words, sides)
    by_line: table2.References = list(zip(*wanted, strict=True))
    if metric == "meteor":
        return table2.meteor(written, by_line, english=language.split("_")[0] == "en")
    if metric.startswith("bleu_"):
        return table2.bleu_n(written, by_line, int(metric[-1]))
    return {"rouge_l": table2.rouge_l, "cider": table2.cider}[metric](written, by_line)


def score_translations(hypotheses: list[str], references: list[str], language: str) -> dict[str, Any]:
    """BLEU and chrF (0-100) with their signature, and the percentage of lines in the wrong script."""
    return score_in_full(hypotheses, references, language, ("bleu", "chrf"))


def score_in_full(
    hypotheses: list[str], references: list[str], language: str, metrics: Sequence[str] = (*TRANSLATION_METRICS,)
) -> dict[str, Any]:
    counts = {metric: count(metric, hypotheses, [references], language) for metric in metrics}
    return summary(counts, hypotheses, [references], language)


def summary(counts: dict[str, Counts], hypotheses: list[str], references: References, language: str) -> dict[str, Any]:
    """Each metric's score, the percentage of lines in the wrong script, and the signatures."""
    # A reference such as "USB" shows that its line needs no letter of the language.
    wrong = sum(
        is_wrong_script(hypothesis, language) and not any(is_wrong_script(line, language) for line in of_line)
        for hypothesis, *of_line in zip(hypotheses, *references, strict=True)
    )
    return {
        **{metric: one.score() for metric, one in counts.items()},
        "wrong_script": 100 * wrong / len(hypotheses),
        "lines": len(hypotheses),
        "signature": " ".join(one.signature for one in counts.values() if one.signature),
    }


def usual_metrics(texts: Sequence[list[str]], language: str) -> list[str]:
    """All, but for TER where it would take too long."""
    longest = max(len(words) for lines in texts for words in Segmentation.of(language).words(lines))
    if longest > _MOST_WORDS_FOR_TER:
        logger.warning("TER is left out, as it is slow on a line of %s words; --metrics ter gives it", f"{longest:,}")
    return [metric for metric in TRANSLATION_METRICS if metric != "ter" or longest <= _MOST_WORDS_FOR_TER]


def paired_bootstrap(
    hypotheses: list[str], baseline: list[str], references: list[str], language: str, *more_references: list[str]
) -> dict[str, dict[str, float]]:
    """For BLEU and chrF: both scores, half of each 95% interval, and the p-value. It resamples only the sentences."""
    segmentation = Segmentation.of(language)
    sides = list(map(_composed, [baseline, hypotheses, references, *more_references]))
    return {
        "bleu": _bootstrap(segmentation.bleu(), *map(segmentation.for_bleu, sides)),
        "chrf": _bootstrap(CHRF(), *sides),
    }


def _composed(lines: list[str]) -> list[str]:
    """Two Unicode forms of one text must score as equal."""
    return [unicodedata.normalize("NFC", line) for line in lines]


def _sacrebleus(
    name: str, metric: Metric, sides: list[list[str]], split: str = "", of_one_line: Formula | None = None
) -> Counts:
    """Through the two methods on which sacreBLEU's own significance tests are built."""
    rows = np.array(metric._extract_corpus_statistics(sides[0], sides[1:]))
    return Counts(rows, _formula(metric), f"{name}|{metric.get_signature()}|unicode:nfc{split}", of_one_line)


def _formula(metric: Metric) -> Formula:
    return lambda sums: float(metric._compute_score_from_stats(sums).score)


def _bootstrap(metric: Metric, baseline: list[str], hypotheses: list[str], *references: list[str]) -> dict[str, float]:
    systems = [("baseline", baseline), ("system", hypotheses)]
    _, columns = PairedTest(systems, {"metric": metric}, references, test_type="bs")()
    theirs, ours = next(results for name, results in columns.items() if name != "System")
    return {
        "score": float(ours.score),
        "interval": float(ours.ci),
        "baseline": float(theirs.score),
        "baseline_interval": float(theirs.ci),
        # sacreBLEU counts the resamples that differ by more than the systems do, so it calls a tie significant.
        "p_value": 1.0 if ours.score == theirs.score else float(ours.p_value),
    }
