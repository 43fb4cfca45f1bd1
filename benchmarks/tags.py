"""Whether tags land on the right words. People's dictionaries say which those are, and no model or lexicon does."""

import random
import re
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from sacrebleu.metrics import CHRF

import fairseq_cmpt
from benchmarks.bench import Bench, Figures, Measurement, read_lines, read_pairs
from benchmarks.quality import Training

# A Tibetan syllable, a Chinese character, or a word of another script.
_UNIT = re.compile(r"[\u0f40-\u0fbc]+|[\u4e00-\u9fff]|(?:[^\W\u0f00-\u0fff\u4e00-\u9fff]|[\u180b-\u180e]|\b['’]\b)+")
_NO_PLAIN_TEXT = re.compile(r"[<>&_~%${}/\\@\[\]]")
_BETWEEN_WORDS = ("", " ", "་")
_MOST_UNITS = 6
_SPLITS = ("train", "test")

Units = tuple[str, ...]
Place = tuple[int, int]


class Phrase(NamedTuple):
    source: Place
    translation: Place


@dataclass(frozen=True, kw_only=True)
class Tags(Measurement):
    """Puts one phrase of each test sentence in bold, if a dictionary finds it once there, and once in the output."""

    model: Training
    dictionaries: tuple[str, ...] = ()  # tables under DATA; without any, the training pairs serve, as labels can
    lines: int = 500  # of each direction

    def measure(self, bench: Bench) -> Figures:
        model, figures = fairseq_cmpt.load(self.model.trained(bench) / "model", self.device), {}
        listed = [row.split("\t") for name in self.dictionaries for row in read_lines(Path(bench.data or "", name))[1:]]
        for direction in self.model.directions.split(","):
            corpora = [one for one in bench.folders(self.model) if any(one.glob(f"test.{direction}.*"))]
            train, test = ([row for one in corpora for row in read_pairs(one, split, direction)] for split in _SPLITS)
            if found := placing(model, test[: self.lines], direction.split("-")[1], dictionary_of(listed or train)):
                figures[direction] = found
        return figures


def placing(model: Any, pairs: list[tuple[str, ...]], to: str, dictionary: dict[Units, set[Units]]) -> Figures:
    rng, cases = random.Random(1), []
    pairs = [pair for pair in pairs if not _NO_PLAIN_TEXT.search(pair[0])]
    for (source, reference), plain in zip(pairs, model.translate([pair[0] for pair in pairs], to), strict=True):
        if phrases := known_phrases(source, plain, dictionary):
            cases.append((source, reference, plain, rng.choice(phrases)))
    if not cases:
        return {}
    sources, references, plains, phrases = zip(*cases, strict=True)
    start = time.process_time()
    model.translate(sources, to)
    middle = time.process_time()
    found = model.translate([_in_bold(text, one.source) for text, one in zip(sources, phrases, strict=True)], to)
    slowing = (time.process_time() - middle) / max(middle - start, 1e-9)
    bare = [re.sub("</?b>", "", text) for text in found]
    places = [(text.find("<b>"), text.find("</b>") - len("<b>")) for text in found]
    wanted = [one.translation for one in phrases]
    return {
        "sentences": len(cases),
        "exact": sum(
            text[slice(*place)] == plain[slice(*right)]
            for text, place, plain, right in zip(bare, places, plains, wanted, strict=True)
        ),
        "overlapping": sum(
            text == plain and max(place[0], right[0]) < min(place[1], right[1])
            for text, place, plain, right in zip(bare, places, plains, wanted, strict=True)
        ),
        "changed": sum(text != plain for text, plain in zip(bare, plains, strict=True)),
        "chrf_without": CHRF().corpus_score(plains, [references]).score,
        "chrf": CHRF().corpus_score(bare, [references]).score,
        "time_over_plain": slowing,
    }


def _in_bold(text: str, place: Place) -> str:
    return f"{text[: place[0]]}<b>{text[slice(*place)]}</b>{text[place[1] :]}"


def dictionary_of(pairs: Iterable[Sequence[str]]) -> dict[Units, set[Units]]:
    """Without the shortest words, which are mostly parts of others, or grammar."""
    entries = defaultdict(set)
    for pair in pairs:
        term, gloss = (tuple(_UNIT.findall(side.casefold())) for side in pair[:2])
        if all(len(side) > 1 or (len("".join(side)) > 3 and not "ཀ" <= side[0] < "က") for side in (term, gloss)):
            entries[term].add(gloss)
    return entries


def known_phrases(source: str, translation: str, dictionary: dict[Units, set[Units]]) -> list[Phrase]:
    """The terms that the source has once, and whose gloss the translation has once; and any two side by side."""
    terms, glosses, found = _runs(source), _runs(translation), []
    for term, (place, *again) in terms.items():
        written = [one for gloss in dictionary.get(term, ()) for one in glosses.get(gloss, ())]
        if not again and len(written := _outermost(written)) == 1:
            found.append(Phrase(place, written[0]))
    sources = _outermost([one.source for one in found])
    found = [one for one in found if one.source in sources]
    found = [one for one in found if [other.translation for other in found].count(one.translation) == 1]
    found += list(_neighbours(found, source, translation))
    return [one for one in found if _is_part(one.source, source) and _is_part(one.translation, translation)]


def _runs(text: str) -> dict[Units, list[Place]]:
    units, runs = list(_UNIT.finditer(text)), defaultdict(list)
    for first in range(len(units)):
        for last in range(first, min(first + _MOST_UNITS, len(units))):
            if last > first and text[units[last - 1].end() : units[last].start()] not in _BETWEEN_WORDS:
                break
            run = tuple(unit[0].casefold() for unit in units[first : last + 1])
            runs[run].append((units[first].start(), units[last].end()))
    return runs


def _outermost(places: list[Place]) -> list[Place]:
    return [
        one for one in places if not any(other != one and other[0] <= one[0] and one[1] <= other[1] for other in places)
    ]


def _neighbours(phrases: list[Phrase], source: str, translation: str) -> Iterator[Phrase]:
    for one in phrases:
        for other in phrases:
            left, right = sorted([one.translation, other.translation])
            gaps = source[one.source[1] : other.source[0]], translation[left[1] : right[0]]
            if one.source[1] <= other.source[0] and left[1] <= right[0] and all(gap in _BETWEEN_WORDS for gap in gaps):
                yield Phrase((one.source[0], other.source[1]), (left[0], right[1]))


def _is_part(place: Place, text: str) -> bool:
    return bool(_UNIT.search(text[: place[0]] + text[place[1] :]))
