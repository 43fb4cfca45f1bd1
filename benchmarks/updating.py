"""What `cmpt update` learns and forgets, what `cmpt select` gains, and what a large `--memory` costs."""

import random
import resource
import shlex
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import fairseq_cmpt
from benchmarks.bench import Bench, Figures, Measurement, as_text, read_lines, read_pairs, write_lines, write_pairs
from benchmarks.quality import Training
from benchmarks.scale import spliced
from fairseq_cmpt.metrics.translation import score_translations
from fairseq_cmpt.text.words import words_of

Rows = list[tuple[str, ...]]


@dataclass(frozen=True, kw_only=True)
class Updating(Measurement):
    """Weekly updates with pairs of another domain, beside a run like the first that has them all from the start."""

    model: Training
    direction: str
    weeks: int = 5
    pairs: int = 200  # a week

    def measure(self, bench: Bench) -> Figures:
        (corpus,), first = bench.folders(self), self.model.trained(bench)
        rows = _shuffled(corpus, self.direction)
        weeks = [rows[week * self.pairs :][: self.pairs] for week in range(self.weeks)]
        old_test = [row for path in sorted(first.glob("test/*.src")) for row in _scored_pairs(path)]
        sets = {"first_week": weeks[0], "unseen": rows[self.weeks * self.pairs :], "old_test": old_test}
        figures, run = {"The first run": _chrf(first, sets, self.direction)}, first
        with bench.scratch() as scratch:
            for week, pairs in enumerate(weeks, 1):
                write_pairs(corrections := scratch / f"corrections{week}", "train", self.direction, pairs)
                command = f"cmpt update {{}} {{}} --out {{}} --device {self.device}"
                seconds = _cpu_seconds(bench, command, run, corrections, run := scratch / f"week{week}")
                figures[f"Week {week}"] = {"seconds": seconds, **_chrf(run, sets | {"own": pairs}, self.direction)}
            write_pairs(scratch / "corrections", "train", self.direction, rows[: self.weeks * self.pairs])
            command = f"cmpt train {{}} {_trained_like(self.model, bench)} --out {{}}"
            seconds = _cpu_seconds(bench, command, scratch / "corrections", scratch / "anew")
            return figures | {"Trained anew": {"seconds": seconds, **_chrf(scratch / "anew", sets, self.direction)}}


@dataclass(frozen=True, kw_only=True)
class Selecting(Measurement):
    """Trains a model again with sentences of a pool added: selected ones, or for each a random one of its length.

    Each seed draws its own test lines from the pool, and the rest are offered.
    """

    model: Training  # of one direction
    sentences: int = 500
    test_lines: int = 1500
    seeds: tuple[int, ...] = (1, 2, 3)

    def measure(self, bench: Bench) -> Figures:
        (corpus,), folder, first = bench.folders(self), bench.folder(self), self.model.trained(bench)
        direction, figures = self.model.directions, defaultdict(list)
        for seed in self.seeds:
            rows = _shuffled(corpus, direction, seed)
            test, pool = {"chrf": rows[: self.test_lines]}, {row[0]: row[1] for row in rows[self.test_lines :]}
            command = f"cmpt select {{}} {{}} --count {self.sentences}"
            selected = bench.run(command, first / "model", write_lines(folder / "pool", pool)).output.split("\n")[:-1]
            figures["none"].append(_chrf(first, test, direction) | {"words": 0})
            for name, lines in {"random": _of_the_same_lengths(selected, list(pool)), "selected": selected}.items():
                added, run = folder / f"{name}{seed}/added", folder / f"{name}{seed}/run"
                write_pairs(added, "train", direction, [(line, pool[line]) for line in lines])
                bench.run(f"cmpt train {{}} {_trained_like(self.model, bench)} --out {{}} --seed {seed}", added, run)
                figures[name].append(_chrf(run, test, direction) | {"words": sum(map(_length, lines))})
        return dict(figures)


@dataclass(frozen=True, kw_only=True)
class LargeMemory(Measurement):
    """The memory has a corpus's pairs, and spliced ones up to its size. The lines are the corpus's test set."""

    model: Training  # of one direction
    pairs: int = 200_000

    def measure(self, bench: Bench) -> Figures:
        (corpus,), direction, model = bench.folders(self), self.model.directions, self.model.trained(bench) / "model"
        rows, lines = read_pairs(corpus, "train", direction), [row[0] for row in read_pairs(corpus, "test", direction)]
        made_up = zip(*(spliced(side, 3 * self.pairs) for side in zip(*rows, strict=True)), strict=True)
        memory = list(dict([*rows, *made_up]).items())[: self.pairs]
        with bench.scratch() as scratch:
            write_pairs(scratch / "memory", "train", direction, memory)
            command = f"cmpt translate {{}} --to {direction.split('-')[1]} --device {self.device} --review {{}}"
            without = _cpu_seconds(bench, command, model, scratch / "plain.tsv", stdin=as_text(lines))
            paths = model, scratch / "review.tsv", scratch / "memory"
            seconds = _cpu_seconds(bench, command + " --memory {}", *paths, stdin=as_text(lines))
            shown = sum("match of the memory" in row for row in read_lines(scratch / "review.tsv"))
        return {"pairs": len(memory), "lines": len(lines), "near_matches": shown, "without": without, "with": seconds}


def _cpu_seconds(bench: Bench, command: str, *paths: Path, stdin: str = "") -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    bench.run(command, *paths, stdin=stdin)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def _trained_like(model: Training, bench: Bench) -> str:
    corpora = shlex.join(map(str, bench.folders(model)))
    return f"{corpora} --lang-pairs {model.directions} {model.length} --device {model.device} {model.flags}"


def _shuffled(corpus: Path, direction: str, seed: int = 0) -> Rows:
    """One pair for each source, so that no unseen line has been seen."""
    rows = list({row[0]: row for row in read_pairs(corpus, "train", direction)}.values())
    random.Random(seed).shuffle(rows)
    return rows


def _scored_pairs(sources: Path) -> Rows:
    return list(zip(read_lines(sources), read_lines(sources.with_suffix(".ref")), strict=True))


def _chrf(run: Path, sets: dict[str, Rows], direction: str) -> Figures:
    """Under --raw."""
    model, to, figures = fairseq_cmpt.load(run / "model", "cpu"), direction.split("-")[1], {}
    for name, rows in sets.items():
        sources, references = map(list, zip(*rows, strict=True))
        figures[name] = score_translations(model.translate(sources, to=to, raw=True), references, to)["chrf"]
    return figures


def _length(line: str) -> int:
    return len(words_of(line))


def _of_the_same_lengths(lines: list[str], shuffled_pool: list[str]) -> list[str]:
    """`lines` are in the pool too, so it has enough of each length."""
    by_length = defaultdict(list)
    for line in shuffled_pool:
        by_length[_length(line)].append(line)
    return [by_length[_length(line)].pop() for line in lines]
