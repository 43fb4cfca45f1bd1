"""What `--html` shows of one test set: faults, scores by kind of line and word, and the lines worth reading."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from statistics import fmean
from typing import NamedTuple, TypeVar

import numpy as np

from fairseq_cmpt.metrics import breakdowns
from fairseq_cmpt.metrics.breakdowns import Bucket
from fairseq_cmpt.metrics.counts import Counts
from fairseq_cmpt.metrics.faults import FAULTS, faults_of
from fairseq_cmpt.metrics.segmentation import Segmentation
from fairseq_cmpt.metrics.translation import count
from fairseq_cmpt.text.languages import profile_of

T = TypeVar("T")
MOST_TRAINING_LINES = 200_000
_SHOWN_LINES, _SHOWN_FAULTS, _SHOWN_PHRASES = 8, 3, 12


class Table(NamedTuple):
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


class Phrases(NamedTuple):
    title: str
    leads: Sequence[tuple[str, float]]


@dataclass(frozen=True)
class Errors:
    title: str
    languages: tuple[str, str]  # the source's may be "und", for unknown
    sources: list[str] | None
    references: Sequence[list[str]]
    systems: dict[str, list[list[str]]]  # the first is the baseline. Each has an output for each seed.
    training: list[str] | None = None  # in the translations' language

    def fault_counts(self) -> dict[str, list[float]]:
        """For each system, the mean over its seeds of the lines that have the fault."""
        return {
            heading: self._by_system([sum(fault in line for line in output) for output in self._faults])
            for fault, heading in FAULTS.items()
        }

    def length_ratios(self) -> list[float]:
        wanted = max(sum(map(len, self._reference_words)), 1)
        return self._by_system([sum(map(len, output)) / wanted for output in self._words])

    def tables(self) -> list[Table]:
        references, language = self._reference_words, self.languages[1]
        known = Segmentation.of(language).words(self.training) if self.training else references
        where = "training text has" if self.training else "references have"
        tables = [
            Table(
                "By length",
                "chrF, by the words in the reference.",
                "Lines",
                breakdowns.by_length(references, self._counts),
            ),
            Table(
                "By word rarity",
                f"F1 of words, by how often the {where} them.",
                "Words",
                breakdowns.by_rarity(references, known, self._words),
            ),
        ]
        if self.training:
            buckets = breakdowns.by_closeness(self.references[0], self.training, language, self._counts)
            note = "chrF, by the chrF of the training line that is most like the reference."
            tables.append(Table("By closeness to the training text", note, "Lines", buckets))
        return [
            table._replace(buckets=[one._replace(scores=self._by_system(one.scores)) for one in table.buckets])
            for table in tables
        ]

    def differing_lines(self) -> list[Lines]:
        found = []
        for ahead, behind in self._rivals():
            leads = self._line_scores(ahead).mean(0) - self._line_scores(behind).mean(0)
            rows = [row for row in np.argsort(-leads, kind="stable")[:_SHOWN_LINES].tolist() if leads[row] > 0]
            found += [self._lines(f"Where {ahead} beats {behind} most", [ahead, behind], rows)] * bool(rows)
        return found

    def differing_phrases(self) -> list[Phrases]:
        """The runs of up to three words that one system gets right more often than the other."""
        found = []
        script = profile_of(self.languages[1])
        joint = script.joiners[:1] or script.separator
        right = {
            name: breakdowns.right_phrases(self._reference_words, self._own(name, self._words)) for name in self.systems
        }
        for ahead, behind in self._rivals():
            ours, theirs = len(self.systems[ahead]), len(self.systems[behind])
            leads = Counter({words: n / ours - right[behind][words] / theirs for words, n in right[ahead].items()})
            shown = [(joint.join(words), lead) for words, lead in leads.most_common(_SHOWN_PHRASES) if lead >= 1]
            found += [Phrases(f"{ahead} gets these right more often than {behind}", shown)] * bool(shown)
        return found

    def worst_lines(self) -> list[Lines]:
        found = []
        for name in self.systems:
            scores = self._line_scores(name).mean(0)
            order = np.argsort(scores, kind="stable").tolist()
            rows = list(islice((row for row in order if scores[row] < 100 and self.references[0][row]), _SHOWN_LINES))
            found += [self._lines(f"The worst lines of {name}", [name], rows)] * bool(rows)
        return found

    def faulty_lines(self) -> list[Lines]:
        """The first few with each fault."""
        found = []
        for name in self.systems:
            outputs, rows = self._own(name, range(len(self._outputs))), dict[int, list[Cell]]()
            for fault in FAULTS:
                places = (
                    (row, at) for at in outputs for row, of_line in enumerate(self._faults[at]) if fault in of_line
                )
                rows |= {row: [self._cell(at, row)] for row, at in islice(places, _SHOWN_FAULTS)}
            found += [Lines(f"Lines of {name} with faults", [name], list(rows.items()))] * bool(rows)
        return found

    @cached_property
    def _outputs(self) -> list[list[str]]:
        return [output for outputs in self.systems.values() for output in outputs]

    @cached_property
    def _counts(self) -> list[Counts]:
        return [count("chrf", output, self.references, self.languages[1]) for output in self._outputs]

    @cached_property
    def _scores(self) -> list[list[float]]:
        return [counts.by_line() for counts in self._counts]

    @cached_property
    def _words(self) -> list[list[list[str]]]:
        return list(map(Segmentation.of(self.languages[1]).words, self._outputs))

    @cached_property
    def _reference_words(self) -> list[list[str]]:
        return Segmentation.of(self.languages[1]).words(self.references[0])

    @cached_property
    def _faults(self) -> list[list[list[str]]]:
        """By output and line. A fault counts where every reference shows it to be one."""
        sources: Sequence[str | None] = self.sources or [None] * len(self.references[0])

        def of_line(hypothesis: str, source: str | None, *references: str) -> list[str]:
            found = [faults_of(hypothesis, reference, self.languages[1], source) for reference in references]
            return [fault for fault in found[0] if all(fault in other for other in found)]

        return [list(map(of_line, output, sources, *self.references)) for output in self._outputs]

    def _own(self, name: str, by_output: Sequence[T]) -> Sequence[T]:
        """The system's part of what has an entry for each output."""
        start = sum(map(len, list(self.systems.values())[: list(self.systems).index(name)]))
        return by_output[start : start + len(self.systems[name])]

    def _by_system(self, by_output: Sequence[float]) -> list[float]:
        return [fmean(self._own(name, by_output)) for name in self.systems]

    def _rivals(self) -> list[tuple[str, str]]:
        baseline, *others = self.systems
        return [pair for other in others for pair in ((other, baseline), (baseline, other))]

    def _line_scores(self, name: str) -> np.ndarray:
        return np.array(self._own(name, self._scores))

    def _lines(self, title: str, names: list[str], rows: list[int]) -> Lines:
        """A system shows its seed with the middle score on the line. Of two such, the first system has the better."""

        def typical(name: str, row: int) -> Cell:
            outputs = sorted(self._own(name, range(len(self._outputs))), key=lambda at: self._scores[at][row])
            return self._cell(outputs[(len(outputs) - (name != names[0])) // 2], row)

        return Lines(title, names, [(row, [typical(name, row) for name in names]) for row in rows])

    def _cell(self, output: int, row: int) -> Cell:
        faults = [FAULTS[fault].lower() for fault in self._faults[output][row]]
        return Cell(self._outputs[output][row], self._scores[output][row], faults)
