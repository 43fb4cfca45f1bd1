"""What `--html` shows of one test set: faults, scores by kind of line and word, and the lines worth reading."""

from bisect import bisect
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice, pairwise
from statistics import fmean
from typing import NamedTuple

import numpy as np

from fairseq_cmpt.metrics.blocks import Words
from fairseq_cmpt.metrics.counts import Counts
from fairseq_cmpt.metrics.faults import FAULTS, faults_of
from fairseq_cmpt.metrics.nearest import nearest_lines
from fairseq_cmpt.metrics.segmentation import Segmentation
from fairseq_cmpt.metrics.translation import count
from fairseq_cmpt.text.languages import profile_of
from fairseq_cmpt.text.word_list import WordList

MOST_TRAINING_LINES = 200_000
_UNMATCHED = ("Source words left untranslated", "Words that nothing in the source supports")
_SHOWN_LINES, _SHOWN_FAULTS, _SHOWN_PHRASES = 8, 3, 12
_LENGTHS, _FREQUENCIES, _CLOSENESSES = (0, 5, 10, 20, 40, 80), (0, 1, 3, 10, 100, 1000), (0, 20, 40, 60, 80)


class Bucket(NamedTuple):
    name: str
    size: int  # in lines, or in the references' words
    scores: list[float]  # one for each output


class Breakdown(NamedTuple):
    title: str
    note: str
    unit: str
    buckets: list[Bucket]  # with a score for each system


class Cell(NamedTuple):
    text: str
    chrf: float
    faults: list[str]


class Lines(NamedTuple):
    title: str
    systems: list[str]
    rows: list[tuple[int, list[Cell]]]  # the line's index, and each system's translation


class _Output:
    """The translations of one system with one seed."""

    def __init__(self, lines: list[str], test: "ErrorAnalysis") -> None:
        language = test.languages[1]
        self.lines, self.words = lines, Segmentation.of(language).words(lines)
        self.counts = count("chrf", lines, test.references, language)
        self.scores, self.faults = self.counts.by_line(), list[list[str]]()
        for row, line in enumerate(lines):
            source = test.sources[row] if test.sources else None
            found = [faults_of(line, one[row], language, source, test.languages[:1]) for one in test.references]
            # A fault counts only if it is one against every reference.
            self.faults.append([fault for fault in found[0] if all(fault in other for other in found)])

    def cell(self, row: int) -> Cell:
        return Cell(self.lines[row], self.scores[row], [FAULTS[fault].lower() for fault in self.faults[row]])


