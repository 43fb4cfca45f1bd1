"""German to French, from a model that saw each only beside English.

python -m benchmarks.zero_shot split MULTI30K HALVES
python -m benchmarks.zero_shot record MULTI30K RUN RESULT.json
"""

import sys
from collections import Counter
from collections.abc import Iterable
from math import log
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory
from typing import Any
from zlib import crc32

import torch

from benchmarks.measuring import measure
from benchmarks.recording import run_settings, write_result
from fairseq_cmpt import load
from fairseq_cmpt.metrics.retrieval import retrieval_accuracy
from fairseq_cmpt.metrics.translation import score_translations
from fairseq_cmpt.saved.stored_model import StoredModel
from fairseq_cmpt.text.lines import read_aligned, read_lines

_LANGUAGES = ("de", "fr")
_DISTRACTORS = 3000  # on each side
_THRESHOLDS = (1.0, 1.05, 1.1, 1.15, 1.2, 1.25, 1.3)


def split(multi30k: Path, halves: Path) -> None:
    halves.mkdir(parents=True)
    for language in _LANGUAGES:
        parts = {"train": half(multi30k, language, trained=True), "valid": pairs(multi30k, "valid", language)}
        for name, rows in parts.items():
            for code, lines in zip(("en", language), zip(*rows, strict=True), strict=True):
                write_lines(halves / f"{name}.en-{language}.{code}", lines)


def record(multi30k: Path, run: Path, result: Path) -> None:
    figures = {split: score(multi30k, run / "model", split) for split in ("valid", "test")}
    print(*figures.items(), sep="\n")
    write_result(result, {"settings": run_settings(run), **figures})


def score(multi30k: Path, folder: Path, split: str) -> dict[str, Any]:
    model = load(folder)
    german, french = sides(multi30k, split)
    translations = model.translate(german, to="fr", raw=True)
    languages = Counter(LanguageGuesser(multi30k).guess(translations))
    means = mean_states(folder, [german, french])
    return {
        "retrieval": retrieval_accuracy(model.embed(german), model.embed(french), french),
        # Without the contrastive loss the similarity decoder stays random, so this is the fairer control.
        "retrieval_by_mean_state": retrieval_accuracy(means[0], means[1], french),
        **score_translations(translations, french, "fr"),
        "wrong_language": 100 * (1 - languages["fr"] / len(german)),
        "mining": mine(multi30k, folder, split),
    }


@torch.inference_mode()
def mean_states(model: Path, texts: list[list[str]]) -> Any:
    """[texts, lines, width]: unit vectors from the encoder alone."""
    stored = StoredModel.load(model)
    network, tokenizer = stored.network(), stored.card.tokenizer
    framed = (tokenizer.source_frame().around(ids) for lines in texts for ids in tokenizer.encode_batch(lines))
    means = [
        network.encode(torch.tensor([ids[: network.config.encoder.max_positions]])).states.mean(0) for ids in framed
    ]
    return torch.nn.functional.normalize(torch.stack(means)).unflatten(0, (len(texts), -1)).numpy()


def mine(multi30k: Path, model: Path, split: str) -> dict[float, str]:
    """The distractors are the German and French that training never saw, and none translates another."""
    texts = sides(multi30k, split)
    with TemporaryDirectory() as scratch:
        for language, lines in zip(_LANGUAGES, texts, strict=True):
            unseen = [sentence for _, sentence in half(multi30k, language, trained=False)]
            write_lines(Path(scratch, language), lines + unseen[split == "test" :: 2][:_DISTRACTORS])
        printed = measure(f"cmpt mine {model} {scratch}/de {scratch}/fr --threshold 1").output.decode()
    rows = [line.split("\t") for line in printed.split("\n") if line.count("\t") == 4]
    figures = {}
    for threshold in _THRESHOLDS:
        found = [
            int(ours) == int(theirs) <= len(texts[0]) for margin, ours, theirs, *_ in rows if float(margin) >= threshold
        ]
        figures[threshold] = f"precision {fmean(found or [0]):.1%}, recall {sum(found) / len(texts[0]):.1%}"
    return figures


class LanguageGuesser:
    """Naive Bayes on the training text's words."""

    def __init__(self, multi30k: Path) -> None:
        files = {"en": "train.en-de.en", "de": "train.en-de.de", "fr": "train.en-fr.fr"}
        self.words = {code: Counter(" ".join(read_lines(multi30k / name)).split()) for code, name in files.items()}

    def guess(self, lines: Iterable[str]) -> list[str]:
        def likelihood(line: str, code: str) -> float:
            return sum(log((self.words[code][word] + 0.1) / totals[code]) for word in line.split())

        totals = {code: words.total() for code, words in self.words.items()}
        return [max((likelihood(line, code), code) for code in self.words)[1] for line in lines]


def pairs(multi30k: Path, split: str, language: str) -> list[tuple[Any, ...]]:
    return list(
        zip(*read_aligned([multi30k / f"{split}.en-{language}.{code}" for code in ("en", language)]), strict=True)
    )


def half(multi30k: Path, language: str, trained: bool) -> list[tuple[Any, ...]]:
    """By the English sentence, so that none is trained on beside both languages."""
    rows = pairs(multi30k, "train", language)
    return [row for row in rows if (_LANGUAGES[crc32(row[0].encode()) % 2] == language) == trained]


def sides(multi30k: Path, split: str) -> list[list[str]]:
    return read_aligned([multi30k / f"{split}.en-{language}.{language}" for language in _LANGUAGES])


def write_lines(path: Path, lines: Iterable[str]) -> None:
    path.write_text("".join(line + "\n" for line in lines), encoding="utf-8")


if __name__ == "__main__":
    (split if sys.argv[1] == "split" else record)(*map(Path, sys.argv[2:]))
