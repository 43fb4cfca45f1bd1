"""How well and how fast `cmpt align` pairs sentences, what its pairs teach, and which pairs cleaning drops."""

import ast
import csv
import json
import os
import random
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from pathlib import Path

import numpy as np
from nltk.translate.gale_church import LanguageIndependent, align_blocks

from benchmarks.bench import Bench, Figures, Measurement, read_lines, read_pairs, write_lines, write_pairs
from fairseq_cmpt import align
from fairseq_cmpt.corpus.aligning.mismatches import find_mismatches
from fairseq_cmpt.text.languages import parse_direction, sentence_separator
from fairseq_cmpt.text.splitting import split_sentences

Units = dict[int, str]  # one side of a document, by the number of each verse or other unit
Spans = tuple[range, range]  # a pair, as a stretch of each side


@dataclass(frozen=True, kw_only=True)
class PeopleAligned(Measurement):
    """Strict F1 on an article with a sentence a line: the pairs that are exactly those that people made."""

    direction: str
    name: str = "dev"

    def measure(self, bench: Bench) -> Figures:
        (folder,), languages = bench.folders(self), self.direction.split("-")
        paths = [folder / f"{self.name}.{language}" for language in languages]
        beads = (
            map(ast.literal_eval, line.split(":")) for line in read_lines(folder / f"{self.name}.{''.join(languages)}")
        )
        right = {bead for bead in (tuple(map(tuple, bead)) for bead in beads) if all(bead)}
        with bench.scratch() as scratch:
            bench.run(f"cmpt align {{}} {{}} --pair {self.direction} --lines --out {{}}", *paths, scratch / "pairs.tsv")
            rows = list(csv.DictReader(read_lines(scratch / "pairs.tsv"), delimiter="\t"))
        places = ([row[side].split("–") for side in ("place_a", "place_b")] for row in rows)
        ours = [[range(int(side[0]) - 1, int(side[-1])) for side in row] for row in places]
        figures = {}
        for name, spans in (("ours", ours), ("gale_church", gale_church(*map(read_lines, paths)))):
            found = {tuple(map(tuple, bead)) for bead in spans}
            figures[name] = 2 * len(found & right) / (len(found) + len(right))
        return figures


@dataclass(frozen=True, kw_only=True)
class _Documents(Measurement):
    """Documents of running text with no paragraphs, made from a corpus. Each side lacks its own share of the units."""

    direction: str
    units: int
    split: str = "train"
    start: int = 0
    per_document: int = 200
    missing: float = 0.1

    def documents(self, bench: Bench, out: Path) -> list[list[Units]]:
        """Writes a folder for each language. A text that is too short is repeated, in documents of another order."""
        rows, rng = read_pairs(bench.folders(self)[0], self.split, self.direction)[self.start :], random.Random(0)
        chapters, text = [rows[start : start + 200] for start in range(0, len(rows), 200)], list(rows)
        while len(text) < self.units:
            text += [row for chapter in rng.sample(chapters, len(chapters)) for row in chapter]
        documents = []
        for number, start in enumerate(range(0, self.units, self.per_document)):
            units = range(start, min(start + self.per_document, self.units))
            documents.append([{n: text[n][side] for n in units if rng.random() >= self.missing} for side in range(2)])
            for language, side in zip(self.direction.split("-"), documents[-1], strict=True):
                write_lines(out / language / f"{number:05}.txt", [sentence_separator(language).join(side.values())])
        return documents


@dataclass(frozen=True, kw_only=True)
class RunningText(_Documents):
    """A pair is right if both its sides have text of the same units, and of no others."""

    baseline_documents: int = 2  # NLTK is slow

    def measure(self, bench: Bench) -> Figures:
        pair = parse_direction(self.direction)
        with bench.scratch() as scratch:
            documents, ours = self.documents(bench, scratch), []
            for alignment in align(scratch / pair[0], scratch / pair[1], self.direction, scratch / "pairs.tsv"):
                spans = zip(*map(_spans, zip(*(one.row for one in alignment.passages), strict=True)), strict=True)
                ours.append([span for span, one in zip(spans, alignment.passages, strict=True) if one.score])
        theirs = []
        for sides in documents[: self.baseline_documents]:
            texts = (
                sentence_separator(language).join(side.values()) for language, side in zip(pair, sides, strict=True)
            )
            sentences = list(map(split_sentences, texts))
            places = list(map(_spans, sentences))
            beads = (zip(places, bead, strict=True) for bead in gale_church(*sentences))
            theirs.append([[range(side[rows[0]].start, side[rows[-1]].stop) for side, rows in bead] for bead in beads])
        return {"ours": _judged(documents, ours), "gale_church": _judged(documents[: len(theirs)], theirs)}


