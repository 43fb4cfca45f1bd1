"""What the models of `cmpt train` and `cmpt nli train` score."""

import json
import random
import shlex
from collections import Counter
from dataclasses import dataclass
from math import log
from pathlib import Path
from statistics import fmean
from typing import Any
from zlib import crc32

import fairseq_cmpt
from benchmarks.bench import Bench, Figures, Measurement, as_text, read_lines, read_pairs, write_lines, write_pairs


@dataclass(frozen=True, kw_only=True)
class Training(Measurement):
    """One run of `cmpt train`, scored on valid and on test."""

    directions: str
    length: str  # like "--minutes 20"
    flags: str = ""
    tokenised_bleu: bool = False  # also on lower-cased, Moses-tokenised text, as Multi30k's papers give it

    def trained(self, bench: Bench, split: str = "test") -> Path:
        """The run's folder. Other measurements share it, since a finished run is not trained again."""
        run, corpora = bench.folder(self) / "run", shlex.join(map(str, bench.folders(self)))
        options = f"--lang-pairs {self.directions} {self.length} --score-on {split} --device {self.device}"
        bench.run("cmpt train --out {}", run, flags=f"{corpora} {options} {self.flags}")
        return run

    def measure(self, bench: Bench) -> Figures:
        figures: Figures = {}
        for split in ("valid", "test"):
            run = self.trained(bench, split)
            scores = json.loads((run / split / "scores.json").read_bytes())
            figures[split] = {}
            for direction in self.directions.split(","):
                row = figures[split][direction] = _chrf_and_bleu(scores[direction])
                row["baselines"] = {name: one["chrf"] for name, one in scores[direction]["baselines"].items()}
                row["word_for_word_bleu"] = scores[direction]["baselines"]["words"]["bleu"]
                if self.tokenised_bleu:
                    row["tokenised_bleu"] = _tokenised_bleu(run / split, direction)
        return effort(bench, run) | figures


@dataclass(frozen=True, kw_only=True)
class Ablation(Measurement):
    """Variants of `cmpt train` in the paper's setting: few pairs, and the other pairs' sides as monolingual text."""

    direction: str
    pairs: int
    length: str
    variants: dict[str, str]  # each one's flags; the first is the baseline
    seeds: str = "1,2,3"

    def measure(self, bench: Bench) -> Figures:
        (whole,), folder = bench.folders(self), bench.folder(self)
        if not (data := folder / "data").exists():
            self._write_corpus(whole, folder / "corpus")
            bench.run("cmpt prepare {} --out {} --vocab-size 8000", folder / "corpus", data)
        runs = [folder / f"variant{number}" for number in range(len(self.variants))]
        options = f"--lang-pairs {self.direction} {self.length} --seeds {self.seeds} --device {self.device}"
        for run, flags in zip(runs, self.variants.values(), strict=True):
            bench.run("cmpt train {} --out {} --score-on valid", data, run, flags=f"{options} {flags}")
        comparison = _compared(bench, *runs)
        bench.defaults = {name: _runs_of(comparison, group)[0]["flags"] for name, group in self._groups(comparison)}
        return self.figures_of(comparison)

    def figures_of(self, comparison: dict[str, Any]) -> Figures:
        """From what `cmpt compare --json` printed."""
        figures, baseline = {}, comparison["groups"][0]["group"]
        gains = {
            one["group"]: {"chrf_gain": one["difference"], "interval": one["interval"]}
            for one in comparison["differences"]
            if (one["baseline"], one["text"], one["metric"]) == (baseline, self.direction, "chrf")
        }
        for name, group in self._groups(comparison):
            by_seed = {metric: one["by_seed"] for metric, one in group["scores"][self.direction].items()}
            updates = [run["updates"] for run in _runs_of(comparison, group)]
            figures[name] = {"updates": updates, **by_seed, **gains.get(group["group"], {})}
        return figures

    def _groups(self, comparison: dict[str, Any]) -> list[tuple[str, dict[str, Any]]]:
        return list(zip(self.variants, comparison["groups"], strict=True))

    def _write_corpus(self, whole: Path, out: Path) -> None:
        """No sentence is monolingual on both sides, so the monolingual text hides no pairs."""
        rows = read_pairs(whole, "train", self.direction)
        random.Random(0).shuffle(rows)
        write_pairs(out, "train", self.direction, rows[: self.pairs])
        for side, language in enumerate(self.direction.split("-")):
            write_lines(out / f"train.half{side}.{language}", (row[side] for row in rows[self.pairs + side :: 2]))
        for split in ("valid", "test"):
            write_pairs(out, split, self.direction, read_pairs(whole, split, self.direction))


