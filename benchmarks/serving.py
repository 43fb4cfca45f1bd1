"""Translation speed at beam 5, in interleaved rounds, with start-up left out.

The models have one shape and random weights, and every output has the same length, so that each does the same work.
"""

import argparse
import logging
import re
import tempfile
import time
from dataclasses import replace
from functools import partial
from pathlib import Path

from benchmarks.measuring import measure
from benchmarks.recording import write_result
from benchmarks.setting import BASELINES, OURS, SHAPES, data_folder
from fairseq_cmpt import load
from fairseq_cmpt.interop.export import export
from fairseq_cmpt.text.lines import read_lines
from fairseq_cmpt.translation.search import SearchOptions

LENGTH = 15  # in pieces: the mean of the German references


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("multi30k", type=Path, help="a corpus folder with en-de")
    parser.add_argument("--shape", choices=SHAPES, default="tiny")
    parser.add_argument("--rounds", type=int, default=2, help="the best of them counts")
    parser.add_argument("--out", type=Path, help="a result file to write")
    args = parser.parse_args()
    shape = SHAPES[args.shape]
    data, lines = data_folder(args.multi30k, shape.pieces), list(read_lines(args.multi30k / "test.en-de.en"))

    with tempfile.TemporaryDirectory() as scratch:
        stock = untrained(f"{data} {BASELINES} {shape.stock_flags()} --criterion cross_entropy", Path(scratch, "stock"))
        ours = untrained(
            f"{data} {OURS} --arch cmpt_base {shape.flags()} --criterion cmpt_joint", Path(scratch, "ours")
        )
        systems = {
            "stock in fairseq-generate": partial(generate, f"{data} {BASELINES} --path {stock}"),
            "ours in fairseq-generate": partial(generate, f"{data} {OURS} --path {ours}"),
        }
        for kind in ("float32", "int8"):
            export(ours, Path(scratch, kind), "ctranslate2", kind)
            systems[f"CTranslate2 {kind}"] = partial(serve, Path(scratch, kind), lines)
        rounds = [{name: run() for name, run in systems.items()} for _ in range(args.rounds)]

    best = {name: max(speeds[name] for speeds in rounds) for name in systems}
    figures = {
        name: {"sentences_per_second": speed, "times_stock": speed / next(iter(best.values()))}
        for name, speed in best.items()
    }
    for name, row in figures.items():
        print("{:<28}{sentences_per_second:7.1f} sentences/s{times_stock:7.2f} x".format(name, **row))
    if args.out:
        write_result(args.out, {"shape": vars(shape), "sentences": len(lines), "length": LENGTH, "systems": figures})


def untrained(flags: str, folder: Path) -> Path:
    measure(
        f"fairseq-train {flags} --optimizer adam --lr 1e-9 --batch-size 8 --max-update 1 --disable-validation "
        f"--distributed-world-size 1 --save-dir {folder}"
    )
    return folder / "checkpoint_last.pt"


def generate(flags: str) -> float:
    limits = f"--batch-size 64 --beam 5 --min-len {LENGTH} --max-len-b {LENGTH}"
    speed = re.search(
        rb"([\d.]+) sentences/s", measure(f"fairseq-generate {flags} -s en -t de --quiet {limits}").output
    )
    assert speed is not None
    return float(speed[1])


def serve(folder: Path, lines: list[str]) -> float:
    """From text to text. It makes one more piece than fairseq, whose last step is the end of the sentence."""
    logging.getLogger("fairseq_cmpt.translation").setLevel(logging.ERROR)  # every line is cut off, on purpose
    translator = load(folder).translator
    config = translator.card.config
    translator.card = replace(
        translator.card, config=replace(config, decoder=replace(config.decoder, max_positions=LENGTH + 2))
    )
    start = time.perf_counter()
    translator.best(lines, "de", SearchOptions())
    return len(lines) / (time.perf_counter() - start)


if __name__ == "__main__":
    main()
