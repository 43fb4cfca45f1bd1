"""Makes the paper's setting from a large parallel corpus: few pairs, and other pairs' sides as monolingual text.

No sentence is monolingual on both sides, so the monolingual text hides no pairs.
"""

import argparse
import random
import shutil
from pathlib import Path

from fairseq_cmpt.text.lines import read_aligned


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("pair", help="like bo-en")
    parser.add_argument("out", type=Path)
    parser.add_argument("--pairs", type=int, default=5000)
    parser.add_argument("--monolingual", type=int, help="lines of each language (half of the other pairs)")
    args = parser.parse_args()
    languages = args.pair.split("-")
    rows = list(zip(*read_aligned([args.corpus / f"train.{args.pair}.{code}" for code in languages]), strict=True))
    random.Random(0).shuffle(rows)
    args.out.mkdir(parents=True)
    for side, code in enumerate(languages):
        parts = {f"{args.pair}.": rows[: args.pairs], "": rows[args.pairs + side :: 2][: args.monolingual]}
        for name, part in parts.items():
            (args.out / f"train.{name}{code}").write_text("".join(row[side] + "\n" for row in part), "utf-8")
        for split in ("valid", "test"):
            shutil.copyfile(*(folder / f"{split}.{args.pair}.{code}" for folder in (args.corpus, args.out)))


if __name__ == "__main__":
    main()
