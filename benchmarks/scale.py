"""The time and memory of `cmpt prepare` and `cmpt score`, as their input grows."""

import random
from collections.abc import Iterator
from dataclasses import dataclass

from benchmarks.bench import Bench, Figures, Finished, Measurement, read_pairs, write_lines


@dataclass(frozen=True, kw_only=True)
class Scale(Measurement):
    """Each line is the first half of one real sentence and the second half of another, so nearly all are distinct."""

    direction: str
    prepared_pairs: tuple[int, ...]
    scored_lines: tuple[int, ...]

    def measure(self, bench: Bench) -> Figures:
        (corpus,), languages = bench.folders(self), self.direction.split("-")
        sides = list(zip(*read_pairs(corpus, "train", self.direction), strict=True))
        figures: Figures = {"cmpt prepare": [], "cmpt score": []}
        for size in self.prepared_pairs:
            with bench.scratch() as scratch:
                for language, lines in zip(languages, sides, strict=True):
                    write_lines(scratch / f"corpus/train.{self.direction}.{language}", spliced(lines, size))
                finished = bench.run("cmpt prepare {} --out {}", scratch / "corpus", scratch / "data")
                figures["cmpt prepare"].append(_cost(size, finished))
        for size in self.scored_lines:
            with bench.scratch() as scratch:
                # A translation shares its first half with its reference.
                files = [write_lines(scratch / name, spliced(sides[1], size, name)) for name in ("ref", "hyp")]
                finished = bench.run(f"cmpt score --lang {languages[1]} --ref {{}} --hyp {{}}", *files)
                figures["cmpt score"].append(_cost(size, finished))
        return figures


def spliced(lines: tuple[str, ...], count: int, seed_of_ends: str = "") -> Iterator[str]:
    """Both sides of a corpus draw the same rows, so they stay parallel."""
    starts, ends, sentences = random.Random(0), random.Random(seed_of_ends), [line.split() for line in lines]
    for _ in range(count):
        first, second = starts.choice(sentences), ends.choice(sentences)
        yield " ".join(first[: len(first) // 2] + second[len(second) // 2 :])


def _cost(lines: int, finished: Finished) -> Figures:
    return {"lines": lines, "seconds": finished.seconds, "peak_gb": finished.peak_gb}
