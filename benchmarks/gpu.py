"""Seconds for an update of 256 pairs at the paper's shape, through the real `fairseq-train` on one GPU.

It needs no corpus: speed depends only on the lengths of sentences, so their words are drawn at random.
"""

import argparse
import random
import string
import tempfile
from functools import cache
from pathlib import Path
from statistics import fmean, median
from typing import Any, NamedTuple

import torch

from benchmarks.measuring import measure
from benchmarks.recording import write_result
from fairseq_cmpt.corpus.prepare import PrepareOptions, prepare
from fairseq_cmpt.support.fairseq_log import read_records
from fairseq_cmpt.text.tokenizer import Tokenizer


class Text(NamedTuple):
    least_words: int  # in a sentence; each word is one piece
    most_words: int
    timed_updates: int


PAIRS, PIECES, WARM_UP_UPDATES = 256, 135_359, 3
SENTENCES, LONGEST = Text(5, 45, timed_updates=13), Text(110, 117, timed_updates=3)
FLAGS = (
    "--user-dir fairseq_cmpt --task cmpt_translation --arch cmpt_base --criterion cmpt_joint --optimizer cmpt_adamw "
    f"--batch-size {PAIRS} --label-smoothing 0.1 --dropout 0.1 --clip-norm 1 --lr 8e-5 --no-save --disable-validation "
    "--num-workers 0 --log-format json --log-interval 1 --distributed-world-size 1"
)
TRANSLATION = "--mlm-weight 0 --contrastive-weight 0"
SYSTEMS = {  # the text, and flags
    "translation_checkpointed": (SENTENCES, f"{TRANSLATION} --checkpoint-activations"),
    "translation_with_graphs": (SENTENCES, f"{TRANSLATION} --cuda-graphs"),
    "all_losses_with_graphs": (SENTENCES, "--cuda-graphs"),
    "all_losses_longest_with_graphs": (LONGEST, "--cuda-graphs"),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--systems", nargs="+", choices=SYSTEMS, default=list(SYSTEMS))
    parser.add_argument("--out", type=Path, help="a result file to write")
    args = parser.parse_args()
    if not torch.cuda.is_available():
        raise SystemExit("this needs a GPU; `cmpt doctor` shows what torch finds")
    figures = {}
    with tempfile.TemporaryDirectory() as scratch:
        for name in args.systems:
            text, flags = SYSTEMS[name]
            data = data_folder(Path(scratch), text)
            row = train(f"{data} {FLAGS} {flags} --save-dir {scratch}/{name}", text.timed_updates)
            print(f"{name:<32}", ", ".join(f"{label} {value:.3f}" for label, value in row.items()), flush=True)
            figures[name] = {"flags": flags, **text._asdict(), **row}
    if args.out:
        settings = {"flags": FLAGS, "pieces": PIECES, "warm_up_updates": WARM_UP_UPDATES}
        write_result(args.out, {**settings, "systems": figures})


@cache
def data_folder(scratch: Path, sizes: Text) -> Path:
    """A batch for each update, so that no shape repeats, and unused language tags that fill the vocabulary."""
    least, most, updates = sizes
    rng, text, data = random.Random(0), scratch / f"text{most}", scratch / f"data{most}"
    text.mkdir()
    for split, pairs in {"train": PAIRS * (WARM_UP_UPDATES + updates), "valid": 8, "test": 8}.items():
        lengths = [rng.randint(least, most) for _ in range(pairs)]
        for language, consonants in {"en": "bcdfghjk", "de": "lmnprstv"}.items():
            words = [first + last for first in consonants for last in string.ascii_lowercase]
            lines = (" ".join(rng.choices(words, k=max(length - rng.randint(0, 3), least))) for length in lengths)
            (text / f"{split}.en-de.{language}").write_text("\n".join(lines) + "\n")
    prepare([text], data, PrepareOptions(directions=[("en", "de")], vocab_size=2000))
    tokenizer = Tokenizer.load(data)
    tokenizer.with_languages(f"x{number}" for number in range(PIECES - len(tokenizer))).save(data)
    return data


def train(flags: str, updates: int) -> dict[str, Any]:
    output = measure(f"fairseq-train {flags} --max-update {WARM_UP_UPDATES + updates}").output
    timed = [record for record in read_records(output.splitlines()) if "wps" in record][WARM_UP_UPDATES:]
    seconds = [float(record["wpb"]) / float(record["wps"]) for record in timed]
    least_free = 2**30 * min(float(record["gb_free"]) for record in timed)
    return {
        "seconds_per_update": fmean(seconds),
        "median_seconds": median(seconds),
        "most_seconds": max(seconds),
        "pairs": fmean(float(record["bsz"]) for record in timed),
        "target_tokens": fmean(float(record["wpb"]) for record in timed),
        "peak_gb": (torch.cuda.get_device_properties(0).total_memory - least_free) / 1e9,
    }


if __name__ == "__main__":
    main()
