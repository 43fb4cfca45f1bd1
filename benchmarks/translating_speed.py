"""Translating speed, beside stock systems with the same trained weights at beam 5. The systems take turns."""

import json
import re
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import fairseq_cmpt
from benchmarks import stock
from benchmarks.bench import Bench, Figures, Measurement, read_lines
from benchmarks.quality import Training, score

_PAIR = "src-tgt"
_HYPOTHESIS = re.compile(r"^H-(\d+)\t\S+\t(.*)$", re.MULTILINE)
# The fastest of 32, 64, 128 and 256 sentences, for each.
_FAIRSEQ_BATCH, _CTRANSLATE2_BATCH = 128, 32


class _Turn(NamedTuple):
    seconds: float  # without starting or loading
    translations: list[str]
    first_line_seconds: float | None = None  # from a command's launch to its exit, for one line


_Systems = dict[str, Callable[[], _Turn]]


@dataclass(frozen=True, kw_only=True)
class TranslatingSpeed(Measurement):
    """On the test sets of a model with one target language. Every system searches with a length penalty of 1."""

    model: Training
    copies: int = 1  # of the test sets, where they are too small to time
    rounds: int = 3

    def measure(self, bench: Bench) -> Figures:
        run, directions = self.model.trained(bench), self.model.directions.split(",") * self.copies
        (language,) = {direction.split("-")[1] for direction in directions}
        lines, references = (
            [line for direction in directions for line in read_lines(run / f"test/{direction}.{ending}")]
            for ending in ("src", "ref")
        )
        with bench.scratch() as scratch:
            stock_systems = self._stock_systems(bench, run / "model", lines, scratch)
            systems = self._systems(bench, stock_systems, partial(_ours, bench, lines, language), run, scratch)
            rounds = [{name: system() for name, system in systems.items()} for _ in range(self.rounds)]
        return {
            name: {
                "sentences_per_second": [len(lines) / turns[name].seconds for turns in rounds],
                "first_line_seconds": [turns[name].first_line_seconds for turns in rounds if turn.first_line_seconds],
                "chrf": score(bench, turn.translations, references, language)["chrf"],
            }
            for name, turn in rounds[0].items()
        }

    def _systems(self, bench: Bench, theirs: _Systems, ours: Callable, run: Path, scratch: Path) -> _Systems:
        return theirs | {
            "Our model folder": partial(ours, run / "model", raw=False),  # the README quotes the first
            "Our model folder, `--raw`": partial(ours, run / "model", raw=True),
            "Our int8 export, `--raw`": partial(ours, _in_int8(bench, run, scratch), raw=True),
        }

    def _stock_systems(self, bench: Bench, model: Path, lines: list[str], scratch: Path) -> _Systems:
        from ctranslate2.converters import FairseqConverter

        bench.run("cmpt export {} --format huggingface --out {}", model, export := scratch / "huggingface")
        checkpoint = stock.write_model(export, data := scratch / "stock", _PAIR)
        positions = json.loads((export / "config.json").read_bytes())["max_position_embeddings"]
        sources = [[stock.BOS, *ids[: positions - 2]] for ids in stock.encode(bench, model, lines)]
        stock.write_sentences(data / f"test.{_PAIR}.src", sources)
        stock.write_sentences(data / f"one.{_PAIR}.src", sources[:1])
        systems: _Systems = {"Stock `fairseq-generate`": partial(_fairseq, bench, model, checkpoint)}
        for numbers in ("float32", "int8"):
            converter = FairseqConverter(str(checkpoint), str(data), unsafe_deserialization=True)
            converted = converter.convert(str(data / numbers), quantization=numbers)
            systems[f"Stock CTranslate2, {numbers}"] = partial(
                self._ctranslate2, bench, model, converted, sources, positions
            )
        return systems

    def _ctranslate2(
        self, bench: Bench, model: Path, converted: str, sources: list[stock.Ids], positions: int
    ) -> _Turn:
        """At its fastest: a batch on each core, from pieces to pieces."""
        import ctranslate2

        translator = ctranslate2.Translator(converted, inter_threads=self.cores, intra_threads=1)
        order = sorted(range(len(sources)), key=lambda row: -len(sources[row]))
        pieces, start, futures = [stock.spelled(sources[row]) for row in order], time.perf_counter(), []
        for first in range(0, len(order), _CTRANSLATE2_BATCH):
            batch = pieces[first : first + _CTRANSLATE2_BATCH]
            limit = min(3 * len(batch[0]) + 12, positions)
            futures += translator.translate_batch(batch, beam_size=5, max_decoding_length=limit, asynchronous=True)
        found = sorted(zip(order, (future.result().hypotheses[0] for future in futures), strict=True))
        return _Turn(time.perf_counter() - start, stock.decode(bench, model, (written for _, written in found)))


@dataclass(frozen=True, kw_only=True)
class FasterModel(TranslatingSpeed):
    """A second model, which is trained to translate fast, beside the first one's weights in stock CTranslate2."""

    flags: str  # of `cmpt train`, after the first model's
    beam: int

    def _systems(self, bench: Bench, theirs: _Systems, ours: Callable, run: Path, scratch: Path) -> _Systems:
        faster = replace(self.model, flags=f"{self.model.flags} {self.flags}".strip()).trained(bench)
        export = _in_int8(bench, faster, scratch)
        return {
            "The usual shape in stock CTranslate2, int8, beam 5": theirs["Stock CTranslate2, int8"],
            "The usual model folder": partial(ours, run / "model", raw=False),
            f"The faster model in int8, `--beam {self.beam}`": partial(ours, export, raw=False, beam=self.beam),
        }


def _in_int8(bench: Bench, run: Path, scratch: Path) -> Path:
    bench.run("cmpt export {} --format ctranslate2 --quantization int8 --out {}", run / "model", scratch / "int8")
    return scratch / "int8"


def _fairseq(bench: Bench, model: Path, checkpoint: Path) -> _Turn:
    """Its time is its own figure, for the search alone. Its length limit is about ours."""
    command = (
        "fairseq-generate {} --path {} -s src -t tgt --cpu --beam 5 --max-len-a 3 --max-len-b 12 "
        f"--batch-size {_FAIRSEQ_BATCH} --required-batch-size-multiple 1"
    )
    output = bench.run(command, checkpoint.parent, checkpoint).output
    found = sorted((int(line), pieces.split()) for line, pieces in _HYPOTHESIS.findall(output))
    (speed,) = re.findall(r"([\d.]+) sentences/s", output)
    first_line = bench.run(command, checkpoint.parent, checkpoint, flags="--gen-subset one")
    return _Turn(
        len(found) / float(speed), stock.decode(bench, model, (written for _, written in found)), first_line.seconds
    )


def _ours(bench: Bench, lines: list[str], language: str, folder: Path, raw: bool, beam: int = 5) -> _Turn:
    """From text to text."""
    model = fairseq_cmpt.load(folder, "cpu")
    model.translate(lines[:1], language, raw=raw)
    start = time.perf_counter()
    translations = model.translate(lines, language, raw=raw, beam=beam, length_penalty=1, no_repeat_ngram=0)
    seconds = time.perf_counter() - start
    command = f"cmpt translate {{}} --to {language} --device cpu"
    first_line = bench.run(command, folder, flags="--raw" if raw else "", stdin=lines[0] + "\n")
    return _Turn(seconds, translations, first_line.seconds)
