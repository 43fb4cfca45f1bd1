"""A baseline without a model: the translation of the training source that is most alike."""

from array import array
from collections import Counter, defaultdict
from math import hypot, log

import numpy as np

_ORDERS = range(2, 6)


class NearestSentence:
    """By the cosine of TF-IDF vectors of character 2- to 5-grams."""

    def __init__(self, sources: list[str], targets: list[str]) -> None:
        self.targets = targets
        spread = Counter(ngram for source in sources for ngram in _ngrams(source))
        self.rarity = {ngram: 1 + log((1 + len(sources)) / (1 + lines)) for ngram, lines in spread.items()}
        self.postings: dict[str, tuple[array, array]] = defaultdict(lambda: (array("q"), array("d")))
        for line, source in enumerate(sources):
            for ngram, weight in self._vector(_ngrams(source)).items():
                lines, weights = self.postings[ngram]
                lines.append(line)
                weights.append(weight)

    def translate(self, source: str) -> str:
        cosines = np.zeros(len(self.targets))
        for ngram, weight in self._vector(_ngrams(source)).items():
            lines, weights = map(np.asarray, self.postings[ngram])
            cosines[lines] += weight * weights
        return self.targets[cosines.argmax()]

    def _vector(self, counts: Counter[str]) -> dict[str, float]:
        weights = {ngram: count * self.rarity[ngram] for ngram, count in counts.items() if ngram in self.rarity}
        length = hypot(*weights.values())
        return {ngram: weight / length for ngram, weight in weights.items()}


def _ngrams(line: str) -> Counter[str]:
    line = line.lower()
    return Counter(line[start : start + order] for order in _ORDERS for start in range(len(line) - order + 1))
