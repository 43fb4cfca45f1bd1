"""The one scorer of translations: for `cmpt score`, for validation and for `fairseq-generate`."""

from typing import Any

from sacrebleu.metrics import CHRF
from sacrebleu.metrics.base import Metric
from sacrebleu.significance import PairedTest

from fairseq_cmpt.metrics.segmentation import Segmentation
from fairseq_cmpt.support.errors import UserError
from fairseq_cmpt.text.languages import is_wrong_script


def score_translations(hypotheses: list[str], references: list[str], language: str) -> dict[str, Any]:
    """BLEU and chrF (0-100) with their signature, and the percentage of lines in the wrong script."""
    if not references or len(hypotheses) != len(references):
        raise UserError(f"cannot score {len(hypotheses)} translations against {len(references)} references")
    segmentation = Segmentation.of(language)
    bleu, chrf = segmentation.bleu(), CHRF()
    # A reference such as "USB" shows that its line needs no letter of the language.
    wrong = sum(
        is_wrong_script(hypothesis, language) and not is_wrong_script(reference, language)
        for hypothesis, reference in zip(hypotheses, references, strict=True)
    )
    split = "|pre:tsheg" if segmentation.syllables else ""
    return {
        "bleu": bleu.corpus_score(segmentation.for_bleu(hypotheses), [segmentation.for_bleu(references)]).score,
        "chrf": chrf.corpus_score(hypotheses, [references]).score,
        "wrong_script": 100 * wrong / len(references),
        "lines": len(references),
        "signature": f"BLEU|{bleu.get_signature()}{split} chrF2|{chrf.get_signature()}",
    }


def score_in_full(hypotheses: list[str], references: list[str], language: str) -> dict[str, Any]:
    """`score_translations`, and the seven columns of the paper's Table 2 on the same words."""
    from fairseq_cmpt.metrics import table2  # NLTK is slow to import, and training has no use for it

    scores = score_translations(hypotheses, references, language)
    words = [Segmentation.of(language).words(lines) for lines in (hypotheses, references)]
    return {
        **scores,
        **{f"bleu_{order}": value for order, value in enumerate(table2.bleu_1_to_4(*words), start=1)},
        "meteor": table2.meteor(words[0], words[1], english=language.split("_")[0] == "en"),
        "rouge_l": table2.rouge_l(*words),
        "cider": table2.cider(*words),
        "signature": scores["signature"] + " METEOR|impl:nltk|synonyms:no",
    }


def paired_bootstrap(
    hypotheses: list[str], baseline: list[str], references: list[str], language: str
) -> dict[str, dict[str, float]]:
    """For BLEU and chrF: both scores, half of each 95% interval, and the p-value of their difference."""
    segmentation = Segmentation.of(language)
    sides = [baseline, hypotheses, references]
    return {
        "bleu": _bootstrap(segmentation.bleu(), *map(segmentation.for_bleu, sides)),
        "chrf": _bootstrap(CHRF(), *sides),
    }


def _bootstrap(metric: Metric, baseline: list[str], hypotheses: list[str], references: list[str]) -> dict[str, float]:
    systems = [("baseline", baseline), ("system", hypotheses)]
    _, columns = PairedTest(systems, {"metric": metric}, [references], test_type="bs")()
    theirs, ours = next(results for name, results in columns.items() if name != "System")
    return {
        "score": float(ours.score),
        "interval": float(ours.ci),
        "baseline": float(theirs.score),
        "baseline_interval": float(theirs.ci),
        # sacreBLEU counts the resamples that differ by more than the systems do, so it calls a tie significant.
        "p_value": 1.0 if ours.score == theirs.score else float(ours.p_value),
    }
