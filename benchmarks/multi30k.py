"""Records an English-German run of `cmpt train`, with BLEU as Multi30k's papers give it, and as sacreBLEU does.

python -m benchmarks.multi30k MULTI30K RUN RESULT.json
"""

import sys
from pathlib import Path
from typing import Any

from sacrebleu.metrics import BLEU
from sacremoses import MosesPunctNormalizer, MosesTokenizer

import fairseq_cmpt
from benchmarks.recording import run_summary, write_result
from fairseq_cmpt.metrics.translation import score_translations
from fairseq_cmpt.saved.stored_model import StoredModel
from fairseq_cmpt.text.lines import read_aligned

_LENGTH_PENALTIES = (1.0, 1.4, 2.0, 3.0)


def record(corpus: Path, run: Path, result: Path) -> None:
    summary = run_summary(run)
    translated = run / summary["settings"]["scored_split"]
    hypotheses, references = read_aligned([translated / f"en-de.{ending}" for ending in ("hyp", "ref")])
    figures = {
        "parameters": sum(weight.numel() for weight in StoredModel.load(run / "model").weights.values()),
        "lower_cased_tokenised_bleu": published_bleu(hypotheses, references),
        "tuned_for_bleu": tuned_for_bleu(corpus, run / "model"),
        **score_translations(hypotheses, references, "de"),
    }
    print(*figures.items(), sep="\n")
    write_result(result, summary | figures)


def tuned_for_bleu(corpus: Path, folder: Path) -> dict[str, Any]:
    """As the papers tune. `cmpt train` chooses by BLEU and chrF together, which favours longer translations."""
    model = fairseq_cmpt.load(folder, "cpu")

    def bleu(split: str, penalty: float) -> float:
        sources, references = read_aligned([corpus / f"{split}.en-de.{language}" for language in ("en", "de")])
        return published_bleu(model.translate(sources, "de", length_penalty=penalty), references)

    valid = {penalty: bleu("valid", penalty) for penalty in _LENGTH_PENALTIES}
    best = max(valid, key=valid.__getitem__)
    return {"valid": valid, "length_penalty": best, "test": bleu("test", best)}


def published_bleu(hypotheses: list[str], references: list[str]) -> float:
    return BLEU(tokenize="none", force=True).corpus_score(as_published(hypotheses), [as_published(references)]).score


def as_published(lines: list[str]) -> list[str]:
    """Multi30k's lc.norm.tok files."""
    normalizer, tokenizer = MosesPunctNormalizer("de"), MosesTokenizer("de")
    return [tokenizer.tokenize(normalizer.normalize(line.lower()), return_str=True) for line in lines]


if __name__ == "__main__":
    record(*map(Path, sys.argv[1:]))
