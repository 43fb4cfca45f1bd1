"""What other ways of typing a test set cost. These changes share no code with the product's folding."""

import random
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any

from opencc import OpenCC
from sacrebleu.metrics import CHRF

import fairseq_cmpt
from benchmarks.bench import Bench, Figures, Measurement, read_lines, read_pairs, write_pairs
from benchmarks.quality import Training

_SUFFIX_JOINER = "\u180e(?![ᠠᠡ](?![\u1820-\u18aa\u180b-\u180d]))"  # and not that of a last vowel
_SELECTORS = "[\u180b-\u180d]"
_converter = cache(OpenCC)

VARIANTS: dict[str, dict[str, Callable[[str], str]]] = {
    "ug": {
        "Arabic heh for ae": lambda text: text.replace("ە", "ه"),
        "Persian heh, kaf and yeh": lambda text: text.translate(str.maketrans("ەكى", "هکی")),
        "Persian letters for h and y too": lambda text: text.translate(str.maketrans("ەكىھي", "هکیهی")),
        "Arabic heh and yeh": lambda text: text.translate(str.maketrans("ەىھ", "هيه")),
    },
    "mn": {
        "U+202F before suffixes": lambda text: re.sub(_SUFFIX_JOINER, "\u202f", text),
        "U+202F, and no selectors": lambda text: re.sub(_SELECTORS, "", re.sub(_SUFFIX_JOINER, "\u202f", text)),
        "Spaces, and no selectors": lambda text: re.sub(_SELECTORS, "", re.sub(_SUFFIX_JOINER, " ", text)),
    },
    "zh": {
        "Taiwan's characters": lambda text: _converter("s2tw").convert(text),
        "Hong Kong's characters": lambda text: _converter("s2hk").convert(text),
    },
}


@dataclass(frozen=True, kw_only=True)
class Spellings(Measurement):
    model: Training

    def measure(self, bench: Bench) -> Figures:
        run = self.model.trained(bench)
        model, figures = fairseq_cmpt.load(run / "model", self.device), {}
        for direction in self.model.directions.split(","):
            source, to = direction.split("-")
            if source in VARIANTS:
                sides = (read_lines(run / f"test/{direction}.{ending}") for ending in ("src", "ref"))
                figures[direction] = by_spelling(model, list(zip(*sides, strict=True)), source, to)
        return figures


@dataclass(frozen=True, kw_only=True)
class SpellingsOnMoreLines(Measurement):
    """For a corpus whose test set is too small to tell: all its pairs are split anew, and a model is trained."""

    direction: str
    test_lines: int
    flags: str  # of `cmpt train`

    def measure(self, bench: Bench) -> Figures:
        (corpus,), folder, (source, to) = bench.folders(self), bench.folder(self), self.direction.split("-")
        rows = [row for split in ("train", "valid", "test") for row in read_pairs(corpus, split, self.direction)]
        random.Random(0).shuffle(rows)
        test = rows[: self.test_lines]
        write_pairs(folder / "corpus", "test", self.direction, test)
        write_pairs(folder / "corpus", "train", self.direction, rows[self.test_lines :])
        options = f"--lang-pairs {self.direction} --device {self.device} {self.flags}"
        bench.run("cmpt train {} --out {}", folder / "corpus", folder / "run", flags=options)
        return {self.direction: by_spelling(fairseq_cmpt.load(folder / "run/model", self.device), test, source, to)}


def by_spelling(model: Any, pairs: list[tuple[str, ...]], source: str, to: str) -> Figures:
    """The chrF of the usual spelling and of each other one, without the repairs and with them."""
    sources, references = zip(*pairs, strict=True)
    return {
        name: {
            way: CHRF().corpus_score(model.translate(map(typed, sources), to, raw=way == "raw"), [references]).score
            for way in ("raw", "repaired")
        }
        for name, typed in {"As in the corpus": str, **VARIANTS[source]}.items()
    }
