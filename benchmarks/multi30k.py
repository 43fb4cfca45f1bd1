"""Records an English-German run of `cmpt train`, with BLEU as Multi30k's papers give it, and as sacreBLEU does.

python -m benchmarks.multi30k RUN RESULT.json
"""

import sys
from pathlib import Path

from sacrebleu.metrics import BLEU
from sacremoses import MosesPunctNormalizer, MosesTokenizer

from benchmarks.recording import run_summary, write_result
from fairseq_cmpt.metrics.translation import score_translations
from fairseq_cmpt.saved.stored_model import StoredModel
from fairseq_cmpt.text.lines import read_aligned


def record(run: Path, result: Path) -> None:
    summary = run_summary(run)
    translated = run / summary["settings"]["scored_split"]
    hypotheses, references = read_aligned([translated / f"en-de.{ending}" for ending in ("hyp", "ref")])
    model = StoredModel.load(run / "model")
    figures = {
        "parameters": sum(weight.numel() for weight in model.weights.values()),
        "lower_cased_tokenised_bleu": published_bleu(hypotheses, references),
        "searches": model.card.searches,
        **score_translations(hypotheses, references, "de"),
    }
    print(*figures.items(), sep="\n")
    write_result(result, summary | figures)


def published_bleu(hypotheses: list[str], references: list[str]) -> float:
    return BLEU(tokenize="none", force=True).corpus_score(as_published(hypotheses), [as_published(references)]).score


def as_published(lines: list[str]) -> list[str]:
    """Multi30k's lc.norm.tok files."""
    normalizer, tokenizer = MosesPunctNormalizer("de"), MosesTokenizer("de")
    return [tokenizer.tokenize(normalizer.normalize(line.lower()), return_str=True) for line in lines]


if __name__ == "__main__":
    record(*map(Path, sys.argv[1:]))