@dataclass(frozen=True, kw_only=True)
class FromDocuments(_Documents):
    """Two models with one test set: from the documents, and from the pairs that both their sides have."""

    length: str
    flags: str = ""

    def measure(self, bench: Bench) -> Figures:
        (corpus,), folder, figures = bench.folders(self), bench.folder(self), {}
        documents = self.documents(bench, folder / "documents")
        rows = [(first[unit], second[unit]) for first, second in documents for unit in first if unit in second]
        write_pairs(folder / "pairs", "train", self.direction, rows)
        for split in ("valid", "test"):
            write_pairs(folder / "sets", split, self.direction, read_pairs(corpus, split, self.direction))
        for name in ("pairs", "documents"):
            run, flags = folder / f"from-{name}", f"--lang-pairs {self.direction} {self.length} {self.flags}"
            bench.run(
                "cmpt train {} {} --out {}",
                folder / name,
                folder / "sets",
                run,
                flags=f"{flags} --device {self.device}",
            )
            figures[name] = json.loads((run / "test/scores.json").read_bytes())[self.direction]["chrf"]
        return figures


@dataclass(frozen=True, kw_only=True)
class AligningSpeed(_Documents):
    def measure(self, bench: Bench) -> Figures:
        with bench.scratch() as scratch:
            self.documents(bench, scratch)
            sides, flags = [scratch / language for language in self.direction.split("-")], f"--pair {self.direction}"
            start = _children_seconds()
            finished = bench.run("cmpt align {} {} --out {}", *sides, scratch / "pairs.tsv", flags=flags)
            pairs = len(read_lines(scratch / "pairs.tsv")) - 1
        return {"pairs": pairs, "cpu_seconds": _children_seconds() - start, "peak_gb": finished.peak_gb}


@dataclass(frozen=True, kw_only=True)
class Mismatched(Measurement):
    """What cleaning drops from each corpus as it is, and after a share of its rows have swapped translations."""

    most_rows: int = 100_000
    share: float = 0.2

    def measure(self, bench: Bench) -> Figures:
        figures = {}
        for folder in bench.folders(self):
            for pair in sorted({path.name.split(".")[1] for path in folder.glob("train.*-*.*")}):
                rows = [row for row in dict.fromkeys(read_pairs(folder, "train", pair)) if all(row)][: self.most_rows]
                swapped = random.Random(0).sample(range(len(rows)), int(self.share * len(rows)))
                partners = dict(zip(swapped, np.roll(swapped, 1), strict=True))
                noisy = [(row[0], rows[partners.get(place, place)][1]) for place, row in enumerate(rows)]
                clean, dropped = (find_mismatches(text, [len(rows)]).is_wrong for text in (rows, noisy))
                figures[f"{folder.name} {pair}"] = {
                    "rows": len(rows),
                    "clean": 100 * clean.mean(),
                    "found": 100 * dropped[swapped].mean(),
                    "good": 100 * np.delete(dropped, swapped).mean(),
                }
        return figures


def gale_church(first: Sequence[str], second: Sequence[str]) -> Iterator[Spans]:
    """NLTK's pairs of sentences. It expects equal lengths, so the first side's are scaled to the second's."""
    ratio = sum(map(len, second)) / sum(map(len, first))
    links = align_blocks([len(one) * ratio for one in first], list(map(len, second)), LanguageIndependent)
    links.sort()
    starts = [
        n for n, (row, column) in enumerate(links) if not n or (row > links[n - 1][0] and column > links[n - 1][1])
    ]
    for start, end in pairwise([*starts, len(links)]):
        rows, columns = zip(*links[start:end], strict=True)
        yield range(min(rows), max(rows) + 1), range(min(columns), max(columns) + 1)


def _children_seconds() -> float:
    times = os.times()
    return times.children_user + times.children_system


def _spans(texts: Iterable[str]) -> list[range]:
    """Where each text is in their whole. Only letters and digits count, so a stray quotation mark changes nothing."""
    return [range(*ends) for ends in pairwise(accumulate((sum(map(str.isalnum, text)) for text in texts), initial=0))]


def _judged(documents: Sequence[Sequence[Units]], found: Sequence[Sequence[Sequence[range]]]) -> Figures:
    """Returns the share of right pairs, and the share of the text with a partner that is in right pairs."""
    right, held, partnered = 0, np.zeros(2), np.zeros(2)
    for sides, pairs in zip(documents, found, strict=True):
        owners = [np.repeat(list(side), list(map(len, _spans(side.values())))) for side in sides]
        partnered += [np.isin(own, list(other)).sum() for own, other in zip(owners, sides[::-1], strict=True)]
        for first, second in pairs:
            if {*owners[0][first]} == {*owners[1][second]}:
                right, held = right + 1, held + np.array([len(first), len(second)])
    count = sum(map(len, found))
    return {"pairs": count, "right": 100 * right / max(count, 1), "held": 100 * (held / partnered.clip(1)).mean()}
