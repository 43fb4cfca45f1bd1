"""The metrics' names in JSON and after --metrics, with their headings. This module imports no scorer."""

from collections.abc import Iterable

from fairseq_cmpt.support.errors import UserError

SACREBLEU = {"bleu": "BLEU", "chrf": "chrF", "chrf++": "chrF++", "ter": "TER"}
TABLE_2 = {
    **{f"bleu_{order}": f"BLEU-{order}" for order in range(1, 5)},
    "meteor": "METEOR (NLTK, no synonyms)",
    "rouge_l": "ROUGE-L",
    "cider": "CIDEr",
}
TRANSLATION_METRICS = SACREBLEU | TABLE_2
# What a run's model is compared with. None needs a model.
BASELINES = {
    "copy": "copying the source",
    "nearest": "the nearest training sentence",
    "words": "translating word for word",
}
ABOUT_BASELINES = (
    "Three baselines need no model. Copy is the chrF of the untranslated source, nearest that of the most similar "
    "training pair, and words that of a word-for-word translation."
)
UNFAMILIAR = "the least familiar fifth"  # of a test set's lines, by the rarity of their words in the training text


def heading(metric: str) -> str:
    """Returns a metric's heading. It also takes NLI's "accuracy" and "f1_LABEL"."""
    return TRANSLATION_METRICS.get(metric) or ("F1 " + metric[3:] if metric.startswith("f1_") else metric)


def decimals(metric: str) -> int:
    return 3 if metric in TABLE_2 else 2


def checked_metrics(metrics: Iterable[str], known: Iterable[str]) -> list[str]:
    metrics, known = list(dict.fromkeys(metrics)), list(known)
    if unknown := [metric for metric in metrics if metric not in known]:
        raise UserError(f"--metrics has no {unknown[0]} here; choose among {','.join(known)}")
    return metrics
