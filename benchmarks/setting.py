"""The shapes and the data that the training and serving benchmarks share.

python -m benchmarks.setting MULTI30K SHAPE prepares that shape's data folder, and prints its path.
"""

import shutil
import sys
from dataclasses import dataclass
from pathlib import Path

from fairseq_cmpt.corpus.prepare import PrepareOptions, prepare
from fairseq_cmpt.text.tokenizer import Tokenizer

OURS = "--user-dir fairseq_cmpt --task cmpt_translation"
BASELINE_FOLDER = Path(__file__).parent / "baselines"
BASELINES = f"--user-dir {BASELINE_FOLDER} --task baseline_translation"
WORK = Path("runs/benchmarks")


@dataclass(frozen=True)
class Shape:
    layers: int
    width: int
    feed_forward: int
    heads: int
    pieces: int

    def flags(self) -> str:
        sizes = {"layers": self.layers, "embed-dim": self.width, "ffn-embed-dim": self.feed_forward}
        sizes["attention-heads"] = self.heads
        return " ".join(f"--{stack}-{name} {size}" for stack in ("encoder", "decoder") for name, size in sizes.items())

    def stock_flags(self) -> str:
        """fairseq's Transformer with BART's shape."""
        return (
            f"--arch transformer {self.flags()} --share-all-embeddings --activation-fn gelu --layernorm-embedding "
            "--encoder-learned-pos --decoder-learned-pos --no-scale-embedding"
        )

    def flops(self, source_tokens: float, target_tokens: float) -> float:
        """Of an update's products with weight matrices, forward and backward. Padding and attention are not work."""
        square, feed_forward = self.width**2, 2 * self.width * self.feed_forward
        per_source = self.layers * (6 * square + feed_forward)
        per_target = self.layers * (6 * square + feed_forward) + self.width * self.pieces
        return 6 * (source_tokens * per_source + target_tokens * per_target)


SHAPES = {
    "tiny": Shape(4, 128, 256, 4, pieces=8000),
    "small": Shape(6, 256, 1024, 8, pieces=16_000),
    "base": Shape(128, 256, 512, 8, pieces=135_359),
}


def data_folder(multi30k: Path, pieces: int) -> Path:
    """English-German in 8,000 pieces, with unused language tags that bring the vocabulary to `pieces`."""
    real, padded = WORK / "multi30k", WORK / f"multi30k_{pieces}"
    if not real.exists():
        prepare([multi30k], real, PrepareOptions(directions=[("en", "de")], vocab_size=7997))
    if not padded.exists():
        tokenizer = Tokenizer.load(shutil.copytree(real, padded))
        tokenizer.with_languages(f"x{number}" for number in range(pieces - len(tokenizer))).save(padded)
    return padded


if __name__ == "__main__":
    print(data_folder(Path(sys.argv[1]), SHAPES[sys.argv[2]].pieces))