@dataclass(frozen=True, kw_only=True)
class ZeroShot(Measurement):
    """Translating, retrieving and mining between two languages that training showed only beside a third.

    The corpus is multi-way: its two pairs have the same test sentences, line for line.
    """

    pairs: tuple[str, str]  # like en-de and en-fr
    pivot: str
    length: str
    distractors: int = 3000  # on each side of the mining

    def measure(self, bench: Bench) -> Figures:
        (corpus,), folder, tests, pools, words = bench.folders(self), bench.folder(self), [], [], {}
        for half, pair in enumerate(self.pairs):
            pivot = pair.split("-").index(self.pivot)
            rows = read_pairs(corpus, "train", pair)
            # Halved by the pivot's sentence, so that none is trained on beside both languages.
            trained = [row for row in rows if crc32(row[pivot].encode()) % 2 == half]
            unseen = [row[1 - pivot] for row in rows if crc32(row[pivot].encode()) % 2 != half]
            write_pairs(folder / "corpus", "train", pair, trained)
            write_pairs(folder / "corpus", "valid", pair, read_pairs(corpus, "valid", pair))
            tests.append([row[1 - pivot] for row in read_pairs(corpus, "test", pair)])
            pools.append(write_lines(folder / f"pool{half}", tests[-1] + unseen[: self.distractors]))
            for side, language in enumerate(pair.split("-")):
                words[language] = Counter(word for row in rows for word in row[side].split())
        options = f"--shares 0,1,0 --score-on valid {self.length} --device {self.device}"
        bench.run("cmpt train {} --out {}", folder / "corpus", run := folder / "run", flags=options)

        (sources, references), (target,) = tests, {*self.pairs[1].split("-")} - {self.pivot}
        model = fairseq_cmpt.load(run / "model", self.device)
        translations = model.translate(sources, to=target, raw=True)
        nearest = (model.embed(sources) @ model.embed(references).T).argmax(1)
        mined = bench.run(f"cmpt mine {{}} {{}} {{}} --device {self.device}", run / "model", *pools).output
        places = [row.split("\t")[1:3] for row in mined.split("\n")[:-1]]
        right = sum(int(first) == int(second) <= len(sources) for first, second in places)
        return {
            **effort(bench, run),
            **score(bench, translations, references, target),
            "wrong_language": 100 * fmean(_likeliest_language(line, words) != target for line in translations),
            "retrieval": 100
            * fmean(references[found] == line for found, line in zip(nearest, references, strict=True)),
            "mining_precision": 100 * right / max(len(places), 1),
            "mining_recall": 100 * right / len(sources),
        }


@dataclass(frozen=True, kw_only=True)
class NLI(Measurement):
    """One run of `cmpt nli train` on SNLI's files, scored on their test set."""

    encoder: str
    flags: str = ""

    def measure(self, bench: Bench) -> Figures:
        (corpus,), run = bench.folders(self), bench.folder(self) / "run"
        files = [
            min(corpus.glob(f"snli_1.0_{split}*.jsonl*"), default=corpus / f"snli_1.0_{split}.jsonl")
            for split in ("train", "dev", "test")
        ]
        command = (
            f"cmpt nli train --train {{}} --valid {{}} --test {{}} --encoder {{}} --out {{}} --device {self.device}"
        )
        bench.run(command, *files, self.encoder, run, flags=self.flags)
        return effort(bench, run) | json.loads((run / "scores.json").read_bytes())["test"]


def score(bench: Bench, translations: list[str], references: list[str], language: str) -> Figures:
    with bench.scratch() as scratch:
        command = f"cmpt score --lang {language} --ref {{}} --metrics chrf,bleu --json"
        printed = bench.run(command, write_lines(scratch / "references", references), stdin=as_text(translations))
    return _chrf_and_bleu(json.loads(printed.output))


def _chrf_and_bleu(scores: dict[str, Any]) -> Figures:
    return {name: scores[name] for name in ("chrf", "bleu")}


def _compared(bench: Bench, *runs: Path) -> dict[str, Any]:
    return json.loads(bench.run("cmpt compare --json" + " {}" * len(runs), *runs).output)


def _runs_of(comparison: dict[str, Any], group: dict[str, Any]) -> list[dict[str, Any]]:
    return [run for run in comparison["runs"] if run["name"] in group["runs"]]


def effort(bench: Bench, run: Path) -> Figures:
    """The run's updates and minutes. What it chose by itself is noted as the defaults."""
    (described,) = _compared(bench, run)["runs"]
    bench.defaults = described["settings"] | described["flags"]
    return {name: described[name] for name in ("updates", "minutes")}


def _tokenised_bleu(scored: Path, direction: str) -> float:
    from sacrebleu.metrics import BLEU
    from sacremoses import MosesPunctNormalizer, MosesTokenizer

    language = direction.split("-")[1]
    normalizer, tokenizer = MosesPunctNormalizer(language), MosesTokenizer(language)
    translations, references = (
        [tokenizer.tokenize(normalizer.normalize(line.lower()), return_str=True) for line in read_lines(path)]
        for path in (scored / f"{direction}.hyp", scored / f"{direction}.ref")
    )
    return BLEU(tokenize="none", force=True).corpus_score(translations, [references]).score


def _likeliest_language(line: str, words: dict[str, Counter[str]]) -> str:
    """By naive Bayes on each language's training words."""

    def likelihood(language: str) -> float:
        counts, total = words[language], words[language].total()
        return sum(log((counts[word] + 0.1) / total) for word in line.split())

    return max(words, key=likelihood)
