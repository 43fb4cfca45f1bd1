"""The one scorer of translations: for `cmpt score`, for validation and for `fairseq-generate`."""

import logging
from collections.abc import Callable, Collection, Iterable, Sequence
from functools import partial
from itertools import chain, islice
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np
from sacrebleu.metrics import BLEU, CHRF
from sacrebleu.metrics.base import Metric

from fairseq_cmpt.metrics import table2
from fairseq_cmpt.metrics.blocks import BLEU_ORDERS, Block, blocks_of, chrf_score
from fairseq_cmpt.metrics.counts import Counts, Formula, ratio
from fairseq_cmpt.metrics.names import TRANSLATION_METRICS
from fairseq_cmpt.metrics.segmentation import Segmentation
from fairseq_cmpt.support.errors import UserError
from fairseq_cmpt.text.languages import is_wrong_script

logger = logging.getLogger(__name__)

Lines = Collection[str]
References = Sequence[Lines]  # each has a line for every hypothesis
_MOST_WORDS_FOR_TER = 250  # per line; TER's search for shifts is slow on paragraphs


class _Scorer(NamedTuple):
    rows: Callable[[Block], np.ndarray]
    formula: Formula
    signature: str = ""
    line_formula: Formula | None = None


def count(metric: str, hypotheses: Lines, references: References, language: str) -> Counts:
    """Returns the counts of one of `TRANSLATION_METRICS`, with a row for each line."""
    return count_all([metric], hypotheses, references, language, by_line=[metric])[metric]


def count_all(
    metrics: Sequence[str],
    hypotheses: Lines,
    references: References,
    language: str,
    by_line: Collection[str] = (),
    report_lines: Callable[[int], object] = lambda lines: None,
) -> dict[str, Counts]:
    """Returns several metrics' counts, from one pass over the text. Only those in `by_line` keep a row per line."""
    if not hypotheses or {*map(len, references)} != {len(hypotheses)}:
        raise UserError(f"cannot score {len(hypotheses)} translations against {len(references[0])} references")
    scorers = {metric: _scorer(metric, language, len(references)) for metric in metrics if metric != "cider"}
    rows: dict[str, list[np.ndarray]] = {metric: [] for metric in scorers}
    tokens = []  # CIDEr weighs each line by all the others
    for block in blocks_of([hypotheses, *references], Segmentation.of(language)):
        for metric, scorer in scorers.items():
            found = scorer.rows(block)
            rows[metric].append(_compact(found) if metric in by_line else found.sum(0, keepdims=True))
        if "cider" in metrics:
            tokens.append([side._replace(ids=_compact(side.ids)) for side in block.tokens])
        report_lines(len(block))
    return {
        metric: Counts(np.concatenate(rows.pop(metric)), *scorers[metric][1:])
        if metric in scorers
        else Counts.of_mean(table2.cider(tokens))
        for metric in metrics
    }


def score_translations(hypotheses: Lines, references: Lines, language: str) -> dict[str, Any]:
    """BLEU and chrF (0-100) with their signature, and the percentage of lines in the wrong script."""
    return score_in_full(hypotheses, references, language, ("bleu", "chrf"))


def score_in_full(
    hypotheses: Lines, references: Lines, language: str, metrics: Sequence[str] = (*TRANSLATION_METRICS,)
) -> dict[str, Any]:
    return summary(count_all(metrics, hypotheses, [references], language), hypotheses, [references], language)


def summary(counts: dict[str, Counts], hypotheses: Lines, references: References, language: str) -> dict[str, Any]:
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


def usual_metrics(texts: Iterable[Lines], language: str) -> list[str]:
    """Returns the default metrics: all of them, less TER if a line is too long for it."""
    long_lines, longest = (line for line in chain.from_iterable(texts) if len(line) > _MOST_WORDS_FOR_TER), 0
    while longest <= _MOST_WORDS_FOR_TER and (some := list(islice(long_lines, 100))):
        longest = max(map(len, Segmentation.of(language).words(some)))
    if longest > _MOST_WORDS_FOR_TER:
        logger.warning("TER is left out, as it is slow on a line of %s words; --metrics ter gives it", f"{longest:,}")
    return [metric for metric in TRANSLATION_METRICS if metric != "ter" or longest <= _MOST_WORDS_FOR_TER]


def _scorer(metric: str, language: str, references: int) -> _Scorer:
    segmentation = Segmentation.of(language)
    split = "|pre:tsheg" if segmentation.syllables else ""

    def signature_of(name: str, theirs: Metric, notes: str = "") -> str:
        theirs.num_refs = references
        return f"{name}|{theirs.get_signature()}|unicode:nfc{notes}"

    if metric == "bleu":
        signature = signature_of("BLEU", segmentation.bleu(), split)
        return _Scorer(attrgetter("bleu"), _bleu, signature, partial(_bleu, of_one_line=True))
    if metric in ("chrf", "chrf++"):
        signature = signature_of(f"chrF2{metric[4:]}", CHRF(word_order=metric.count("+")))
        return _Scorer(partial(Block.chrf, word_order=metric.count("+")), chrf_score, signature)
    if metric == "ter":
        split += "|pre:char" if segmentation.tokenizer == "char" else ""
        return _Scorer(Block.ter, _ter, signature_of("TER", segmentation.ter(), split))
    if metric.startswith("bleu_"):
        return _Scorer(attrgetter("bleu"), table2.bleu_n(int(metric[-1])))
    of_line = table2.meteor(english=language.split("_")[0] == "en") if metric == "meteor" else table2.rouge_l
    signature = "METEOR|impl:nltk|synonyms:no" if metric == "meteor" else ""
    return _Scorer(lambda block: Counts.of_mean(map(of_line, *block.words)).rows, ratio, signature)


def _bleu(sums: list[float], of_one_line: bool = False) -> float:
    written, wanted, *ngrams = map(int, sums)
    matched, totals = ngrams[:BLEU_ORDERS], ngrams[BLEU_ORDERS:]
    return BLEU.compute_bleu(matched, totals, written, wanted, "exp", effective_order=of_one_line).score


def _ter(sums: list[float]) -> float:
    edits, wanted = sums
    return 100 * (edits / wanted if wanted else float(edits > 0))


def _compact(numbers: np.ndarray) -> np.ndarray:
    """Converts integers to their smallest type. Most lines' counts fit in a byte each."""
    return numbers.astype(np.min_scalar_type(numbers.max(initial=0))) if numbers.dtype.kind == "i" else numbers