class ErrorAnalysis:
    """The error analysis of one test set. The template `errors.html` calls its methods."""

    def __init__(
        self,
        title: str,
        languages: tuple[str, str],  # the source's may be "und", for unknown
        sources: list[str] | None,
        references: Sequence[list[str]],
        systems: dict[str, list[list[str]]],  # the first is the baseline. Each has translations for each seed.
        training: list[str] | None = None,  # in the translations' language
        words: WordList | None = None,  # of the training pairs
    ) -> None:
        self.title, self.languages, self.sources, self.references = title, languages, sources, references
        self.systems = {name: [_Output(lines, self) for lines in seeds] for name, seeds in systems.items()}
        self._outputs = [output for outputs in self.systems.values() for output in outputs]
        self._training, self._reference_words = training, Segmentation.of(languages[1]).words(references[0])
        self._words = words
        baseline, *others = systems
        self._comparisons = [pair for other in others for pair in ((other, baseline), (baseline, other))]

    def fault_counts(self) -> dict[str, list[float]]:
        """For each fault and system, the number of lines that have it."""
        return {
            heading: self._mean_over_seeds(sum(fault in line for line in one.faults) for one in self._outputs)
            for fault, heading in FAULTS.items()
        }

    def unmatched_words(self) -> dict[str, tuple[int, list[float]]]:
        """For each kind of unmatched word, how many the references have, and how many each system has."""
        if not (self._words and self.sources):
            return {}
        texts = [self.references[0], *(one.lines for one in self._outputs)]
        totals = np.array([np.sum(list(map(self._words.unmatched, self.sources, lines)), 0) for lines in texts])
        return {
            heading: (of_references, self._mean_over_seeds(of_outputs))
            for heading, (of_references, *of_outputs) in zip(_UNMATCHED, totals.T.tolist(), strict=True)
        }

    def length_ratios(self) -> list[float]:
        wanted = max(sum(map(len, self._reference_words)), 1)
        return self._mean_over_seeds(sum(map(len, one.words)) / wanted for one in self._outputs)

    def tables(self) -> Iterator[Breakdown]:
        references, training, language = self._reference_words, self._training, self.languages[1]
        counts = [one.counts for one in self._outputs]

        def table(title: str, note: str, unit: str, buckets: list[Bucket]) -> Breakdown:
            means = [bucket._replace(scores=self._mean_over_seeds(bucket.scores)) for bucket in buckets]
            return Breakdown(title, note, unit, means)

        buckets = by_length(references, counts)
        yield table("By length", "chrF, by the words in the reference.", "Lines", buckets)
        known = Segmentation.of(language).words(training) if training else references
        buckets = by_rarity(references, known, [one.words for one in self._outputs])
        where = "training text has" if training else "references have"
        yield table("By word rarity", f"F1 of words, by how often the {where} them.", "Words", buckets)
        if training:
            nearest = [training[row] for row in nearest_lines(self.references[0], training)]
            buckets = _by_value(count("chrf", nearest, self.references[:1], language).by_line(), _CLOSENESSES, counts)
            note = "chrF, by the chrF of the training line that is most like the reference."
            yield table("By closeness to the training text", note, "Lines", buckets)

    def differing_phrases(self) -> Iterator[tuple[str, Sequence[tuple[str, float]]]]:
        """Yields a title, and the n-grams that one system gets right more often than the other, with its lead."""
        script = profile_of(self.languages[1])
        joint = script.joiners[:1] or script.separator
        right = {
            name: right_phrases(self._reference_words, [one.words for one in outputs])
            for name, outputs in self.systems.items()
        }
        for ahead, behind in self._comparisons:
            ours, theirs = len(self.systems[ahead]), len(self.systems[behind])
            leads = Counter({words: n / ours - right[behind][words] / theirs for words, n in right[ahead].items()})
            if shown := [(joint.join(words), lead) for words, lead in leads.most_common(_SHOWN_PHRASES) if lead >= 1]:
                yield f"{ahead} gets these right more often than {behind}", shown

    def examples(self) -> Iterator[Lines]:
        """The lines where systems differ most, each system's worst, and its first few with each fault."""
        scores = {name: np.mean([one.scores for one in outputs], 0) for name, outputs in self.systems.items()}
        for ahead, behind in self._comparisons:
            leads = scores[ahead] - scores[behind]
            if rows := [row for row in np.argsort(-leads, kind="stable")[:_SHOWN_LINES].tolist() if leads[row] > 0]:
                yield self._lines(f"Where {ahead} beats {behind} most", [ahead, behind], rows)
        for name, own in scores.items():
            order = np.argsort(own, kind="stable").tolist()
            if rows := [row for row in order if own[row] < 100 and self.references[0][row]]:
                yield self._lines(f"The worst lines of {name}", [name], rows[:_SHOWN_LINES])
        for name, outputs in self.systems.items():
            faulty: dict[int, list[Cell]] = {}
            for fault in FAULTS:
                places = ((row, one) for one in outputs for row, faults in enumerate(one.faults) if fault in faults)
                faulty |= {row: [one.cell(row)] for row, one in islice(places, _SHOWN_FAULTS)}
            if faulty:
                yield Lines(f"Lines of {name} with faults", [name], list(faulty.items()))

    def _mean_over_seeds(self, by_output: Iterable[float]) -> list[float]:
        """Turns a value for each output into a mean for each system."""
        values = iter(by_output)
        return [fmean(islice(values, len(outputs))) for outputs in self.systems.values()]

    def _lines(self, title: str, names: list[str], rows: list[int]) -> Lines:
        """Returns these lines from each system's median seed. In a tie, the first system gets the better one."""

        def median(name: str, row: int) -> Cell:
            outputs = sorted(self.systems[name], key=lambda one: one.scores[row])
            return outputs[(len(outputs) - (name != names[0])) // 2].cell(row)

        return Lines(title, names, [(row, [median(name, row) for name in names]) for row in rows])


def by_length(references: list[Words], outputs: Sequence[Counts]) -> list[Bucket]:
    return _by_value(list(map(len, references)), _LENGTHS, outputs)


def by_rarity(references: list[Words], known: list[Words], outputs: Sequence[list[Words]]) -> list[Bucket]:
    """Returns word F1, from 0 to 100, in buckets by each word's frequency in `known`."""
    frequencies = Counter(chain.from_iterable(known))

    def tally(lines: Sequence[Counter[str]]) -> Counter[int]:
        return Counter(bisect(_FREQUENCIES, frequencies[word]) - 1 for line in lines for word in line.elements())

    wanted = list(map(Counter, references))
    sizes, tallies = tally(wanted), []
    for output in outputs:
        written = list(map(Counter, output))
        tallies.append((tally([ours & theirs for ours, theirs in zip(written, wanted, strict=True)]), tally(written)))
    return [
        Bucket(name, sizes[place], [200 * right[place] / (written[place] + sizes[place]) for right, written in tallies])
        for place, name in enumerate(_names(_FREQUENCIES))
        if sizes[place]
    ]


def right_phrases(references: list[Words], outputs: Sequence[list[Words]]) -> Counter[tuple[str, ...]]:
    """Counts the n-grams of up to three words that match the reference, over all the outputs."""
    right: Counter[tuple[str, ...]] = Counter()
    for reference, *written in zip(references, *outputs, strict=True):
        for order in (1, 2, 3):
            wanted = _ngrams(reference, order)
            for words in written:
                right.update(_ngrams(words, order) & wanted)
    return right


def _ngrams(words: Words, order: int) -> Counter[tuple[str, ...]]:
    return Counter(tuple(words[start : start + order]) for start in range(len(words) - order + 1))


def _by_value(values: Sequence[float], starts: Sequence[int], outputs: Sequence[Counts]) -> list[Bucket]:
    places = np.searchsorted(starts, values, side="right") - 1
    chosen = ((name, places == place) for place, name in enumerate(_names(starts)))
    return [
        Bucket(name, int(rows.sum()), [one[rows].score() for one in outputs]) for name, rows in chosen if rows.any()
    ]


def _names(starts: Sequence[int]) -> list[str]:
    ranges = (f"{start}–{end - 1}" if end - start > 1 else str(start) for start, end in pairwise(starts))
    return [*ranges, f"{starts[-1]:,} or more"]
