"""A model of scripture, a little news and dictionaries: its score on news, and its use of the dictionaries' words."""

import json
import random
import shlex
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean

import regex

import fairseq_cmpt
from benchmarks.bench import Bench, Figures, Measurement, read_lines, read_pairs
from benchmarks.quality import Training, effort

_WORDS = 400
_LETTER = r"[\p{L}\p{M}]"


@dataclass(frozen=True, kw_only=True)
class OtherDomain(Measurement):
    """One run of `cmpt train` on all the corpora, scored on one of them."""

    direction: str
    scored: str  # the corpus's folder under DATA
    dictionaries: tuple[str, ...]  # tables under DATA
    length: str

    def measure(self, bench: Bench) -> Figures:
        tables = [Path(bench.data or "", name) for name in self.dictionaries]
        flags = shlex.join(word for table in tables for word in ("--dictionary", str(table)))
        model = Training(corpora=self.corpora, directions=self.direction, length=self.length, flags=flags)
        figures: Figures = {}
        for split in ("valid", "test"):
            run = model.trained(bench, split)
            parts = json.loads((run / split / "scores.json").read_bytes())[self.direction]["by_corpus"]
            (scores,) = (part for part in parts if part["corpus"] == Path(self.scored).name)
            figures[split] = {name: scores[name] for name in ("chrf", "bleu")}
            figures[split]["words"] = {name: scores["baselines"]["words"][name] for name in ("chrf", "bleu")}
        return effort(bench, run) | figures | self._dictionary_words(bench, run, tables)

    def _dictionary_words(self, bench: Bench, run: Path, tables: list[Path]) -> Figures:
        """Words that are in no training pair take the place of the longest dictionary word of each test sentence."""
        senses = defaultdict(list)
        for word, sense in (row.split("\t") for table in tables for row in read_lines(table)[1:]):
            senses[word].append(sense.removeprefix("to "))
        parallel = (one for one in bench.folders(self) if any(one.glob(f"train.{self.direction}.*")))
        trained = "\n".join(source for one in parallel for source, _ in read_pairs(one, "train", self.direction))
        unseen = [word for word in random.Random(0).sample(list(senses), len(senses)) if word not in trained][:_WORDS]

        listed = regex.compile(rf"(?<!{_LETTER})\L<words>", words=list(senses))
        sources = (source for source, _ in read_pairs(Path(bench.data or "", self.scored), "test", self.direction))
        places = [max(found, key=lambda one: len(one[0])) for text in sources if (found := [*listed.finditer(text)])]
        places = [places[number % len(places)] for number in range(len(unseen))]
        sentences = [
            place.string[: place.start()] + word + place.string[place.end() :]
            for word, place in zip(unseen, places, strict=True)
        ]
        model, to = fairseq_cmpt.load(run / "model", self.device), self.direction.split("-")[1]
        alone, within, before = (
            model.translate(lines, to=to) for lines in (unseen, sentences, [place.string for place in places])
        )
        wanted = [senses[word] for word in unseen]
        return {
            "words_alone": 100 * fmean(map(_has_a_new_sense, wanted, alone, [""] * len(unseen))),
            "words_in_a_sentence": 100 * fmean(map(_has_a_new_sense, wanted, within, before)),
        }


def _has_a_new_sense(senses: list[str], translation: str, before: str) -> bool:
    """A sense that the sentence's translation had before the change, such as "be", shows nothing."""
    patterns = (regex.compile(rf"(?i)(?<!{_LETTER}){regex.escape(sense)}") for sense in senses)
    return any(len(pattern.findall(translation)) > len(pattern.findall(before)) for pattern in patterns)
