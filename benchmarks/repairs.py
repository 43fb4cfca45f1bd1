"""What the repairs keep, gain and cost, beside the model's raw output.

    python -m benchmarks.repairs MODEL CORPUS... --split valid --out FILE

Each corpus is a folder with files like `test.bo-zh.bo`. The checks here share no code with the repairs.
"""

import argparse
import calendar
import re
import time
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from decimal import Decimal
from pathlib import Path
from statistics import median
from typing import Any

import fairseq_cmpt
from benchmarks.glossaries import PLACEHOLDER, draw_glossary, followed, words_of
from fairseq_cmpt.metrics.bootstrap import paired_bootstrap
from fairseq_cmpt.metrics.faults import has_loop
from fairseq_cmpt.metrics.translation import count
from fairseq_cmpt.text.lines import read_aligned
from fairseq_cmpt.translation.results import Handling, Result
from fairseq_cmpt.translation.review import risk
from fairseq_cmpt.translation.search import SearchOptions
from fairseq_cmpt.translation.translator import Translator

_POWERS = {"thousand": 3, "million": 6, "billion": 9, "万": 4, "亿": 8, "مىڭ": 3, "مىليون": 6, "مىليارد": 9}
_NUMBER = re.compile(rf"(\d+(?:,\d{{3}})*(?:\.\d+)?) ?多?({'|'.join(_POWERS)})?")
_NAMED = {
    name: Decimal(value)
    for names in (calendar.month_name[1:], "一二三四五六七八九十")
    for value, name in enumerate(names, 1)
} | {"两": Decimal(2)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("corpora", type=Path, nargs="+")
    parser.add_argument("--split", default="test")
    parser.add_argument("--rounds", type=int, default=3, help="of timing; 0 leaves it out")
    parser.add_argument("--out", type=Path)
    args = parser.parse_args()
    translator, sets = fairseq_cmpt.load(args.model, "cpu").translator, {}
    for name, sources, references, to in test_sets(args.corpora, args.split, translator):
        sets[name] = measure(translator, sources, references, to, args.rounds)
        print(name, sets[name], flush=True)
    if args.out:
        from benchmarks.recording import write_result

        model = {"languages": translator.tokenizer.languages, "transforms": translator.tokenizer.transforms}
        write_result(args.out, {"model": model, "split": args.split, "rounds": args.rounds, "sets": sets})


def test_sets(
    corpora: list[Path], split: str, translator: Translator
) -> Iterator[tuple[str, list[str], list[str], str]]:
    """Corpora that are named alike up to an underscore, as the software messages are, make one set."""
    sets: dict[tuple[str, str, str], tuple[list[str], list[str]]] = defaultdict(lambda: ([], []))
    for path in (path for corpus in corpora for path in sorted(corpus.glob(f"{split}.*-*.*"))):
        source = path.suffix[1:]
        (to,) = set(path.suffixes[-2][1:].split("-")) - {source}
        if source in translator.tokenizer.languages and to in translator.card.targets:
            sides = read_aligned([path, path.with_suffix(f".{to}")])
            for lines, more in zip(sets[path.parent.name.split("_")[0], source, to], sides, strict=True):
                lines += more
    return ((f"{name} {source}-{to}", *sides, to) for (name, source, to), sides in sets.items())


def measure(translator: Translator, sources: list[str], references: list[str], to: str, rounds: int) -> dict[str, Any]:
    results: dict[str, list[Result]] = {}
    seconds = defaultdict(list)
    for _ in range(max(rounds, 1)):
        for way in ("raw", "repaired"):
            start = time.process_time()
            results[way] = translator.results(sources, to, SearchOptions(), Handling(raw=way == "raw"))
            seconds[way].append(time.process_time() - start)
    figures: dict[str, Any] = {"lines": len(sources)}
    for way, found in results.items():
        figures[way] = _kept(sources, found, references, to)
    counts = {way: {"chrf": count("chrf", [one.text for one in of], [references], to)} for way, of in results.items()}
    figures["chrf_p_value"] = paired_bootstrap(counts["repaired"], counts["raw"])["chrf"]["p_value"]
    if rounds:
        ratios = (raw / repaired for raw, repaired in zip(seconds["raw"], seconds["repaired"], strict=True))
        figures["speed_over_raw"] = round(median(ratios), 3)
    figures["review"] = _review(results["repaired"], references, to)
    drawn = draw_glossary(sources, references, to)
    for name, glossary in (("glossary", drawn), ("followed_glossary", followed(drawn, sources, references))):
        figures[name] = _with_glossary(translator, glossary, sources, references, to, results["repaired"])
    return figures


def _kept(sources: list[str], results: list[Result], references: list[str], to: str) -> dict[str, Any]:
    placeholders, numbers, unlisted = [0, 0], [0, 0], 0
    for source, result in zip(sources, results, strict=True):
        wanted = Counter(PLACEHOLDER.findall(source))
        placeholders[0] += sum(min(times, result.text.count(one)) for one, times in wanted.items())
        placeholders[1] += wanted.total()
        wanted = _numbers(source)
        lost = (wanted - _numbers(result.text, with_names=True)).total()
        numbers = [numbers[0] + wanted.total() - lost, numbers[1] + wanted.total()]
        unlisted += lost * all(doubt.kind != "number" for doubt in result.doubts)
    return {
        "chrf": _chrf(results, references, to),
        "placeholders": "{}/{}".format(*placeholders),
        "numbers": "{}/{}".format(*numbers),
        "numbers_lost_without_a_doubt": unlisted,
        "loops": sum(has_loop(one.text) and not has_loop(line) for one, line in zip(results, references, strict=True)),
    }


def _numbers(text: str, with_names: bool = False) -> Counter[Decimal]:
    """By value. The names are English months and Chinese digits."""
    found = _NUMBER.findall(PLACEHOLDER.sub(" ", text))
    values = Counter(Decimal(digits.replace(",", "")).scaleb(_POWERS.get(word, 0)) for digits, word in found)
    return values + Counter(_NAMED[name] for name in re.findall("|".join(_NAMED), text) if with_names)


def _review(results: list[Result], references: list[str], to: str) -> dict[str, Any]:
    listed = sorted((line for line, one in enumerate(results) if one.doubts), key=lambda line: -risk(results[line]))
    parts = {
        "worst_fifth": listed[: len(listed) // 5],
        "rest_of_the_list": listed[len(listed) // 5 :],
        "not_listed": [line for line, one in enumerate(results) if not one.doubts],
    }
    return {"listed": len(listed)} | {
        name: _chrf([results[line] for line in lines], [references[line] for line in lines], to)
        for name, lines in parts.items()
        if lines
    }


def _with_glossary(
    translator: Translator,
    glossary: dict[str, str],
    sources: list[str],
    references: list[str],
    to: str,
    without: list[Result],
) -> dict[str, Any]:
    found = translator.results(sources, to, SearchOptions(), Handling(glossary=glossary))
    due = [(line, glossary[word]) for line, source in enumerate(sources) for word in words_of(source) & glossary.keys()]
    return {
        "terms": len(glossary),
        "occurrences": len(due),
        "written_without": sum(term in without[line].text for line, term in due),
        "written": sum(term in found[line].text for line, term in due),
        "chrf": _chrf(found, references, to),
    }


def _chrf(results: Sequence[Result], references: list[str], to: str) -> float:
    return round(count("chrf", [one.text for one in results], [references], to).score(), 2)


if __name__ == "__main__":
    main()
