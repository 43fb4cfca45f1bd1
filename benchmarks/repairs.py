"""What the repairs keep, gain and cost, beside the model's raw output. These checks share no code with the repairs."""

import calendar
import csv
import re
import time
from collections import Counter, defaultdict
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

from sacrebleu.metrics import CHRF

import fairseq_cmpt
from benchmarks.bench import Bench, Figures, Measurement, read_pairs
from benchmarks.glossaries import PLACEHOLDER, draw_glossary, followed, words_of
from benchmarks.quality import Training

_POWERS = {"thousand": 3, "million": 6, "billion": 9, "万": 4, "亿": 8, "مىڭ": 3, "مىليون": 6, "مىليارد": 9}
_THRICE = re.compile(r"(.{2,60}?)\1\1")
_NUMBER = re.compile(rf"(\d+(?:,\d{{3}})*(?:\.\d+)?) ?多?({'|'.join(_POWERS)})?")
_NAMED = {
    name: Decimal(value)
    for names in (calendar.month_name[1:], "一二三四五六七八九十")
    for value, name in enumerate(names, 1)
} | {"两": Decimal(2)}


class _TestSet(NamedTuple):
    sources: list[str]
    references: list[str]
    language: str  # of the references


@dataclass(frozen=True, kw_only=True)
class Repairs(Measurement):
    """For each of the model's directions, the corpora's test sets count as one."""

    model: Training
    rounds: int = 3  # of timing, in CPU time

    def measure(self, bench: Bench) -> Figures:
        model, figures = fairseq_cmpt.load(self.model.trained(bench) / "model", self.device), {}
        for direction in self.model.directions.split(","):
            corpora = [one for one in bench.folders(self) if any(one.glob(f"test.{direction}.*"))]
            if rows := [row for corpus in corpora for row in read_pairs(corpus, "test", direction)]:
                test = _TestSet([row[0] for row in rows], [row[1] for row in rows], direction.split("-")[1])
                with bench.scratch() as scratch:
                    figures[direction] = self._of_one_set(model, test, scratch / "review.csv")
        return figures

    def _of_one_set(self, model: Any, test: _TestSet, review: Path) -> Figures:
        model.results(test.sources, test.language, review=review)  # which also loads all that the timed rounds need
        results, seconds = {}, defaultdict(list)
        for _ in range(self.rounds):
            for way in ("raw", "repaired"):
                start = time.process_time()
                results[way] = [best for best, *_ in model.results(test.sources, test.language, raw=way == "raw")]
                seconds[way].append(time.process_time() - start)
        translations, drawn = [one.text for one in results["repaired"]], draw_glossary(*test)
        return {
            "lines": len(translations),
            **{way: _kept(test, found) for way, found in results.items()},
            "speed_over_raw": median(raw / repaired for raw, repaired in zip(*seconds.values(), strict=True)),
            "review": _review(review, translations, test.references),
            "glossary": _with_glossary(model, drawn, test, translations),
            "followed_glossary": _with_glossary(
                model, followed(drawn, test.sources, test.references), test, translations
            ),
        }


def _kept(test: _TestSet, results: list[Any]) -> Figures:
    placeholders, numbers, unlisted = [0, 0], [0, 0], 0
    for source, result in zip(test.sources, results, strict=True):
        wanted = Counter(PLACEHOLDER.findall(source))
        placeholders[0] += sum(min(times, result.text.count(one)) for one, times in wanted.items())
        placeholders[1] += wanted.total()
        wanted = _numbers(source)
        lost = (wanted - _numbers(result.text, with_names=True)).total()
        numbers = [numbers[0] + wanted.total() - lost, numbers[1] + wanted.total()]
        unlisted += lost * all(doubt.kind != "number" for doubt in result.doubts)
    translations = [result.text for result in results]
    return {
        "chrf": _chrf(translations, test.references),
        "placeholders": "{}/{}".format(*placeholders),
        "numbers": "{}/{}".format(*numbers),
        "numbers_lost_without_a_doubt": unlisted,
        "loops": sum(
            _has_loop(one) and not _has_loop(right) for one, right in zip(translations, test.references, strict=True)
        ),
    }


def _numbers(text: str, with_names: bool = False) -> Counter[Decimal]:
    """By value. The names are English months and Chinese digits."""
    found = _NUMBER.findall(PLACEHOLDER.sub(" ", text))
    values = Counter(Decimal(digits.replace(",", "")).scaleb(_POWERS.get(word, 0)) for digits, word in found)
    return values + Counter(_NAMED[name] for name in re.findall("|".join(_NAMED), text) if with_names)


def _review(table: Path, translations: list[str], references: list[str]) -> Figures:
    """The chrF of each part of the review list, which has the worst lines first."""
    with table.open(encoding="utf-8-sig", newline="") as file:
        listed = [int(row["line"]) - 1 for row in csv.DictReader(file)]
    parts = {
        "worst_fifth": listed[: len(listed) // 5],
        "rest_of_the_list": listed[len(listed) // 5 :],
        "not_listed": sorted({*range(len(translations))} - {*listed}),
    }
    return {"listed": len(listed)} | {
        name: _chrf([translations[line] for line in lines], [references[line] for line in lines])
        for name, lines in parts.items()
        if lines
    }


def _with_glossary(model: Any, glossary: dict[str, str], test: _TestSet, without: list[str]) -> Figures:
    found = model.translate(test.sources, test.language, glossary=glossary) if glossary else without
    due = [
        (line, glossary[word])
        for line, source in enumerate(test.sources)
        for word in words_of(source) & glossary.keys()
    ]
    return {
        "terms": len(glossary),
        "occurrences": len(due),
        "written_without": sum(term in without[line] for line, term in due),
        "written": sum(term in found[line] for line, term in due),
        "chrf": _chrf(found, test.references),
    }


def _chrf(translations: list[str], references: list[str]) -> float:
    return CHRF().corpus_score(translations, [references]).score


def _has_loop(line: str) -> bool:
    """True if something with a letter comes three times in a row. The repairs' own test must not judge them."""
    return any(any(map(str.isalpha, match[1])) for match in _THRICE.finditer(line + " "))
