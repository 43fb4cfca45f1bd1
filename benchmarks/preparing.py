"""`cmpt prepare` on millions of pairs, beside `spm_encode` and a plain `fairseq-preprocess`.

Our time includes checking, cleaning, splitting and learning the vocabulary. The stock tools get that vocabulary free.
"""

import argparse
import json
import os
import random
import shutil
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchmarks.measuring import measure
from benchmarks.recording import write_result
from fairseq_cmpt.corpus.report import lines_in
from fairseq_cmpt.text.lines import read_aligned

SIDES = ("en", "de")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("multi30k", type=Path, help="a folder with train.en-de.en and train.en-de.de")
    parser.add_argument("--pairs", type=int, nargs="+", default=[1_000_000, 10_000_000])
    parser.add_argument("--stock-up-to", type=int, default=1_000_000, help="the most pairs for the stock tools")
    parser.add_argument(
        "--results", type=Path, default=Path("benchmarks/results"), help="sizes that have a result are skipped"
    )
    args = parser.parse_args()

    for pairs in args.pairs:
        result = args.results / f"preparing_{pairs}.json"
        if not result.exists():
            with tempfile.TemporaryDirectory() as scratch:
                write_corpus(args.multi30k, Path(scratch), pairs)
                figures = {"pairs": pairs, "cmpt prepare": ours(Path(scratch))}
                if pairs <= args.stock_up_to:
                    figures["stock"] = stock(Path(scratch))
            write_result(result, figures)
        print(result.read_text())


def write_corpus(multi30k: Path, folder: Path, pairs: int) -> None:
    """Each pair is the first half of one real pair and the second half of another, so nearly all are distinct."""
    sides = read_aligned([multi30k / f"train.en-de.{side}" for side in SIDES])
    for side, lines in zip(SIDES, sides, strict=True):
        words = [line.split() for line in lines]
        heads, tails = [" ".join(w[: len(w) // 2]) for w in words], [" ".join(w[len(w) // 2 :]) for w in words]
        rng = random.Random(0)
        with (folder / f"train.en-de.{side}").open("w", encoding="utf-8") as file:
            for start in range(0, pairs, 100_000):
                halves = (rng.choices(half, k=min(100_000, pairs - start)) for half in (heads, tails))
                file.writelines(f"{head} {tail}\n" for head, tail in zip(*halves, strict=True))


def ours(folder: Path) -> dict[str, float]:
    seconds, peak_gb, *_ = measure(f"cmpt prepare {folder} --out {folder}/data", forks=True)
    report = json.loads((folder / "data/report.json").read_bytes())
    return {"seconds": seconds, "peak_gb": peak_gb, "pairs_kept": lines_in(report["texts"]["en-de"], "train")}


def stock(folder: Path) -> dict[str, float]:
    if not shutil.which("spm_encode"):
        raise SystemExit("spm_encode is missing; install the sentencepiece program, or pass --stock-up-to 0")
    encode = f"spm_encode --model {folder}/data/sentencepiece.model --input {folder}/train.en-de.{{0}}"
    encode += f" --output {folder}/p.{{0}}"
    start = time.perf_counter()
    with ThreadPoolExecutor() as both_sides:
        list(both_sides.map(measure, map(encode.format, SIDES)))
    encoding = time.perf_counter() - start
    binarising = measure(
        f"fairseq-preprocess -s en -t de --trainpref {folder}/p --destdir {folder}/stock --joined-dictionary "
        f"--srcdict {folder}/data/dict.txt --workers {8 * (os.cpu_count() or 1)}",
        forks=True,
    )
    return {"seconds": encoding + binarising.seconds, "spm_encode_seconds": encoding, "peak_gb": binarising.peak_gb}


if __name__ == "__main__":
    main()
